//! What each pull request and thread last reported about itself.

use std::collections::HashMap;

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension, params};
use sluice_core::task::link::{Link, Pull};

use super::Json;

/// Writes only if it differs, so that a quiet report wakes nobody.
pub fn save(db: &Connection, link: &Link) -> Result<()> {
    let sql = "INSERT INTO links VALUES (?1, ?2) ON CONFLICT DO UPDATE SET link = ?2 WHERE link != ?2";
    db.prepare_cached(sql)?.execute(params![link.unit, Json(link)])?;
    Ok(())
}

pub fn get(db: &Connection, unit: &str) -> Result<Option<Link>> {
    let mut select = db.prepare_cached("SELECT link FROM links WHERE unit = ?")?;
    Ok(select.query_row([unit], |row| Ok(row.get::<_, Json<_>>(0)?.0)).optional()?)
}

pub fn pull(db: &Connection, unit: &str) -> Result<Option<Pull>> {
    Ok(get(db, unit)?.and_then(|link| link.pull))
}

pub fn of_units(db: &Connection, units: &[String]) -> Result<HashMap<String, Link>> {
    select(db, "unit IN (SELECT value FROM json_each(?))", [Json(units)])
}

/// Every link, by its unit.
pub fn all(db: &Connection) -> Result<HashMap<String, Link>> {
    select(db, "true", [])
}

fn select(db: &Connection, condition: &str, params: impl rusqlite::Params) -> Result<HashMap<String, Link>> {
    let mut select = db.prepare_cached(&format!("SELECT unit, link FROM links WHERE {condition}"))?;
    Ok(select.query_map(params, |row| Ok((row.get(0)?, row.get::<_, Json<_>>(1)?.0)))?.collect::<Result<_, _>>()?)
}
