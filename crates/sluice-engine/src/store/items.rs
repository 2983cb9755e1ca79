//! The asks in pull requests and threads. Providers write them through `task::derive`.

use std::collections::HashMap;

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::{Connection, Params, params};
use sluice_core::task::item::{Ask, Item, Resolution};

use super::{Json, Millis};

pub fn save(db: &Connection, unit: &str, ask: &Ask, now: Timestamp) -> Result<()> {
    let sql = "INSERT INTO items (unit, key, ask, changed_at) VALUES (?1, ?2, ?3, ?4)
               ON CONFLICT DO UPDATE SET ask = ?3, changed_at = ?4";
    db.prepare_cached(sql)?.execute(params![unit, ask.key, Json(ask), Millis(now)])?;
    Ok(())
}

/// Resolves an item for good, whatever its provider goes on to report.
pub fn overrule(db: &Connection, item: &Item, resolution: Resolution, now: Timestamp) -> Result<()> {
    let ask = Ask { resolution: Some(resolution), ..item.ask.clone() };
    let sql = "UPDATE items SET ask = ?, overruled = 1, changed_at = ? WHERE id = ?";
    db.prepare_cached(sql)?.execute(params![Json(ask), Millis(now), item.id])?;
    Ok(())
}

/// A unit's items, open and resolved, in the order they were first seen.
pub fn of_unit(db: &Connection, unit: &str) -> Result<Vec<Item>> {
    select(db, "unit = ?", [unit])
}

pub fn of_units(db: &Connection, units: &[String]) -> Result<Vec<Item>> {
    select(db, "unit IN (SELECT value FROM json_each(?))", [Json(units)])
}

pub fn by_unit(db: &Connection) -> Result<HashMap<String, Vec<Item>>> {
    let mut units = HashMap::<_, Vec<_>>::new();
    for item in select(db, "true", [])? {
        units.entry(item.unit.clone()).or_default().push(item);
    }
    Ok(units)
}

fn select(db: &Connection, condition: &str, params: impl Params) -> Result<Vec<Item>> {
    let sql = format!("SELECT id, unit, ask, overruled, changed_at FROM items WHERE {condition} ORDER BY id");
    let mut select = db.prepare_cached(&sql)?;
    let items = select.query_map(params, |row| {
        Ok(Item {
            id: row.get(0)?,
            unit: row.get(1)?,
            ask: row.get::<_, Json<_>>(2)?.0,
            overruled: row.get(3)?,
            changed_at: row.get::<_, Millis>(4)?.0,
        })
    })?;
    Ok(items.collect::<Result<_, _>>()?)
}
