//! Which of an isolated run's files live in the project directory and not on its branch: artifacts, and what git ignores.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use sluice_core::pipeline::definition::Output;
use sluice_core::pipeline::reading::Listing;

use crate::git::{Git, is_out_of_reach};
use crate::run::files::{Files, Purpose};

pub struct HomeFiles {
    pub directory: PathBuf,
    /// Every output seen so far, and whether it lives here.
    known: Mutex<HashMap<String, bool>>,
}

impl HomeFiles {
    pub fn new(directory: &Path) -> Self {
        Self { directory: directory.to_owned(), known: Mutex::default() }
    }

    fn known(&self) -> MutexGuard<'_, HashMap<String, bool>> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Asks git about those of these outputs that are new.
    pub async fn learn(&self, outputs: &[Output]) -> Result<()> {
        let new: Vec<&Output> = outputs.iter().filter(|output| !self.known().contains_key(&output.path)).collect();
        let is_document = |output: &Output| output.artifact || output.report;
        // An output that is not there yet may be a folder, which a rule such as `dist/` matches only by its slash.
        let forms = |output: &Output| [output.path.clone(), format!("{}/", output.path)];
        let asked: Vec<String> =
            new.iter().filter(|output| !is_document(output)).flat_map(|output| forms(output)).collect();
        let ignored = Git::at(&self.directory).ignored(&asked).await?;
        let lives_here =
            |output: &Output| is_document(output) || forms(output).iter().any(|path| ignored.contains(path));
        self.known().extend(new.into_iter().map(|output| (output.path.clone(), lives_here(output))));
        Ok(())
    }

    pub fn has(&self, path: &str) -> bool {
        self.known().get(path) == Some(&true)
    }

    /// Those of these outputs that a worktree needs a copy of. A turn's reports are outside any project.
    pub async fn among(&self, outputs: &[Output]) -> Result<Vec<String>> {
        self.learn(outputs).await?;
        let paths = outputs.iter().map(|output| &output.path);
        Ok(paths.filter(|path| self.has(path) && Path::new(path).is_relative()).cloned().collect())
    }

    /// The files that `inputs` match and that live here. `branch` is the project directory as the branch has it.
    pub async fn inputs(&self, files: &Files, inputs: &[String], branch: &Path) -> Result<Listing> {
        let mut listing = files.list(&self.directory, inputs, Purpose::Inputs).await?;
        let is_linked = |path: &&String| is_out_of_reach(&self.directory, &self.directory.join(path));
        let off_branch = listing.keys().filter(|path| !self.has(path) && !branch.join(path).exists());
        let (linked, asked): (Vec<&String>, Vec<&String>) = off_branch.partition(is_linked);
        let mut here: HashSet<String> = Git::at(&self.directory).ignored(&asked).await?;
        here.extend(linked.into_iter().cloned());
        listing.retain(|path, _| self.has(path) || here.contains(path));
        Ok(listing)
    }
}
