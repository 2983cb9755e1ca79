//! The marks on units.

use std::collections::HashMap;

use anyhow::Result;
use rusqlite::{Connection, Row, params};
use sluice_core::workflow::marks::{MarkValue, Marks};

use super::Json;
use super::sql::{change, grouped, json, query};

/// Stores a mark, unless that would move a watermark back.
pub fn leave(db: &Connection, unit: &str, name: &str, value: &MarkValue) -> Result<()> {
    let stored = json(db, "SELECT value FROM marks WHERE unit = ? AND name = ?", [unit, name])?;
    if stored.is_none_or(|stored| value.replaces(&stored)) {
        change(db, "REPLACE INTO marks VALUES (?, ?, ?)", params![unit, name, Json(value)])?;
    }
    Ok(())
}

pub fn of(db: &Connection, unit: &str) -> Result<Marks> {
    query(db, "SELECT name, value FROM marks WHERE unit = ?", [unit], mark)
}

/// By unit.
pub fn all(db: &Connection) -> Result<HashMap<String, Marks>> {
    let marks = query(db, "SELECT name, value, unit FROM marks", [], |row| Ok((row.get(2)?, mark(row)?)))?;
    Ok(grouped(marks).into_iter().map(|(unit, marks)| (unit, Marks::from_iter(marks))).collect())
}

fn mark(row: &Row) -> rusqlite::Result<(String, MarkValue)> {
    Ok((row.get(0)?, row.get::<_, Json<_>>(1)?.0))
}
