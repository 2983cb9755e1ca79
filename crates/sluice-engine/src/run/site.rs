//! Where a run's nodes work, and where their files are read: in the project itself, or each in a worktree.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use sluice_core::pipeline::definition::{Node, Output};
use sluice_core::pipeline::reading::{Change, Look, Reading};
use sluice_core::pipeline::run::Landing;

/// A node that is about to work.
pub struct Entry {
    pub node: Arc<Node>,
    /// Not just its `verify`.
    pub is_attempt: bool,
    /// What the nodes before it wrote. It is listed only for a node that works away from the project directory.
    pub upstream: Vec<Output>,
}

/// Each attempt is `enter`, `collect`, perhaps `land`, then `release`. Calls for different nodes overlap.
#[async_trait]
pub trait Site: Send + Sync {
    /// What the attempts that a crash cut off had edited, by node. Their processes are stopped by now.
    async fn recover(&self) -> Result<Vec<(String, Vec<Change>)>>;

    /// For `exists()` in a predicate.
    fn exists(&self, path: &str) -> bool;

    /// A node's files as it would find them now.
    async fn read(&self, look: &Look) -> Result<Reading>;

    /// The folder to run an attempt in, with the folders of its outputs made.
    async fn enter(&self, entry: &Entry) -> Result<PathBuf>;

    /// The outputs that the attempt left, with their front matter if asked, and what it edited in place.
    async fn collect(&self, node: &Arc<Node>, front: bool) -> Result<(Reading, Vec<Change>)>;

    /// Makes an isolated node's work part of the run's.
    async fn land(&self, _node: &Arc<Node>) -> Landing {
        Landing::Merged(Vec::new())
    }

    /// The result of the node's attempt, or what `recover` found of it, is in the store.
    fn release(&self, node: &str);

    /// The run is over for now. Returns remarks for its summary.
    async fn close(&self) -> Result<Vec<String>>;
}
