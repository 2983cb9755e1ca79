//! The event log: what happened to which unit, in order. Workflows follow it with durable cursors.

use std::collections::HashMap;

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::{Connection, Row, params};
use serde::Serialize;
pub use sluice_core::workflow::events::Event;

use super::sql::{FromRow, query, select, value};
use super::{Json, Millis};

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

/// The id of the newest event, or 0.
pub fn head(db: &Connection) -> Result<i64> {
    value(db, "SELECT ifnull(max(id), 0) FROM events", [])
}

/// The events of some kinds after an id, oldest first.
pub fn of_kinds(db: &Connection, after: i64, kinds: &impl Serialize) -> Result<Vec<Event>> {
    select(db, "id > ? AND kind IN (SELECT value FROM json_each(?)) ORDER BY id", params![after, Json(kinds)])
}

pub fn last_of_kinds(db: &Connection, unit: &str, kinds: &[String]) -> Result<Option<Event>> {
    let last = "id = (SELECT max((SELECT max(id) FROM events INDEXED BY events_of_kind
        WHERE unit = ?1 AND kind = value AND kind NOT GLOB 'workflow_*')) FROM json_each(?2))";
    Ok(select(db, last, params![unit, Json(kinds)])?.pop())
}

/// The units that had an event after an id, the engine's own log aside.
pub fn units_with_news(db: &Connection, after: i64) -> Result<Vec<String>> {
    query(db, "SELECT DISTINCT +unit FROM events WHERE id > ? AND kind NOT GLOB 'workflow_*'", [after], |row| {
        row.get(0)
    })
}

/// When each of these units last had news. What sluice notes about its own deliberations is none.
pub fn activity(db: &Connection, units: &[String]) -> Result<HashMap<String, Timestamp>> {
    let sql = "SELECT value, at FROM json_each(?) JOIN events ON events.id = (
        SELECT max(id) FROM events WHERE unit = value AND kind NOT GLOB 'workflow_*' AND kind NOT GLOB 'gate_*'
        AND kind NOT IN ('classified', 'notified'))";
    query(db, sql, [Json(units)], |row| Ok((row.get(0)?, row.get::<_, Millis>(1)?.0)))
}

/// Which events a person wants to see.
#[derive(Debug, Clone, Copy, Default)]
pub struct Filter<'a> {
    pub unit: Option<&'a str>,
    /// Only the engine's own log of this workflow: what it planned, ran, was refused and dropped.
    pub workflow: Option<&'a str>,
}

impl Filter<'_> {
    /// `rest` goes on from the condition, and has the parameters 3 and 4.
    fn select(self, db: &Connection, rest: &str, bounds: [i64; 2]) -> Result<Vec<Event>> {
        let unit = if self.unit.is_some() { "unit = ?1" } else { "?1 IS NULL" };
        let workflow = if self.workflow.is_some() { "kind GLOB 'workflow_*' AND key = ?2" } else { "?2 IS NULL" };
        select(db, &format!("{unit} AND {workflow} {rest}"), params![self.unit, self.workflow, bounds[0], bounds[1]])
    }
}

/// The newest events, newest first.
pub fn newest(db: &Connection, filter: Filter, most: u32) -> Result<Vec<Event>> {
    filter.select(db, "ORDER BY id DESC LIMIT ?3 OFFSET ?4", [most.into(), 0])
}

/// The id that the newest `count` events come after.
pub fn before_last(db: &Connection, filter: Filter, count: u32) -> Result<i64> {
    let event = filter.select(db, "ORDER BY id DESC LIMIT ?3 OFFSET ?4", [1, count.into()])?.pop();
    Ok(event.map_or(0, |event| event.id))
}

/// The events after an id, oldest first, read a page at a time.
pub fn since(db: &Connection, filter: Filter, after: i64) -> impl Iterator<Item = Result<Event>> {
    let mut next = Some(after);
    let pages = std::iter::from_fn(move || {
        let page = filter.select(db, "AND id > ?3 ORDER BY id LIMIT ?4", [next?, 1_000]);
        next = page.as_ref().ok().and_then(|page| Some(page.last()?.id));
        Some(page.map_or_else(|error| vec![Err(error)], |page| page.into_iter().map(Ok).collect()))
    });
    pages.flatten()
}

impl FromRow for Event {
    const SELECT: &str = "SELECT * FROM events";

    fn read(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
            id: row.get(0)?,
            kind: row.get(1)?,
            unit: row.get(2)?,
            key: row.get(3)?,
            data: row.get(4)?,
            chain: row.get::<_, Json<_>>(5)?.0,
            at: row.get::<_, Millis>(6)?.0,
        })
    }
}
