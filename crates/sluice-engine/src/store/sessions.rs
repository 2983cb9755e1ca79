//! The agent sessions that sluice started. Runs write them; workflows see each as the unit `session:<id>`.

use std::path::Path;

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::{Connection, Row, params};
use serde::Serialize;
use sluice_core::session::{Life, Session};

use super::events::{self, NewEvent};
use super::sql::{FromRow, change, changed, json, select, value};
use super::{Json, Millis, Word};
use crate::process::ProcessId;

pub struct NewSession<'a> {
    pub run: i64,
    pub node: &'a str,
    /// The run's name and the node's id.
    pub name: &'a str,
    pub agent: &'a str,
    pub directory: &'a str,
}

pub fn create(db: &Connection, session: &NewSession, chain: &[String], now: Timestamp) -> Result<i64> {
    let NewSession { run, node, name, agent, directory } = session;
    let mut insert = db.prepare_cached(
        "INSERT INTO sessions (run, node, name, agent, directory, state, started_at, progress_at)
         VALUES (?1, ?2, ?3, ?4, ?5, 'active', ?6, ?6)",
    )?;
    let id = insert.insert(params![run, node, name, agent, directory, Millis(now)])?;
    record(db, "session_started", id, chain, now)?;
    Ok(id)
}

/// Notes that an attempt runs in it. False if it was closed, and so must not be resumed.
pub fn occupy(db: &Connection, id: i64, owner: &impl Serialize, now: Timestamp) -> Result<bool> {
    let sql = "UPDATE sessions SET state = 'active', owner = ?, progress_at = ?, idle_since = NULL, misses = 0
               WHERE id = ? AND state != 'closed'";
    changed(db, sql, params![Json(owner), Millis(now), id])
}

pub fn note_progress(
    db: &Connection,
    id: i64,
    runtime_id: Option<&str>,
    process: Option<&impl Serialize>,
    at: Timestamp,
) -> Result<()> {
    let sql = "UPDATE sessions SET runtime_id = ?, process = ?, progress_at = ? WHERE id = ?";
    change(db, sql, params![runtime_id, process.map(Json), Millis(at), id])
}

/// Notes that its attempt ended. No process holds it now, and it can be resumed.
pub fn vacate(db: &Connection, id: i64, chain: &[String], now: Timestamp) -> Result<()> {
    let sql = "UPDATE sessions SET state = 'dormant', owner = NULL, process = NULL, idle_since = ?
               WHERE id = ? AND state != 'closed'";
    change(db, sql, params![Millis(now), id])?;
    record(db, "session_idle", id, chain, now)
}

fn record(db: &Connection, kind: &str, id: i64, chain: &[String], now: Timestamp) -> Result<()> {
    let event = NewEvent { kind, unit: &format!("session:{id}"), key: &id.to_string(), data: "", chain };
    events::record(db, event, now).map(drop)
}

/// Notes that a person follows a node's log, for as long as that process lives.
pub fn follow(db: &Connection, run: i64, node: &str, follower: &ProcessId) -> Result<()> {
    let sql = "UPDATE sessions SET follower = ? WHERE run = ? AND node = ? AND state != 'closed'";
    change(db, sql, params![Json(follower), run, node])
}

pub fn note_misses(db: &Connection, id: i64, misses: u32) -> Result<()> {
    change(db, "UPDATE sessions SET misses = ? WHERE id = ?", params![misses, id])
}

/// Its process stays on record, so that an orphan is still seen.
pub fn mark_dormant(db: &Connection, id: i64, chain: &[String], now: Timestamp) -> Result<()> {
    let sql = "UPDATE sessions SET state = 'dormant', idle_since = coalesce(idle_since, progress_at)
               WHERE id = ? AND state = 'active'";
    if changed(db, sql, [id])? { record(db, "session_dormant", id, chain, now) } else { Ok(()) }
}

pub fn close(db: &Connection, id: i64, chain: &[String], now: Timestamp) -> Result<()> {
    let sql = "UPDATE sessions SET state = 'closed' WHERE id = ? AND state != 'closed'";
    if changed(db, sql, [id])? { record(db, "session_closed", id, chain, now) } else { Ok(()) }
}

/// The agent's process, as last recorded.
pub fn process(db: &Connection, id: i64) -> Result<Option<ProcessId>> {
    json(db, "SELECT process FROM sessions WHERE id = ?", [id])
}

pub fn get(db: &Connection, id: i64) -> Result<Option<Session>> {
    Ok(select(db, "id = ?", [id])?.pop())
}

/// The sessions that are not closed, oldest first.
pub fn open(db: &Connection) -> Result<Vec<Session>> {
    select(db, "state != 'closed' ORDER BY +id", [])
}

pub fn active(db: &Connection) -> Result<Vec<Session>> {
    select(db, "state != 'closed' AND state = 'active' ORDER BY +id", [])
}

/// The sessions, not closed, that turns on a unit worked in, the latest worked in last.
pub fn left_by_turns_on(db: &Connection, unit: &str) -> Result<Vec<Session>> {
    let mut left =
        select(db, "run IN (SELECT run FROM turns WHERE unit = ?) AND +state != 'closed' ORDER BY +id", [unit])?;
    left.sort_by_key(Session::last_worked);
    Ok(left)
}

pub fn last_of_run(db: &Connection, run: i64) -> Result<Option<i64>> {
    value(db, "SELECT max(id) FROM sessions WHERE run = ?", [run])
}

/// Makes a session that of a later run's node, which goes on in it.
pub fn hand_over(db: &Connection, id: i64, run: i64, node: &str) -> Result<()> {
    change(db, "UPDATE sessions SET run = ?, node = ? WHERE id = ?", params![run, node, id])
}

/// The sessions that are not closed and work in a folder or below it.
pub fn within(db: &Connection, folder: &Path) -> Result<Vec<Session>> {
    // `0` follows `/`, so the range holds every path that begins with the folder and a slash.
    let range = "state != 'closed' AND directory >= ?1 AND directory < ?1 || '0' ORDER BY +id";
    let mut near: Vec<Session> = select(db, range, [folder.to_string_lossy()])?;
    near.retain(|session| session.directory.starts_with(folder));
    Ok(near)
}

impl FromRow for Session {
    const SELECT: &str = "SELECT *, EXISTS (SELECT 1 FROM sessions older WHERE older.runtime_id = sessions.runtime_id
        AND older.agent = sessions.agent AND older.id < sessions.id AND older.state != 'closed') AS duplicate
        FROM sessions";

    fn read(row: &Row) -> rusqlite::Result<Self> {
        let alive =
            |column| row.get::<_, Option<Json<ProcessId>>>(column).map(|id| id.is_some_and(|id| id.0.is_alive()));
        Ok(Self {
            id: row.get("id")?,
            run: row.get("run")?,
            node: row.get("node")?,
            name: row.get("name")?,
            agent: row.get("agent")?,
            runtime_id: row.get("runtime_id")?,
            directory: row.get::<_, String>("directory")?.into(),
            state: row.get::<_, Word<_>>("state")?.0,
            life: match (alive("owner")?, alive("process")?) {
                (true, _) => Life::Attended,
                (false, true) => Life::Orphaned,
                (false, false) => Life::None,
            },
            followed: alive("follower")?,
            misses: row.get("misses")?,
            duplicate: row.get("duplicate")?,
            progress_at: row.get::<_, Millis>("progress_at")?.0,
            idle_since: row.get::<_, Option<Millis>>("idle_since")?.map(|time| time.0),
        })
    }
}
