//! Nodes that work in the project directory itself. What one edits is the difference between two listings.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use sluice_core::pipeline::definition::Node;
use sluice_core::pipeline::globs::Globs;
use sluice_core::pipeline::reading::{self, Change, Listing, Look, Reading};

use super::files::{self, Files, Purpose};
use super::read_ahead::ReadAhead;
use super::site::{Entry, Site};
use super::walks::Walks;
use super::{Machine, Request, folder};

pub struct InPlace {
    project: PathBuf,
    /// Holds each `Editing` until its result is stored, so that a crash does not turn its edits into a person's.
    journal: PathBuf,
    files: Files,
    walks: Walks,
    ahead: ReadAhead,
    at_work: Mutex<HashMap<String, AtWork>>,
}

struct AtWork {
    node: Arc<Node>,
    editing: Option<Arc<Editing>>,
    /// The outputs of the nodes that ran beside it, which are not its edits.
    others: HashSet<String>,
}

#[derive(Serialize, Deserialize)]
struct Editing {
    node: String,
    globs: Vec<String>,
    outputs: Vec<String>,
    before: Listing,
}

impl InPlace {
    pub fn new(request: &Request, machine: &Machine) -> Self {
        let Request { project, folder, .. } = request;
        let (files, walks, at_work) = (Files::of(request), Walks::default(), Mutex::default());
        let ahead = ReadAhead::start(project, machine);
        Self { project: project.to_owned(), journal: folder.editing(), files, walks, ahead, at_work }
    }

    fn at_work(&self) -> MutexGuard<'_, HashMap<String, AtWork>> {
        self.at_work.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn changes(&self, editing: &Editing) -> Result<Vec<Change>> {
        let now = self.files.list(&self.project, &editing.globs, Purpose::Edits).await?;
        let mut changes = reading::changes(&editing.before, &now);
        let at_work = self.at_work();
        let others = at_work.get(&editing.node).map(|work| &work.others);
        changes
            .retain(|it| !editing.outputs.contains(&it.path) && others.is_none_or(|others| !others.contains(&it.path)));
        Ok(changes)
    }
}

#[async_trait]
impl Site for InPlace {
    async fn recover(&self) -> Result<Vec<(String, Vec<Change>)>> {
        let mut recovered = Vec::new();
        for entry in files::present(fs::read_dir(&self.journal))?.into_iter().flatten() {
            if let Some(editing) = folder::read_json::<Editing>(&entry?.path()) {
                recovered.push((editing.node.clone(), self.changes(&editing).await?));
            }
        }
        Ok(recovered)
    }

    fn exists(&self, path: &str) -> bool {
        self.project.join(path).exists()
    }

    async fn read(&self, look: &Look) -> Result<Reading> {
        let outputs = match self.ahead.take(look) {
            Some(outputs) => outputs,
            None => self.files.outputs(&self.project, &look.node, look.front).await?,
        };
        let walk = self.files.list(&self.project, &look.node.inputs, Purpose::Inputs);
        let mut inputs = self.walks.inputs(look, walk).await?;
        if look.shielded && !look.node.inputs.is_empty() {
            let editors: Vec<Arc<Editing>> = self.at_work().values().filter_map(|work| work.editing.clone()).collect();
            let globs = Globs::new(&look.node.inputs);
            for editing in editors {
                for change in self.changes(&editing).await?.into_iter().filter(|it| globs.matches(&it.path)) {
                    inputs.set(&change.path, change.before);
                }
            }
        }
        Ok(Reading { outputs, inputs, edited: self.files.named(&self.project, &look.edited).await? })
    }

    async fn enter(&self, Entry { node, .. }: &Entry) -> Result<PathBuf> {
        files::create_output_folders(&self.project, node)?;
        let paths = |node: &Node| node.outputs.iter().map(|output| output.path.clone()).collect::<Vec<_>>();
        let mut own = AtWork { node: node.clone(), editing: None, others: HashSet::new() };
        if !node.edits.is_empty() {
            let before = self.files.list(&self.project, &node.edits, Purpose::Edits).await?;
            let editing = Editing { node: node.id.clone(), globs: node.edits.clone(), outputs: paths(node), before };
            folder::replace(&self.journal.join(&node.id), &serde_json::to_vec(&editing)?)?;
            own.editing = Some(editing.into());
            own.others = self.at_work().values().flat_map(|other| paths(&other.node)).collect();
        }
        let mut at_work = self.at_work();
        at_work.values_mut().filter(|other| other.editing.is_some()).for_each(|other| other.others.extend(paths(node)));
        at_work.insert(node.id.clone(), own);
        Ok(self.project.clone())
    }

    async fn collect(&self, node: &Arc<Node>, front: bool) -> Result<(Reading, Vec<Change>)> {
        let editing = self.at_work().get(&node.id).and_then(|work| work.editing.clone());
        let changes = match editing {
            Some(editing) => self.changes(&editing).await?,
            None => Vec::new(),
        };
        let outputs = self.files.outputs(&self.project, node, front).await?;
        Ok((Reading { outputs, ..Reading::default() }, changes))
    }

    async fn close(&self) -> Result<Vec<String>> {
        self.files.remember();
        Ok(Vec::new())
    }

    fn release(&self, node: &str) {
        if self.at_work().remove(node).is_none_or(|work| work.editing.is_some()) {
            let _ = fs::remove_file(self.journal.join(node));
        }
    }
}
