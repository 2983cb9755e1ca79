//! What single model calls answered, and how many were made.

use std::collections::HashMap;

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, params, params_from_iter};
use serde_json::Value;
use sluice_core::workflow::unit::Unit;

use super::{Json, Millis};

pub fn count_call(db: &Connection, purpose: &str, now: Timestamp) -> Result<i64> {
    Ok(db.prepare_cached("INSERT INTO model_calls VALUES (?, ?)")?.insert(params![purpose, Millis(now)])?)
}

/// For a call that never reached a model.
pub fn uncount_call(db: &Connection, call: i64) -> Result<()> {
    db.execute("DELETE FROM model_calls WHERE rowid = ?", [call])?;
    Ok(())
}

pub fn calls_since(db: &Connection, purpose: &str, since: Timestamp) -> Result<u32> {
    let mut select = db.prepare_cached("SELECT count(*) FROM model_calls WHERE purpose = ? AND at >= ?")?;
    Ok(select.query_row(params![purpose, Millis(since)], |row| row.get(0))?)
}

pub fn cached(db: &Connection, key: &str) -> Result<Option<Value>> {
    let mut select = db.prepare_cached("SELECT answer FROM answers WHERE key = ?")?;
    Ok(select.query_row([key], |row| Ok(row.get::<_, Json<_>>(0)?.0)).optional()?)
}

pub fn save(db: &Connection, asker: &str, unit: &str, key: &str, answer: &Value) -> Result<()> {
    db.prepare_cached("INSERT OR REPLACE INTO answers VALUES (?, ?)")?.execute(params![key, Json(answer)])?;
    db.prepare_cached("INSERT OR REPLACE INTO latest_answers VALUES (?, ?, ?)")?.execute([asker, unit, key])?;
    Ok(())
}

/// Visits each unit on which the asker has an answer, with the latest.
pub fn each_latest(db: &Connection, asker: &str, units: &mut [Unit], visit: impl Fn(&mut Unit, &Value)) -> Result<()> {
    let only = if let [unit] = &*units { Some(&*unit.id) } else { None };
    let which = if only.is_some() { "AND unit = ?" } else { "" };
    let sql = format!("SELECT unit, answer FROM latest_answers JOIN answers USING (key) WHERE asker = ? {which}");
    let mut select = db.prepare_cached(&sql)?;
    let given = params_from_iter([asker].into_iter().chain(only));
    let rows = select.query_map(given, |row| Ok((row.get(0)?, row.get::<_, Json<_>>(1)?.0)))?;
    let latest: HashMap<String, Value> = rows.collect::<Result<_, _>>()?;
    for unit in units.iter_mut().filter(|_| !latest.is_empty()) {
        if let Some(answer) = latest.get(&unit.id) {
            visit(unit, answer);
        }
    }
    Ok(())
}
