//! An agent session that sluice started, and the `session.*` facts.

use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use strum::{Display, EnumString, IntoStaticStr};

use crate::digest::Digest;
use crate::duration;
use crate::task::link::Pull;
use crate::turn::Turn;
use crate::workflow::facts::{self, Facts, session as fact};
use crate::workflow::unit::Unit;

/// An orphan that has been silent for this long is not going to finish by itself.
const DURABLE: SignedDuration = SignedDuration::from_hours(2);
/// One sweep may look between an attempt's end and its record.
pub const MISSES_UNTIL_GONE: u32 = 2;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum SessionState {
    Active,
    Dormant,
    Closed,
}

#[derive(Debug, Clone)]
pub struct Session {
    pub id: i64,
    pub run: i64,
    pub node: String,
    pub name: String,
    pub agent: String,
    /// What its runtime calls it.
    pub runtime_id: Option<String>,
    pub directory: PathBuf,
    pub state: SessionState,
    pub life: Life,
    /// A live `sluice logs -f` follows it.
    pub followed: bool,
    /// Sweeps in a row that found it active with no process.
    pub misses: u32,
    /// An older session that is not closed has the same id in the runtime.
    pub duplicate: bool,
    pub progress_at: Timestamp,
    pub idle_since: Option<Timestamp>,
}

/// Which of its processes are alive.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Life {
    /// The sluice process that runs an attempt in it.
    Attended,
    /// Only the agent's.
    Orphaned,
    None,
}

impl Session {
    pub fn last_worked(&self) -> Timestamp {
        self.idle_since.unwrap_or(self.progress_at)
    }

    pub fn process_gone(&self) -> bool {
        self.state == SessionState::Active && self.life == Life::None && self.misses >= MISSES_UNTIL_GONE
    }

    pub fn orphan_durable(&self, now: Timestamp) -> bool {
        self.life == Life::Orphaned && duration::since(self.progress_at, now) >= DURABLE
    }
}

/// A session with what the engine found around it.
pub struct Surveyed {
    pub session: Session,
    /// The turns that ran in it or on it, oldest first.
    pub turns: Vec<Turn>,
    pub pull: Option<Pull>,
    /// When each answer that its agent has yet to get was given.
    pub unread: Vec<Timestamp>,
    /// Its node may not run again until a person allows it.
    pub awaits_approval: bool,
    pub directory_exists: bool,
}

impl Surveyed {
    pub fn open_turn(&self) -> Option<&Turn> {
        self.turns.iter().rfind(|turn| turn.state.is_open())
    }

    /// An agent never waits inside an attempt, where sluice answers each request for permission at once.
    fn agent_state(&self) -> &'static str {
        match self.session.life {
            Life::Attended | Life::Orphaned => "working",
            Life::None if self.awaits_approval && self.session.state != SessionState::Closed => "waiting",
            Life::None => "done",
        }
    }

    pub fn unit(&self, now: Timestamp) -> Unit {
        let Self { session, turns, .. } = self;
        let (id, mut facts) = (format!("session:{}", session.id), Facts::default());
        let (state, since): (&str, _) = (session.state.into(), |then| duration::since(then, now));
        facts.set(facts::unit::REF, &id).set(facts::unit::LABEL, &session.name).set(fact::NAME, &session.name);
        facts.set(fact::STATE, state).set(fact::USER_ACTIVE, session.followed);
        facts.set(fact::MANAGED, turns.iter().any(|turn| turn.unit != id));
        facts.set(fact::AGENT_STATE, self.agent_state());
        facts.set_some(fact::OPEN_TURN, self.open_turn().map(|turn| <&str>::from(turn.state)));
        if let Some(newest) = turns.last() {
            facts.set(fact::NEWEST_STATE, <&str>::from(newest.state)).set(fact::NEWEST_INTENT, &newest.intent);
            facts.set(fact::NEWEST_AGE, since(newest.sent_at)).set(fact::CLOSES_WHEN_DONE, newest.closes_when_done);
        }
        facts.set_some(fact::IDLE_SINCE, session.idle_since).set_some(fact::IDLE_FOR, session.idle_since.map(since));
        let unread = self.unread.iter().copied().min();
        facts.set(fact::UNREAD_GATES, self.unread.len() as i64);
        facts.set_some(fact::UNREAD_SINCE, unread).set_some(fact::UNREAD_FOR, unread.map(since));
        if let Some(pull) = &self.pull {
            facts.set(fact::REPO, &pull.repo).set(fact::PR_STATE, <&str>::from(pull.state));
        }
        facts.set(fact::DUPLICATE, session.duplicate).set(fact::WORKTREE_GONE, !self.directory_exists);
        facts
            .set(fact::PROCESS_GONE, session.process_gone())
            .set(fact::PROCESS_ORPHANED, session.life == Life::Orphaned);
        facts.set(fact::ORPHAN_DURABLE, session.orphan_durable(now));
        let numbers = [session.idle_since.map(Timestamp::as_millisecond), turns.last().map(|turn| turn.id)];
        let [idle, turn] = numbers.map(|number| number.unwrap_or_default().to_string());
        facts.set(fact::FINGERPRINT, Digest::of_fields([&id, state, &idle, &turn]).to_string());
        Unit { closed: session.state == SessionState::Closed, ..Unit::new(id, facts) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_is_gone_after_two_looks_and_an_orphan_is_durable_after_two_silent_hours() {
        use SessionState::*;
        for (state, life, misses, minutes, gone, durable) in [
            (Active, Life::None, 1, 0, false, false),
            (Active, Life::None, 2, 500, true, false),
            (Dormant, Life::None, 2, 0, false, false),
            (Active, Life::Orphaned, 0, 119, false, false),
            (Active, Life::Orphaned, 0, 120, false, true),
            (Active, Life::Attended, 0, 500, false, false),
        ] {
            let (node, name, agent, runtime_id, directory) = Default::default();
            let (followed, duplicate, progress_at, idle_since) = Default::default();
            let session = Session {
                id: 1,
                run: 1,
                node,
                name,
                agent,
                runtime_id,
                directory,
                state,
                life,
                followed,
                misses,
                duplicate,
                progress_at,
                idle_since,
            };
            let now = Timestamp::constant(minutes * 60, 0);
            assert_eq!((session.process_gone(), session.orphan_durable(now)), (gone, durable), "{session:?}");
        }
    }
}
