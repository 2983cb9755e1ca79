//! Waits for files to change: those of a run that stays with `--wait`, or a transcript that is followed.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use sluice_core::pipeline::globs;
use sluice_core::pipeline::run::Run as Machine;
use tokio::sync::Notify;

pub(super) struct Watch {
    watcher: RecommendedWatcher,
    watched: HashSet<(PathBuf, bool)>,
    changed: Arc<Notify>,
    quiet: Duration,
    pending: bool,
}

impl Watch {
    /// A change is reported once no other has followed for as long as `quiet`.
    pub fn new(own_folders: Vec<PathBuf>, quiet: Duration) -> Result<Self> {
        let changed = Arc::new(Notify::new());
        let notify = changed.clone();
        let matters = move |path: &PathBuf| {
            !own_folders.iter().any(|own| path.starts_with(own)) && !path.iter().any(|part| part == ".git")
        };
        let watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
            if !event.is_ok_and(|event| event.kind.is_access() || !event.paths.iter().any(&matters)) {
                notify.notify_one();
            }
        })?;
        Ok(Self { watcher, watched: HashSet::new(), changed, quiet, pending: false })
    }

    /// Says whether it watches more than before, in which case something may have changed unseen.
    pub fn cover(&mut self, project: &Path, machine: &Machine) -> Result<bool> {
        self.watched.retain(|(path, _)| path.is_dir());
        let known = self.watched.len();
        for node in machine.shown().map(|id| machine.node(id)) {
            let outputs = node.outputs.iter().filter(|output| !output.report).map(|output| output.path.as_str());
            for path in node.inputs.iter().map(|input| globs::root(input)).chain(outputs).map(|it| project.join(it)) {
                // A file, or a folder that is yet to be made, is seen from the nearest folder above it.
                let Some(folder) = path.ancestors().find(|folder| folder.is_dir()) else { continue };
                self.add(folder, folder == path)?;
            }
        }
        Ok(self.watched.len() > known)
    }

    pub fn add(&mut self, folder: &Path, deep: bool) -> Result<()> {
        if !self.watched.contains(&(folder.to_owned(), true)) && self.watched.insert((folder.to_owned(), deep)) {
            let mode = if deep { RecursiveMode::Recursive } else { RecursiveMode::NonRecursive };
            self.watcher.watch(folder, mode).with_context(|| format!("cannot watch {}", folder.display()))?;
        }
        Ok(())
    }

    /// Safe to cancel: a change that was seen stays pending until this returns.
    pub async fn changed(&mut self) {
        if !self.pending {
            self.changed.notified().await;
            self.pending = true;
        }
        while !self.quiet.is_zero() && tokio::time::timeout(self.quiet, self.changed.notified()).await.is_ok() {}
        self.pending = false;
    }
}
