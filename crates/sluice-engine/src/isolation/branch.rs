//! A run's branch, and how it meets the user's checkout: their changes go in at each start, and `apply` takes the run's out.
//!
//! Each snapshot of the checkout has the one before as a parent, so git's own merge bases tell who changed what.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use sluice_core::diagnostic::{Diagnostic, Problems};
use sluice_core::digest::Digest;

use crate::git::{Commit, Git, Project, name_some};
use crate::home::Home;

/// Where the work of a node that has not merged is kept. It cannot be below the run's branch, which is no folder.
pub(super) const KEPT: &str = "refs/heads/sluice-kept";

pub struct Branch {
    /// As a user types it.
    pub name: String,
    pub(super) project: Project,
    pub(super) git: Git,
    run: String,
    /// The folder of the refs `base`, the last snapshot, and `applied`, the tip that `apply` last brought in.
    marks: String,
}

/// The run's work is the difference between these.
pub struct Span {
    pub base: Commit,
    pub tip: Commit,
}

impl Branch {
    pub async fn of(home: &Home, project: &Path, run: &str) -> Result<Self> {
        let project = Project::locate(project, home.state(), "`isolation = \"worktree\"`").await?;
        // Two checkouts or folders of one repository can each have a run of this name. Moving it all changes nothing.
        let checkout = project.location.private.strip_prefix(&project.location.common).unwrap_or(Path::new(""));
        let owner = Digest::of_fields([checkout, &project.prefix].map(|path| path.as_os_str().as_encoded_bytes()));
        let (name, marks) =
            (format!("sluice/{}", segment(run)), format!("refs/sluice/runs/{}/{}", segment(run), owner.short()));
        Ok(Self { name, git: project.location.git(), project, run: run.to_owned(), marks })
    }

    pub(super) fn reference(&self) -> String {
        format!("refs/heads/{}", self.name)
    }

    pub(super) fn kept(&self, node: &str) -> String {
        format!("{KEPT}/{}/{}", segment(&self.run), segment(node))
    }

    pub(super) async fn all_kept(&self) -> Result<BTreeSet<String>> {
        Ok(self.refs(&format!("{KEPT}/{}", segment(&self.run))).await?.into_keys().collect())
    }

    async fn refs(&self, folder: &str) -> Result<BTreeMap<String, String>> {
        let listing =
            self.git.command("for-each-ref").args(["--format=%(refname) %(objectname)", folder]).text().await?;
        Ok(listing.lines().filter_map(|line| line.split_once(' ')).map(|(name, id)| (name.into(), id.into())).collect())
    }

    async fn mark(&self, name: &str) -> Result<Option<Commit>> {
        self.git.find_commit(&format!("{}/{name}", self.marks)).await
    }

    pub(super) async fn tip(&self) -> Result<Commit> {
        self.git.find_commit(&self.reference()).await?.with_context(|| format!("the branch {} was deleted", self.name))
    }

    pub async fn span(&self) -> Result<Span> {
        match (self.mark("base").await?, self.git.find_commit(&self.reference()).await?) {
            (Some(base), Some(tip)) => Ok(Span { base, tip }),
            _ => {
                let problem = Diagnostic::new(format!("the run `{}` has no branch {}", self.run, self.name));
                let help = "only a pipeline with `isolation = \"worktree\"` makes one; if it was deleted, run it again";
                Err(Problems::from(problem.help(help)).into())
            }
        }
    }

    /// Moving a branch under a checkout would make that look as if it had undone the run's work.
    pub(super) async fn refuse_if_checked_out(&self) -> Result<()> {
        let worktrees = self.git.worktrees(&self.project.location.lock_shared().await?).await?;
        let kept = format!("{KEPT}/{}/", segment(&self.run));
        let is_ours = |branch: &&String| **branch == self.name || format!("refs/heads/{branch}").starts_with(&kept);
        let ours =
            worktrees.iter().find_map(|worktree| Some((worktree.branch.as_ref().filter(is_ours)?, &worktree.path)));
        let Some((branch, there)) = ours else { return Ok(()) };
        let problem = Diagnostic::new(format!("the run's branch {branch} is checked out in {}", there.display()));
        Err(Problems::from(problem.help("switch to another branch there, or run `git switch --detach`")).into())
    }

    /// Creates the branch, or merges in what the user changed since the last start. A dry run moves no ref.
    pub(super) async fn start(&self, wanted: impl Fn(&Path) -> bool, dry: bool) -> Result<Span> {
        self.refuse_if_checked_out().await?;
        let old = self.git.find_commit(&self.reference()).await?;
        let marks = self.refs(&format!("refs/sluice/runs/{}", segment(&self.run))).await?;
        let is_ours = |name: &String| name.starts_with(&self.marks);
        if old.is_some() && !marks.is_empty() && !marks.keys().any(is_ours) {
            let problem =
                format!("the branch {} belongs to a run in another folder or checkout of this repository", self.name);
            return Err(
                Problems::from(Diagnostic::new(problem).help("give this run another name with `--name`")).into()
            );
        }
        let earlier: Vec<&str> = marks.values().filter(|_| old.is_some()).map(String::as_str).collect();
        let base = self.snapshot(&self.project.capture(wanted).await?.tree().await?, &earlier).await?;
        let tip = match &old {
            Some(old) if self.git.is_ancestor(&base.id, &old.id).await? => old.clone(),
            Some(old) if !self.git.is_ancestor(&old.id, &base.id).await? => self.take_in(old, &base).await?,
            _ => base.clone(),
        };
        if !dry {
            let (mark, was) = (format!("{}/base", self.marks), old.map_or_else(|| "\"\"".to_owned(), |old| old.id));
            let spent = marks.keys().filter(|name| **name != mark).map(|name| format!("delete {name}"));
            let moves = [format!("update {} {} {was}", self.reference(), tip.id), format!("update {mark} {}", base.id)];
            self.git.update_refs(spent.chain(moves).collect::<Vec<_>>()).await?;
        }
        Ok(Span { base, tip })
    }

    /// A commit of this tree that descends from HEAD and from `earlier`. It is a new one only if need be.
    async fn snapshot(&self, tree: &str, earlier: &[&str]) -> Result<Commit> {
        let head = self.git.find_commit("HEAD").await?;
        let mut parents: Vec<String> =
            head.map(|head| head.id).into_iter().chain(earlier.iter().map(|id| id.to_string())).collect();
        if parents.len() > 1 {
            let independent = self.git.command("merge-base").arg("--independent").args(&parents).text().await?;
            parents.retain(|parent| independent.contains(&**parent));
            parents.dedup();
        }
        if let [only] = &parents[..]
            && let Some(same) = self.git.find_commit(only).await?.filter(|only| only.tree == tree)
        {
            return Ok(same);
        }
        let parents: Vec<&str> = parents.iter().map(String::as_str).collect();
        self.git.commit(tree, &parents, &format!("Snapshot of the working tree for {}", self.run)).await
    }

    async fn take_in(&self, tip: &Commit, snapshot: &Commit) -> Result<Commit> {
        let merge = self.git.merge(&tip.id, &snapshot.id).await?;
        if !merge.conflicts.is_empty() {
            let problem =
                format!("your changes conflict with the work on {} in {}", self.name, name_some(&merge.conflicts));
            let help = format!(
                "undo them, or commit them and `git merge {0}`; to drop the run's work instead, `git branch -D {0}`",
                self.name
            );
            return Err(Problems::from(Diagnostic::new(problem).help(help)).into());
        }
        self.git.commit(&merge.tree, &[&tip.id, &snapshot.id], "Merge the changes to the working tree").await
    }

    /// Brings the run's work into the checkout as uncommitted changes, and lists them. On an error nothing has changed.
    pub async fn apply(&self) -> Result<Vec<PathBuf>> {
        let Span { base, tip } = self.span().await?;
        // With the tip itself as a parent, work that was applied and then discarded could not be applied again.
        let mut applied = self.mark("applied").await?;
        let was_applied = applied.take_if(|applied| *applied == tip).is_some();
        let earlier: Vec<&str> = [&base].into_iter().chain(&applied).map(|commit| &*commit.id).collect();
        let stage = self.project.capture(|_| true).await?;
        let now = self.snapshot(&stage.tree().await?, &earlier).await?;
        let merge = self.git.merge(&now.id, &tip.id).await?;
        if !merge.conflicts.is_empty() && was_applied {
            bail!(
                "nothing was applied: the run's work was applied before, and {} changed since",
                name_some(&merge.conflicts)
            );
        } else if !merge.conflicts.is_empty() {
            bail!(
                "nothing was applied: your changes conflict with the run's in {}. Commit yours, then `git merge {}`",
                name_some(&merge.conflicts),
                self.name
            );
        }
        let changes = self.git.changes(&now.tree, &merge.tree).await?;
        let in_the_way = stage.in_the_way(&changes);
        if !in_the_way.is_empty() {
            bail!(
                "nothing was applied: it would overwrite {}, which git ignores. Move that away",
                name_some(&in_the_way)
            );
        }
        stage.write_out(&merge.tree).await.context("nothing was applied")?;
        self.git.update_refs([format!("update {}/applied {}", self.marks, tip.id)]).await?;
        Ok(changes.into_iter().map(|change| change.path).collect())
    }
}

/// A run's name or a node's id as one part of a ref's name, where git has rules about dots.
fn segment(name: &str) -> String {
    let plain = |c: char| !c.is_ascii() || c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
    if name.split('.').all(|part| !part.is_empty() && part.chars().all(plain)) && !name.ends_with(".lock") {
        return name.to_owned();
    }
    format!("{}-{}", name.replace(|c| !plain(c), "-"), Digest::of(name).short())
}
