//! A plain folder that follows a run's branch, so that its files are read as a project's are.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use tempfile::TempDir;

use crate::git::{Commit, Location, Project, Stage};

const PREFIX: &str = "tip-";

pub struct Mirror {
    pub shown: Commit,
    /// The project directory in it.
    pub directory: PathBuf,
    stage: Stage,
    _folder: TempDir,
}

impl Mirror {
    pub async fn create(within: &Path, project: &Project, tip: Commit) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix(PREFIX).tempdir_in(within)?;
        let stage = Stage::empty(&Location { top: folder.path().to_owned(), ..project.location.clone() })?;
        stage.write_out(&tip.tree).await?;
        Ok(Self { shown: tip, directory: project.directory_in(folder.path()), stage, _folder: folder })
    }

    pub async fn show(&mut self, commit: &Commit) -> Result<()> {
        if commit.tree != self.shown.tree {
            self.stage.write_out(&commit.tree).await?;
        }
        self.shown = commit.clone();
        Ok(())
    }

    /// Deletes the mirrors in a folder. They are only copies, so one that resists is left for the next time.
    pub fn delete_all(within: &Path) {
        let entries = fs::read_dir(within).into_iter().flatten().flatten();
        for mirror in entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX)) {
            let _ = fs::remove_dir_all(mirror.path());
        }
    }
}
