//! The facts of a pull request.

use super::session::TURN_STATES;

pub(super) const STATES: &[&str] = &["OPEN", "CLOSED", "MERGED", ""];
const VERDICTS: &[&str] = &["APPROVED", "CHANGES_REQUESTED", "COMMENTED", "DISMISSED", "PENDING", ""];
const ASSOCIATIONS: &[&str] =
    &["OWNER", "MEMBER", "COLLABORATOR", "CONTRIBUTOR", "FIRST_TIMER", "FIRST_TIME_CONTRIBUTOR", "MANNEQUIN", "NONE"];

facts! {
    after super::unit;
    /// Its repository and number, written `acme/api#12`.
    SLUG = "pr.slug": Text, Trusted;
    /// The user or organisation that owns its repository.
    OWNER = "pr.owner": Text, Trusted;
    /// Its repository with the owner, written `acme/api`.
    REPO = "pr.repo": Text, Trusted;
    /// Its repository without the owner.
    REPO_NAME = "pr.repo_name": Text, Trusted;
    /// Its repository's visibility; empty before the first read.
    VISIBILITY = "pr.visibility": Text, Trusted.one_of(&["public", "private", "internal", ""]);
    /// The author's login.
    AUTHOR = "pr.author": Text, Trusted;
    /// How GitHub relates the author to the repository.
    ASSOCIATION = "pr.association": Text, Trusted.one_of(ASSOCIATIONS);
    /// You are its author.
    MINE = "pr.mine": Bool, Trusted;
    /// You took it over from its author with `sluice take-over`.
    ADOPTED = "pr.adopted": Bool, Trusted;
    /// Whether it is open, closed or merged.
    STATE = "pr.state": Text, Trusted.one_of(&["OPEN", "CLOSED", "MERGED"]);
    /// It is closed or merged.
    ENDED = "pr.ended": Bool, Trusted;
    /// It is a draft pull request.
    DRAFT = "pr.draft": Bool, Trusted;
    /// The target branch.
    BASE = "pr.base": Text, Trusted;
    /// The hash of its head commit, in full.
    HEAD = "pr.head": Text, Trusted;
    /// Its branch lives in a fork.
    CROSS_REPOSITORY = "pr.cross_repository": Bool, Trusted;
    /// Its labels, by name.
    LABELS = "pr.labels": List, Trusted;
    /// How many files it touches; 0 before the first read.
    CHANGED_FILES = "pr.changed_files": Int, Trusted;
    /// All the checks of its head taken together; empty if there are none.
    CHECKS = "pr.checks": Text, Trusted.one_of(&["success", "failure", "pending", "error", "expected", ""]);
    /// How long sluice has seen it conflict with its base; 0 if it does not.
    CONFLICTING_FOR = "pr.conflicting_for": Duration, Trusted.clock();
    /// Your review was requested personally. A request to one of your teams does not count.
    REVIEW_REQUESTED_ME = "pr.review_requested_me": Bool, Trusted;
    /// The teams whose review was requested, as `org-slug`.
    REQUESTED_TEAMS = "pr.requested_teams": List, Trusted;
    /// It has a review of yours.
    LAST_REVIEW_EXISTS = "pr.last_review.exists": Bool, Trusted;
    /// What your newest review said.
    LAST_REVIEW_VERDICT = "pr.last_review.verdict": Text, Trusted.one_of(VERDICTS);
    /// What your newest review said, leaving out those that were only comments.
    LAST_REVIEW_DECISION = "pr.last_review.decision": Text, Trusted.one_of(VERDICTS);
    /// The time since it was opened.
    AGE = "pr.age": Duration, Trusted.clock();
    /// When it was merged, if it was.
    MERGED_AT = "pr.merged_at": Time, Trusted;
    /// When it was closed, if it was.
    CLOSED_AT = "pr.closed_at": Time, Trusted;
    /// The working time since it was merged or closed; 0 for an open one.
    FINISHED_FOR = "pr.finished_for": Duration, Trusted.clock();
    /// When anyone last pushed, commented, reviewed or requested a review.
    LAST_INTERACTION_AT = "pr.last_interaction_at": Time, Trusted;
    /// The full calendar days since `pr.last_interaction_at`.
    SILENT_DAYS = "pr.silent_days": Int, Trusted.clock();
    /// Checks on its head are still not finished after a working day.
    STALLED = "pr.stalled": Bool, Trusted.clock();
    /// Its facts are old: no read has worked for `sweep.slow` plus two `sweep.fast`.
    STALE = "pr.stale": Bool, Trusted.clock();
    /// You paused it with `sluice pause`.
    HELD = "pr.held": Bool, Trusted;
    /// It has a workspace.
    HAS_WORKSPACE = "pr.has_workspace": Bool, Trusted;
    /// A gate or an open item on it waits on you.
    WAITS_ON_USER = "pr.waits_on_user": Bool, Untrusted;
    /// `sent`, `started` or `asked` while a turn is open on it, else empty.
    OPEN_TURN = "pr.open_turn": Text, Untrusted.one_of(TURN_STATES);
    /// Which of its turns is the open one, counting from 1; 0 if none is.
    OPEN_TURN_SEQ = "pr.open_turn_seq": Int, Untrusted;
    /// The id of a gate that you answered, but whose turn ended before it got the answer; else 0.
    ORPHAN_ANSWER_ID = "pr.orphan_answer_id": Int, Untrusted;
    /// A first review round is due.
    FIRST_DUE = "pr.first.due": Bool, Untrusted;
    /// Why a first round is due, or is not.
    FIRST_REASON = "pr.first.reason": Text, Untrusted;
    /// `follow-up` when your review needs another round, `complete` when it is over.
    REVIEW_ACTION = "pr.review.action": Text, Untrusted.one_of(&["follow-up", "complete", ""]);
    /// Why `pr.review.action` is what it is.
    REVIEW_REASON = "pr.review.reason": Text, Untrusted;
    /// An address round is due, for feedback, a failed check or a conflict.
    ADDRESS_DUE = "pr.address.due": Bool, Untrusted.clock();
    /// Why an address round is due, or is not.
    ADDRESS_REASON = "pr.address.reason": Text, Untrusted.clock();
    /// Whose feedback is still to be addressed, by login.
    ADDRESS_REVIEWERS = "pr.address.reviewers": List, Untrusted;
    /// The failed checks still to be addressed on this head.
    ADDRESS_CHECKS = "pr.address.checks": List, Untrusted;
    /// A conflict at least 5 minutes old is still to be addressed on this head.
    ADDRESS_CONFLICT = "pr.address.conflict": Bool, Untrusted.clock();
    /// The other people whose move it is, by login.
    NUDGE_WHO = "pr.nudge.who": List, Trusted;
    /// What those people are expected to do.
    NUDGE_WHY = "pr.nudge.why": Text, Trusted;
    /// Why it should not be nudged now: the move is yours, a turn's or nobody's, or the last nudge is more recent than
    /// `drafts.repeat_after`. Empty when it may be.
    NUDGE_REFUSAL = "pr.nudge.refusal": Text, Trusted.clock();
    /// Changes with its state, head, review requests, finished checks or conflict, and with others' reviews and
    /// comments.
    FINGERPRINT = "pr.fingerprint": Text, Untrusted;
}
