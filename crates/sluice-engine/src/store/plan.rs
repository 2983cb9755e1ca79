//! The plan's items, the keys that are spent, and the runs that limits count.

use std::ops::Range;

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, Row, params};
use sluice_core::digest::Digest;
use sluice_core::workflow::plan::item::{Consent, Ending, Item, OpenGate};

use super::sql::{FromRow, change, select};
use super::{Json, Millis, Word};

/// What an item's gate has as its subject, before the item's id. `Item::SELECT` spells it too.
pub const GATE_PREFIX: &str = "plan:";

pub fn insert(db: &Connection, item: &Item) -> Result<()> {
    let Item { id, workflow, unit, planned, standing, progress, .. } = item;
    let sql = "INSERT INTO plan_items VALUES (?, ?, ?, ?, ?, ?, NULL)";
    change(db, sql, params![Word(id), workflow, unit, Json(planned), Json(standing), Json(progress)])
}

/// Writes its standing and its progress.
pub fn update(db: &Connection, item: &Item) -> Result<()> {
    let sql = "UPDATE plan_items SET standing = ?, progress = ? WHERE id = ?";
    change(db, sql, params![Json(&item.standing), Json(&item.progress), Word(item.id)])
}

pub fn approve(db: &Connection, id: Digest, consent: &Consent) -> Result<()> {
    change(db, "UPDATE plan_items SET consent = ? WHERE id = ?", params![Json(consent), Word(id)])
}

pub fn remove(db: &Connection, id: Digest) -> Result<()> {
    change(db, "DELETE FROM plan_items WHERE id = ?", [Word(id)])
}

pub fn get(db: &Connection, id: Digest) -> Result<Option<Item>> {
    Ok(select(db, "plan_items.id = ?", [Word(id)])?.pop())
}

/// The items whose id begins with these hex digits.
pub fn beginning(db: &Connection, digits: &str) -> Result<Vec<Item>> {
    select(db, "plan_items.id >= ?1 AND plan_items.id < ?1 || 'g'", [digits])
}

/// Oldest first.
pub fn all(db: &Connection) -> Result<Vec<Item>> {
    select(db, "true ORDER BY plan_items.rowid", [])
}

pub fn of_units(db: &Connection, units: &[String]) -> Result<Vec<Item>> {
    select(db, "plan_items.unit IN (SELECT value FROM json_each(?)) ORDER BY +plan_items.rowid", [Json(units)])
}

impl FromRow for Item {
    const SELECT: &str = "SELECT plan_items.*, gates.id, gates.release_at FROM plan_items
        LEFT JOIN gates ON gates.subject = 'plan:' || plan_items.id AND gates.status = 'open'";

    fn read(row: &Row) -> rusqlite::Result<Self> {
        let release_at = row.get::<_, Option<Millis>>(8)?.map(|time| time.0);
        Ok(Self {
            id: row.get::<_, Word<_>>(0)?.0,
            workflow: row.get(1)?,
            unit: row.get(2)?,
            planned: row.get::<_, Json<_>>(3)?.0,
            standing: row.get::<_, Json<_>>(4)?.0,
            progress: row.get::<_, Json<_>>(5)?.0,
            consent: row.get::<_, Option<Json<_>>>(6)?.map(|consent| consent.0),
            gate: row.get::<_, Option<i64>>(7)?.map(|id| OpenGate { id, release_at }),
        })
    }
}

pub fn spend(db: &Connection, unit: &str, id: Digest, ending: Ending, now: Timestamp) -> Result<()> {
    let sql = "INSERT OR IGNORE INTO spent_keys VALUES (?, ?, ?, ?)";
    change(db, sql, params![unit, id.to_bytes(), Word(ending), Millis(now)])
}

/// How and when a key was spent, if it was.
pub fn spent(db: &Connection, unit: &str, id: Digest) -> Result<Option<(Ending, Timestamp)>> {
    let mut select = db.prepare_cached("SELECT ending, at FROM spent_keys WHERE unit = ? AND id = ?")?;
    let read = |row: &Row| Ok((row.get::<_, Word<_>>(0)?.0, row.get::<_, Millis>(1)?.0));
    Ok(select.query_row(params![unit, id.to_bytes()], read).optional()?)
}

pub fn count_run(db: &Connection, item: &Item, now: Timestamp) -> Result<()> {
    let sql = "INSERT INTO workflow_runs VALUES (?, ?, ?, ?)";
    change(db, sql, params![item.workflow, item.unit, item.id.to_bytes(), Millis(now)])
}

/// Takes back the run of an item whose first step came to nothing.
pub fn uncount_run(db: &Connection, item: &Item) -> Result<()> {
    let sql = "DELETE FROM workflow_runs WHERE workflow = ? AND unit = ? AND item = ?";
    change(db, sql, params![item.workflow, item.unit, item.id.to_bytes()])
}

/// How many runs a workflow began in some time, on one unit or on any, and when the last of them began.
pub fn runs(
    db: &Connection,
    workflow: &str,
    unit: Option<&str>,
    during: Range<Timestamp>,
) -> Result<(u32, Option<Timestamp>)> {
    let mut select = db.prepare_cached(match unit {
        Some(_) => "SELECT count(*), max(at) FROM workflow_runs WHERE workflow = ? AND unit = ? AND at >= ? AND at < ?",
        None => "SELECT count(*), max(at) FROM workflow_runs WHERE workflow = ?1 AND at >= ?3 AND at < ?4",
    })?;
    let read = |row: &Row| Ok((row.get(0)?, row.get::<_, Option<Millis>>(1)?.map(|time| time.0)));
    Ok(select.query_row(params![workflow, unit, Millis(during.start), Millis(during.end)], read)?)
}
