//! The provider `session`.

use anyhow::Result;
use rusqlite::Connection;
use sluice_core::gate::{GateKind, GateStatus};
use sluice_core::session::{Life, MISSES_UNTIL_GONE, Session, Surveyed};
use sluice_core::workflow::facts::FactSet;
use sluice_core::workflow::unit::Unit;

use super::Provider;
use crate::store::{gates, links, sessions, turns, workspaces};
use crate::world::Scene;

pub struct Sessions;

impl Provider for Sessions {
    fn update(&self, scene: Scene) -> Result<()> {
        for session in sessions::active(scene.db)? {
            let misses = if session.life == Life::None { MISSES_UNTIL_GONE.min(session.misses + 1) } else { 0 };
            if misses != session.misses {
                sessions::note_misses(scene.db, session.id, misses)?;
            }
        }
        Ok(())
    }

    fn units(&self, scene: Scene, _wanted: &FactSet) -> Result<Vec<Unit>> {
        sessions::open(scene.db)?.into_iter().map(|session| Ok(survey(scene.db, session)?.unit(scene.now))).collect()
    }

    fn unit(&self, scene: Scene, key: &str, _wanted: &FactSet) -> Result<Option<Unit>> {
        Ok(surveyed(scene.db, key)?.map(|surveyed| surveyed.unit(scene.now)))
    }
}

/// The session with this key or unit id.
pub(crate) fn surveyed(db: &Connection, key: &str) -> Result<Option<Surveyed>> {
    let Ok(id) = key.trim_start_matches("session:").parse() else { return Ok(None) };
    sessions::get(db, id)?.map(|session| survey(db, session)).transpose()
}

fn survey(db: &Connection, session: Session) -> Result<Surveyed> {
    let turns = turns::in_session(db, session.id, session.run)?;
    let newest = turns.last();
    let of_turn = newest.map(|turn| links::pull(db, &turn.unit)).transpose()?.flatten();
    let of_folder = workspaces::at(db, &session.directory)?.and_then(|workspace| workspace.pull);
    let pull = of_turn.or(of_folder.map(|unit| links::pull(db, &unit)).transpose()?.flatten());

    let of_node = gates::of_node(db, newest.and_then(|turn| turn.run).unwrap_or(session.run), &session.node)?;
    let (mut questions, approvals): (Vec<_>, Vec<_>) =
        of_node.into_iter().partition(|gate| gate.request.kind == GateKind::Question);
    let awaits_approval = approvals.iter().any(|gate| gate.status == GateStatus::Open);
    questions.extend(newest.and_then(|turn| turn.gate).map(|id| gates::get(db, id)).transpose()?.flatten());
    let answered =
        questions.iter().filter(|gate| gate.status == GateStatus::Answered).filter_map(|gate| gate.resolved_at);
    let unread = answered.filter(|at| session.idle_since.is_some_and(|idle| idle <= *at)).collect();
    let directory_exists = crate::workspace::is_there(&session.directory);
    Ok(Surveyed { session, turns, pull, unread, awaits_approval, directory_exists })
}
