//! Finds what a checkout holds that exists nowhere else. `git status` is only the start: git itself would delete
//! ignored files, hidden changes and a worktree's reflog without a word.

use std::ffi::OsStr;
use std::fs;
use std::io::{self, BufRead, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use jiff::Timestamp;
use rusqlite::Connection;
use sluice_core::task::link::PullState;
use sluice_core::workspace::Workspace;
use sluice_core::workspace::unsaved::{Inspection, Tally};

use super::checkout::FETCHED;
use crate::git::{Git, Location, entries};
use crate::store::links;
use crate::world::World;

/// Past this many, counting more unsaved files in an ignored folder changes no decision.
const MOST_COUNTED: i64 = 1_000;

pub struct Inspector {
    path: PathBuf,
    disposable: Vec<String>,
    /// The head of its merged pull request, which is saved even if it was squashed.
    merged_head: Option<String>,
}

impl Inspector {
    pub fn new(world: &World, db: &Connection, workspace: &Workspace) -> Result<Self> {
        let pull = workspace.pull.as_deref().map(|unit| links::pull(db, unit)).transpose()?.flatten();
        Ok(Self {
            path: workspace.path.clone(),
            disposable: world.config.workflows.cleanup.disposable.clone(),
            merged_head: pull.filter(|pull| pull.state == PullState::Merged).map(|pull| pull.head),
        })
    }

    pub async fn inspect(self) -> Inspection {
        if !super::is_there(&self.path) {
            return Inspection::default();
        }
        let unreadable = |error| Inspection { unreadable: Some(format!("{error:#}")), ..Inspection::default() };
        self.read().await.unwrap_or_else(unreadable)
    }

    async fn read(self) -> Result<Inspection> {
        let git = Git::at(&self.path);
        let location = git.locate().await?;
        // With its `.git` gone, git would answer for a repository further up.
        ensure!(location.top.canonicalize()? == self.path, "it is no longer a git checkout");
        let mut seen = Inspection { changed_at: modified(&location.private.join("HEAD")), ..Inspection::default() };
        let status = ["--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=none"];
        let status = git.command("status").args(status).arg("--ignored=matching").bytes().await?;
        let mut ignored = Vec::new();
        for (code, name) in tagged(&status, 3) {
            match code {
                b"!! " => ignored.push(name.components().collect::<PathBuf>()),
                b"?? " => seen.untracked.add(name.display()),
                _ => seen.modified.add(name.display()),
            }
            if code != b"!! " {
                seen.changed_at = seen.changed_at.max(modified(&self.path.join(name)));
            }
        }
        if let Some(head) = git.resolve("HEAD").await? {
            seen.head = head;
            self.count_commits(&git, &mut seen).await?;
        }
        // Nothing removes a main checkout, so what only removal would lose is not looked for there.
        if location.common != location.private {
            self.find_hidden_changes(&git, &mut seen.modified).await?;
            self.find_abandoned_commits(&git, &mut seen).await?;
            seen.ignored =
                tokio::task::spawn_blocking(move || unsaved_ignored(&location, &self.disposable, ignored)).await??;
        }
        Ok(seen)
    }

    async fn count_commits(&self, git: &Git, seen: &mut Inspection) -> Result<()> {
        seen.unpushed = self.commits_only_in(git, &[&seen.head], &[]).await?.lines().count() as i64;
        let committed = git.command("rev-list").args(["-1", "--no-commit-header", "--format=%ct", &seen.head, "--"]);
        seen.changed_at = seen.changed_at.max(Timestamp::from_second(committed.text().await?.parse()?).ok());
        Ok(())
    }

    /// Commits that a reset or a checkout left behind. Those that an amend or a rebase replaced live on in their
    /// replacements.
    async fn find_abandoned_commits(&self, git: &Git, seen: &mut Inspection) -> Result<()> {
        if seen.head.is_empty() {
            return Ok(());
        }
        let log =
            git.command("reflog").args(["show", "--no-show-signature", "--format=%H %gs", "HEAD", "--"]).text().await?;
        let moves: Vec<_> = log.lines().filter_map(|line| line.split_once(' ')).collect();
        let jumps =
            moves.windows(2).filter(|pair| ["reset:", "checkout:"].iter().any(|verb| pair[0].1.starts_with(verb)));
        let left: Vec<&str> = jumps.map(|pair| pair[1].0).collect();
        if !left.is_empty() {
            let lost = self.commits_only_in(git, &left, &["--branches", "--tags", &seen.head]).await?;
            lost.lines().for_each(|commit| seen.abandoned.add(format_args!("{commit:.12}")));
        }
        Ok(())
    }

    /// The commits of some tips that no remote has, and none of `nor`, newest first.
    async fn commits_only_in(&self, git: &Git, tips: &[&str], nor: &[&str]) -> Result<String> {
        let merged = self
            .merged_head
            .iter()
            .filter(|head| !head.is_empty() && head.bytes().all(|byte| byte.is_ascii_hexdigit()));
        let list =
            git.command("rev-list").args(["--ignore-missing", "--topo-order", "--stdin"]).input(tips.join("\n") + "\n");
        list.args(["--not", "--remotes", &format!("--glob={FETCHED}")]).args(nor).args(merged).arg("--").text().await
    }

    /// Changes to files marked `assume-unchanged` or `skip-worktree`, which `git status` does not show.
    async fn find_hidden_changes(&self, git: &Git, modified: &mut Tally) -> Result<()> {
        let listing = git.command("ls-files").args(["-v", "-z"]).bytes().await?;
        let marked = tagged(&listing, 2).filter(|(tag, _)| tag[0] == b'S' || tag[0].is_ascii_lowercase());
        let marked: Vec<_> = marked.map(|(_, name)| name).filter(|name| self.path.join(name).is_file()).collect();
        for name in marked {
            let now = git.command("hash-object").arg("--").arg(name).text().await?;
            if git.resolve(&format!(":0:{}", name.display())).await? != Some(now) {
                modified.add(name.display());
            }
        }
        Ok(())
    }
}

/// The files at these ignored paths of a worktree that are neither disposable nor the same in the main checkout.
pub(crate) fn unsaved_ignored(location: &Location, names: &[String], mut pending: Vec<PathBuf>) -> io::Result<Tally> {
    let main = location.common.parent().filter(|_| location.common.ends_with(".git"));
    let disposable = |folder: &Path| {
        folder.ancestors().any(|folder| names.iter().any(|name| !name.is_empty() && folder.ends_with(name)))
    };
    let mut unsaved = Tally::default();
    while let Some(name) = pending.pop().filter(|_| unsaved.count < MOST_COUNTED) {
        let path = location.top.join(&name);
        let kind = path.symlink_metadata()?.file_type();
        if disposable(if kind.is_file() { name.parent().unwrap_or(&name) } else { &name }) {
            continue;
        }
        if kind.is_dir() {
            for entry in fs::read_dir(&path)? {
                pending.push(name.join(entry?.file_name()));
            }
        } else if !main.is_some_and(|main| is_copy(&path, &main.join(&name)).unwrap_or(false)) {
            unsaved.add(name.display());
        }
    }
    Ok(unsaved)
}

/// The entries of a `-z` listing, each split after a tag of so many bytes.
fn tagged(listing: &[u8], width: usize) -> impl Iterator<Item = (&[u8], &Path)> {
    let split = entries(listing).filter_map(move |entry| entry.as_bytes().split_at_checked(width));
    split.map(|(tag, name)| (tag, Path::new(OsStr::from_bytes(name))))
}

fn modified(path: &Path) -> Option<Timestamp> {
    path.symlink_metadata().and_then(|file| file.modified()).ok()?.try_into().ok()
}

/// Whether `original` has all that `copy` has, and would keep it if `copy` were deleted.
fn is_copy(copy: &Path, original: &Path) -> io::Result<bool> {
    let (mine, theirs) = (copy.symlink_metadata()?, original.symlink_metadata()?);
    if mine.is_symlink() {
        return Ok(
            copy.canonicalize().is_ok_and(|target| target == original) || copy.read_link()? == original.read_link()?
        );
    }
    // The main checkout may itself reach this file through a linked folder.
    if !(mine.is_file() && theirs.is_file() && mine.len() == theirs.len()) || original.canonicalize()? == copy {
        return Ok(false);
    }
    let [mut mine, mut theirs] = [BufReader::new(fs::File::open(copy)?), BufReader::new(fs::File::open(original)?)];
    loop {
        let (ours, others) = (mine.fill_buf()?, theirs.fill_buf()?);
        let length = ours.len().min(others.len());
        if length == 0 || ours[..length] != others[..length] {
            return Ok(ours.is_empty() && others.is_empty());
        }
        mine.consume(length);
        theirs.consume(length);
    }
}
