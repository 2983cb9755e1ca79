//! The facts of an agent session.

use super::pr;

pub(super) const TURN_STATES: &[&str] =
    &["sent", "started", "asked", "done", "settled", "failed", "unrecorded", "dismissed", "replaced", "withdrawn", ""];

facts! {
    after super::pr;
    /// The names of its run and its node.
    NAME = "session.name": Text, Untrusted;
    /// `active` while a process or a runtime holds it, `dormant` when it can only be resumed, then `closed`.
    STATE = "session.state": Text, Trusted.one_of(&["active", "dormant", "closed"]);
    /// It belongs to a turn, and not to a `sluice run` by hand.
    MANAGED = "session.managed": Bool, Trusted;
    /// `working` during an attempt, `waiting` while its node needs your approval to run again, else `done`.
    AGENT_STATE = "session.agent_state": Text, Untrusted;
    /// Someone is watching it with `sluice logs -f`.
    USER_ACTIVE = "session.user_active": Bool, Trusted;
    /// `sent`, `started` or `asked` while a turn is open in it, else empty.
    OPEN_TURN = "session.open_turn": Text, Untrusted.one_of(TURN_STATES);
    /// Where its newest turn stands.
    NEWEST_STATE = "session.newest_state": Text, Untrusted.one_of(TURN_STATES);
    /// Its newest turn's intent, if it has a turn.
    NEWEST_INTENT = "session.newest_intent": Text, Trusted;
    /// The time since its newest turn began.
    NEWEST_AGE = "session.newest_age": Duration, Trusted.clock();
    /// Its newest turn's intent has `session.close_when_done`.
    CLOSES_WHEN_DONE = "session.closes_when_done": Bool, Trusted;
    /// When its last attempt ended. Absent during an attempt, and until one has ended.
    IDLE_SINCE = "session.idle_since": Time, Untrusted;
    /// The time since `session.idle_since`, or 0.
    IDLE_FOR = "session.idle_for": Duration, Untrusted.clock();
    /// How many of your answers its agent has yet to get.
    UNREAD_GATES = "session.unread_gates": Int, Trusted;
    /// When you gave the first of those answers.
    UNREAD_SINCE = "session.unread_since": Time, Trusted;
    /// The time since `session.unread_since`, or 0.
    UNREAD_FOR = "session.unread_for": Duration, Trusted.clock();
    /// The repository of its pull request, if it has one, as `owner/repo`.
    REPO = "session.repo": Text, Trusted;
    /// The state of its pull request, if it has one.
    PR_STATE = "session.pr_state": Text, Trusted.one_of(pr::STATES);
    /// It shares its runtime's session id with an older session that is still in use.
    DUPLICATE = "session.duplicate": Bool, Trusted;
    /// The folder it worked in is no longer there.
    WORKTREE_GONE = "session.worktree_gone": Bool, Trusted;
    /// It is on record as active, yet had no process in two sweeps running.
    PROCESS_GONE = "session.process_gone": Bool, Trusted;
    /// Its process has outlived the sluice that started it.
    PROCESS_ORPHANED = "session.process_orphaned": Bool, Trusted;
    /// That orphan has made no progress for 2 hours.
    ORPHAN_DURABLE = "session.orphan_durable": Bool, Trusted.clock();
    /// Changes with its state, with `session.idle_since` and with each new turn.
    FINGERPRINT = "session.fingerprint": Text, Untrusted;
}
