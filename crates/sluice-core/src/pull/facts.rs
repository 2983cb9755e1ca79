//! The `pr.*` facts of a tracked pull request.

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::Tracked;
use super::round::{Work, distinct};
use crate::turn::Turn;
use crate::workflow::facts::{Facts, pr, unit};
use crate::workflow::settings::Settings;
use crate::{duration, working_time};

/// What sluice itself knows about a pull request.
#[derive(Debug, Clone, Copy)]
pub struct Surroundings<'a> {
    pub now: Timestamp,
    pub zone: &'a TimeZone,
    pub settings: &'a Settings,
    /// When it was last read whole.
    pub read_at: Timestamp,
    pub held: bool,
    pub has_workspace: bool,
    /// Oldest first.
    pub turns: &'a [Turn],
    pub gate_open: bool,
    /// One of its stored items, which a person may have resolved, waits on the user.
    pub item_waits: bool,
    pub orphan_answer: Option<i64>,
    pub nudged_at: Option<Timestamp>,
}

impl Settings {
    /// Whether a read from this time should have been followed by another by now.
    pub fn is_stale(&self, read_at: Timestamp, now: Timestamp) -> bool {
        now.duration_since(read_at) > self.sweep_slow + self.sweep_fast * 2
    }
}

impl Work<'_> {
    pub fn describe(&self, facts: &mut Facts) {
        facts
            .set(pr::ADDRESS_DUE, !self.is_empty())
            .set(pr::ADDRESS_REVIEWERS, self.reviewers())
            .set(pr::ADDRESS_CHECKS, self.check_names())
            .set(pr::ADDRESS_CONFLICT, self.conflict);
    }
}

impl Tracked {
    pub fn facts(&self, around: &Surroundings) -> Facts {
        let mut facts = Facts::default();
        self.describe(&mut facts, around);
        self.time(&mut facts, around);
        self.rounds(&mut facts, around);
        self.nudge(&mut facts, around);
        let open_turn = around.turns.iter().rfind(|turn| turn.state.is_open());
        facts
            .set(pr::HELD, around.held)
            .set(pr::HAS_WORKSPACE, around.has_workspace)
            .set(pr::WAITS_ON_USER, around.gate_open || around.item_waits)
            .set_some(pr::OPEN_TURN, open_turn.map(|turn| turn.state.to_string()))
            .set_some(pr::OPEN_TURN_SEQ, open_turn.map(|turn| turn.seq))
            .set_some(pr::ORPHAN_ANSWER_ID, around.orphan_answer)
            .set(pr::FINGERPRINT, self.fingerprint(&around.settings.github).to_string());
        facts
    }

    fn describe(&self, facts: &mut Facts, around: &Surroundings) {
        let pull = &self.pull;
        let (owner, name) = pull.repo.split_once('/').unwrap_or_default();
        let teams = pull.requests.iter().filter(|request| request.team).map(|request| &*request.reviewer);
        facts
            .set(unit::REF, pull.slug())
            .set(unit::LABEL, pull.slug())
            .set(pr::SLUG, pull.slug())
            .set(pr::OWNER, owner)
            .set(pr::REPO, &*pull.repo)
            .set(pr::REPO_NAME, name)
            .set(pr::VISIBILITY, &*pull.visibility)
            .set(pr::AUTHOR, &*pull.author)
            .set(pr::ASSOCIATION, &*pull.association)
            .set(pr::MINE, pull.is_mine())
            .set(pr::ADOPTED, self.adopted)
            .set(pr::STATE, pull.state.to_string())
            .set(pr::ENDED, !pull.is_open())
            .set(pr::DRAFT, pull.draft)
            .set(pr::BASE, &*pull.base)
            .set(pr::HEAD, &*pull.head)
            .set(pr::CROSS_REPOSITORY, pull.fork)
            .set(pr::LABELS, pull.labels.clone())
            .set(pr::CHANGED_FILES, pull.changed_files)
            .set_some(pr::CHECKS, pull.combined_checks(&around.settings.github).map(<&str>::from))
            .set(pr::REVIEW_REQUESTED_ME, pull.request_of(&pull.me).is_some())
            .set(pr::REQUESTED_TEAMS, distinct(teams))
            .set(pr::LAST_REVIEW_EXISTS, pull.last_review().is_some())
            .set_some(pr::LAST_REVIEW_VERDICT, pull.reviews_by(&pull.me).next().map(|review| review.verdict()))
            .set_some(pr::LAST_REVIEW_DECISION, pull.decision_of(&pull.me).map(|review| review.verdict()));
    }

    fn time(&self, facts: &mut Facts, &Surroundings { now, zone, settings, read_at, .. }: &Surroundings) {
        let pull = &self.pull;
        let last = self.last_interaction_at();
        let silent = zone.to_datetime(now).duration_since(zone.to_datetime(last));
        let unfinished = pull.counted_checks(&settings.github).filter(|check| !check.outcome.is_finished());
        let started = unfinished.map(|check| check.at.unwrap_or(self.pushed_at)).min().filter(|_| pull.is_open());
        facts
            .set(pr::AGE, now.duration_since(pull.created_at).max(SignedDuration::ZERO))
            .set(pr::CONFLICTING_FOR, self.conflicting_for(now))
            .set_some(pr::MERGED_AT, pull.merged_at)
            .set_some(pr::CLOSED_AT, pull.closed_at.filter(|_| !pull.is_open()))
            .set_some(pr::FINISHED_FOR, pull.finished_at().map(|at| working_time::between(at, now, zone)))
            .set(pr::LAST_INTERACTION_AT, last)
            .set(pr::SILENT_DAYS, silent.as_hours().max(0) / 24)
            .set(pr::STALLED, started.is_some_and(|at| now > working_time::add_days(at, 1, zone)))
            // One that has ended is not read again.
            .set(pr::STALE, pull.is_open() && settings.is_stale(read_at, now));
    }

    fn rounds(&self, facts: &mut Facts, around: &Surroundings) {
        let first_bar = self.first_review_bar(around.turns);
        let (action, reason) = match self.follow_up_causes().first() {
            Some(cause) => ("follow-up", cause.phrase),
            None if self.pull.last_review().is_none() => ("", "you have not reviewed it"),
            None if !self.pull.is_open() => ("complete", "it has ended"),
            None => ("", self.review_bar().unwrap_or("nothing is new since the last round")),
        };
        let work = self.due_work(&around.settings.github, around.now);
        let address_reason = match () {
            () if !work.is_empty() => work.phrase(),
            () if !self.pull.is_open() => "it has ended".to_owned(),
            () if !self.is_users() => "it is not yours".to_owned(),
            () => "nothing is left to address".to_owned(),
        };
        facts
            .set(pr::FIRST_DUE, first_bar.is_none())
            .set(pr::FIRST_REASON, first_bar.unwrap_or("your review is requested"))
            .set(pr::REVIEW_ACTION, action)
            .set(pr::REVIEW_REASON, reason)
            .set(pr::ADDRESS_REASON, address_reason);
        work.describe(facts);
    }

    fn nudge(&self, facts: &mut Facts, around: &Surroundings) {
        let mut debts = self.debts(&around.settings.github);
        debts.retain(|debt| !debt.debtor.is_empty() && debt.debtor != self.pull.me);
        let since_nudge = around.nudged_at.map(|at| around.now.duration_since(at));
        // An open gate is left out: the gate of the nudge itself would refuse it.
        let refusal = if around.item_waits {
            "it waits on you".to_owned()
        } else if around.turns.iter().any(|turn| turn.state.is_open()) {
            "it waits on a turn".to_owned()
        } else if debts.is_empty() {
            "it waits on nobody".to_owned()
        } else {
            let recent = since_nudge.filter(|since| *since < around.settings.drafts_repeat_after);
            recent.map(|since| format!("it was nudged {} ago", duration::display(since))).unwrap_or_default()
        };
        facts
            .set(pr::NUDGE_WHO, distinct(debts.iter().map(|debt| debt.debtor)))
            .set_some(pr::NUDGE_WHY, debts.iter().map(|debt| debt.owed).min().map(|owed| owed.phrase()))
            .set(pr::NUDGE_REFUSAL, refusal);
    }
}
