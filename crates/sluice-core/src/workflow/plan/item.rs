//! A plan item: one workflow, one unit and one key, with all that is remembered about it between sweeps.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::digest::Digest;
use crate::predicate::Env;
use crate::workflow::facts::{self, Facts, Vocabulary, trigger};
use crate::workflow::marks::MarkValue;
use crate::workflow::unit::Unit;
use crate::workflow::{Profile, Workflow, view};

/// How long a step rests after its first and its second failure. After the third it waits for a person.
const BACKOFF: [SignedDuration; 2] = [SignedDuration::from_mins(2), SignedDuration::from_mins(4)];

#[derive(Debug, Clone)]
pub struct Item {
    /// See [`identify`].
    pub id: Digest,
    pub workflow: String,
    pub unit: String,
    pub planned: Planned,
    pub standing: Standing,
    pub progress: Progress,
    pub consent: Option<Consent>,
    pub gate: Option<OpenGate>,
}

/// What was true when an item was first planned.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Planned {
    pub cause: Cause,
    /// The workflows behind it, its own last.
    pub chain: Vec<String>,
    /// What it leaves on the unit once it is finished or dismissed.
    pub marks: Vec<(String, MarkValue)>,
    pub label: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Sweep,
    Event { id: i64, kind: String, key: String, data: String },
    Firing(Timestamp),
}

/// What the last plan made of an item.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Standing {
    pub status: Status,
    pub reason: String,
    /// When time alone changes it.
    pub until: Option<Timestamp>,
    /// It is before a person, at a plan gate.
    pub asks: bool,
}

words! {
    pub enum Status { Run, Pending, Blocked, Skipped }

    /// How a key came to its end.
    pub enum Ending { Ran, Dismissed }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub steps_done: usize,
    /// The next step is at work outside the store, or was when sluice died.
    pub working: bool,
    pub failure: Option<Failure>,
    /// Why the next step last turned back, though its guard had let it start.
    pub refused: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub count: usize,
    pub at: Timestamp,
    pub error: String,
}

/// A person's approval.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Consent {
    pub guidance: Option<String>,
}

#[derive(Debug, Clone, Copy)]
pub struct OpenGate {
    pub id: i64,
    pub release_at: Option<Timestamp>,
}

/// The id of the item that these facts call for: the same in every plan, and never run twice.
pub fn identify(workflow: &Workflow, unit: &str, cause: &Cause, facts: &dyn Env, all: &Vocabulary) -> Digest {
    let key: Vec<_> = workflow.key.iter().map(|fact| all.value(*fact, facts)).collect();
    let firing = if let Cause::Firing(time) = cause { Some(time.as_second()) } else { None };
    Digest::of(serde_json::to_vec(&(&workflow.name, unit, key, firing)).unwrap_or_default())
}

impl Item {
    /// The id as people see and type it.
    pub fn short_id(&self) -> String {
        format!("{:.12}", self.id.to_string())
    }

    /// What is left of its unit once that is gone, for the steps after one that removed it.
    pub fn remnant(&self) -> Unit {
        let mut facts = Facts::default();
        facts.set(facts::unit::REF, &self.unit).set(facts::unit::LABEL, &self.planned.label);
        Unit::new(self.unit.clone(), facts)
    }
}

impl Cause {
    /// `now`, `config.*` and `trigger.*`.
    pub fn surroundings(&self, profile: &Profile, now: Timestamp) -> Facts {
        let mut facts = view::ambient(profile, now);
        match self {
            Self::Sweep => facts.set(trigger::KIND, "sweep"),
            Self::Firing(time) => facts.set(trigger::KIND, "schedule").set(trigger::FIRED_AT, *time),
            Self::Event { id, kind, key, data } => facts
                .set(trigger::KIND, "event")
                .set(trigger::EVENT_ID, *id)
                .set(trigger::EVENT_KIND, kind)
                .set(trigger::EVENT_KEY, key)
                .set(trigger::EVENT_DATA, data),
        };
        facts
    }
}

impl Standing {
    pub fn new(status: Status, reason: impl Into<String>) -> Self {
        Self { status, reason: reason.into(), until: None, asks: false }
    }

    pub fn until(self, until: Option<Timestamp>) -> Self {
        Self { until, ..self }
    }

    pub(super) fn asking(reason: impl Into<String>) -> Self {
        Self { asks: true, ..Self::new(Status::Pending, reason) }
    }
}

impl Progress {
    /// It may have had an effect, so it is seen through whatever becomes of its unit.
    pub fn has_begun(&self) -> bool {
        self.steps_done > 0 || self.working
    }

    /// Counts a failure of the next step, and returns how that leaves the item.
    pub fn fail(&mut self, error: String, at: Timestamp) -> Standing {
        let count = self.failure.as_ref().map_or(0, |earlier| earlier.count) + 1;
        (self.working, self.refused) = (false, None);
        self.failure.insert(Failure { count, at, error }).standing()
    }
}

impl Failure {
    /// How it holds its item back, if it still does. A clock that was set back does not stretch the rest.
    pub(super) fn holding(&self, now: Timestamp) -> Option<Standing> {
        self.rest().is_none_or(|rest| now.duration_since(self.at).abs() < rest).then(|| self.standing())
    }

    fn rest(&self) -> Option<SignedDuration> {
        BACKOFF.get(self.count.saturating_sub(1)).copied()
    }

    fn standing(&self) -> Standing {
        let Self { count, at, error } = self;
        match self.rest() {
            Some(rest) => Standing::new(Status::Skipped, format!("failed, and will be tried again: {error}"))
                .until(at.checked_add(rest).ok()),
            None => Standing::new(Status::Blocked, format!("failed {count} times: {error}")),
        }
    }
}
