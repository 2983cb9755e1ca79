//! What passes between a run and the engine that drives it.

use serde::{Deserialize, Serialize};

use crate::agent::Outcome;
use crate::budget::{Limits, Usage};
use crate::digest::Digest;
use crate::gate::GateKind;
use crate::pipeline::definition::NodeId;
use crate::pipeline::reading::{Change, Inputs, Listing, Reading};

#[derive(Debug, Clone)]
pub struct Options {
    pub jobs: usize,
    /// Take a batch, wait for all of it, repeat.
    pub barrier: bool,
    /// Start only the nodes of this phase, and what they need.
    pub phase: Option<usize>,
    /// Find out what would start, and start nothing.
    pub dry: bool,
    /// A good artifact that is already there may stand for a node that has no record.
    pub adopt: bool,
    pub limits: Limits,
}

/// What counts against a run's limits.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Spending {
    pub used: Usage,
    /// The run succeeded on this usage, so the next attempt begins a new count.
    pub closed: bool,
}

/// Quick look-ups that a decision may need in passing.
pub trait Surroundings {
    /// Whether a path exists in the project, for `exists()`.
    fn exists(&self, path: &str) -> bool;
    /// A listing that an `Action::Remember` stored, to name the file that changed.
    fn listing(&self, digest: Digest) -> Option<Listing>;
}

#[derive(Debug)]
pub enum Event {
    /// Answers `Action::Read`.
    Read(NodeId, Result<Reading, String>),
    /// Answers `Action::Start`.
    Ended(NodeId, Box<Ended>),
    /// Answers `Action::Land`.
    Landed(NodeId, Landing),
    Session(NodeId, String),
    /// The running total of the node's session.
    Spent(NodeId, Usage),
    Progressed(NodeId),
    Decided {
        node: String,
        version: Digest,
        decision: Decision,
    },
    /// One of the node's files may have changed.
    Changed(NodeId),
    Interrupted,
}

#[derive(Debug)]
pub struct Ended {
    pub outcome: Outcome,
    /// Its outputs afterwards, or why it could not be started or read.
    pub reading: Result<Reading, String>,
    /// What it edited in place. In a worktree that is known only once it lands.
    pub changes: Vec<Change>,
}

#[derive(Debug)]
pub enum Landing {
    /// With what the merge changed among the node's `edits`.
    Merged(Vec<Change>),
    /// The files in conflict, and where the work is kept.
    Conflict {
        files: Vec<String>,
        branch: String,
    },
    Failed(String),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Decision {
    Approve,
    Reject,
    Answer(String),
}

#[derive(Debug)]
pub enum Action {
    Read(NodeId),
    Start(Launch),
    /// Merge an isolated node's work into the run's branch.
    Land(NodeId),
    /// End every running attempt.
    StopAll,
    Charge(NodeId, Usage),
    /// The node's outputs are this run's from now on.
    Claim(NodeId),
    Ask(NodeId, Question),
    Withdraw(NodeId),
    Remember(Digest, Inputs),
    /// One of `Run::retired` changed.
    StoreRetired(String),
    /// Entries came or went, so `Run::shown` differs.
    Reshaped,
    /// Something for the person that is about no single node.
    Tell(String),
}

#[derive(Debug, Clone)]
pub struct Launch {
    pub node: NodeId,
    /// From 1, among the attempts that count against its resumes.
    pub attempt: u32,
    pub task: Task,
    /// Outputs to copy aside first.
    pub preserve: Vec<String>,
}

#[derive(Debug, Clone)]
pub enum Task {
    Command,
    Prompt {
        full: String,
        /// What to say instead if the node's session is still there.
        follow_up: String,
        model: Option<String>,
        model_label: String,
    },
    /// Only `verify`, if there is one.
    Check,
}

#[derive(Debug, Clone)]
pub struct Question {
    pub kind: GateKind,
    pub ask: String,
    pub version: Digest,
}
