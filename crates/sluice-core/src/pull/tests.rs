//! Stories of one pull request, read again after each step.

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::round::Round;
use super::*;
use crate::turn::Turn;
use crate::workflow::facts::{Facts, pr};
use crate::workflow::settings::Settings;

struct Story {
    /// What GitHub holds.
    pull: PullRequest,
    tracked: Tracked,
    settings: Settings,
    turns: Vec<Turn>,
    now: Timestamp,
}

impl Story {
    fn by(author: &str) -> Self {
        let now = "2027-01-04T09:00:00Z".parse().unwrap();
        let (me, repo, association) = ("me".into(), "acme/api".into(), "MEMBER".into());
        let (author, checks) = (author.into(), Some(Vec::new()));
        let pull =
            PullRequest { me, repo, number: 1, author, association, checks, created_at: now, ..Default::default() };
        let mut story =
            Self { pull, tracked: Tracked::default(), settings: Settings::default(), turns: Vec::new(), now };
        story.push("a", false).pull.mergeable = Some(true);
        story.see(Sight::Baseline);
        story
    }

    fn pass(&mut self, minutes: i64) -> Timestamp {
        self.now += SignedDuration::from_mins(minutes);
        self.pull.updated_at = self.now;
        self.now
    }

    fn push(&mut self, id: &str, merge: bool) -> &mut Self {
        let at = self.pass(1);
        self.pull.commits.push(Commit { id: id.into(), merge, author: self.pull.author.clone(), at });
        (self.pull.head, self.pull.checks, self.pull.mergeable) = (id.into(), Some(Vec::new()), None);
        self
    }

    fn request(&mut self, reviewer: &str) -> &mut Self {
        let at = self.pass(1);
        self.pull.requests.push(Request { id: at.to_string(), reviewer: reviewer.into(), at, ..Request::default() });
        self
    }

    fn note(&mut self, author: &str, kind: NoteKind) -> &mut Note {
        let (id, at) = (self.pull.notes.len() as u64 + 1, self.pass(1));
        self.pull.notes.push(Note {
            id,
            kind,
            author: author.into(),
            bot: false,
            own: false,
            text: "words".into(),
            at,
        });
        self.pull.notes.last_mut().unwrap()
    }

    fn review(&mut self, author: &str, verdict: &str) -> &mut Self {
        self.pull.requests.retain(|request| request.reviewer != author);
        self.note(author, NoteKind::Review { verdict: verdict.into(), commit: self.pull.head.clone() });
        self
    }

    fn check(&mut self, name: &str, outcome: Outcome) -> &mut Self {
        let (id, at) = (format!("{name}-{}", self.pull.head), Some(self.pass(1)));
        let checks = self.pull.checks.get_or_insert_default();
        checks.retain(|check| check.name != name);
        checks.push(Check { id, name: name.into(), outcome, at, url: String::new(), summary: String::new() });
        self
    }

    fn see(&mut self, sight: Sight) -> Vec<&'static str> {
        let changes;
        (self.tracked, changes) = Tracked::first(self.pull.clone(), sight, &self.settings.github, self.now);
        changes.iter().map(|change| change.kind).collect()
    }

    fn read(&mut self) -> Vec<&'static str> {
        self.tracked.advance(self.pull.clone(), self.now).iter().map(|change| change.kind).collect()
    }

    fn round(&mut self, intent: &str) -> &mut Self {
        self.read();
        self.tracked.cover(Round::of(intent, false).unwrap(), &self.settings.github);
        self.turns.push(Turn { intent: intent.into(), state: crate::turn::TurnState::Done, ..Turn::default() });
        self
    }

    fn facts(&mut self) -> Facts {
        self.read();
        self.tracked.facts(&Surroundings {
            now: self.now,
            zone: &TimeZone::UTC,
            settings: &self.settings,
            read_at: self.now,
            held: false,
            has_workspace: false,
            turns: &self.turns,
            gate_open: false,
            item_waits: self.tracked.asks(&self.settings.github).iter().any(|ask| ask.waits_on("me")),
            orphan_answer: None,
            nudged_at: None,
        })
    }

    /// The rounds that are due, with their reasons.
    fn due(&mut self) -> String {
        let facts = self.facts();
        let rounds = [
            (facts.read(pr::FIRST_DUE), "first".to_owned()),
            (facts.read(pr::REVIEW_ACTION) == "follow-up", format!("follow-up: {}", facts.read(pr::REVIEW_REASON))),
            (facts.read(pr::ADDRESS_DUE), format!("address: {}", facts.read(pr::ADDRESS_REASON))),
        ];
        rounds.into_iter().filter(|(due, _)| *due).map(|(_, words)| words).collect()
    }

    fn is_backlog(&mut self, round: Round) -> bool {
        self.read();
        self.tracked.is_backlog(Some(round), &self.settings.github, self.now)
    }

    fn items(&mut self) -> Vec<String> {
        self.read();
        let asks = self.tracked.asks(&self.settings.github);
        asks.iter().map(|ask| format!("{} [{}]", ask.summary, ask.waits_on.join(" "))).collect()
    }
}

fn in_thread(resolved: bool) -> NoteKind {
    NoteKind::Line { thread: 1, path: "a.rs".into(), line: Some(1), resolved }
}

#[test]
fn a_first_review_needs_a_request_by_name_on_a_ready_pull_request_with_no_review_turn() {
    let mut story = Story::by("author");
    story.request("me").pull.requests[0].team = true;
    assert_eq!(story.due(), "");
    story.request("me").pull.draft = true;
    assert_eq!(story.due(), "");
    story.pull.draft = false;
    assert_eq!(story.due(), "first");
    assert_eq!(story.round("review").push("b", false).due(), "");
}

#[test]
fn a_follow_up_is_due_once_for_a_commit_a_request_or_a_reply_and_never_for_a_merge() {
    let mut story = Story::by("author");
    assert_eq!(story.request("me").round("review").review("me", CHANGES_REQUESTED).due(), "");
    assert_eq!(story.push("merge-1", true).due(), "");
    assert_eq!(story.push("b", false).due(), "follow-up: it has new commits");
    assert_eq!(story.round("review").push("merge-2", true).due(), "");
    assert_eq!(story.request("me").due(), "follow-up: your review is requested");
    story.round("review").note("bystander", NoteKind::Comment);
    assert_eq!(story.due(), "");
    story.note("author", NoteKind::Comment);
    assert_eq!(story.due(), "follow-up: the author replied");
    story.review("me", APPROVED).review("me", COMMENTED).note("author", NoteKind::Comment);
    assert_eq!(story.due(), "");
    story.pull.commits.clear();
    assert_eq!(story.push("rewritten", false).due(), "follow-up: it has new commits");
    story.pull.state = PullState::Merged;
    assert_eq!(story.facts().read(pr::REVIEW_ACTION), "complete");
}

#[test]
fn failed_checks_are_addressed_once_a_head_after_all_have_finished() {
    let mut story = Story::by("me");
    story.settings.github.ignore_checks = vec!["Flaky".into()];
    assert_eq!(
        story.check("flaky", Outcome::Pending).check("test", Outcome::Failure).check("lint", Outcome::Pending).due(),
        ""
    );
    assert_eq!(story.check("lint", Outcome::Stopped).due(), "address: failed checks: test");
    assert_eq!(story.round("address").check("lint", Outcome::Failure).due(), "");
    assert_eq!(story.push("b", false).facts().read(pr::CHECKS), "");
    assert_eq!(story.check("test", Outcome::Failure).due(), "address: failed checks: test");
}

#[test]
fn unknown_mergeability_changes_nothing() {
    let mut story = Story::by("me");
    story.pull.mergeable = Some(false);
    let fingerprint = story.facts().read(pr::FINGERPRINT).to_owned();
    for mergeable in [None, Some(false)] {
        assert_eq!(story.due(), "");
        story.pull.mergeable = mergeable;
        story.pass(3);
        assert!(story.read().is_empty());
        assert_eq!(story.facts().read(pr::FINGERPRINT), fingerprint);
    }
    assert_eq!(story.facts().read(pr::CONFLICTING_FOR), SignedDuration::from_mins(6));
    assert_eq!(story.due(), "address: a conflict with the base");
    // The new head may be the fix.
    assert_eq!(story.round("address").push("b", true).due(), "");
    story.pull.mergeable = Some(false);
    assert_eq!(story.due(), "address: a conflict with the base");
}

#[test]
fn feedback_stands_until_it_is_answered_resolved_or_taken_back() {
    let mut story = Story::by("me");
    story.note("coverage", NoteKind::Comment).bot = true;
    assert_eq!(story.review("reviewer-2", APPROVED).due(), "");
    assert_eq!(story.review("reviewer-1", CHANGES_REQUESTED).due(), "address: feedback from reviewer-1");
    assert_eq!(story.request("reviewer-1").due(), "");
    story.note("reviewer-2", in_thread(false));
    assert_eq!(story.due(), "address: feedback from reviewer-2");
    story.note("me", in_thread(false));
    assert_eq!(story.due(), "");
    story.note("reviewer-2", in_thread(true));
    story.note("linter", in_thread(false)).bot = true;
    story.settings.github.address_skip_reviewers = vec!["linter[bot]".into()];
    assert_eq!(story.due(), "");
}

#[test]
fn a_post_of_sluices_is_no_event_and_answers_only_what_its_round_saw() {
    let mut story = Story::by("me");
    story.note("reviewer-1", NoteKind::Comment);
    story.round("address").note("reviewer-2", NoteKind::Comment);
    let fingerprint = story.facts().read(pr::FINGERPRINT).to_owned();
    story.note("me", NoteKind::Comment).own = true;
    assert!(story.read().is_empty());
    assert_eq!(story.facts().read(pr::FINGERPRINT), fingerprint);
    assert_eq!(story.items(), ["Reply to reviewer-2 on acme/api#1 [me]", "Merge acme/api#1 []"]);
    story.note("me", NoteKind::Comment);
    assert_eq!(story.read(), ["comment"]);
}

#[test]
fn what_was_due_at_the_first_read_is_backlog_until_it_has_a_new_cause() {
    let mut story = Story::by("author");
    assert!(story.request("me").see(Sight::Baseline).is_empty());
    story.note("bystander", NoteKind::Comment);
    assert!(story.is_backlog(Round::Review));
    story.pull.requests.clear();
    assert!(!story.request("me").is_backlog(Round::Review));

    // GitHub works out an old conflict only after the first read.
    let mut story = Story::by("me");
    story.push("b", false).see(Sight::Baseline);
    story.pull.mergeable = Some(false);
    story.note("me", NoteKind::Comment);
    story.read();
    story.pass(10);
    assert_eq!(story.due(), "address: a conflict with the base");
    assert!(story.is_backlog(Round::Address));
    assert!(!story.check("test", Outcome::Failure).is_backlog(Round::Address));
}

#[test]
fn a_pull_request_that_is_found_late_brings_only_its_news() {
    let mut story = Story::by("author");
    let since = story.request("me").pass(1);
    story.note("author", NoteKind::Comment);
    assert_eq!(story.see(Sight::Since(since)), ["comment"]);
    assert!(story.is_backlog(Round::Review));
    assert_eq!(story.see(Sight::Since(story.pull.created_at)), ["opened", "review_requested", "comment"]);
    assert!(!story.is_backlog(Round::Review));
}

#[test]
fn two_reads_give_each_event_once() {
    let mut story = Story::by("me");
    assert_eq!(story.request("reviewer-1").request("reviewer-2").read(), ["review_requested"; 2]);
    story.review("reviewer-1", APPROVED).push("b", false).check("test", Outcome::Success).pull.requests.clear();
    story.check("lint", Outcome::Pending).pull.draft = true;
    assert_eq!(story.read(), ["push", "draft", "review_request_removed", "review", "check"]);
    story.pull.state = PullState::Merged;
    assert_eq!(story.read(), ["merged"]);
    assert!(story.read().is_empty());
}

#[test]
fn the_next_move_passes_between_reviewer_and_author_until_the_merge() {
    let mut story = Story::by("author");
    assert_eq!(story.request("me").items(), ["Review acme/api#1: your review is requested [me]"]);
    assert_eq!(story.facts().read(pr::NUDGE_REFUSAL), "it waits on you");
    assert_eq!(
        story.review("me", CHANGES_REQUESTED).items(),
        ["Make the requested changes to acme/api#1 [github:author]"]
    );
    story.pass(31 * 24 * 60);
    let facts = story.facts();
    assert_eq!(
        (facts.read(pr::NUDGE_WHO), facts.read(pr::NUDGE_REFUSAL), facts.read(pr::SILENT_DAYS)),
        (vec!["author"], "", 31)
    );
    assert_eq!(story.push("b", false).items(), ["Review acme/api#1: it has new commits [me]"]);
    assert_eq!(story.review("me", APPROVED).items(), ["Merge acme/api#1 [github:author]"]);
    story.pull.state = PullState::Merged;
    assert!(story.items().is_empty());

    let mut story = Story::by("me");
    assert_eq!(
        story.request("reviewer-1").items(),
        ["Review acme/api#1 (reviewer-1) [github:reviewer-1]", "Merge acme/api#1 []"]
    );
    assert_eq!(story.review("reviewer-1", APPROVED).items(), ["Merge acme/api#1 []"]);
    assert_eq!(story.check("test", Outcome::Success).items(), ["Merge acme/api#1 [me]"]);
}

#[test]
fn a_pull_request_is_named_by_its_slug_or_any_of_its_urls() {
    let slug = |typed| Reference::parse(typed).map(|reference| reference.slug());
    for typed in [
        " acme/api#12\n",
        "github:acme/api#12",
        "https://github.com/acme/api/pull/12",
        "github.com/acme/api/pull/12/files?w=1",
        "https://git.example.com/acme/api/pull/12#issuecomment-3",
    ] {
        assert_eq!(slug(typed).as_deref(), Some("acme/api#12"), "{typed}");
    }
    for typed in ["acme/api", "acme/api/12", "acme/api#x", "a b/api#1", "https://github.com/acme/api/issues/12", "/#1"]
    {
        assert_eq!(slug(typed), None, "{typed}");
    }
}
