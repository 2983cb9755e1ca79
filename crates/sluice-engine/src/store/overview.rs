//! Counts and totals across the store, for the cockpit's navigation and its metrics.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::Connection;
use sluice_core::budget::Usage;

use super::Millis;
use super::sql::{query, value};

#[derive(Debug, Clone, Default)]
pub struct Tally(pub BTreeMap<String, usize>);

impl Tally {
    pub fn of(&self, word: &str) -> usize {
        self.0.get(word).copied().unwrap_or_default()
    }

    pub fn total(&self) -> usize {
        self.0.values().sum()
    }
}

pub fn open_gates_by_kind(db: &Connection) -> Result<Tally> {
    tally(db, "SELECT kind, count(*) FROM gates INDEXED BY open_gates WHERE status = 'open' GROUP BY kind")
}

pub fn runs_by_status(db: &Connection) -> Result<Tally> {
    tally(db, "SELECT status, count(*) FROM runs GROUP BY status")
}

pub fn unsettled_drafts_by_status(db: &Connection) -> Result<Tally> {
    tally(db, "SELECT status, count(*) FROM drafts WHERE settled_at IS NULL GROUP BY status")
}

pub fn tasks_by_state(db: &Connection) -> Result<Tally> {
    tally(db, "SELECT state, count(*) FROM tasks GROUP BY state")
}

pub fn tasks_in(db: &Connection, state: &str) -> Result<usize> {
    Ok(value::<u32>(db, "SELECT count(*) FROM tasks WHERE state = ?", [state])? as usize)
}

/// What everything has used since a time, whoever started it.
pub fn usage_since(db: &Connection, since: Timestamp) -> Result<Usage> {
    let mut select = db.prepare_cached("SELECT total(tokens), total(cost) FROM ledger WHERE at >= ?")?;
    Ok(select
        .query_row([Millis(since)], |row| Ok(Usage { tokens: row.get::<_, f64>(0)? as u64, cost: row.get(1)? }))?)
}

fn tally(db: &Connection, sql: &str) -> Result<Tally> {
    query(db, sql, [], |row| Ok((row.get(0)?, row.get::<_, u32>(1)? as usize))).map(Tally)
}
