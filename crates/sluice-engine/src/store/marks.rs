//! The marks on units.

use std::collections::HashMap;

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension, Params, params};
use sluice_core::workflow::marks::{MarkValue, Marks};

use super::Json;

/// Stores a mark, unless that would move a watermark back.
pub fn leave(db: &Connection, unit: &str, name: &str, value: &MarkValue) -> Result<()> {
    let mut select = db.prepare_cached("SELECT value FROM marks WHERE unit = ? AND name = ?")?;
    let stored: Option<Json<MarkValue>> = select.query_row([unit, name], |row| row.get(0)).optional()?;
    if stored.is_none_or(|stored| value.replaces(&stored.0)) {
        db.prepare_cached("REPLACE INTO marks VALUES (?, ?, ?)")?.execute(params![unit, name, Json(value)])?;
    }
    Ok(())
}

pub fn of(db: &Connection, unit: &str) -> Result<Marks> {
    Ok(select(db, "SELECT * FROM marks WHERE unit = ?", [unit])?.remove(unit).unwrap_or_default())
}

/// By unit.
pub fn all(db: &Connection) -> Result<HashMap<String, Marks>> {
    select(db, "SELECT * FROM marks", [])
}

fn select(db: &Connection, sql: &str, params: impl Params) -> Result<HashMap<String, Marks>> {
    let (mut select, mut marks) = (db.prepare_cached(sql)?, HashMap::<String, Marks>::new());
    let mut rows = select.query(params)?;
    while let Some(row) = rows.next()? {
        marks.entry(row.get(0)?).or_default().add(row.get(1)?, row.get::<_, Json<_>>(2)?.0);
    }
    Ok(marks)
}
