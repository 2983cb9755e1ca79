//! How a node's work gets into a worktree, and from there onto the run's branch or, failing that, a branch of its own.

use std::path::PathBuf;

use anyhow::Result;
use sluice_core::pipeline::definition::{Node, Work};
use sluice_core::pipeline::globs::Globs;
use sluice_core::pipeline::reading::{self, Change};
use sluice_core::pipeline::run::Landing;

use super::Isolated;
use super::branch::KEPT;
use super::mirror::Mirror;
use super::worktree::{Claim, Saved, Worktree};
use crate::git::{Commit, entries};
use crate::run::site::Entry;

impl Isolated {
    /// Leaves the worktree holding the tip, with what an agent's earlier attempts did as uncommitted changes.
    /// A command starts afresh, since it would do all of its work again.
    pub(super) async fn set_up(&self, worktree: &mut Worktree, entry: &Entry, tip: Commit) -> Result<()> {
        let (node, git) = (&entry.node.id, &self.branch.git);
        let continues = matches!(entry.node.work, Work::Agent(_));
        let is_current = |claim: &Claim| claim.node == *node && claim.start == tip && claim.landing.is_none();
        if continues && worktree.claim.as_ref().is_some_and(is_current) {
            return Ok(());
        }
        self.put_away(worktree).await?;
        let (mut start, mut content, mut conflicts) = (tip.clone(), tip.id.clone(), Vec::new());
        let kept = self.branch.kept(node);
        if continues && self.books().kept.contains(&kept) && git.find_commit(&kept).await?.is_some() {
            let merge = git.merge(&tip.id, &kept).await?;
            if merge.conflicts.is_empty() || (entry.is_attempt && self.books().told.remove(node)) {
                content = git.commit(&merge.tree, &[&tip.id], "Work in progress").await?.id;
                conflicts = self.names(merge.conflicts);
            } else {
                // Markers that nobody told the agent of would only confuse it. It meets them when its work is done.
                let base = git.command("merge-base").args([&tip.id, &kept]).text().await?;
                (start, content) = (git.find_commit(&base).await?.unwrap_or(tip), kept);
            }
        }
        let (outputs, carried, ready, landing) = Default::default();
        worktree.fill(&content, Claim { node: node.clone(), start, outputs, carried, ready, conflicts, landing }).await
    }

    /// Vacates a worktree, with any work that it holds on its node's own branch.
    pub(super) async fn put_away(&self, worktree: &mut Worktree) -> Result<()> {
        if let Some(claim) = worktree.claim.as_ref().filter(|claim| claim.landing.is_none()) {
            let (node, start) = (claim.node.clone(), claim.start.clone());
            let saved = worktree.save(&self.message(&node)).await?;
            if saved.commit != start {
                self.keep(&node, &saved.commit).await?;
            }
        }
        worktree.vacate()
    }

    async fn keep(&self, node: &str, work: &Commit) -> Result<String> {
        let kept = self.branch.kept(node);
        self.branch.git.update_refs([format!("update {kept} {}", work.id)]).await?;
        self.books().kept.insert(kept.clone());
        Ok(kept.trim_start_matches("refs/heads/").to_owned())
    }

    fn message(&self, node: &str) -> String {
        format!("{node}\n\nSluice-Run: {}", self.run)
    }

    /// From the project directory, where the agent is.
    fn names(&self, paths: Vec<PathBuf>) -> Vec<String> {
        let prefix = &self.branch.project.prefix;
        let up: PathBuf = prefix.components().map(|_| "..").collect();
        let name = |path: PathBuf| path.strip_prefix(prefix).map_or_else(|_| up.join(&path), PathBuf::from);
        paths.into_iter().map(|path| name(path).to_string_lossy().into_owned()).collect()
    }

    pub(super) async fn merge_back(&self, worktree: &mut Worktree, node: &Node) -> Result<Landing> {
        let saved = worktree.save(&self.message(&node.id)).await?;
        let (start, kept) = (worktree.claim()?.start.clone(), self.branch.kept(&node.id));
        let was_kept = self.books().kept.contains(&kept);
        let mut conflicts = worktree.claim()?.conflicts.clone();
        if conflicts.is_empty() && was_kept {
            conflicts = self.markers_left(&start, &saved.commit).await?;
        }
        if conflicts.is_empty() && saved.commit == start && !was_kept {
            worktree.claim()?.landing = Some((start.id, Vec::new()));
            return Ok(Landing::Merged(Vec::new()));
        }
        // One at a time from here. Nothing is awaited after this is let go, so the run hears of a merge before any
        // reading that shows it.
        let mut mirror = self.mirror.write().await;
        let tip = self.branch.tip().await?;
        let merged =
            if conflicts.is_empty() { self.merge(&node.id, &start, &saved, &tip).await? } else { Err(conflicts) };
        let merged = match merged {
            Ok(merged) => merged,
            Err(files) => {
                mirror.show(&tip).await?;
                self.books().told.insert(node.id.clone());
                return Ok(Landing::Conflict { files, branch: self.keep(&node.id, &saved.commit).await? });
            }
        };
        let advance = async {
            self.branch.refuse_if_checked_out().await?;
            let changes = self.edits(&mut mirror, node, &tip, &merged).await?;
            worktree.claim()?.landing = Some((merged.id.clone(), changes.clone()));
            worktree.store_claim()?;
            let update = format!("update {} {} {}", self.branch.reference(), merged.id, tip.id);
            self.branch.git.update_refs([update].into_iter().chain(was_kept.then(|| format!("delete {kept}")))).await?;
            anyhow::Ok(changes)
        };
        match advance.await {
            Ok(changes) => {
                self.books().kept.remove(&kept);
                Ok(Landing::Merged(changes))
            }
            Err(error) => {
                worktree.claim()?.landing = None;
                mirror.show(&tip).await.and(Err(error))
            }
        }
    }

    /// The branch's next commit, or the files in conflict. The branch gets one commit for each node, and no merges.
    async fn merge(
        &self,
        node: &str,
        start: &Commit,
        saved: &Saved,
        tip: &Commit,
    ) -> Result<Result<Commit, Vec<String>>> {
        if start == tip {
            return Ok(Ok(saved.commit.clone()));
        }
        let merge = self.branch.git.merge(&tip.id, &saved.commit.id).await?;
        if !merge.conflicts.is_empty() {
            return Ok(Err(self.names(merge.conflicts)));
        }
        if merge.tree == tip.tree && saved.own.is_none() {
            return Ok(Ok(tip.clone()));
        }
        let parents: Vec<&str> = [&tip.id].into_iter().chain(&saved.own).map(String::as_str).collect();
        self.branch.git.commit(&merge.tree, &parents, &self.message(node)).await.map(Ok)
    }

    /// The files that still have a marker of the kind that `set_up` leaves.
    async fn markers_left(&self, start: &Commit, work: &Commit) -> Result<Vec<String>> {
        let marker = format!("-G^(<{{7,}} [0-9a-f]{{40}}|>{{7,}} {KEPT}/)");
        let asked = ["-r", "-z", "--name-only", "--no-renames", &marker, &start.tree, &work.tree];
        let listing = self.branch.git.command("diff-tree").args(asked).bytes().await?;
        Ok(self.names(entries(&listing).map(PathBuf::from).collect()))
    }

    /// Moves the mirror from one commit to the next, and says what that changed among the node's `edits`.
    async fn edits(&self, mirror: &mut Mirror, node: &Node, from: &Commit, to: &Commit) -> Result<Vec<Change>> {
        let mut paths = Vec::new();
        if !node.edits.is_empty() {
            let changes = self.branch.git.changes(&from.tree, &to.tree).await?;
            paths = self.names(changes.into_iter().map(|change| change.path).collect());
            let globs = Globs::new(&node.edits);
            paths.retain(|path| {
                !path.starts_with("../")
                    && globs.matches(path)
                    && node.outputs.iter().all(|output| output.path != *path)
            });
        }
        mirror.show(from).await?;
        let before = self.files.named(&mirror.directory, &paths).await?;
        mirror.show(to).await?;
        Ok(reading::changes(&before, &self.files.named(&mirror.directory, &paths).await?))
    }
}
