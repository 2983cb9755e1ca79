//! What single model calls answered, and how many were made.

use std::collections::HashMap;

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::{Connection, params, params_from_iter};
use serde_json::Value;
use sluice_core::workflow::unit::Unit;

use super::sql::{change, json, query, value};
use super::{Json, Millis};

pub fn count_call(db: &Connection, purpose: &str, now: Timestamp) -> Result<i64> {
    Ok(db.prepare_cached("INSERT INTO model_calls VALUES (?, ?)")?.insert(params![purpose, Millis(now)])?)
}

/// For a call that never reached a model.
pub fn uncount_call(db: &Connection, call: i64) -> Result<()> {
    change(db, "DELETE FROM model_calls WHERE rowid = ?", [call])
}

pub fn calls_since(db: &Connection, purpose: &str, since: Timestamp) -> Result<u32> {
    value(db, "SELECT count(*) FROM model_calls WHERE purpose = ? AND at >= ?", params![purpose, Millis(since)])
}

pub fn cached(db: &Connection, key: &str) -> Result<Option<Value>> {
    json(db, "SELECT answer FROM answers WHERE key = ?", [key])
}

pub fn save(db: &Connection, asker: &str, unit: &str, key: &str, answer: &Value) -> Result<()> {
    change(db, "INSERT OR REPLACE INTO answers VALUES (?, ?)", params![key, Json(answer)])?;
    change(db, "INSERT OR REPLACE INTO latest_answers VALUES (?, ?, ?)", [asker, unit, key])
}

/// Visits each unit on which the asker has an answer, with the latest.
pub fn each_latest(db: &Connection, asker: &str, units: &mut [Unit], visit: impl Fn(&mut Unit, &Value)) -> Result<()> {
    let only = if let [unit] = &*units { Some(&*unit.id) } else { None };
    let which = if only.is_some() { "AND unit = ?" } else { "" };
    let sql = format!("SELECT unit, answer FROM latest_answers JOIN answers USING (key) WHERE asker = ? {which}");
    let given = params_from_iter([asker].into_iter().chain(only));
    let latest: HashMap<String, Value> = query(db, &sql, given, |row| Ok((row.get(0)?, row.get::<_, Json<_>>(1)?.0)))?;
    for unit in units.iter_mut().filter(|_| !latest.is_empty()) {
        if let Some(answer) = latest.get(&unit.id) {
            visit(unit, answer);
        }
    }
    Ok(())
}
