//! Which earlier agent sessions a turn goes on in, so that a follow-up remembers the first round.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
use rusqlite::Connection;
use serde::{Deserialize, Serialize};
use sluice_core::budget::Usage;
use sluice_core::pipeline::definition::{Pipeline, Work};
use sluice_core::session::{Life, Session};
use sluice_core::turn::Turn;

use crate::provider::session::surveyed;
use crate::store::{runs, sessions, turns};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Continued {
    pub id: i64,
    pub runtime_id: String,
    /// Its total so far, which was charged to earlier turns.
    pub spent: Usage,
}

/// The sessions that the unit's earlier turns left and that nothing else is using, oldest first. A session's is itself.
pub(super) fn of_unit(db: &Connection, turn: &Turn) -> Result<Vec<Session>> {
    if turn.headless {
        return Ok(Vec::new());
    }
    let found = match turn.unit.strip_prefix("session:") {
        Some(key) => Vec::from_iter(surveyed(db, key)?.map(|surveyed| surveyed.session)),
        None => sessions::left_by_turns_on(db, &turn.unit)?,
    };
    let mut free = Vec::new();
    for session in found.into_iter().filter(|session| session.life == Life::None) {
        let is_needed = |other: &Turn| other.id != turn.id && other.state.is_open();
        let run_is_live = runs::get(db, session.run)?.is_some_and(|run| run.is_live());
        if !run_is_live && !turns::in_session(db, session.id, session.run)?.iter().any(is_needed) {
            free.push(session);
        }
    }
    Ok(free)
}

/// By node. A lone node takes the last session, whatever that was for; each of several takes its namesake's.
pub(super) fn to_continue(
    db: &Connection,
    turn: &Turn,
    pipeline: &Pipeline,
    directory: &Path,
) -> Result<HashMap<String, Continued>> {
    let (free, is_lone, mut chosen) = (of_unit(db, turn)?, pipeline.nodes.len() == 1, HashMap::new());
    let here = free.iter().filter(|session| session.directory == directory);
    let last: HashMap<_, _> =
        here.map(|session| ((&session.agent, (!is_lone).then_some(&session.node)), session)).collect();
    for node in &pipeline.nodes {
        let Work::Agent(work) = &node.work else { continue };
        if let Some(session) = last.get(&(&work.agent.name, (!is_lone).then_some(&node.id)))
            && let Some(record) = runs::record(db, session.run, &session.node)?
            && let Some(runtime_id) = record.session_id
            && session.runtime_id.as_ref() == Some(&runtime_id)
        {
            chosen.insert(node.id.clone(), Continued { id: session.id, runtime_id, spent: record.session_usage });
        }
    }
    Ok(chosen)
}
