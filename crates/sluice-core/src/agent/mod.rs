//! A configured agent, and how an attempt on one can end. Driving a runtime is the engine's job.

mod config;
pub mod permission;
pub mod refusal;
pub mod watchdog;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use self::config::{AgentConfig, AgentKind, Patterns, Price, Tokens};

/// How an attempt ended. None of these says that the work is done: only its files do.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Ending {
    /// The command exited 0, or the agent ended its turn.
    Finished,
    /// It exited otherwise, crashed, or the watchdog ended it. The attempt counts.
    Failed(String),
    /// sluice stopped it, or lost the machine it ran on. The attempt does not count.
    Stopped,
    /// A quota or rate limit, with the reset time if the runtime gave one. The attempt does not count.
    Quota { message: String, until: Option<Timestamp> },
    /// A bad credential or a missing program: no attempt on this agent can work. The attempt does not count.
    Unusable(String),
}

impl Ending {
    /// Why it did not finish, where there is more to say than that it was stopped.
    pub fn reason(&self) -> Option<&str> {
        match self {
            Self::Failed(reason) | Self::Unusable(reason) | Self::Quota { message: reason, .. } => Some(reason),
            Self::Finished | Self::Stopped => None,
        }
    }
}

/// What a `verify` command said.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Verified {
    pub passed: bool,
    /// The end of what it printed.
    pub output: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub ending: Ending,
    /// Absent when the node has no `verify`, or the ending left no reason to run it.
    pub verified: Option<Verified>,
    /// What the agent asked to do and was refused, each with the line that would allow it.
    pub denials: Vec<String>,
}

/// The start of a text's first line, short enough for a reason or a panel.
pub fn excerpt(text: &str) -> String {
    let line = text.trim_start().lines().next().unwrap_or_default().trim_end();
    line.char_indices().nth(240).map_or_else(|| line.to_owned(), |(end, _)| format!("{}…", &line[..end]))
}
