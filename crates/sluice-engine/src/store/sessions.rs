//! The agent sessions that sluice started. Runs write them; workflows see each as the unit `session:<id>`.

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::{Connection, params};
use serde::Serialize;

use super::events::{self, NewEvent};
use super::{Json, Millis};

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
    let sql = "UPDATE sessions SET state = 'active', owner = ?, progress_at = ?, idle_since = NULL
               WHERE id = ? AND state != 'closed'";
    Ok(db.prepare_cached(sql)?.execute(params![Json(owner), Millis(now), id])? > 0)
}

pub fn note_progress(
    db: &Connection,
    id: i64,
    runtime_id: Option<&str>,
    process: Option<&impl Serialize>,
    at: Timestamp,
) -> Result<()> {
    let sql = "UPDATE sessions SET runtime_id = ?, process = ?, progress_at = ? WHERE id = ?";
    db.prepare_cached(sql)?.execute(params![runtime_id, process.map(Json), Millis(at), id])?;
    Ok(())
}

/// Notes that its attempt ended. No process holds it now, and it can be resumed.
pub fn vacate(db: &Connection, id: i64, chain: &[String], now: Timestamp) -> Result<()> {
    let sql = "UPDATE sessions SET state = 'dormant', owner = NULL, process = NULL, idle_since = ?
               WHERE id = ? AND state != 'closed'";
    db.prepare_cached(sql)?.execute(params![Millis(now), id])?;
    record(db, "session_idle", id, chain, now)
}

pub fn record(db: &Connection, kind: &str, id: i64, chain: &[String], now: Timestamp) -> Result<()> {
    let event = NewEvent { kind, unit: &format!("session:{id}"), key: &id.to_string(), data: "", chain };
    events::record(db, event, now).map(drop)
}
