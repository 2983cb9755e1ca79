//! A pull request over time: the latest read, what only two reads together can tell, and the events between them.

use std::collections::{BTreeSet, HashMap, HashSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{NoteKind, PENDING, PullRequest};
use crate::digest::Digest;
use crate::task::link::PullState;
use crate::workflow::settings::Github;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tracked {
    pub pull: PullRequest,
    /// The user ran `take-over` on it.
    pub adopted: bool,
    /// About when its head arrived. GitHub does not record that.
    pub pushed_at: Timestamp,
    /// The last time that a review was seen to be requested.
    pub requested_at: Option<Timestamp>,
    pub conflict: Option<Conflict>,
    /// The causes for a round that were there before sluice looked.
    pub backlog: BTreeSet<String>,
    /// It is from before sluice looked, and nothing has happened to it since.
    pub untouched: bool,
    /// The causes that a round has taken on.
    pub covered: BTreeSet<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Conflict {
    pub since: Timestamp,
    /// The last head on which GitHub confirmed it. A later one may have mended it.
    pub head: String,
}

/// How sluice comes to see a pull request for the first time.
#[derive(Debug, Clone, Copy)]
pub enum Sight {
    /// All of it is history: this is the first read of the account, or a person pointed at it.
    Baseline,
    /// What happened from this time on is news. A search can be hours late in finding a pull request.
    Since(Timestamp),
}

/// An event on a pull request.
#[derive(Debug, Clone, PartialEq)]
pub struct Change {
    pub kind: &'static str,
    pub key: String,
    pub data: String,
    /// When it happened, as nearly as is known.
    pub at: Timestamp,
}

impl Tracked {
    pub fn first(pull: PullRequest, sight: Sight, settings: &Github, now: Timestamp) -> (Self, Vec<Change>) {
        let is_news = |at: Timestamp| matches!(sight, Sight::Since(since) if at >= since);
        let pushed_at =
            pull.commits.last().map_or(pull.created_at, |commit| commit.at.min(pull.updated_at).max(pull.created_at));
        let unseen = PullRequest { draft: pull.draft, head: pull.head.clone(), ..PullRequest::default() };
        let mut changes = vec![Change::of_head("opened", &pull, &pull.author, pull.created_at)];
        changes.extend(between(&unseen, &pull, pushed_at));
        changes.retain(|change| is_news(change.at));

        let untouched = changes.is_empty() && !is_news(pushed_at);
        let mut tracked = Self { pushed_at, untouched, ..Self::default() };
        tracked.take(pull, now);
        let causes = tracked.possible_causes(settings).into_iter();
        tracked.backlog = causes.filter(|cause| !is_news(cause.at)).map(|cause| cause.key).collect();
        (tracked, changes)
    }

    /// Takes in a later read.
    pub fn advance(&mut self, mut pull: PullRequest, now: Timestamp) -> Vec<Change> {
        // A post stays sluice's own even if the user edits its marker away.
        let own: HashSet<_> = self.pull.notes.iter().filter(|note| note.own).map(|note| note.key()).collect();
        pull.notes.iter_mut().for_each(|note| note.own |= own.contains(&note.key()));
        if pull.head != self.pull.head {
            self.pushed_at = pull.updated_at.min(now);
        } else if pull.checks.is_none() {
            pull.checks.clone_from(&self.pull.checks);
        }
        let changes = between(&self.pull, &pull, self.pushed_at);
        self.untouched &= changes.iter().all(|change| change.kind == "check");
        self.take(pull, now);
        changes
    }

    fn take(&mut self, pull: PullRequest, now: Timestamp) {
        match pull.mergeable {
            _ if !pull.is_open() => self.conflict = None,
            Some(true) => {
                self.conflict = None;
                self.backlog.remove(&super::round::conflict_key(&pull.head));
            }
            Some(false) => {
                let since = self.conflict.as_ref().map_or(now, |conflict| conflict.since.min(now));
                self.conflict = Some(Conflict { since, head: pull.head.clone() });
            }
            None => {}
        }
        self.requested_at = self.requested_at.max(pull.requests.iter().map(|request| request.at).max());
        self.pull = pull;
    }

    /// Takes it over or gives it back. What stands against it is then no backlog: the user has just asked for that work.
    pub fn adopt(&mut self, adopted: bool) -> Result<(), &'static str> {
        match adopted {
            true if self.pull.is_mine() => return Err("it is yours already"),
            true if !self.pull.is_open() => return Err("it has ended"),
            true if self.pull.fork => return Err("its branch is in a fork, where sluice does not push"),
            true => (self.backlog, self.untouched) = (BTreeSet::new(), false),
            false => {}
        }
        self.adopted = adopted;
        Ok(())
    }

    /// The user answers for it as its author.
    pub fn is_users(&self) -> bool {
        self.pull.is_mine() || self.adopted
    }

    pub(super) fn last_interaction_at(&self) -> Timestamp {
        let seen = self.pull.notes.iter().filter(|note| note.verdict() != PENDING);
        seen.map(|note| note.at).chain(self.requested_at).fold(self.pushed_at, Timestamp::max)
    }

    pub(super) fn fingerprint(&self, settings: &Github) -> Digest {
        let pull = &self.pull;
        let conflict = self.conflict.as_ref().map_or("", |conflict| &conflict.head);
        let requests = pull.requests.iter().map(|request| request.id.clone());
        let echoes = self.echoes();
        let notes = pull.notes.iter().filter(|note| note.author != pull.me && !echoes.contains(&note.key()));
        let notes = notes.map(|note| note.key().to_string());
        let finished = pull.counted_checks(settings).filter(|check| check.outcome.is_finished());
        let checks = finished.map(|check| format!("{} {}", check.id, <&str>::from(check.outcome)));
        // GitHub promises no order for any of these.
        let parts: BTreeSet<_> = requests.chain(notes).chain(checks).collect();
        Digest::of_fields(
            [pull.state.into(), &*pull.head, conflict].into_iter().chain(parts.iter().map(String::as_str)),
        )
    }
}

impl Change {
    fn new(kind: &'static str, key: impl ToString, data: &str, at: Timestamp) -> Self {
        Self { kind, key: key.to_string(), data: data.to_owned(), at }
    }

    fn of_head(kind: &'static str, pull: &PullRequest, who: &str, at: Timestamp) -> Self {
        Self::new(kind, &pull.head, who, at)
    }
}

fn between(old: &PullRequest, new: &PullRequest, pushed_at: Timestamp) -> Vec<Change> {
    let mut changes = Vec::new();
    if new.is_open() && !old.is_open() {
        changes.push(Change::of_head("opened", new, "", new.updated_at));
    }
    if new.head != old.head {
        changes.push(Change::of_head("push", new, new.commits.last().map_or("", |commit| &commit.author), pushed_at));
    }
    if new.draft != old.draft {
        changes.push(Change::of_head(if new.draft { "draft" } else { "ready" }, new, "", new.updated_at));
    }

    for request in new.requests.iter().filter(|request| old.requests.iter().all(|known| known.id != request.id)) {
        changes.push(Change::new("review_requested", &request.reviewer, "", request.at));
    }
    let known: HashMap<_, _> = old.notes.iter().map(|note| (note.key(), note.verdict())).collect();
    let is_new = |note: &super::Note| known.get(&note.key()).is_none_or(|verdict| *verdict == PENDING);
    let notes: Vec<_> = new.notes.iter().filter(|note| is_new(note) && note.verdict() != PENDING).collect();
    for request in
        old.requests.iter().filter(|request| new.requests.iter().all(|kept| kept.reviewer != request.reviewer))
    {
        // A review meets a request; nobody removed it.
        if !notes.iter().any(|note| !note.verdict().is_empty() && (request.team || note.author == request.reviewer)) {
            changes.push(Change::new("review_request_removed", &request.reviewer, "", new.updated_at));
        }
    }
    changes.extend(notes.iter().filter(|note| !note.own).map(|note| match &note.kind {
        NoteKind::Review { verdict, .. } => Change::new("review", note.id, verdict, note.at),
        NoteKind::Comment | NoteKind::Line { .. } => Change::new("comment", note.id, &note.text, note.at),
    }));

    let known: HashMap<_, _> = old.checks.iter().flatten().map(|check| (&check.id, check.outcome)).collect();
    for check in new.checks.iter().flatten() {
        if check.outcome.is_finished() && known.get(&check.id) != Some(&check.outcome) {
            changes.push(Change::new("check", &check.id, check.outcome.into(), check.at.unwrap_or(pushed_at)));
        }
    }

    if let Some(at) = new.finished_at().filter(|_| new.state != old.state) {
        let kind = if new.state == PullState::Merged { "merged" } else { "closed" };
        changes.push(Change::of_head(kind, new, &new.merged_by, at));
    }
    changes
}
