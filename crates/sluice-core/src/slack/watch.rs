//! A list of messages that sluice follows (a thread's replies, or a direct conversation) and when to read it again.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::message::{Message, Ts};
use super::thread::{Conversation, place};

/// A list with a message this recent is read at every poll.
const LIVELY: SignedDuration = SignedDuration::from_hours(24);
/// What Slack gives an app at its lowest limit.
const SMALLEST_PAGE: usize = 15;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Watch {
    pub channel: String,
    /// The thread; absent for a direct conversation's own messages.
    pub parent: Option<Ts>,
    pub conversation: Conversation,
    /// The channel's name, or the other user's id.
    pub name: String,
    /// The unit that its last message went to.
    pub unit: Option<String>,
    /// How many of that unit's messages are in it.
    pub size: usize,
    /// Messages up to here are history, not news.
    pub past: Ts,
    /// Everything up to here has been read.
    pub position: Ts,
    /// The newest message that something said is there.
    pub heard: Ts,
    /// It has not been read since.
    pub wanted: bool,
    pub read_at: Option<Timestamp>,
    pub read_whole_at: Option<Timestamp>,
    pub reading: Option<Reading>,
    /// Reads that have failed since one last worked.
    pub failures: u32,
}

/// A read that has pages to go. At one call a minute it spans several polls, and counts only once it is complete.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reading {
    pub oldest: Ts,
    pub whole: bool,
    pub cursor: String,
    pub messages: Vec<Message>,
}

impl Watch {
    pub fn key(&self) -> String {
        self.parent.map_or(self.channel.clone(), |parent| format!("{}/{parent}", self.channel))
    }

    /// A search, or the thread's parent, says that it has this message.
    pub fn hear(&mut self, ts: Ts) {
        self.wanted |= ts > self.heard.max(self.position);
        self.heard = self.heard.max(ts);
    }

    /// The fault is then this list's and not Slack's, and must hold up no other.
    pub fn keeps_failing(&self) -> bool {
        self.failures >= 2
    }

    /// Only a whole read shows edits, deletions and reactions. One page costs the same however much is on it.
    pub fn next_reading(&self, open: bool, now: Timestamp, slow: SignedDuration) -> Reading {
        let is_due = open && self.read_whole_at.is_none_or(|read| now.duration_since(read) >= slow);
        let whole = is_due || self.size < SMALLEST_PAGE;
        let oldest = match (whole, self.parent, self.unit.as_deref().and_then(place)) {
            (true, Some(_), _) => Ts::default(),
            (true, None, Some((_, root))) => root.just_before(),
            _ => self.position,
        };
        Reading { oldest, whole, ..Reading::default() }
    }

    /// How soon it should be read, lowest first, or `None` if it need not be. `open` says that its unit has open items.
    pub fn urgency(&self, open: bool, now: Timestamp, slow: SignedDuration, ended_after: SignedDuration) -> Option<u8> {
        let quiet = now.duration_since(self.position.time());
        let stale = self.read_at.is_none_or(|read| now.duration_since(read) >= slow);
        // It has not ended until a read says so: a reply may have come while the machine slept.
        let has_ended = self.read_at.is_some_and(|read| read.duration_since(self.position.time()) >= ended_after);
        let urgency = match () {
            () if self.reading.is_some() => Some(0),
            // News goes before the backlog.
            () if self.wanted => Some(if self.heard > self.past { 1 } else { 3 }),
            () if open || (self.unit.is_some() && quiet < LIVELY) => Some(2),
            () if stale && (self.parent.is_none() || (self.unit.is_some() && !has_ended)) => Some(4),
            () => None,
        };
        urgency.map(|urgency| if self.keeps_failing() { u8::MAX } else { urgency })
    }
}
