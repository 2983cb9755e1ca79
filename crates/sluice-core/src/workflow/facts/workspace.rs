//! The facts of a git worktree.

use super::pr;
use super::session::TURN_STATES;

facts! {
    after super::session;
    /// Whether it was made to write a change or to review one.
    ROLE = "workspace.role": Text, Trusted.one_of(&["author", "review", "none"]);
    /// It is the checkout that the repository's worktrees hang from.
    MAIN = "workspace.main": Bool, Trusted;
    /// Its remote as `owner/repo`, when that can be told.
    REPO = "workspace.repo": Text, Trusted;
    /// Its pull request, if it has one, written `acme/api#12`.
    PR = "workspace.pr": Text, Trusted;
    /// The state of its pull request, if it has one.
    PR_STATE = "workspace.pr_state": Text, Trusted.one_of(pr::STATES);
    /// The working time since its pull request was merged or closed.
    PR_FINISHED_FOR = "workspace.pr_finished_for": Duration, Trusted.clock();
    /// Its folder is still there.
    PATH_EXISTS = "workspace.path_exists": Bool, Trusted;
    /// It lies under the system's folder for temporary files.
    TEMPORARY = "workspace.temporary": Bool, Trusted;
    /// It is a spare worktree: turns on its pull request run in a different one.
    DUPLICATE = "workspace.duplicate": Bool, Trusted;
    /// How many tracked files differ from the last commit.
    DIRTY = "workspace.dirty": Int, Untrusted;
    /// How many files git does not track, counting ignored ones that would be lost with it.
    UNTRACKED = "workspace.untracked": Int, Untrusted;
    /// How many of its commits are on no remote branch.
    UNPUSHED = "workspace.unpushed": Int, Untrusted;
    /// Why it should be kept: any of `modified files`, `untracked files`, `commits on no remote`,
    /// `checkout unreadable`, `turn open`, `turn asked unanswered`, `turn failed` and `turn unrecorded`.
    PENDENCY = "workspace.pendency": List, Untrusted;
    /// It or its pull request has an open turn.
    OPEN_TURN = "workspace.open_turn": Bool, Untrusted;
    /// Where the newest turn of it or its pull request stands.
    NEWEST_TURN_STATE = "workspace.newest_turn_state": Text, Untrusted.one_of(TURN_STATES);
    /// How many sessions use it: the active, and the dormant that worked within `cleanup.idle`.
    SESSIONS = "workspace.sessions": Int, Trusted.clock();
    /// When it last saw a commit, a changed file or an attempt.
    LAST_ACTIVITY = "workspace.last_activity": Time, Untrusted;
    /// The time since `workspace.last_activity`.
    QUIET_FOR = "workspace.quiet_for": Duration, Untrusted.clock();
    /// Changes with its path and the commit it has checked out.
    FINGERPRINT = "workspace.fingerprint": Text, Untrusted;
}
