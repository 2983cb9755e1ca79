//! Hands a run's worktrees to its nodes. Filling one costs far more than moving one to another commit, so they are reused.

use std::collections::{HashMap, HashSet, VecDeque};
use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::Result;
use tokio::sync::Notify;

use super::worktree::Worktree;
use crate::git::Project;

/// How long to wait for a worktree whose node is being merged, before making one more.
const PATIENCE: Duration = Duration::from_secs(5);

pub type Shared = Arc<tokio::sync::Mutex<Worktree>>;

pub struct Pool {
    pub folder: PathBuf,
    /// How many may hold the work of nodes that are not running.
    most_waiting: usize,
    state: Mutex<State>,
    released: Notify,
}

#[derive(Default)]
struct State {
    free: Vec<Shared>,
    held: HashMap<String, Shared>,
    /// The nodes whose attempt is over and whose result is not yet stored.
    settling: HashSet<String>,
    /// The nodes that may or may not have another attempt, the oldest first.
    waiting: VecDeque<String>,
    next: usize,
}

impl Pool {
    pub fn new(folder: PathBuf, most_waiting: usize) -> Self {
        Self { folder, most_waiting, state: Mutex::default(), released: Notify::new() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The worktrees that an earlier start left.
    pub fn left_over(&self) -> Result<Vec<PathBuf>> {
        let names = fs::read_dir(&self.folder)?.flatten().map(|entry| entry.file_name());
        let numbers: Vec<usize> = names.filter_map(|name| name.to_str()?.parse().ok()).collect();
        self.state().next = numbers.iter().max().map_or(0, |last| last + 1);
        Ok(numbers.iter().map(|number| self.folder.join(number.to_string())).collect())
    }

    pub fn adopt(&self, worktree: Worktree) {
        let (mut state, node) = (self.state(), worktree.claim.as_ref().map(|claim| claim.node.clone()));
        match node {
            Some(node) => drop(state.held.insert(node, Arc::new(worktree.into()))),
            None => state.free.push(Arc::new(worktree.into())),
        }
    }

    pub fn held_by(&self, node: &str) -> Option<Shared> {
        self.state().held.get(node).cloned()
    }

    /// The node's own worktree if it has one. Another may still hold the work of a node that was waiting.
    pub async fn take(&self, node: &str, project: &Project, commit: &str) -> Result<Shared> {
        let deadline = tokio::time::Instant::now() + PATIENCE;
        let top = loop {
            let released = self.released.notified();
            {
                let mut state = self.state();
                if let Some(worktree) = state.take(node, self.most_waiting) {
                    return Ok(worktree);
                }
                if state.settling.is_empty() || deadline <= tokio::time::Instant::now() {
                    state.next += 1;
                    break self.folder.join((state.next - 1).to_string());
                }
            }
            let _ = tokio::time::timeout_at(deadline, released).await;
        };
        let worktree = Arc::new(tokio::sync::Mutex::new(Worktree::create(project, &top, commit).await?));
        self.state().held.insert(node.to_owned(), worktree.clone());
        Ok(worktree)
    }

    pub fn settle(&self, node: &str) {
        self.state().settling.insert(node.to_owned());
    }

    /// `vacant` says whether the node's worktree may go to another.
    pub fn release(&self, node: &str, vacant: bool) {
        let mut state = self.state();
        state.settling.remove(node);
        if vacant {
            let worktree = state.held.remove(node);
            state.free.extend(worktree);
        } else if state.held.contains_key(node) && !state.waiting.iter().any(|waiting| waiting == node) {
            state.waiting.push_back(node.to_owned());
        }
        self.released.notify_waiters();
    }

    /// Takes a worktree out of use for this start.
    pub fn retire(&self, node: &str) {
        self.state().held.remove(node);
    }

    pub fn drain(&self) -> Vec<Shared> {
        let State { free, held, .. } = std::mem::take(&mut *self.state());
        free.into_iter().chain(held.into_values()).collect()
    }
}

impl State {
    fn take(&mut self, node: &str, most_waiting: usize) -> Option<Shared> {
        self.waiting.retain(|waiting| waiting != node);
        let worktree = self.held.remove(node).or_else(|| self.free.pop()).or_else(|| {
            let oldest = (self.waiting.len() > most_waiting).then(|| self.waiting.pop_front())??;
            self.held.remove(&oldest)
        })?;
        self.held.insert(node.to_owned(), worktree.clone());
        Some(worktree)
    }
}
