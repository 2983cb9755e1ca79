//! A worker's copies of a repository: one object store for each remote, and worktrees that attempts take in turn.

use std::collections::{HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use sluice_core::digest::Digest;
use sluice_engine::git::{Git, Location};
use sluice_engine::home::create_private;
use sluice_engine::remote::protocol::Order;
use sluice_engine::remote::transfer;

/// Every attempt leaves objects behind, and sluice's git calls never collect them by themselves.
const ATTEMPTS_BETWEEN_COLLECTIONS: u64 = 500;

pub struct Checkouts {
    folder: PathBuf,
    fills: AtomicU64,
    state: Mutex<State>,
}

struct State {
    /// The next to be used is first. One that holds a session goes last, so that its resume finds it free.
    free: VecDeque<usize>,
    count: usize,
    /// Those whose index lists every file that the last attempt left, other than ignored ones.
    tidy: HashSet<PathBuf>,
}

pub struct Checkout<'a> {
    pool: &'a Checkouts,
    pub number: usize,
    pub holds_session: bool,
}

impl Checkouts {
    pub fn new(folder: PathBuf, jobs: usize) -> Self {
        let state = State { free: (0..2 * jobs).collect(), count: 2 * jobs, tidy: HashSet::new() };
        Self { folder, fills: AtomicU64::new(1), state: Mutex::new(state) }
    }

    pub fn take(&self, wanted: Option<usize>) -> Checkout<'_> {
        let mut state = self.state();
        let place = state.free.iter().position(|number| Some(*number) == wanted).unwrap_or(0);
        let number = state.free.remove(place).unwrap_or_else(|| {
            state.count += 1;
            state.count - 1
        });
        Checkout { pool: self, number, holds_session: false }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Checkout<'_> {
    /// Makes it hold the order's snapshot. Ignored files stay, so builds are warm.
    pub async fn fill(&self, order: &Order) -> Result<Location> {
        let folder = self.pool.folder.join(Digest::of(&order.remote).short());
        let (store, name) = (folder.join("repository.git"), self.number.to_string());
        let location =
            Location { top: folder.join(&name), private: store.join("worktrees").join(&name), common: store };
        let repository = Location { top: folder, private: location.common.clone(), ..location.clone() };
        let is_tidy = self.pool.state().tidy.remove(&location.top);
        if !is_tidy {
            create_private(&repository.common)?;
            let _lock = repository.lock().await?;
            Git::at(&repository.common).command("init").args(["--quiet", "--bare"]).run().await?;
        }
        if self.pool.fills.fetch_add(1, Ordering::Relaxed).is_multiple_of(ATTEMPTS_BETWEEN_COLLECTIONS) {
            let _lock = repository.lock().await?;
            // It fails while another is at work, and the attempt does not depend on it.
            let _ = repository.git().command("gc").args(["--quiet", "--prune=1.day.ago"]).run().await;
        }
        // The ref tells the next fetch what is already here.
        let refspec = format!("+{}:refs/checkouts/{name}", order.snapshot.reference);
        transfer::fetch(&repository, &order.remote, &refspec, None).await?;
        if !is_tidy {
            start_over(&location, &order.snapshot.commit).await?;
        }
        location.git().check_out(&order.snapshot.commit).await?;
        Ok(location)
    }

    pub fn mark_tidy(&self, top: &Path) {
        self.pool.state().tidy.insert(top.to_owned());
    }
}

/// Whatever an interrupted attempt left here has been done again elsewhere.
async fn start_over(location: &Location, commit: &str) -> Result<()> {
    for folder in [&location.top, &location.private].into_iter().filter(|folder| folder.exists()) {
        tokio::fs::remove_dir_all(folder).await?;
    }
    let _lock = location.lock().await?;
    let add = Git::at(&location.common).command("worktree").args(["add", "--quiet", "--no-checkout", "--detach"]);
    add.arg(&location.top).arg(commit).run().await
}

impl Drop for Checkout<'_> {
    fn drop(&mut self) {
        let free = &mut self.pool.state().free;
        if self.holds_session { free.push_back(self.number) } else { free.push_front(self.number) }
    }
}
