//! What a pull request or a thread tells tasks, sessions and workspaces about itself. Whatever turns true with time is
//! given as that time, so a provider reports only when something happens.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Link {
    /// As `provider:key`.
    pub unit: String,
    pub kind: LinkKind,
    /// The title of a task derived from it; if empty, its first item's summary is.
    pub title: String,
    pub url: String,
    /// When it ended, or will if nothing more happens.
    pub ends_at: Option<Timestamp>,
    pub started_by_me: bool,
    pub closure_posted: bool,
    /// Each signal that the provider reports, with the time from which it holds; `None` is false.
    pub signals: BTreeMap<Signal, Option<Timestamp>>,
    pub pull: Option<Pull>,
}

impl Link {
    pub fn ended(&self, now: Timestamp) -> bool {
        self.ends_at.is_some_and(|end| end <= now)
    }

    pub fn signals(&self, signal: Signal, now: Timestamp) -> bool {
        self.signals.get(&signal).copied().flatten().is_some_and(|from| from <= now)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, Display, IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum LinkKind {
    PullRequest,
    #[default]
    Thread,
}

impl LinkKind {
    pub fn of(unit: &str) -> Option<Self> {
        match unit.split_once(':')?.0 {
            "github" => Some(Self::PullRequest),
            "slack" => Some(Self::Thread),
            _ => None,
        }
    }
}

/// The `task.link_signal.*` facts. `InLoop` and `Workspace` come from the workspaces, not from a provider.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Signal {
    Stalled,
    InLoop,
    Ready,
    ApprovedByMe,
    Workspace,
    AskedReacted,
    RepliedLast,
}

/// What it takes to check a pull request out, and to know when its worktree may go.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pull {
    /// `owner/name`.
    pub repo: String,
    pub number: u64,
    pub state: PullState,
    pub finished_at: Option<Timestamp>,
    pub head: String,
    pub branch: String,
    pub base: String,
    pub clone_url: String,
    /// Its branch is in another repository.
    pub fork: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, Display, IntoStaticStr)]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE")]
pub enum PullState {
    #[default]
    Open,
    Closed,
    Merged,
}
