//! A turn is one pipeline run of an intent on a unit.

pub mod admission;
pub mod prompt;
pub mod result;

use jiff::Timestamp;
use serde::Serialize;
use strum::{Display, EnumString, IntoStaticStr};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Display, EnumString, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum TurnState {
    /// Recorded, and waiting for a process to take it up.
    #[default]
    Sent,
    Started,
    Asked,
    Done,
    /// Done, with no drafts and no url.
    Settled,
    Failed,
    Dismissed,
    Replaced,
}

impl TurnState {
    pub fn is_running(self) -> bool {
        matches!(self, Self::Sent | Self::Started)
    }

    pub fn is_open(self) -> bool {
        self.is_running() || self == Self::Asked
    }

    /// The event that records a move to this state.
    pub fn event(self) -> Option<&'static str> {
        match self {
            Self::Sent => Some("turn_sent"),
            Self::Started => Some("turn_started"),
            Self::Asked => Some("turn_asked"),
            Self::Done | Self::Settled => Some("turn_done"),
            Self::Failed => Some("turn_failed"),
            Self::Dismissed | Self::Replaced => None,
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Turn {
    pub id: i64,
    pub unit: String,
    /// Its number among the unit's turns, from 1.
    pub seq: i64,
    pub intent: String,
    /// `first`, `follow-up` or empty.
    pub stage: String,
    /// It starts a session of its own instead of resuming the unit's last.
    pub headless: bool,
    pub guidance: String,
    /// The workflow that started it; `None` if a person did.
    pub workflow: Option<String>,
    #[serde(skip)]
    pub chain: Vec<String>,
    /// The pull request's head when it was sent; empty on other units.
    pub head: String,
    /// The repository that a person named for it.
    pub repo: String,
    pub closes_when_done: bool,
    pub state: TurnState,
    /// Its summary, its question, or why it failed or was dismissed.
    pub outcome: String,
    pub workspace: Option<i64>,
    pub run: Option<i64>,
    /// The gate of the question in its result, until the answer has gone into a resume.
    pub gate: Option<i64>,
    pub sent_at: Timestamp,
    /// When it last changed state.
    pub moved_at: Timestamp,
    /// The last session that it worked in.
    pub session: Option<i64>,
    /// The last question that it asked, and the answer if one came.
    pub question: String,
    pub answer: String,
}

impl Turn {
    /// The key of its events.
    pub fn key(&self) -> String {
        format!("{}/{}", self.intent, self.id)
    }
}
