//! A project directory as a part of its repository.

use std::path::{Path, PathBuf};

use anyhow::Result;
use sluice_core::diagnostic::{Diagnostic, Problems};

use super::{Git, Location, Stage};

#[derive(Debug, Clone)]
pub struct Project {
    pub location: Location,
    /// The project directory, from the top of the working tree.
    pub prefix: PathBuf,
    /// sluice's own state, which a user may keep inside the repository.
    state: PathBuf,
}

impl Project {
    /// `purpose` begins the refusal of a directory that git does not keep.
    pub async fn locate(directory: &Path, state: &Path, purpose: &str) -> Result<Self> {
        let refusal = |why: String| {
            let problem = Diagnostic::new(format!("{purpose} needs a git repository, and {why}"));
            Problems::from(problem.help("run `git init` in the project directory"))
        };
        let location = Git::at(directory).locate().await.map_err(|error| refusal(format!("{error:#}")))?;
        let prefix = directory.canonicalize()?.strip_prefix(&location.top)?.to_owned();
        if prefix != Path::new("") && !location.git().ignored(&[prefix.to_string_lossy()]).await?.is_empty() {
            return Err(refusal(format!("the one at {} ignores this folder", location.top.display())).into());
        }
        Ok(Self { location, prefix, state: state.canonicalize().unwrap_or_else(|_| state.to_owned()) })
    }

    /// The same project in another working tree of the repository.
    pub fn in_worktree(&self, location: Location) -> Self {
        Self { location, ..self.clone() }
    }

    pub fn directory(&self) -> PathBuf {
        self.directory_in(&self.location.top)
    }

    /// The project directory in another working tree of the repository.
    pub fn directory_in(&self, top: &Path) -> PathBuf {
        top.components().chain(self.prefix.components()).collect()
    }

    /// The working tree as it is now, without sluice's records and the untracked files that `wanted` turns down.
    pub async fn capture(&self, wanted: impl Fn(&Path) -> bool) -> Result<Stage> {
        let stage = Stage::of(&self.location)?;
        let state = self.state.strip_prefix(&self.location.top).ok();
        let is_record = |path: &Path| {
            state.is_some_and(|state| path.starts_with(state))
                || path.ancestors().any(|up| up.ends_with(".sluice/runs"))
        };
        let mut untracked = stage.update().await?;
        untracked.retain(|path| !is_record(path) && wanted(path));
        stage.add(&untracked).await?;
        Ok(stage)
    }
}
