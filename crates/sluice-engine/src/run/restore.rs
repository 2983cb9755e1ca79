//! Finds what is known of a run when it starts: in the store, else in its manifest, else nothing.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::Path;

use anyhow::Result;
use rusqlite::Connection;
use sluice_core::diagnostic::{Diagnostic, Problems};
use sluice_core::pipeline::record::Record;
use sluice_core::pipeline::run::Spending;

use super::folder::Folder;
use super::manifest::{self, Identity, OnDisk};
use super::request::{Invocation, Request};
use crate::home::Home;
use crate::store::Store;
use crate::store::runs::{self, RunRow};

/// An open store, and the records of the run that some arguments most likely mean. A run's name is known only once
/// its pipeline is loaded, and for a large one the two take about as long, so they can be done side by side.
pub struct Prefetch {
    pub(super) store: Store,
    pub(super) guess: Option<Guess>,
}

pub(super) struct Guess {
    run: i64,
    records: HashMap<String, Record>,
    /// Changes when another connection writes.
    version: i64,
}

impl Prefetch {
    pub fn new(home: &Home, project: &Path, invocation: &Invocation) -> Result<Self> {
        let store = Store::open(home)?;
        let (db, version) = (store.read(), store.version()?);
        let same = |row: &RunRow| {
            (&row.invocation.pipeline, &row.invocation.params) == (&invocation.pipeline, &invocation.params)
        };
        let likely = runs::latest(db, Some(project), 5, 0)?.into_iter().find(same);
        let guess = likely.map(|row| anyhow::Ok(Guess { run: row.id, records: runs::records(db, row.id)?, version }));
        Ok(Self { guess: guess.transpose()?, store })
    }
}

#[derive(Default)]
pub(super) struct Past {
    pub row: Option<RunRow>,
    pub records: HashMap<String, Record>,
    pub spending: Spending,
    /// The records are the manifest's, and replace the store's.
    pub imported: bool,
    /// The manifest on disk says what the store does.
    pub manifest_is_current: bool,
    /// The last process that ran it may have died with attempts under way.
    pub crashed: bool,
    pub remark: Option<String>,
    /// The outputs that another run was the last to take.
    pub foreign: HashSet<String>,
}

pub(super) fn past(store: &Store, request: &Request, identity: &Identity, guess: Option<Guess>) -> Result<Past> {
    let (db, name, folder) = (store.read(), &request.pipeline.run_name, &request.folder);
    let row = runs::named(db, &request.project, name)?;
    let mut past = Past { foreign: foreign_outputs(db, request, row.as_ref())?, ..Past::default() };
    if let Some(row) = &row {
        refuse_another(name, &row.identity, identity)?;
        past.crashed = row.owner.is_some();
        past.manifest_is_current = row.manifest.is_some() && row.manifest == manifest::stamp_in(folder);
    }
    match if past.manifest_is_current { OnDisk::Missing } else { manifest::read(folder)? } {
        OnDisk::Whole(manifest) if row.as_ref().is_none_or(|row| row.writer != manifest.writer) => {
            refuse_another(name, &manifest.started_as, identity)?;
            (past.imported, past.crashed, past.spending) = (true, true, manifest.budget.spending());
            past.records = manifest.into_records().map(|(id, record)| (id, record.import())).collect();
        }
        OnDisk::Whole(_) | OnDisk::Missing => {}
        OnDisk::Damaged(why) => {
            let aside = folder.manifest().with_extension("damaged");
            if !request.dry {
                fs::rename(folder.manifest(), &aside)?;
            }
            let source = if row.is_some() { "the store" } else { "its artifacts" };
            let aside = aside.strip_prefix(&request.project).unwrap_or(&aside).display();
            past.remark =
                Some(format!("the manifest is damaged ({why}): it is kept as {aside}, and the run goes by {source}"));
        }
    }
    past.crashed |= row.is_none() && folder.attempts().read_dir().is_ok_and(|mut all| all.next().is_some());
    if let Some(row) = row.as_ref().filter(|_| !past.imported) {
        past.spending = row.spending;
        past.records = match guess {
            Some(guess) if guess.run == row.id && guess.version == store.version()? => guess.records,
            _ => runs::records(db, row.id)?,
        };
    }
    Ok(Past { row, ..past })
}

fn refuse_another(name: &str, was: &Identity, now: &Identity) -> Result<(), Problems> {
    // A parameter that became required, or ceased to be, is an edit of the pipeline and not another run.
    let differs = |(param, value): &(&String, &String)| now.params.get(*param).is_some_and(|now| now != *value);
    let difference = match was.params.iter().find(differs) {
        Some((param, value)) => format!("with {param}={value:?}"),
        None if !was.pipeline.is_empty() && was.pipeline != now.pipeline => {
            format!("from the pipeline `{}`", was.pipeline)
        }
        None => return Ok(()),
    };
    let problem = Diagnostic::new(format!("the run `{name}` exists, and was started {difference}"));
    Err(problem.help("give this one a name of its own with --name").into())
}

/// A run that the store does not know, as in a fresh clone, claims its outputs through its manifest.
fn foreign_outputs(db: &Connection, request: &Request, row: Option<&RunRow>) -> Result<HashSet<String>> {
    let mut foreign = runs::claimed_by_others(db, &request.project, row.map(|row| row.id))?;
    for sibling in fs::read_dir(Folder::all_in(&request.project)).into_iter().flatten().flatten() {
        let name = sibling.file_name().to_string_lossy().into_owned();
        if name != request.pipeline.run_name
            && !runs::exists(db, &request.project, &name)?
            && let Ok(OnDisk::Whole(manifest)) = manifest::read(&Folder(sibling.path()))
        {
            foreign.extend(manifest.into_records().flat_map(|(_, record)| record.outputs).map(|(path, _)| path));
        }
    }
    Ok(foreign)
}
