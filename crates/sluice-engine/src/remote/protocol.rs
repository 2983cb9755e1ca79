//! What a run, its relay and its workers say to one another. Only the `Parcel` travels by git; Temporal sees the rest.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sluice_core::agent::Outcome;
use sluice_core::budget::{Limits, Usage};

use crate::attempt::Job;

/// Goes up whenever these types change, since the two programs are installed apart.
pub const VERSION: u32 = 2;
pub const MISMATCH: &str = "sluice and sluice-worker differ; install the same version of both, on every machine";
pub const DEFAULT_QUEUE: &str = "default";

/// The folder of a snapshot, below its project directory, for what is not in the repository.
pub const EXTRAS: &str = ".sluice/attempt";
/// In `EXTRAS`.
pub const TRANSCRIPT: &str = "transcript";
/// In `EXTRAS`.
pub const PARCEL: &str = "job.json";

/// The input of an attempt's workflow and of its activity.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Order {
    pub version: u32,
    /// The git remote, with no credential in it.
    pub remote: String,
    pub snapshot: Pushed,
    /// The project directory, from the top of the repository.
    pub project: PathBuf,
    pub queue: String,
    /// Where the session that it resumes is.
    pub seat: Option<Seat>,
    pub timeout: Duration,
    /// What was left of the run's budget. A ticket of version 1 has none.
    #[serde(default)]
    pub allowance: Limits,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Pushed {
    pub reference: String,
    pub commit: String,
}

/// A worker and one of its checkouts. A runtime keeps a session by its directory.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Seat {
    pub worker: String,
    pub checkout: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Parcel {
    /// Its paths are the run's own. Its agent has only a name and a kind, unless the pipeline declares it.
    pub job: Job,
    /// `low`, `high` or a name, for the worker's own configuration to resolve.
    pub model: Option<String>,
    /// The user set a cost limit, so a model with no known price is refused.
    pub needs_prices: bool,
    /// Folders of the run's machine, each with its place in the snapshot.
    pub mounts: Vec<(String, PathBuf)>,
    /// They come back even if git ignores them.
    pub outputs: Vec<PathBuf>,
    /// The outputs that do not exist yet. A checkout may hold one from other work.
    pub missing: Vec<PathBuf>,
    /// The commit that the run's directory is on.
    pub head: Option<String>,
    /// The branches and tags that the job names, with their commits.
    pub refs: Vec<(String, String)>,
}

/// A heartbeat's details. Each is the whole state, since a reader sees only the last.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Beat {
    pub worker: String,
    /// From 1. It goes up when Temporal gives the attempt to another worker.
    pub lease: i32,
    pub session: Option<String>,
    /// The session's running total.
    pub spent: Option<Usage>,
    /// What has gone from the order's allowance, under this lease and those before it.
    #[serde(default)]
    pub used: Usage,
    pub action: String,
    /// The end of the transcript, and the transcript's length in bytes.
    pub log: String,
    pub log_length: u64,
}

/// The result of an attempt's activity and of its workflow.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Receipt {
    pub outcome: Outcome,
    /// The snapshot as the attempt left it.
    pub result: Pushed,
    /// HEAD before and after, if the node made commits.
    pub moved: Option<(String, String)>,
    pub seat: Seat,
    pub last: Beat,
}

/// A line on the relay's standard input.
#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// Starts this workflow unless it exists, and follows it to its end.
    Follow { id: String, order: Box<Order> },
    /// Asks its worker to stop and send back what it has.
    Cancel { id: String },
    /// Ends it at once, with no result.
    Abandon { id: String },
}

/// A line on the relay's standard output.
#[derive(Debug, Serialize, Deserialize)]
pub enum Report {
    Connected { version: u32 },
    Refused(String),
    Attempt { id: String, news: News },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum News {
    /// For the person who watches the run.
    Notice(String),
    Queued,
    Beat(Beat),
    Done(Box<Receipt>),
    /// It was ended from outside, with no result.
    Cancelled,
    Failed(String),
}
