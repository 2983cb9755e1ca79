//! What is remembered of a node between starts. The store and `run-manifest.json` hold exactly this.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize, Serializer};
use strum::Display;

use super::edits::Edit;
use super::reading::{File, Reading};
use crate::budget::Usage;
use crate::digest::Digest;

const HIGHEST_COUNT: u32 = 1 << 20;

words! {
    #[derive(Default)]
    pub enum Status {
        #[default]
        Pending,
        /// An upstream node is not `success`.
        Blocked,
        /// Upstream is fine and a gate is not. This is waiting, not failing.
        Gated,
        Ready,
        Running,
        Success,
        Partial,
        Failed,
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum Verdict {
    NeedsClarification,
    Blocked,
    Skipped,
}

/// The fields up to `last_line_count` are for people and scripts. No decision rests on `status`: the files decide.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record {
    pub status: Status,
    pub verdict: Option<Verdict>,
    pub reason: Option<String>,
    #[serde(rename = "sessionID")]
    pub session_id: Option<String>,
    #[serde(serialize_with = "whole_where_possible")]
    pub completion_rate: f64,
    pub resume_count: u32,
    pub last_progress_at: Option<Timestamp>,
    pub last_line_count: u64,

    /// Attempts ever dispatched, which numbers their prompts and transcripts.
    #[serde(skip_serializing_if = "is_default")]
    pub dispatches: u32,
    /// How long its last attempt took.
    #[serde(skip_serializing_if = "is_default")]
    pub millis: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub usage: Usage,
    /// The last total that its session reported. Runtimes count on across resumes, so only the gain is charged.
    #[serde(skip_serializing_if = "is_default")]
    pub session_usage: Usage,
    /// A person's notes and answers, which join every later prompt.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// Raised to make the node stale when no file says so: by `rerun`, and by each pass of a loop.
    #[serde(skip_serializing_if = "is_default")]
    pub epoch: u32,
    /// Passes of its loop since the loop last settled.
    #[serde(skip_serializing_if = "is_default")]
    pub passes: u32,
    /// How often it has run to success.
    #[serde(skip_serializing_if = "is_default")]
    pub generation: u32,
    /// Its outputs have changed since this run's record began, so what is downstream cannot be adopted.
    #[serde(skip_serializing_if = "is_default")]
    pub changed: bool,
    /// Its outputs as sluice last saw them written.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub outputs: Vec<(String, Digest)>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub edits: BTreeMap<String, Edit>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub done: Option<Done>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub due: Option<Box<Due>>,
    /// The version of the question that a person has yet to answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub asked: Option<Digest>,
    /// Approvals given or refused, so that asking for the same one again is a new question.
    #[serde(skip_serializing_if = "is_default")]
    pub rulings: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval: Option<Approval>,
}

impl Record {
    /// A node that nothing has happened to. Such a record need not be stored.
    pub fn fresh(has_upstream: bool) -> Self {
        Self { status: if has_upstream { Status::Blocked } else { Status::Pending }, ..Self::default() }
    }

    pub fn was_interrupted(&self) -> bool {
        self.due.as_ref().is_some_and(|due| due.standing == Standing::Running)
    }

    /// Drops what holds only where the record was made. File times mean nothing in another checkout, and an approval
    /// is never taken from a file that an agent could have written. Nor is a count that no run could reach.
    pub fn import(mut self) -> Self {
        (self.approval, self.asked) = (None, None);
        let Self { resume_count, dispatches, epoch, passes, generation, rulings, due, .. } = &mut self;
        let mut counts = vec![resume_count, dispatches, epoch, passes, generation, rulings];
        if let Some(Due { standing, effort, .. }) = due.as_deref_mut() {
            counts.extend([&mut effort.attempts, &mut effort.stalls]);
            if *standing == Standing::Running {
                *standing = Standing::Failed;
            }
        }
        counts.into_iter().for_each(|count| *count = HIGHEST_COUNT.min(*count));
        self.millis = self.millis.min(u32::MAX.into());
        self
    }

    pub(super) fn last_written(&self, path: &str) -> Option<Digest> {
        self.outputs.iter().find(|(output, _)| output == path).map(|(_, digest)| *digest)
    }
}

/// A person's word on one question about a node's `approval`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Approval {
    Given(Digest),
    Refused(Digest),
}

/// Everything that a node's result was made from. A result is current while this stays the same.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Basis {
    /// Its command or rendered prompt, and the paths of its outputs.
    pub recipe: Digest,
    /// The parameters, where a command gets them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub params: Option<Digest>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inputs: Option<Digest>,
    /// One digest for each direct upstream node, sorted.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub upstream: Vec<Digest>,
    #[serde(skip_serializing_if = "is_default")]
    pub epoch: u32,
}

impl Basis {
    /// Another kind of agent makes nothing stale, though only a `command` agent gets the parameters.
    pub fn same_params(&self, other: &Self) -> bool {
        self.params.zip(other.params).is_none_or(|(mine, theirs)| mine == theirs)
    }

    pub fn same(&self, other: &Self) -> bool {
        (self.recipe, self.inputs, &self.upstream, self.epoch)
            == (other.recipe, other.inputs, &other.upstream, other.epoch)
            && self.same_params(other)
    }

    pub fn digest(&self) -> Digest {
        let own = [self.recipe, self.params.unwrap_or_default(), self.inputs.unwrap_or_default()];
        Digest::join(own.into_iter().chain([self.epoch.into()]).chain(self.upstream.iter().copied()))
    }
}

/// Its last success.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Done {
    pub basis: Basis,
    /// The `verify` command that passed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verify: Option<Digest>,
}

/// Work that is owed. It is kept until the node succeeds, so that an old artifact never passes for the new result.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Due {
    pub basis: Basis,
    pub why: String,
    pub standing: Standing,
    pub outputs: Vec<Watched>,
    pub effort: Effort,
    /// What the next attempt is told.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<String>,
    /// What the question asks, once it is `partial`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub gaps: Vec<String>,
    /// The session is known to have taken in the full prompt.
    pub briefed: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    #[default]
    Owed,
    Running,
    Partial,
    Failed,
}

/// The attempts that count against the resumes.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Effort {
    pub attempts: u32,
    /// Resumes in a row that moved nothing.
    pub stalls: u32,
    /// The latest attempt was given the `high` model.
    pub escalated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last: Option<Measure>,
}

/// How far an attempt got.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Measure {
    pub rate: f64,
    pub lines: u64,
    pub verify: Option<Digest>,
}

/// One output, watched for being written since its node became due.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Watched {
    /// Its content when the node became due.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub old: Option<Digest>,
    /// Its content and stamp when it was last read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seen: Option<(Digest, Digest)>,
    pub written: bool,
}

impl Due {
    pub(super) fn new(basis: Basis, why: String, reading: &Reading) -> Self {
        let watch = |file: &Option<File>| {
            let seen = file.as_ref().map(|file| (file.digest, file.stamp));
            Watched { old: seen.map(|(digest, _)| digest), seen, written: false }
        };
        Self { basis, why, outputs: reading.outputs.iter().map(watch).collect(), ..Self::default() }
    }

    /// Notes what was written, and says whether any content is new. The old bytes count as written again only when
    /// an attempt has just ended: at any other time, after a crash too, a `touch` or a checkout would pass for work.
    pub(super) fn observe(&mut self, reading: &Reading, attempted: bool) -> bool {
        for (watched, file) in self.outputs.iter_mut().zip(&reading.outputs) {
            let now = file.as_ref().map(|file| (file.digest, file.stamp));
            let content = |seen: Option<(Digest, Digest)>| seen.map(|(digest, _)| digest);
            if file.as_ref().is_none_or(|file| file.foreign) {
                watched.written = false;
            } else if attempted {
                watched.written |= now != watched.seen;
            } else if content(now) != content(watched.seen) {
                watched.written = content(now) != watched.old;
            }
            watched.seen = now;
        }
        self.outputs.iter().any(|watched| watched.written && watched.seen.map(|(digest, _)| digest) != watched.old)
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

fn whole_where_possible<S: Serializer>(rate: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    if rate.fract() == 0.0 { serializer.serialize_u64(*rate as u64) } else { serializer.serialize_f64(*rate) }
}
