//! Every token and cent that an agent reported, as it arrived.

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::{Connection, params};
use sluice_core::budget::Usage;

use super::Millis;

#[derive(Debug, Clone)]
pub struct Charge {
    pub run: Option<i64>,
    /// The node or, with no run, what the call was for.
    pub node: String,
    pub model: String,
    pub usage: Usage,
    /// A workflow started it, so it counts toward `budget.per_day_usd`.
    pub automatic: bool,
}

pub fn charge(db: &Connection, charge: &Charge, at: Timestamp) -> Result<()> {
    let Charge { run, node, model, usage, automatic } = charge;
    let tokens = i64::from(u32::try_from(usage.tokens).unwrap_or(u32::MAX));
    db.prepare_cached(
        "INSERT INTO ledger (at, run, node, model, tokens, cost, automatic) VALUES (?, ?, ?, ?, ?, ?, ?)",
    )?
    .execute(params![Millis(at), run, node, model, tokens, usage.cost, automatic])?;
    Ok(())
}

/// What workflows have spent since a time, in US dollars.
pub fn automatic_cost_since(db: &Connection, since: Timestamp) -> Result<f64> {
    let mut select = db.prepare_cached("SELECT total(cost) FROM ledger WHERE at >= ? AND automatic")?;
    Ok(select.query_row([Millis(since)], |row| row.get(0))?)
}
