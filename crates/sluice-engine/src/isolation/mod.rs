//! `isolation = "worktree"`: each node works in a git worktree, and what it did is merged into the run's branch.
//!
//! At every moment a node's work is in a claimed worktree, on the node's own kept branch, or on the run's branch.
//! It leaves one of these only once it is in the next.

mod branch;
mod home_files;
mod landing;
mod mirror;
mod pool;
mod worktree;

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};
use async_trait::async_trait;
use futures::future::join_all;
use sluice_core::digest::Digest;
use sluice_core::pipeline::definition::{Node, Output};
use sluice_core::pipeline::reading::{Change, File, Look, Reading};
use sluice_core::pipeline::run::Landing;
use tokio::sync::RwLock;

pub use self::branch::{Branch, Span};
use self::home_files::HomeFiles;
use self::mirror::Mirror;
use self::pool::{Pool, Shared};
use self::worktree::Worktree;
use crate::git::{Commit, name_some};
use crate::home::{Home, create_private};
use crate::run::Request;
use crate::run::files::{self, Files, Purpose};
use crate::run::site::{Entry, Site};
use crate::run::walks::Walks;

/// Ignored folders that tools fill by themselves, beside those that the user's configuration calls disposable.
const CACHES: [&str; 12] = [
    ".sluice/runs",
    "__pycache__",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".tox",
    ".gradle",
    ".next",
    ".cache",
    ".build",
    "build",
    "coverage",
];

pub(crate) struct Isolated {
    run: String,
    dry: bool,
    branch: Branch,
    /// The snapshot of the user's checkout that this start took in.
    base: Commit,
    mirror: RwLock<Mirror>,
    /// The mirror's project directory, for a look that cannot wait for the lock.
    tip_directory: PathBuf,
    at_home: HomeFiles,
    pool: Pool,
    files: Files,
    walks: Walks,
    disposable: Vec<String>,
    books: Mutex<Books>,
}

#[derive(Default)]
struct Books {
    /// The refs of the branches that hold unmerged work.
    kept: BTreeSet<String>,
    /// The nodes that were told of a conflict, and whose next attempt gets its markers.
    told: HashSet<String>,
    /// The nodes whose current job is an attempt, not just their `verify`.
    attempting: HashSet<String>,
    remarks: Vec<String>,
}

impl Isolated {
    /// `outputs` are those of the nodes that are known so far.
    pub async fn open(home: &Home, request: &Request, outputs: &[Output]) -> Result<Self> {
        let (run, dry) = (request.pipeline.run_name.clone(), request.dry);
        let (branch, at_home) = (Branch::of(home, &request.project, &run).await?, HomeFiles::new(&request.project));
        at_home.learn(outputs).await?;
        let is_home_file = |path: &Path| {
            path.strip_prefix(&branch.project.prefix).ok().and_then(Path::to_str).is_some_and(|path| at_home.has(path))
        };
        let Span { base, tip } = branch.start(|path| !is_home_file(path), dry).await?;
        // Not in the project, where the user's own tools would find a second copy of every file.
        let owner = Digest::of(request.project.as_os_str().as_encoded_bytes()).short();
        let folder = home.state().join("worktrees").join(format!("{run}-{owner}"));
        if !dry {
            create_private(&folder)?;
            Mirror::delete_all(&folder);
        }
        let within = if dry { std::env::temp_dir() } else { folder.clone() };
        let mirror = Mirror::create(&within, &branch.project, tip).await?;
        let disposable =
            home.config()?.workflows.cleanup.disposable.into_iter().chain(CACHES.map(String::from)).collect();
        Ok(Self {
            books: Books { kept: branch.all_kept().await?, ..Books::default() }.into(),
            pool: Pool::new(folder, request.invocation.jobs.unwrap_or(request.pipeline.concurrency)),
            tip_directory: mirror.directory.clone(),
            mirror: mirror.into(),
            files: Files::of(request),
            walks: Walks::default(),
            run,
            dry,
            branch,
            base,
            at_home,
            disposable,
        })
    }

    fn books(&self) -> MutexGuard<'_, Books> {
        self.books.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn stays(&self, top: &Path, why: &anyhow::Error) {
        self.books().remarks.push(format!("the worktree {} stays: {why:#}", top.display()));
    }

    fn worktree_of(&self, node: &Node) -> Result<Shared> {
        self.pool.held_by(&node.id).with_context(|| format!("`{}` has no worktree", node.id))
    }

    /// Each output from where it lives: the project directory, or else `directory`.
    async fn outputs(&self, node: &Node, directory: &Path, front: bool) -> Result<Vec<Option<File>>> {
        self.at_home.learn(&node.outputs).await?;
        let mut found = Vec::new();
        for Output { path, .. } in &node.outputs {
            let root = if self.at_home.has(path) { &self.at_home.directory } else { directory };
            found.push(self.files.output(root.join(path), front).await?);
        }
        Ok(found)
    }

    /// What a crash left in a worktree: artifacts that the project has not seen, or a merge that the store has not.
    async fn salvage(&self, worktree: &mut Worktree) -> Result<Option<(String, Vec<Change>)>> {
        worktree.carry_out(&self.at_home.directory, true)?;
        let Some(claim) = &mut worktree.claim else { return Ok(None) };
        let tip = self.mirror.read().await.shown.id.clone();
        match &claim.landing {
            Some((commit, changes)) if self.branch.git.is_ancestor(commit, &tip).await? => {
                return Ok(Some((claim.node.clone(), changes.clone())));
            }
            _ => claim.landing = None,
        }
        Ok(Some((claim.node.clone(), Vec::new())))
    }

    async fn dismantle(&self, worktree: Shared) {
        let mut worktree = worktree.lock().await;
        let removal = async {
            self.put_away(&mut worktree).await?;
            worktree.remove(&self.branch.project.location, &self.disposable).await
        };
        if let Err(why) = removal.await {
            self.stays(worktree.top(), &why);
        }
    }
}

#[async_trait]
impl Site for Isolated {
    async fn recover(&self) -> Result<Vec<(String, Vec<Change>)>> {
        let mut recovered = Vec::new();
        for top in if self.dry { Vec::new() } else { self.pool.left_over()? } {
            match Worktree::open(&self.branch.project, &top).await {
                Ok(mut worktree) => {
                    recovered.extend(self.salvage(&mut worktree).await?);
                    self.pool.adopt(worktree);
                }
                Err(why) => self.stays(&top, &why),
            }
        }
        Ok(recovered)
    }

    fn exists(&self, path: &str) -> bool {
        let at_home = self.at_home.directory.join(path).exists();
        if self.at_home.has(path) { at_home } else { self.tip_directory.join(path).exists() }
    }

    async fn read(&self, look: &Look) -> Result<Reading> {
        let node = &look.node;
        // Work that has not merged yet is read where it is, so that a crash does not make an agent do it again.
        let own = match self.pool.held_by(&node.id) {
            Some(worktree) => worktree.lock().await.directory_of(&node.id),
            None => None,
        };
        let mirror = self.mirror.read().await;
        let outputs = self.outputs(node, own.as_ref().unwrap_or(&mirror.directory), look.front).await?;
        let walk = async {
            let mut inputs = self.files.list(&mirror.directory, &node.inputs, Purpose::Inputs).await?;
            inputs.extend(self.at_home.inputs(&self.files, &node.inputs, &mirror.directory).await?);
            Ok(inputs)
        };
        let inputs = self.walks.inputs(look, walk).await?;
        Ok(Reading { outputs, inputs, edited: self.files.named(&mirror.directory, &look.edited).await? })
    }

    async fn enter(&self, entry: &Entry) -> Result<PathBuf> {
        let node = &entry.node;
        let worktree = self.pool.take(&node.id, &self.branch.project, &self.base.id).await?;
        let mut worktree = worktree.lock().await;
        let tip = self.mirror.read().await.shown.clone();
        if let Err(why) = self.set_up(&mut worktree, entry, tip).await {
            if worktree.directory_of(&node.id).is_none() {
                self.pool.retire(&node.id);
                self.stays(worktree.top(), &why);
            }
            return Err(why);
        }
        let mut needed = self.at_home.among(&entry.upstream).await?;
        needed.extend(self.at_home.inputs(&self.files, &node.inputs, &self.tip_directory).await?.into_keys());
        worktree.carry_in(&self.at_home.directory, self.at_home.among(&node.outputs).await?, &needed)?;
        files::create_output_folders(&worktree.directory, node)?;
        self.books().attempting.extend(entry.is_attempt.then(|| node.id.clone()));
        Ok(worktree.directory.clone())
    }

    async fn collect(&self, node: &Arc<Node>, front: bool) -> Result<(Reading, Vec<Change>)> {
        self.pool.settle(&node.id);
        let worktree = self.worktree_of(node)?;
        let mut worktree = worktree.lock().await;
        if self.books().attempting.remove(&node.id) {
            worktree.claim()?.conflicts.clear();
        }
        worktree.carry_out(&self.at_home.directory, false)?;
        let mut outputs = self.outputs(node, &worktree.directory, front).await?;
        for (file, output) in outputs.iter_mut().zip(&node.outputs) {
            file.take_if(|_| !worktree.directory.join(&output.path).exists());
        }
        Ok((Reading { outputs, ..Reading::default() }, Vec::new()))
    }

    async fn land(&self, node: &Arc<Node>) -> Landing {
        let landing = async { self.merge_back(&mut *self.worktree_of(node)?.lock().await, node).await };
        landing.await.unwrap_or_else(|error| Landing::Failed(format!("its work cannot be committed: {error:#}")))
    }

    fn release(&self, node: &str) {
        let vacated = |worktree: Shared| {
            let Ok(mut worktree) = worktree.try_lock() else { return false };
            worktree.claim.as_ref().is_some_and(|claim| claim.landing.is_some()) && worktree.vacate().is_ok()
        };
        self.pool.release(node, self.pool.held_by(node).is_some_and(vacated));
    }

    async fn close(&self) -> Result<Vec<String>> {
        if self.dry {
            return Ok(Vec::new());
        }
        self.files.remember();
        join_all(self.pool.drain().into_iter().map(|worktree| self.dismantle(worktree))).await;
        Mirror::delete_all(&self.pool.folder);
        // It is not empty if a worktree stays.
        let _ = fs::remove_dir(&self.pool.folder);
        let has_work = self.mirror.read().await.shown.tree != self.base.tree;
        let Books { kept, mut remarks, .. } = std::mem::take(&mut *self.books());
        if !kept.is_empty() {
            let branches: Vec<&str> = kept.iter().map(|kept| kept.trim_start_matches("refs/heads/")).collect();
            remarks.push(format!("work that is not merged is kept on {}", name_some(&branches)));
        }
        if has_work {
            let (branch, run) = (&self.branch.name, &self.run);
            remarks.push(format!(
                "the work is on {branch}: `sluice diff {run}` shows it, `sluice apply {run}` brings it here"
            ));
        }
        Ok(remarks)
    }
}
