//! The event log: what happened to which unit, in order. Workflows follow it with durable cursors.

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::{Connection, Row, params};
use serde::Serialize;

use super::{Json, Millis};

#[derive(Debug, Clone, Serialize)]
pub struct Event {
    pub id: i64,
    pub kind: String,
    pub unit: String,
    pub key: String,
    pub data: String,
    #[serde(skip)]
    pub chain: Vec<String>,
    pub at: Timestamp,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct NewEvent<'a> {
    pub kind: &'a str,
    pub unit: &'a str,
    pub key: &'a str,
    pub data: &'a str,
    /// The workflows that caused it, oldest first.
    pub chain: &'a [String],
}

pub fn record(db: &Connection, event: NewEvent, at: Timestamp) -> Result<i64> {
    let mut insert =
        db.prepare_cached("INSERT INTO events (kind, unit, key, data, chain, at) VALUES (?, ?, ?, ?, ?, ?)")?;
    Ok(insert.insert(params![event.kind, event.unit, event.key, event.data, Json(event.chain), Millis(at)])?)
}

/// The events after an id, oldest first.
pub fn after(db: &Connection, id: i64) -> Result<Vec<Event>> {
    let mut select = db.prepare_cached("SELECT * FROM events WHERE id > ? ORDER BY id")?;
    Ok(select.query_map([id], event)?.collect::<Result<_, _>>()?)
}

/// A unit's newest events, newest first.
pub fn newest_of(db: &Connection, unit: &str, most: u32) -> Result<Vec<Event>> {
    let mut select = db.prepare_cached("SELECT * FROM events WHERE unit = ? ORDER BY id DESC LIMIT ?")?;
    Ok(select.query_map(params![unit, most], event)?.collect::<Result<_, _>>()?)
}

fn event(row: &Row) -> rusqlite::Result<Event> {
    Ok(Event {
        id: row.get(0)?,
        kind: row.get(1)?,
        unit: row.get(2)?,
        key: row.get(3)?,
        data: row.get(4)?,
        chain: row.get::<_, Json<_>>(5)?.0,
        at: row.get::<_, Millis>(6)?.0,
    })
}
