//! Stored gates. What a decision leads to is its opener's business.

use std::collections::HashMap;

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::{Connection, Row, params, params_from_iter};
use sluice_core::gate::{GateIntent, GateKind, GateStatus};
use sluice_core::task::board::OpenGate;

use super::sql::{FromRow, changed, grouped, query, select};
use super::{Json, Millis, Word};

/// What a gate asks, and on whose behalf.
#[derive(Debug, Clone)]
pub struct Request {
    pub kind: GateKind,
    /// Its name in `gates.toml`; empty if it has none.
    pub name: String,
    /// What it decides. At most one gate is open on a subject.
    pub subject: String,
    /// Changes whenever what the person is shown changes.
    pub version: String,
    pub ask: String,
    pub intents: Vec<GateIntent>,
    pub run: Option<i64>,
    pub unit: Option<String>,
    pub workflow: Option<String>,
    pub chain: Vec<String>,
    pub release_at: Option<Timestamp>,
}

#[derive(Debug, Clone)]
pub struct Gate {
    pub id: i64,
    pub request: Request,
    pub opened_at: Timestamp,
    pub status: GateStatus,
    pub intent: Option<String>,
    pub text: Option<String>,
    pub resolved_at: Option<Timestamp>,
}

/// Opens a gate, unless the same one is open. One on an earlier version of the subject is superseded.
pub fn open(db: &Connection, request: &Request, now: Timestamp) -> Result<i64> {
    if let Some(earlier) = open_on(db, &request.subject)? {
        if earlier.request.version == request.version {
            return Ok(earlier.id);
        }
        supersede(db, earlier.id, now)?;
    }
    let Request { kind, name, subject, version, ask, intents, run, unit, workflow, chain, release_at } = request;
    let mut insert = db.prepare_cached(
        "INSERT INTO gates (kind, name, subject, version, ask, intents, run, unit, workflow, chain, release_at, opened_at,
         status) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 'open')",
    )?;
    let (intents, chain, release_at) = (Json(intents), Json(chain), release_at.map(Millis));
    Ok(insert.insert(params![
        Word(kind),
        name,
        subject,
        version,
        ask,
        intents,
        run,
        unit,
        workflow,
        chain,
        release_at,
        Millis(now)
    ])?)
}

/// Settles a gate. False if it was no longer open.
pub fn settle(db: &Connection, id: i64, intent: &GateIntent, text: Option<&str>, now: Timestamp) -> Result<bool> {
    let sql = "UPDATE gates SET status = ?, intent = ?, text = ?, resolved_at = ? WHERE id = ? AND status = 'open'";
    changed(db, sql, params![Word(intent.status), intent.name, text, Millis(now), id])
}

/// Closes a gate whose subject is gone or has changed. False if it was no longer open.
pub fn supersede(db: &Connection, id: i64, now: Timestamp) -> Result<bool> {
    let sql = "UPDATE gates SET status = 'superseded', resolved_at = ? WHERE id = ? AND status = 'open'";
    changed(db, sql, params![Millis(now), id])
}

pub fn get(db: &Connection, id: i64) -> Result<Option<Gate>> {
    Ok(select(db, "id = ?", [id])?.pop())
}

pub fn open_on(db: &Connection, subject: &str) -> Result<Option<Gate>> {
    Ok(select(db, "subject = ? AND status = 'open'", [subject])?.pop())
}

/// Every open gate, oldest first.
pub fn all_open(db: &Connection) -> Result<Vec<Gate>> {
    select(db, "status = 'open' ORDER BY +id", [])
}

pub fn open_on_unit(db: &Connection, unit: &str) -> Result<Vec<Gate>> {
    select(db, "unit = ? AND status = 'open' ORDER BY id", [unit])
}

/// What tasks need of the open gates on some units, or on all.
pub fn open_by_unit(db: &Connection, units: Option<&[String]>) -> Result<HashMap<String, Vec<OpenGate>>> {
    let which = if units.is_some() { "IN (SELECT value FROM json_each(?))" } else { "IS NOT NULL" };
    let sql = format!(
        "SELECT unit, opened_at, iif(kind = 'plan', workflow, NULL) FROM gates WHERE status = 'open' AND unit {which}"
    );
    let read = |row: &Row| Ok((row.get(0)?, OpenGate { opened_at: row.get::<_, Millis>(1)?.0, plan_of: row.get(2)? }));
    query(db, &sql, params_from_iter(units.map(Json)), read).map(grouped)
}

/// The open gates whose subject begins with some text.
pub fn open_below(db: &Connection, start: &str) -> Result<Vec<Gate>> {
    select(db, "subject >= ?1 AND subject < ?1 || char(0x10ffff) AND status = 'open'", [start])
}

/// The open gates that are released at the end of a window, the soonest first.
pub fn with_windows(db: &Connection) -> Result<Vec<Gate>> {
    select(db, "status = 'open' AND release_at IS NOT NULL ORDER BY release_at", [])
}

pub fn of_run(db: &Connection, run: i64) -> Result<Vec<Gate>> {
    select(db, "run = ? ORDER BY id", [run])
}

pub fn of_node(db: &Connection, run: i64, node: &str) -> Result<Vec<Gate>> {
    select(db, "subject = 'node:' || ? || ':' || ? AND run IS NOT NULL", params![run, node])
}

impl FromRow for Gate {
    const SELECT: &str = "SELECT * FROM gates";

    fn read(row: &Row) -> rusqlite::Result<Self> {
        let time = |column| row.get::<_, Option<Millis>>(column).map(|time| time.map(|time| time.0));
        Ok(Self {
            id: row.get("id")?,
            request: Request {
                kind: row.get::<_, Word<_>>("kind")?.0,
                name: row.get("name")?,
                subject: row.get("subject")?,
                version: row.get("version")?,
                ask: row.get("ask")?,
                intents: row.get::<_, Json<_>>("intents")?.0,
                run: row.get("run")?,
                unit: row.get("unit")?,
                workflow: row.get("workflow")?,
                chain: row.get::<_, Json<_>>("chain")?.0,
                release_at: time("release_at")?,
            },
            opened_at: row.get::<_, Millis>("opened_at")?.0,
            status: row.get::<_, Word<_>>("status")?.0,
            intent: row.get("intent")?,
            text: row.get("text")?,
            resolved_at: time("resolved_at")?,
        })
    }
}
