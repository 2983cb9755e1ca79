//! An item is one ask in a pull request or a thread. Tasks are derived from them.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

/// The user, among people's keys such as `slack:U0123` and `github:login`.
pub const ME: &str = "me";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Resolution {
    #[default]
    Done,
    Answered,
    Fixed,
    Delegated,
    Declined,
    Dismissed,
    Superseded,
    Moot,
}

/// An item as its provider reports it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ask {
    /// The same in every report of this ask. An ask that is made again needs a new key, or it stays resolved once a
    /// workflow has resolved it.
    pub key: String,
    pub summary: String,
    /// Where it was asked.
    pub url: String,
    pub requester: String,
    pub assignees: Vec<String>,
    pub waits_on: Vec<String>,
    /// The URLs that it mentions.
    pub links: Vec<String>,
    /// The pull requests that it asks to have reviewed or merged, as units.
    pub targets: Vec<String>,
    pub asked_at: Timestamp,
    pub resolution: Option<Resolution>,
}

impl Ask {
    pub fn is_open(&self) -> bool {
        self.resolution.is_none()
    }

    pub fn waits_on(&self, person: &str) -> bool {
        self.is_open() && self.waits_on.iter().any(|waited| waited == person)
    }

    pub fn is_unowned(&self) -> bool {
        self.is_open() && self.assignees.is_empty() && self.waits_on.is_empty()
    }

    pub fn people(&self) -> impl Iterator<Item = &str> {
        let all = [&self.requester].into_iter().chain(&self.assignees).chain(&self.waits_on);
        all.map(String::as_str).filter(|person| !person.is_empty())
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Item {
    pub id: i64,
    pub unit: String,
    #[serde(flatten)]
    pub ask: Ask,
    /// It was resolved here, not by its provider, whose reports therefore do not open it again.
    #[serde(skip)]
    pub overruled: bool,
    pub changed_at: Timestamp,
}
