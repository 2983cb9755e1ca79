//! One of a run's worktrees, and the claim beside it that tells a later start whose work it holds.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use sluice_core::pipeline::globs::is_within;
use sluice_core::pipeline::reading::Change;

use crate::git::{Commit, Git, Location, Project, entries, name_some};
use crate::run::files::{all_at, present};
use crate::run::folder::{read_json, replace};
use crate::workspace::inspect::unsaved_ignored;

/// It keeps reports out of a node's `git status`, and out of its commits.
const IGNORE_RECORDS: &str = ".sluice/runs/.gitignore";

pub struct Worktree {
    /// The project directory in it.
    pub directory: PathBuf,
    pub git: Git,
    pub claim: Option<Claim>,
    project: Project,
    /// Its index lists every file in it that is not ignored, so a checkout leaves nothing of the last node.
    tidy: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Claim {
    pub node: String,
    /// The commit that the node's work is a change to.
    pub start: Commit,
    /// The node's outputs that live in the project directory and not on the branch.
    pub outputs: Vec<String>,
    /// The files that were copied in or out, each with the time it had then.
    pub carried: BTreeMap<String, Option<SystemTime>>,
    /// The copying in is complete, so a file with another time was written by the node.
    pub ready: bool,
    /// Conflicts that no attempt has worked on yet.
    pub conflicts: Vec<String>,
    /// Noted before the branch moves, so the work has landed only if the branch has this commit.
    pub landing: Option<(String, Vec<Change>)>,
}

/// A node's work as a commit.
pub struct Saved {
    pub commit: Commit,
    /// The last of the commits that the node made itself, if it made any.
    pub own: Option<String>,
}

impl Worktree {
    pub async fn create(project: &Project, top: &Path, commit: &str) -> Result<Self> {
        // Locked, or `git worktree prune` could drop it. Forced twice, in case a person deleted its folder.
        let how =
            ["add", "--quiet", "--force", "--force", "--detach", "--no-checkout", "--lock", "--reason=used by sluice"];
        let lock = project.location.lock().await?;
        project.location.git().command("worktree").args(how).arg(top).arg(commit).run().await?;
        drop(lock);
        Ok(Self { tidy: true, claim: None, ..Self::open(project, top).await? })
    }

    pub async fn open(project: &Project, top: &Path) -> Result<Self> {
        let location: Location = Git::at(top).locate().await?;
        let is_ours = location.top == top.canonicalize()? && location.common == project.location.common;
        ensure!(is_ours, "it is no longer a worktree of this repository");
        let (git, claim) = (location.git(), read_json(&top.with_extension("json")));
        let project = project.in_worktree(location);
        Ok(Self { directory: project.directory(), git, claim, project, tidy: false })
    }

    pub fn top(&self) -> &Path {
        self.git.directory()
    }

    pub fn claim(&mut self) -> Result<&mut Claim> {
        self.claim.as_mut().context("no node is working in this worktree")
    }

    /// Its project directory, if it holds work of this node that has not merged.
    pub fn directory_of(&self, node: &str) -> Option<PathBuf> {
        self.claim
            .as_ref()
            .filter(|claim| claim.node == node && claim.landing.is_none())
            .map(|_| self.directory.clone())
    }

    pub fn store_claim(&self) -> Result<()> {
        replace(&self.top().with_extension("json"), &serde_json::to_vec(&self.claim)?)
    }

    /// Lets go of work that is on a branch.
    pub fn vacate(&mut self) -> Result<()> {
        self.drop_carried()?;
        present(fs::remove_file(self.top().with_extension("json")))?;
        self.claim = None;
        Ok(())
    }

    fn drop_carried(&mut self) -> Result<()> {
        let Some(claim) = self.claim.as_mut().filter(|claim| !claim.carried.is_empty()) else { return Ok(()) };
        claim.ready = false;
        self.store_claim()?;
        for path in std::mem::take(&mut self.claim()?.carried).keys() {
            present(fs::remove_file(self.directory.join(path)))?;
        }
        Ok(())
    }

    /// Gives a vacant worktree to a node: HEAD is the claim's start, and the files are those of `content`.
    pub async fn fill(&mut self, content: &str, claim: Claim) -> Result<()> {
        self.git.check_out(content).await?;
        if !std::mem::take(&mut self.tidy) {
            self.git.command("clean").args(["--quiet", "--force", "-d"]).run().await?;
        }
        if content != claim.start.id {
            self.git.uncommit(&claim.start.id).await?;
        }
        self.claim = Some(claim);
        Ok(fs::create_dir_all(&self.directory)?)
    }

    /// Copies files and folders in from the project directory. `outputs` are those that will go back.
    pub fn carry_in(&mut self, from: &Path, outputs: Vec<String>, others: &[String]) -> Result<()> {
        let mut files: BTreeMap<_, _> = outputs.iter().chain(others).flat_map(|path| files_at(from, path)).collect();
        if outputs.iter().chain(others).any(|path| is_within(path, ".sluice/runs")) {
            files.insert(IGNORE_RECORDS.to_owned(), None);
        }
        // What a person deleted from the project must not come back as the node's work.
        for (path, _) in outputs.iter().flat_map(|path| files_at(&self.directory, path)) {
            files.entry(path).or_insert(None);
        }
        self.drop_carried()?;
        (self.tidy, self.claim()?.outputs, self.claim()?.carried) = (false, outputs, files.clone());
        self.store_claim()?;
        for (path, time) in files {
            let copy = self.directory.join(&path);
            match time {
                // With the original's time, any write shows, even one within a tick of the clock.
                Some(time) => copy_file(&from.join(&path), &copy, time)?,
                None if path == IGNORE_RECORDS => replace(&copy, b"*\n")?,
                None => drop(present(fs::remove_file(&copy))?),
            }
        }
        self.claim()?.ready = true;
        self.store_claim()
    }

    /// Copies what the node wrote of its outputs to the project directory. After a crash, a person's later edit wins.
    pub fn carry_out(&mut self, to: &Path, crashed: bool) -> Result<()> {
        let Some(claim) = self.claim.as_mut().filter(|claim| claim.ready) else { return Ok(()) };
        for (path, time) in claim.outputs.iter().flat_map(|path| files_at(&self.directory, path)) {
            let target = to.join(&path);
            let is_written = claim.carried.insert(path.clone(), time) != Some(time);
            if let Some(time) = time.filter(|_| is_written && !(crashed && modified(&target) >= time)) {
                copy_file(&self.directory.join(&path), &target, time)?;
            }
        }
        self.store_claim()
    }

    /// Commits everything but the carried files. No branch moves, and the files stay as they are.
    pub async fn save(&mut self, message: &str) -> Result<Saved> {
        let claim = self.claim.as_ref().context("no node is working in this worktree")?;
        let is_carried = |path: &Path| {
            let path = path.strip_prefix(&self.project.prefix).ok().and_then(Path::to_str);
            path.is_some_and(|path| claim.carried.contains_key(path))
        };
        let (stage, head) =
            tokio::try_join!(self.project.capture(|path| !is_carried(path)), self.git.find_commit("HEAD"))?;
        let may_be_tracked = claim.carried.keys().chain(&claim.outputs).filter(|path| !is_within(path, ".sluice/runs"));
        stage
            .reset(&may_be_tracked.map(|path| self.project.prefix.join(path)).collect::<Vec<_>>(), &claim.start.id)
            .await?;
        let (tree, own) = (stage.tree().await?, head.map(|head| head.id).filter(|head| *head != claim.start.id));
        let commit = if tree == claim.start.tree && own.is_none() {
            claim.start.clone()
        } else {
            let parents: Vec<&str> = [&claim.start.id].into_iter().chain(&own).map(String::as_str).collect();
            self.git.commit(&tree, &parents, message).await?
        };
        stage.install()?;
        self.tidy = true;
        Ok(Saved { commit, own })
    }

    /// Removes a vacant worktree, unless it holds a file that exists nowhere else.
    pub async fn remove(&self, repository: &Location, disposable: &[String]) -> Result<()> {
        let status = ["--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignored=matching"];
        let status = self.git.command("status").args(status).bytes().await?;
        let (mut ignored, mut unsaved) = (Vec::new(), Vec::new());
        for (code, name) in entries(&status).filter_map(|entry| entry.as_bytes().split_at_checked(3)) {
            let name: PathBuf = Path::new(std::ffi::OsStr::from_bytes(name)).components().collect();
            match code {
                [b'!', ..] => ignored.push(name),
                // The index is the last commit that was saved, and a deleted file is in that.
                [_, b' ' | b'D', _] => {}
                _ => unsaved.push(name),
            }
        }
        if !unsaved.is_empty() {
            bail!("it has files that are on no branch: {}", name_some(&unsaved));
        }
        let (location, disposable) = (self.project.location.clone(), disposable.to_vec());
        let delete = move || {
            let ignored = unsaved_ignored(&location, &disposable, ignored)?;
            ensure!(ignored.count == 0, "it has ignored files that exist only there, such as `{}`", ignored.first);
            // The slow part needs no lock.
            Ok(fs::remove_dir_all(&location.top)?)
        };
        tokio::task::spawn_blocking(delete).await??;
        let _lock = repository.lock().await?;
        repository.git().command("worktree").args(["remove", "--force", "--force"]).arg(self.top()).run().await
    }
}

/// The file at a path, or those in the folder there, each with the time it was last written.
fn files_at(root: &Path, path: &str) -> Vec<(String, Option<SystemTime>)> {
    let file = |path: PathBuf| Some((path.strip_prefix(root).ok()?.to_str()?.to_owned(), Some(modified(&path)?)));
    all_at(&root.join(path)).filter_map(file).collect()
}

fn modified(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).and_then(|file| file.modified()).ok()
}

/// A reader sees the old file or the new one, never a part.
fn copy_file(from: &Path, to: &Path, time: SystemTime) -> Result<()> {
    let copy = || -> Result<()> {
        let folder = to.parent().unwrap_or(to);
        fs::create_dir_all(folder)?;
        let (mut original, mut copy) = (File::open(from)?, tempfile::NamedTempFile::new_in(folder)?);
        std::io::copy(&mut original, &mut copy)?;
        copy.as_file().set_permissions(original.metadata()?.permissions())?;
        copy.as_file().set_modified(time)?;
        Ok(copy.persist(to).map(drop)?)
    };
    copy().with_context(|| format!("cannot copy {} to {}", from.display(), to.display()))
}
