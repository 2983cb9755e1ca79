//! The asks in pull requests and threads. Providers write them through `task::derive`.

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::{Connection, Row, params};
use sluice_core::task::item::{Ask, Item, Resolution};

use super::sql::{FromRow, change, select};
use super::{Json, Millis};

pub fn save(db: &Connection, unit: &str, ask: &Ask, now: Timestamp) -> Result<()> {
    let sql = "INSERT INTO items (unit, key, ask, changed_at) VALUES (?1, ?2, ?3, ?4)
               ON CONFLICT DO UPDATE SET ask = ?3, changed_at = ?4";
    change(db, sql, params![unit, ask.key, Json(ask), Millis(now)])
}

/// Resolves an item for good, whatever its provider goes on to report.
pub fn overrule(db: &Connection, item: &Item, resolution: Resolution, now: Timestamp) -> Result<()> {
    let ask = Ask { resolution: Some(resolution), ..item.ask.clone() };
    let sql = "UPDATE items SET ask = ?, overruled = 1, changed_at = ? WHERE id = ?";
    change(db, sql, params![Json(ask), Millis(now), item.id])
}

/// A unit's items, open and resolved, in the order they were first seen.
pub fn of_unit(db: &Connection, unit: &str) -> Result<Vec<Item>> {
    select(db, "unit = ? ORDER BY id", [unit])
}

pub fn of_units(db: &Connection, units: &[String]) -> Result<Vec<Item>> {
    if units.is_empty() {
        return Ok(Vec::new());
    }
    select(db, "unit IN (SELECT value FROM json_each(?)) ORDER BY +id", [Json(units)])
}

impl FromRow for Item {
    const SELECT: &str = "SELECT id, unit, ask, overruled, changed_at FROM items";

    fn read(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
            id: row.get(0)?,
            unit: row.get(1)?,
            ask: row.get::<_, Json<_>>(2)?.0,
            overruled: row.get(3)?,
            changed_at: row.get::<_, Millis>(4)?.0,
        })
    }
}
