//! Rounds: when a pull request calls for a review or an address turn, and when none may start by itself.
//!
//! A round is due for causes, each with a key: a request, a commit, a note, a head's failed checks or its conflict. A
//! round covers the causes that were there when it began, so none starts two rounds and none is lost between polls.

use jiff::{SignedDuration, Timestamp};

use super::{Check, Commit, Note, NoteKind, Request, Tracked};
use crate::turn::Turn;
use crate::workflow::settings::Github;

/// A conflict often goes away by itself when a stack of pull requests is rebased.
const CONFLICT_SETTLES: SignedDuration = SignedDuration::from_mins(5);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Round {
    Review,
    Address,
}

impl Round {
    /// A turn with a stage is a review, whatever its intent is called.
    pub fn of(intent: &str, staged: bool) -> Option<Self> {
        match intent {
            "address" => Some(Self::Address),
            _ => (intent == "review" || staged).then_some(Self::Review),
        }
    }
}

pub(super) struct Cause {
    pub key: String,
    pub at: Timestamp,
    pub phrase: &'static str,
}

impl Cause {
    fn request(request: &Request) -> Self {
        Self { key: format!("request/{}", request.id), at: request.at, phrase: "your review is requested" }
    }

    fn note(note: &Note) -> Self {
        Self { key: note.key().to_string(), at: note.at, phrase: "the author replied" }
    }
}

pub(super) fn conflict_key(head: &str) -> String {
    format!("conflict/{head}")
}

pub(super) fn checks_key(head: &str) -> String {
    format!("checks/{head}")
}

/// What there is to address on the user's own pull request.
#[derive(Debug, Default)]
pub struct Work<'a> {
    pub feedback: Vec<&'a Note>,
    pub checks: Vec<&'a Check>,
    pub conflict: bool,
}

impl Work<'_> {
    pub fn is_empty(&self) -> bool {
        self.feedback.is_empty() && self.checks.is_empty() && !self.conflict
    }

    pub(super) fn reviewers(&self) -> Vec<String> {
        distinct(self.feedback.iter().map(|note| &*note.author))
    }

    pub(super) fn check_names(&self) -> Vec<String> {
        distinct(self.checks.iter().map(|check| &*check.name))
    }

    pub(super) fn phrase(&self) -> String {
        let parts = [
            (!self.feedback.is_empty()).then(|| format!("feedback from {}", self.reviewers().join(", "))),
            (!self.checks.is_empty()).then(|| format!("failed checks: {}", self.check_names().join(", "))),
            self.conflict.then(|| "a conflict with the base".to_owned()),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
    }

    fn keys(&self, head: &str) -> Vec<String> {
        let checks = (!self.checks.is_empty()).then(|| checks_key(head));
        let feedback = self.feedback.iter().map(|note| note.key().to_string());
        feedback.chain(checks).chain(self.conflict.then(|| conflict_key(head))).collect()
    }
}

pub(super) fn distinct<'a>(names: impl Iterator<Item = &'a str>) -> Vec<String> {
    names.collect::<std::collections::BTreeSet<_>>().into_iter().map(str::to_owned).collect()
}

impl Tracked {
    /// Why a first review is not due, or `None` if it is.
    pub(super) fn first_review_bar(&self, turns: &[Turn]) -> Option<&'static str> {
        let pull = &self.pull;
        let is_review = |turn: &Turn| Round::of(&turn.intent, !turn.stage.is_empty()) == Some(Round::Review);
        self.review_bar().or(if pull.request_of(&pull.me).is_none() {
            Some("your review is not requested by name")
        } else if pull.last_review().is_some() {
            Some("you have reviewed it")
        } else {
            turns.iter().any(is_review).then_some("it has had a review turn")
        })
    }

    /// Why no review round of either stage is due.
    pub(super) fn review_bar(&self) -> Option<&'static str> {
        if !self.pull.is_open() {
            Some("it has ended")
        } else if self.is_users() {
            Some("it is yours")
        } else {
            self.pull.draft.then_some("it is a draft")
        }
    }

    /// What calls for the user's review, whether or not a round has covered it.
    pub(super) fn review_causes(&self) -> Vec<Cause> {
        let pull = &self.pull;
        let mut causes: Vec<_> = pull.request_of(&pull.me).map(Cause::request).into_iter().collect();
        if pull.last_review().is_some() {
            let cause = |commit: &Commit| Cause {
                key: format!("commit/{}", commit.id),
                at: self.pushed_at,
                phrase: "it has new commits",
            };
            causes.extend(self.unreviewed_commit().map(cause));
            let replies = self.unanswered().into_iter().filter(|note| self.is_reply(note));
            causes.extend(replies.map(Cause::note).filter(|_| !pull.is_approved_by_me()));
        }
        causes
    }

    /// The newest commit since the user's review that is not a merge. A force push makes every commit new.
    pub(super) fn unreviewed_commit(&self) -> Option<&Commit> {
        let NoteKind::Review { commit: reviewed, .. } = &self.pull.last_review()?.kind else { return None };
        self.pull.commits.iter().rev().take_while(|commit| commit.id != *reviewed).find(|commit| !commit.merge)
    }

    /// The author wrote it after the user's review, in the conversation or in a thread that the user is in.
    fn is_reply(&self, note: &Note) -> bool {
        let pull = &self.pull;
        let in_my_thread =
            |thread| pull.notes.iter().any(|mine| mine.author == pull.me && mine.thread() == Some(thread));
        note.author == pull.author
            && pull.last_review().is_some_and(|review| note.at >= review.at)
            && note.verdict().is_empty()
            && note.thread().is_none_or(in_my_thread)
    }

    /// The causes for a follow-up that no round has covered.
    pub(super) fn follow_up_causes(&self) -> Vec<Cause> {
        if self.review_bar().is_some() || self.pull.last_review().is_none() {
            return Vec::new();
        }
        self.review_causes().into_iter().filter(|cause| !self.covered.contains(&cause.key)).collect()
    }

    /// Everything that stands against the user's own pull request, covered or not.
    pub fn work<'a>(&'a self, settings: &'a Github) -> Work<'a> {
        if !self.is_users() || !self.pull.is_open() {
            return Work::default();
        }
        let conflict = self.conflict.as_ref().is_some_and(|conflict| conflict.head == self.pull.head);
        Work { feedback: self.feedback(settings), checks: self.pull.failed_checks(settings), conflict }
    }

    /// The part of it for which an address round is due.
    pub(super) fn due_work<'a>(&'a self, settings: &'a Github, now: Timestamp) -> Work<'a> {
        let (mut work, head) = (self.work(settings), &self.pull.head);
        let is_new = |key: String| !self.covered.contains(&key);
        work.feedback.retain(|note| settings.address_reviews && is_new(note.key().to_string()));
        work.checks.retain(|_| settings.address_checks && is_new(checks_key(head)));
        work.conflict &=
            settings.address_conflicts && is_new(conflict_key(head)) && self.conflicting_for(now) >= CONFLICT_SETTLES;
        work
    }

    pub(super) fn conflicting_for(&self, now: Timestamp) -> SignedDuration {
        let lasted = self.conflict.as_ref().map(|conflict| now.duration_since(conflict.since));
        lasted.unwrap_or_default().max(SignedDuration::ZERO)
    }

    /// The causes that are there now, with those that GitHub may simply not have told yet: it works out a conflict only
    /// once it is asked.
    pub(super) fn possible_causes(&self, settings: &Github) -> Vec<Cause> {
        let pull = &self.pull;
        let cause = |key, at| Cause { key, at, phrase: "" };
        let mut causes = if pull.draft { Vec::new() } else { self.review_causes() };
        causes.extend(self.feedback(settings).into_iter().map(Cause::note));
        let failed = pull.counted_checks(settings).filter(|check| check.outcome.is_failure());
        let failed_at = failed.map(|check| check.at.unwrap_or(self.pushed_at)).max();
        let failed_at = failed_at.or(pull.checks.is_none().then_some(self.pushed_at));
        causes.extend(failed_at.map(|at| cause(checks_key(&pull.head), at)));
        causes.extend((pull.mergeable != Some(true)).then(|| cause(conflict_key(&pull.head), self.pushed_at)));
        causes
    }

    /// Records that a round has begun.
    pub fn cover(&mut self, round: Round, settings: &Github) {
        let keys = match round {
            Round::Review => self.review_causes().into_iter().map(|cause| cause.key).collect(),
            Round::Address => self.work(settings).keys(&self.pull.head),
        };
        self.covered.extend(keys);
    }

    /// Whether a turn would only be for what was there before sluice looked. Such a turn waits for a person.
    pub fn is_backlog(&self, round: Option<Round>, settings: &Github, now: Timestamp) -> bool {
        let mut keys = match round {
            Some(Round::Review) => self.review_causes().into_iter().map(|cause| cause.key).collect(),
            Some(Round::Address) => self.due_work(settings, now).keys(&self.pull.head),
            None => Vec::new(),
        };
        keys.retain(|key| !self.covered.contains(key));
        if keys.is_empty() { self.untouched } else { keys.iter().all(|key| self.backlog.contains(key)) }
    }

    /// Why no workflow may start a turn on it: an agent would run a stranger's code, or work for nothing.
    pub fn automatic_bar(&self) -> Option<String> {
        if self.pull.is_open() { self.distrust() } else { Some("the pull request has ended".to_owned()) }
    }

    /// Why its code is a stranger's.
    pub fn distrust(&self) -> Option<String> {
        let pull = &self.pull;
        let by_hand = format!("start the turn yourself if you trust it, as in `sluice review {}`", pull.slug());
        if pull.fork {
            Some(format!("it comes from a fork; {by_hand}"))
        } else if !self.is_users() && !["OWNER", "MEMBER", "COLLABORATOR"].contains(&&*pull.association) {
            Some(format!("its author is not an owner, member or collaborator; {by_hand}"))
        } else {
            None
        }
    }
}
