//! The `workspace.*` facts.

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::Workspace;
use crate::digest::Digest;
use crate::session::{Session, SessionState};
use crate::task::link::Pull;
use crate::turn::{Turn, TurnState};
use crate::workflow::facts::{self, Facts, workspace as fact};
use crate::workflow::unit::{self, Unit};
use crate::{duration, working_time};

/// A workspace with what the engine found around it.
pub struct Surveyed {
    pub workspace: Workspace,
    pub path_exists: bool,
    pub temporary: bool,
    pub pull: Option<Pull>,
    /// The turns in it, on it or on what it was made for, oldest first.
    pub turns: Vec<Turn>,
    /// The sessions that work in it and are not closed.
    pub sessions: Vec<Session>,
}

impl Surveyed {
    pub fn unit(&self, idle: SignedDuration, zone: &TimeZone, now: Timestamp) -> Unit {
        let Self { workspace, turns, sessions, .. } = self;
        let (id, path, mut facts) = (workspace.unit(), workspace.path.to_string_lossy(), Facts::default());
        facts.set(facts::unit::REF, &id).set(facts::unit::LABEL, &*path).set(fact::ROLE, <&str>::from(workspace.role));
        facts.set(fact::MAIN, workspace.main).set(fact::REPO, &workspace.repo);
        facts.set(fact::PATH_EXISTS, self.path_exists).set(fact::TEMPORARY, self.temporary);
        facts.set_some(fact::PR, workspace.pull.as_deref().map(unit::reference));
        if let Some(pull) = &self.pull {
            facts.set(fact::PR_STATE, <&str>::from(pull.state));
            facts.set_some(fact::PR_FINISHED_FOR, pull.finished_at.map(|end| working_time::between(end, now, zone)));
        }
        let on_its_pull = turns.iter().filter(|turn| Some(&turn.unit) == workspace.pull.as_ref());
        let in_use = on_its_pull.filter_map(|turn| turn.workspace).next_back();
        facts.set(fact::DUPLICATE, !workspace.main && in_use.is_some_and(|used| used != workspace.id));

        let seen = workspace.inspection.clone().unwrap_or_default();
        facts.set(fact::DIRTY, seen.modified.count).set(fact::UNTRACKED, seen.untracked.count + seen.ignored.count);
        facts.set(fact::UNPUSHED, seen.unpushed + seen.abandoned.count);
        facts.set(fact::FINGERPRINT, Digest::of_fields([&*path, &seen.head]).to_string());

        let newest = turns.last().map(|turn| turn.state);
        let of_turns = [
            (turns.iter().any(|turn| turn.state.is_running()), "turn open"),
            (turns.iter().any(|turn| turn.state == TurnState::Asked), "turn asked unanswered"),
            (newest == Some(TurnState::Failed), "turn failed"),
        ];
        let pendency =
            seen.pendency().chain(of_turns.into_iter().filter_map(|(holds, reason)| holds.then_some(reason)));
        facts.set(fact::PENDENCY, pendency.map(str::to_owned).collect::<Vec<_>>());
        facts.set(fact::OPEN_TURN, turns.iter().any(|turn| turn.state.is_open()));
        facts.set_some(fact::NEWEST_TURN_STATE, newest.map(<&str>::from));

        let recent = |session: &&Session| {
            session.state == SessionState::Active || duration::since(session.last_worked(), now) < idle
        };
        facts.set(fact::SESSIONS, sessions.iter().filter(recent).count() as i64);
        let turns_here = turns.iter().filter(|turn| turn.workspace == Some(workspace.id)).map(|turn| turn.moved_at);
        let activity = sessions.iter().map(Session::last_worked).chain(turns_here).chain(seen.changed_at).max();
        facts.set_some(fact::LAST_ACTIVITY, activity);
        facts.set_some(fact::QUIET_FOR, activity.map(|last| duration::since(last, now)));
        Unit::new(id, facts)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::task::link::PullState;

    const PULL: &str = "github:acme/api#1";

    /// On the Monday noon after its pull request was merged at Friday noon.
    fn facts(turns: &[(TurnState, i64)]) -> Facts {
        let turn = |(state, used): &(TurnState, i64)| Turn {
            unit: PULL.into(),
            state: *state,
            workspace: Some(*used),
            ..Turn::default()
        };
        let surveyed = Surveyed {
            workspace: Workspace { id: 1, pull: Some(PULL.into()), ..Workspace::default() },
            path_exists: true,
            temporary: false,
            pull: Some(Pull {
                state: PullState::Merged,
                finished_at: "2031-05-16T12:00:00Z".parse().ok(),
                ..Pull::default()
            }),
            turns: turns.iter().map(turn).collect(),
            sessions: Vec::new(),
        };
        surveyed.unit(SignedDuration::ZERO, &TimeZone::UTC, "2031-05-19T12:00:00Z".parse().unwrap()).facts
    }

    #[test]
    fn a_weekend_does_not_count_toward_a_pull_requests_end() {
        let facts = facts(&[]);
        assert_eq!((facts.read(fact::PR), facts.read(fact::PR_STATE)), ("acme/api#1", "MERGED"));
        assert_eq!(facts.read(fact::PR_FINISHED_FOR), SignedDuration::from_hours(24));
    }

    #[test]
    fn its_turns_are_reasons_to_keep_it_and_tell_whether_another_has_taken_its_place() {
        use TurnState::*;
        for (turns, pendency, duplicate) in [
            (&[(Started, 1)][..], &["turn open"][..], false),
            (&[(Asked, 1)], &["turn asked unanswered"], false),
            (&[(Done, 2), (Failed, 1)], &["turn failed"], false),
            (&[(Failed, 1), (Done, 2)], &[], true),
        ] {
            let facts = facts(turns);
            assert_eq!((&*facts.read(fact::PENDENCY), facts.read(fact::DUPLICATE)), (pendency, duplicate), "{turns:?}");
        }
    }
}
