//! `run-manifest.json`: a run's state as one document, for people and scripts, and to restore it without the store.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs;
use std::io::Write;

use anyhow::{Context, Result};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use sluice_core::budget::{Limits, Usage};
use sluice_core::diagnostic::{Diagnostic, Problems};
use sluice_core::digest::Digest;
use sluice_core::pipeline::record::Record;
use sluice_core::pipeline::run::{RunStatus, Spending};

use super::files::{present, stamp};
use super::folder::{self, Folder};

const VERSION: u32 = 1;

pub type Records<'a> = IndexMap<Cow<'a, str>, Cow<'a, Record>>;

/// What a run was started as. Its name never continues a run that was started as something else.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Identity {
    pub pipeline: String,
    /// The values of the required parameters.
    pub params: BTreeMap<String, String>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest<'a> {
    pub version: u32,
    pub name: String,
    pub status: RunStatus,
    #[serde(default)]
    pub started_as: Identity,
    /// Names the store that wrote it. Another store takes the manifest's word over its own.
    #[serde(default)]
    pub writer: String,
    pub node_states: Records<'a>,
    /// The records of nodes that the definition no longer has.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub retired: Records<'a>,
    #[serde(default)]
    pub budget: Budget,
    /// The nodes that one invocation started. It is in what `--json` prints, and not in the file.
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub dispatched: Option<Vec<&'a str>>,
    /// For a dry run, what would start and why.
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub would_run: Option<IndexMap<&'a str, String>>,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Budget {
    pub tokens_used: u64,
    pub cost_used: f64,
    pub limits: Limits,
    /// The run succeeded on this usage, so its next attempt begins a new count.
    pub closed: bool,
}

impl Budget {
    pub fn new(Spending { used, closed }: Spending, limits: Limits) -> Self {
        Self { tokens_used: used.tokens, cost_used: used.cost, limits, closed }
    }

    pub fn spending(&self) -> Spending {
        Spending { used: Usage { tokens: self.tokens_used, cost: self.cost_used.max(0.0) }, closed: self.closed }
    }
}

pub(super) enum OnDisk {
    Missing,
    Damaged(String),
    Whole(Box<Manifest<'static>>),
}

impl<'a> Manifest<'a> {
    pub fn new(name: &str, status: RunStatus, started_as: &Identity, writer: &str, budget: Budget) -> Self {
        let (name, started_as, writer) = (name.to_owned(), started_as.clone(), writer.to_owned());
        let (node_states, retired, dispatched, would_run) = Default::default();
        Self { version: VERSION, name, status, started_as, writer, node_states, retired, budget, dispatched, would_run }
    }

    pub(super) fn write(&self, folder: &Folder) -> Result<()> {
        folder::replace_with(&folder.manifest(), |file| {
            serde_json::to_writer_pretty(&mut *file, self)?;
            writeln!(file)
        })
    }

    pub fn into_records(self) -> impl Iterator<Item = (String, Record)> + use<'a> {
        self.retired.into_iter().chain(self.node_states).map(|(id, record)| (id.into_owned(), record.into_owned()))
    }
}

/// By this the next start knows the file as its own, without reading it.
pub(super) fn stamp_in(folder: &Folder) -> Option<Digest> {
    fs::metadata(folder.manifest()).ok().as_ref().map(stamp)
}

pub(super) fn read(folder: &Folder) -> Result<OnDisk> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    let path = folder.manifest();
    let Some(bytes) = present(fs::read(&path)).with_context(|| format!("cannot read {}", path.display()))? else {
        return Ok(OnDisk::Missing);
    };
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    if let Ok(Versioned { version: version @ 2.. }) = serde_json::from_slice(text) {
        let problem = format!("a newer sluice wrote {} (format {version}; this one reads {VERSION})", path.display());
        return Err(Problems::from(Diagnostic::new(problem).help("upgrade sluice")).into());
    }
    Ok(serde_json::from_slice(text).map_or_else(|error| OnDisk::Damaged(error.to_string()), OnDisk::Whole))
}
