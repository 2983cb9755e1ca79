//! A task is one thing that the user means to get done: captured by hand, or derived from the asks in a pull request
//! or a thread.

pub mod board;
pub mod derive;
pub mod facts;
pub mod item;
pub mod kin;
pub mod link;
pub mod pair;
pub mod verb;

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::Display;

/// Where a task begins, and returns to when it is asked for again.
pub const INBOX: &str = "inbox";
/// Where a task ends when nobody chose another closed state.
pub const DONE: &str = "done";
/// Where a task goes when another takes all it holds.
pub const TRASH: &str = "trash";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub id: String,
    pub title: String,
    pub notes: String,
    pub state: String,
    pub captured_by_user: bool,
    /// A person has moved it or set one of its properties.
    pub clarified: bool,
    pub repo: String,
    pub props: BTreeMap<String, Written>,
    /// The other units it holds: the one it came from, then the rest as they were attached.
    pub units: Vec<String>,
    pub wake: Option<Wake>,
    /// The task that took all it held.
    pub merged_into: Option<String>,
    pub created_at: Timestamp,
    /// The last change to its state, properties or units.
    pub changed_at: Timestamp,
    /// The last change to its state.
    pub moved_at: Timestamp,
    pub closed: bool,
}

/// A property's value, and who wrote it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Written {
    pub value: PropValue,
    /// `person`, `workflow`, `agent` or `plugin`.
    pub by: String,
}

/// A date is held as RFC 3339 text and a duration as it is typed, so a value outlives a change of its declared type.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum PropValue {
    Text(String),
    Int(i64),
    List(Vec<String>),
}

impl From<Timestamp> for PropValue {
    fn from(date: Timestamp) -> Self {
        Self::Text(format!("{date:.0}"))
    }
}

/// What returns a scheduled task.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Wake {
    pub until: Option<Timestamp>,
    pub on_activity: bool,
    pub set_at: Timestamp,
    /// `task.woke` has been recorded for it.
    pub fired: bool,
}

/// How two tasks stand to each other.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Display)]
#[strum(serialize_all = "snake_case")]
pub enum Relation {
    Related,
    /// A person kept them apart: by rejecting a proposal, or with `split` or `unrelate`.
    Apart,
}

impl Task {
    /// An empty task in the inbox. `random` makes its id.
    pub fn new(random: u64, title: &str, now: Timestamp) -> Self {
        Self {
            id: format!("t-{random:016x}"),
            title: title.split_whitespace().collect::<Vec<_>>().join(" "),
            notes: String::new(),
            state: INBOX.to_owned(),
            captured_by_user: false,
            clarified: false,
            repo: String::new(),
            props: BTreeMap::new(),
            units: Vec::new(),
            wake: None,
            merged_into: None,
            created_at: now,
            changed_at: now,
            moved_at: now,
            closed: false,
        }
    }

    /// Its own name as a unit.
    pub fn unit(&self) -> String {
        unit_of(&self.id)
    }

    pub fn text(&self, prop: &str) -> Option<&str> {
        match &self.props.get(prop)?.value {
            PropValue::Text(text) => Some(text),
            PropValue::Int(_) | PropValue::List(_) => None,
        }
    }

    pub fn date(&self, prop: &str) -> Option<Timestamp> {
        self.text(prop)?.parse().ok()
    }

    pub fn move_to(&mut self, state: &str, closed: bool, now: Timestamp) {
        if self.state != state {
            (self.state, self.closed, self.wake, self.moved_at) = (state.to_owned(), closed, None, now);
            self.touch(now);
        }
    }

    /// Sets or clears a property. Writing the value that it has changes nothing, except that a person who
    /// confirms a value becomes its writer.
    pub fn write(&mut self, prop: &str, value: Option<PropValue>, by: &str, now: Timestamp) {
        if self.props.get(prop).map(|written| &written.value) != value.as_ref() {
            match value {
                Some(value) => self.props.insert(prop.to_owned(), Written { value, by: by.to_owned() }),
                None => self.props.remove(prop),
            };
            self.touch(now);
        } else if let Some(written) = self.props.get_mut(prop).filter(|_| by == "person") {
            written.by = by.to_owned();
        }
    }

    pub fn attach(&mut self, unit: &str, now: Timestamp) {
        if !self.units.iter().any(|held| held == unit) {
            self.units.push(unit.to_owned());
            self.touch(now);
        }
    }

    /// Moves the fingerprint, even for two changes within the millisecond that the store can tell apart.
    fn touch(&mut self, now: Timestamp) {
        let next = self.changed_at.checked_add(jiff::SignedDuration::from_millis(1));
        self.changed_at = next.map_or(now, |next| next.max(now));
    }
}

pub fn unit_of(id: &str) -> String {
    format!("task:{id}")
}

/// A task's id, from the id itself or its name as a unit.
pub fn id_of(name: &str) -> &str {
    name.strip_prefix("task:").unwrap_or(name)
}
