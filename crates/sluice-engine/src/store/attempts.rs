//! Each attempt of each run: its history for people, and its process for the start that follows a crash.

use std::collections::HashMap;

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, Row, params};
use serde::Serialize;
use sluice_core::agent::Ending;
use sluice_core::budget::Usage;

use super::sql::{FromRow, change, grouped, query, select};
use super::{Json, Millis, sessions};
use crate::process::ProcessId;

#[derive(Debug, Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Attempt {
    pub node: String,
    /// Counts all of the node's attempts, and names this one's prompt and transcript.
    pub number: u32,
    /// Empty for a command.
    pub model: String,
    pub why: String,
    pub started_at: Timestamp,
    pub ended_at: Option<Timestamp>,
    /// The completion rate that it left.
    pub rate: Option<f64>,
    pub usage: Usage,
    /// Its last action or, once it has ended badly, why.
    pub action: Option<String>,
}

pub fn begin(db: &Connection, run: i64, attempt: &Attempt) -> Result<i64> {
    let Attempt { node, number, model, why, started_at, .. } = attempt;
    let sql = "INSERT INTO attempts (run, node, number, model, why, started_at) VALUES (?, ?, ?, ?, ?, ?)";
    Ok(db.prepare_cached(sql)?.insert(params![run, node, number, model, why, Millis(*started_at)])?)
}

pub fn note_progress(db: &Connection, id: i64, action: Option<&str>, process: Option<ProcessId>) -> Result<()> {
    let sql = "UPDATE attempts SET action = coalesce(?, action), process = ? WHERE id = ?";
    change(db, sql, params![action, process.map(Json), id])
}

pub fn charge(db: &Connection, id: i64, usage: Usage) -> Result<()> {
    let sql = "UPDATE attempts SET tokens = tokens + ?, cost = cost + ? WHERE id = ?";
    let tokens = u32::try_from(usage.tokens).unwrap_or(u32::MAX);
    change(db, sql, params![tokens, usage.cost, id])
}

pub fn end(db: &Connection, id: i64, rate: f64, ending: &Ending, now: Timestamp) -> Result<()> {
    let why = match ending {
        Ending::Finished => None,
        Ending::Stopped => Some("stopped"),
        Ending::Failed(why) | Ending::Unusable(why) | Ending::Quota { message: why, .. } => Some(why.as_str()),
    };
    let sql = "UPDATE attempts SET ended_at = ?, rate = ?, action = ?, process = NULL WHERE id = ?";
    change(db, sql, params![Millis(now), rate, why, id])
}

/// The processes of the attempts that never ended.
pub fn processes(db: &Connection, run: i64) -> Result<Vec<ProcessId>> {
    let sql = "SELECT process FROM attempts WHERE run = ? AND process IS NOT NULL";
    query(db, sql, [run], |row| Ok(row.get::<_, Json<_>>(0)?.0))
}

/// Ends what a crash cut off, once its processes are stopped.
pub fn abandon(db: &Connection, run: i64, chain: &[String], now: Timestamp) -> Result<()> {
    let sql =
        "UPDATE attempts SET ended_at = ?, action = 'interrupted', process = NULL WHERE run = ? AND ended_at IS NULL";
    change(db, sql, params![Millis(now), run])?;
    let active: Vec<i64> =
        query(db, "SELECT id FROM sessions WHERE run = ? AND state = 'active'", [run], |row| row.get(0))?;
    active.into_iter().try_for_each(|session| sessions::vacate(db, session, chain, now))
}

/// The row of a node's session with this runtime id, and whether it was closed for good.
pub fn session_of(db: &Connection, run: i64, node: &str, runtime_id: Option<&str>) -> Result<Option<(i64, bool)>> {
    let sql =
        "SELECT id, state = 'closed' FROM sessions WHERE run = ? AND node = ? AND +runtime_id IS ? ORDER BY id DESC";
    Ok(db
        .prepare_cached(sql)?
        .query_row(params![run, node, runtime_id], |row| Ok((row.get(0)?, row.get(1)?)))
        .optional()?)
}

/// Oldest first, of one node or of all.
pub fn of_run(db: &Connection, run: i64, node: Option<&str>) -> Result<Vec<Attempt>> {
    select(db, "run = ?1 AND (?2 IS NULL OR node = ?2) ORDER BY id", params![run, node])
}

/// When an attempt began and ended.
pub type Span = (Timestamp, Option<Timestamp>);

/// By node, oldest first.
pub fn spans(db: &Connection, run: i64) -> Result<HashMap<String, Vec<Span>>> {
    let span =
        |row: &Row| Ok((row.get(0)?, (row.get::<_, Millis>(1)?.0, row.get::<_, Option<Millis>>(2)?.map(|end| end.0))));
    query(db, "SELECT node, started_at, ended_at FROM attempts WHERE run = ? ORDER BY id", [run], span).map(grouped)
}

impl FromRow for Attempt {
    const SELECT: &str =
        "SELECT node, number, model, why, started_at, ended_at, rate, tokens, cost, action FROM attempts";

    /// By place, since finding a column by its name takes longer than reading it, and a run can have very many.
    fn read(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
            node: row.get(0)?,
            number: row.get(1)?,
            model: row.get(2)?,
            why: row.get(3)?,
            started_at: row.get::<_, Millis>(4)?.0,
            ended_at: row.get::<_, Option<Millis>>(5)?.map(|time| time.0),
            rate: row.get(6)?,
            usage: Usage { tokens: row.get::<_, i64>(7)?.unsigned_abs(), cost: row.get(8)? },
            action: row.get(9)?,
        })
    }
}
