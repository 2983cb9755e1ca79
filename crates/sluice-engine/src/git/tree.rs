//! Records, merges and writes out trees without touching a checkout's index, HEAD or branches.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::{Command, Git, Location, entries};

/// These commits are a program's, so they carry neither the user's name nor their signature, whose key could prompt.
const IDENTITY: [(&str, &str); 4] = [
    ("GIT_AUTHOR_NAME", "sluice"),
    ("GIT_AUTHOR_EMAIL", "sluice@localhost"),
    ("GIT_COMMITTER_NAME", "sluice"),
    ("GIT_COMMITTER_EMAIL", "sluice@localhost"),
];

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Commit {
    pub id: String,
    pub tree: String,
}

pub struct Merge {
    /// Where there are conflicts, its files hold their markers.
    pub tree: String,
    pub conflicts: Vec<PathBuf>,
}

/// A path that differs between two trees.
pub struct Change {
    pub path: PathBuf,
    /// Its new object, unless it was deleted.
    pub object: Option<String>,
    pub added: bool,
}

impl Git {
    /// The commit that a revision names, if there is one.
    pub async fn find_commit(&self, revision: &str) -> Result<Option<Commit>> {
        let asked = ["--ignore-missing", "--no-commit-header", "--format=%H %T", "-1", "--end-of-options"];
        let line = self.command("rev-list").args(asked).args([revision, "--"]).text().await?;
        Ok(line.split_once(' ').map(|(id, tree)| Commit { id: id.into(), tree: tree.into() }))
    }

    pub async fn commit(&self, tree: &str, parents: &[&str], message: &str) -> Result<Commit> {
        let command = self.command("commit-tree").args(["--no-gpg-sign", tree]).input(format!("{message}\n"));
        let command = parents.iter().fold(command, |command, parent| command.args(["-p", parent]));
        let command = IDENTITY.iter().fold(command, |command, (name, value)| command.env(name, value));
        Ok(Commit { id: command.text().await?, tree: tree.into() })
    }

    /// Makes a working tree of sluice's own hold a commit, whatever it held before.
    pub async fn check_out(&self, commit: &str) -> Result<()> {
        let asked = ["--quiet", "--force", "--detach", "--no-recurse-submodules", commit, "--"];
        self.command("checkout").args(asked).run().await
    }

    /// Moves HEAD and the index back to a commit, so that what the working tree has beyond it is uncommitted.
    pub async fn uncommit(&self, to: &str) -> Result<()> {
        self.command("reset").args(["--quiet", "--no-refresh", to, "--"]).run().await
    }

    /// Carries out lines for `git update-ref --stdin`: all of them, or none.
    pub async fn update_refs(&self, lines: impl IntoIterator<Item = String>) -> Result<()> {
        let input: String = lines.into_iter().map(|line| line + "\n").collect();
        self.command("update-ref").args(["-m", "sluice", "--stdin"]).input(input).run().await
    }

    /// Those of some paths that git ignores.
    pub async fn ignored(&self, paths: &[impl AsRef<str>]) -> Result<HashSet<String>> {
        if paths.is_empty() {
            return Ok(HashSet::new());
        }
        // So that a name which begins with a colon is not read as a pathspec's magic.
        let paths = paths.iter().map(|path| format!("./{}", path.as_ref()));
        let (_, listing) = self.command("check-ignore").args(["-z", "--stdin"]).input_paths(paths).verdict().await?;
        Ok(entries(&listing).filter_map(|path| Some(path.to_str()?.strip_prefix("./")?.to_owned())).collect())
    }

    pub async fn merge(&self, ours: &str, theirs: &str) -> Result<Merge> {
        let asked = ["--write-tree", "--name-only", "--no-messages", "-z", ours, theirs];
        let output = self.command("merge-tree").args(asked).output().await?;
        let mut listing = entries(&output.stdout);
        match (output.code, listing.next()) {
            (Some(0 | 1), Some(tree)) => {
                Ok(Merge { tree: tree.to_string_lossy().into(), conflicts: listing.map(PathBuf::from).collect() })
            }
            _ => Err(output.error()),
        }
    }

    pub async fn changes(&self, from: &str, to: &str) -> Result<Vec<Change>> {
        let listing = self.command("diff-tree").args(["-r", "-z", "--no-renames", from, to]).bytes().await?;
        let listing: Vec<&OsStr> = entries(&listing).collect();
        let change = |pair: &[&OsStr]| {
            // `:MODE MODE OBJECT OBJECT STATUS`
            let mut fields = pair[0].to_str()?.rsplit(' ');
            let (status, object) = (fields.next()?, fields.next()?);
            Some(Change { path: pair[1].into(), object: (status != "D").then(|| object.into()), added: status == "A" })
        };
        listing.chunks_exact(2).map(change).collect::<Option<_>>().context("cannot read the output of `git diff-tree`")
    }
}

/// An index of our own for a working tree. Paths are relative to the top of that tree.
pub struct Stage {
    git: Git,
    /// The working tree's real index.
    real: PathBuf,
    folder: TempDir,
}

impl Stage {
    pub fn empty(location: &Location) -> Result<Self> {
        Ok(Self { git: location.git(), real: location.private.join("index"), folder: tempfile::tempdir()? })
    }

    /// A copy of the real index, so that git reads only the files that changed since.
    pub fn of(location: &Location) -> Result<Self> {
        let stage = Self::empty(location)?;
        copy_index(&stage.real, &stage.index()).with_context(|| format!("cannot copy {}", stage.real.display()))?;
        Ok(stage)
    }

    /// Makes this the real index, in a working tree that is sluice's own.
    pub fn install(&self) -> Result<()> {
        copy_index(&self.index(), &self.real).with_context(|| format!("cannot write {}", self.real.display()))
    }

    pub async fn load(&self, tree: &str) -> Result<()> {
        self.command("read-tree").arg(tree).run().await
    }

    /// Takes every change to a file that it holds, and lists the other files that git does not ignore.
    pub async fn update(&self) -> Result<Vec<PathBuf>> {
        let others = self.command("ls-files").args(["-z", "--others", "--exclude-standard"]);
        let ((), others) = tokio::try_join!(self.command("add").arg("--update").run(), others.bytes())?;
        // A name that ends in a slash is another repository.
        Ok(entries(&others).filter(|name| !name.as_bytes().ends_with(b"/")).map(PathBuf::from).collect())
    }

    /// Takes these files as they are now, ignored or not, and drops those that are gone.
    pub async fn add(&self, paths: &[impl AsRef<Path>]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let update = self.command("update-index").args(["--add", "--remove", "--replace", "-z", "--stdin"]);
        update.input_paths(paths).run().await
    }

    /// Takes files that lie in another folder, as if that were the top.
    pub async fn add_from(&self, folder: &Path, paths: &[PathBuf]) -> Result<()> {
        let git = Git { directory: folder.to_owned(), ..self.git.clone() };
        let update = git.command("update-index").args(["--add", "--replace", "-z", "--stdin"]);
        update.env("GIT_INDEX_FILE", self.index()).input_paths(paths).run().await
    }

    /// Puts these paths back to what a commit has.
    pub async fn reset(&self, paths: &[impl AsRef<Path>], commit: &str) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let asked = ["--quiet", "--no-refresh", "--pathspec-from-file=-", "--pathspec-file-nul", commit];
        self.command("reset").args(asked).env("GIT_LITERAL_PATHSPECS", "1").input_paths(paths).run().await
    }

    pub async fn tree(&self) -> Result<String> {
        self.command("write-tree").text().await
    }

    /// Turns the working tree from what this holds into `tree`. If a file is in the way, nothing changes.
    pub async fn write_out(&self, tree: &str) -> Result<()> {
        self.command("read-tree")
            .args(["-m", "-u", "--no-recurse-submodules", "--no-sparse-checkout", tree])
            .run()
            .await
    }

    /// Writes these files as it holds them, over whatever is there.
    pub async fn write_files(&self, paths: &[&Path]) -> Result<()> {
        self.command("checkout-index").args(["--force", "-z", "--stdin"]).input_paths(paths).run().await
    }

    /// What `changes` would create over a file that this does not hold. git overwrites an ignored one without a word.
    pub fn in_the_way(&self, changes: &[Change]) -> Vec<PathBuf> {
        let deleted: HashSet<&Path> =
            changes.iter().filter(|change| change.object.is_none()).map(|change| &*change.path).collect();
        let is_file =
            |path: &Path| fs::symlink_metadata(self.git.directory().join(path)).is_ok_and(|file| !file.is_dir());
        let created = changes.iter().filter(|change| change.added).flat_map(|change| change.path.ancestors());
        created.filter(|path| is_file(path) && !deleted.contains(path)).map(Path::to_owned).collect()
    }

    fn index(&self) -> PathBuf {
        self.folder.path().join("index")
    }

    fn command(&self, verb: &str) -> Command {
        self.git.command(verb).env("GIT_INDEX_FILE", self.index())
    }
}

fn copy_index(from: &Path, to: &Path) -> io::Result<()> {
    let mut original = match File::open(from) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        opened => opened?,
    };
    let mut copy = File::create(to)?;
    io::copy(&mut original, &mut copy)?;
    // git trusts an entry only if it is older than the index, so a later date would hide a recent edit.
    copy.set_modified(original.metadata()?.modified()?)
}

/// The first few paths, for a message.
pub fn name_some(paths: &[impl AsRef<Path>]) -> String {
    const MOST: usize = 20;
    let names: Vec<_> = paths.iter().take(MOST).map(|path| format!("`{}`", path.as_ref().display())).collect();
    let rest = if paths.len() > MOST { format!(" and {} more", paths.len() - MOST) } else { String::new() };
    names.join(", ") + &rest
}
