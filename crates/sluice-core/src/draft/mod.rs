//! A draft is a post in the user's name that has not gone out yet: what it says, where it goes, and how far it got.

pub mod audience;
pub mod delivery;
mod markdown;
mod post;
pub mod spacing;
pub mod text;
mod wanted;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use self::delivery::Progress;
pub use self::post::{LineComment, Post, Push, Receipt, Verdict};
pub use self::wanted::Wanted;
use crate::digest::Digest;
use crate::workflow::step::Effect;

#[derive(Debug, Clone, PartialEq)]
pub struct Draft {
    pub id: i64,
    /// Random, and sent with the post, so that the post can be found when the service's reply is lost.
    pub marker: String,
    pub origin: Origin,
    pub post: Post,
    pub progress: Progress,
    pub created_at: Timestamp,
    /// When it was sent or dropped.
    pub settled_at: Option<Timestamp>,
}

/// Who proposed a draft, and what for. It never changes.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Origin {
    /// The unit that the workflow or the turn ran on. A task's draft posts on another.
    pub unit: String,
    /// The task that it was made for, as a unit.
    pub task: Option<String>,
    /// That task had already ended, so its being ended does not withdraw the draft.
    pub after_end: bool,
    pub workflow: Option<String>,
    /// Set when a turn proposed it.
    pub intent: Option<String>,
    pub chain: Vec<String>,
    pub purpose: String,
    pub why: String,
    /// Whom it addresses. Nobody else is mentioned.
    pub people: Vec<String>,
    /// With one draft per person, whose this is; otherwise empty.
    pub person: String,
    pub items: Vec<i64>,
    pub effects: Vec<Effect>,
}

impl Origin {
    /// As `draft.proposer` reads.
    pub fn proposer(&self) -> String {
        match &self.intent {
            Some(intent) => format!("intent:{intent}"),
            None => format!("workflow:{}", self.workflow.as_deref().unwrap_or_default()),
        }
    }
}

impl Draft {
    /// Changes with anything that an approval covers: the words, the place and the head.
    pub fn version(&self) -> String {
        Digest::of(serde_json::to_vec(&self.post).unwrap_or_default()).short()
    }

    /// What its gate decides.
    pub fn subject(&self) -> String {
        format!("draft:{}", self.id)
    }

    pub fn id_in(subject: &str) -> Option<i64> {
        subject.strip_prefix("draft:")?.parse().ok()
    }
}
