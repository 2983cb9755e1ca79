//! Drives the user's own `git`, so that filters, merge drivers and credentials behave as theirs do.

mod command;
mod project;
mod tree;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub use self::command::{Command, Output, entries};
pub use self::project::Project;
pub use self::tree::{Change, Commit, Merge, Stage, name_some};
use crate::lock::Lock;

/// git, as run in one directory.
#[derive(Debug, Clone)]
pub struct Git {
    directory: PathBuf,
    /// Its git folder, when git is not to look for one.
    pinned: Option<PathBuf>,
}

/// Where a directory is in its repository.
#[derive(Debug, Clone)]
pub struct Location {
    /// The top of its working tree.
    pub top: PathBuf,
    /// The `.git` folder that all of the repository's worktrees share.
    pub common: PathBuf,
    /// This worktree's own git folder, which has its index and HEAD.
    pub private: PathBuf,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Worktree {
    pub path: PathBuf,
    /// Without `refs/heads/`. `None` on a detached HEAD.
    pub branch: Option<String>,
}

impl Location {
    /// git at its top. Even if a program deletes the `.git` there, it never reaches a repository further up.
    pub fn git(&self) -> Git {
        Git { directory: self.top.clone(), pinned: Some(self.private.clone()) }
    }

    /// Held while a repository's worktrees are added, listed or removed, or its remote branches fetched: git itself fails
    /// when two of those meet. It is shared by every sluice process and is not re-entrant.
    pub async fn lock(&self) -> Result<Lock> {
        Lock::take(self.common.join("sluice.lock")).await
    }

    /// Enough to list the worktrees, or for a fetch that writes no ref which another could write.
    pub async fn lock_shared(&self) -> Result<Lock> {
        Lock::share(self.common.join("sluice.lock")).await
    }
}

impl Git {
    pub fn at(directory: impl Into<PathBuf>) -> Self {
        Self { directory: directory.into(), pinned: None }
    }

    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// `git.command("status").args(["--porcelain", "-z"]).bytes().await`
    pub fn command(&self, verb: &str) -> Command {
        self.command_with(&[], verb)
    }

    fn command_with(&self, options: &[&str], verb: &str) -> Command {
        let command = Command::new(&self.directory, options, verb);
        match &self.pinned {
            Some(private) => command.env("GIT_DIR", private).env("GIT_WORK_TREE", &self.directory),
            None => command,
        }
    }

    /// The same with no hook run. Hooks may live in the working tree, where a pull request or an agent wrote them,
    /// and would run with sluice's own environment.
    pub fn hookless(&self, verb: &str) -> Command {
        self.command_with(&["-c", "core.hooksPath=/dev/null"], verb)
    }

    /// Fails outside a working tree.
    pub async fn locate(&self) -> Result<Location> {
        let asked = ["--path-format=absolute", "--show-toplevel", "--git-common-dir", "--git-dir"];
        let listing = self.command("rev-parse").args(asked).bytes().await?;
        let mut paths = listing.split(|byte| *byte == b'\n').map(|line| PathBuf::from(OsStr::from_bytes(line)));
        let mut next = || paths.next().filter(|path| path.is_absolute()).context("sluice needs git 2.38 or later");
        Ok(Location { top: next()?, common: next()?, private: next()? })
    }

    /// Takes the repository's [`Lock`].
    pub async fn lock(&self) -> Result<Lock> {
        self.locate().await?.lock().await
    }

    /// The object that a revision names, if there is one.
    pub async fn resolve(&self, revision: &str) -> Result<Option<String>> {
        self.command("rev-parse").args(["--verify", "--quiet", "--end-of-options", revision]).answer().await
    }

    pub async fn is_ancestor(&self, ancestor: &str, of: &str) -> Result<bool> {
        let asked = self.command("merge-base").args(["--is-ancestor", "--end-of-options", ancestor, of]);
        Ok(asked.answer().await?.is_some())
    }

    /// Every worktree of the repository, the main one first.
    pub async fn worktrees(&self, _held: &Lock) -> Result<Vec<Worktree>> {
        let listing = self.command("worktree").args(["list", "--porcelain", "-z"]).bytes().await?;
        let mut worktrees: Vec<Worktree> = Vec::new();
        for entry in entries(&listing).map(OsStr::as_bytes) {
            if let Some(path) = entry.strip_prefix(b"worktree ") {
                worktrees.push(Worktree { path: OsStr::from_bytes(path).into(), branch: None });
            } else if let Some((branch, worktree)) = entry.strip_prefix(b"branch refs/heads/").zip(worktrees.last_mut())
            {
                worktree.branch = Some(String::from_utf8_lossy(branch).into_owned());
            }
        }
        Ok(worktrees)
    }
}

/// Whether a file below `top` lies behind a link or in another repository, where git neither takes it nor tells of it.
pub fn is_out_of_reach(top: &Path, file: &Path) -> bool {
    let mut folders = file.ancestors().skip(1).take_while(|folder| *folder != top);
    folders.any(|folder| folder.is_symlink() || folder.join(".git").exists())
}
