//! Every token and cent that an agent reported, as it arrived.

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::{Connection, params};
use serde::Serialize;
use sluice_core::budget::Usage;

use super::Millis;
use super::sql::{change, query, value};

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
    let sql = "INSERT INTO ledger (at, run, node, model, tokens, cost, automatic) VALUES (?, ?, ?, ?, ?, ?, ?)";
    change(db, sql, params![Millis(at), run, node, model, tokens, usage.cost, automatic])
}

/// What workflows have spent since a time, in US dollars.
pub fn automatic_cost_since(db: &Connection, since: Timestamp) -> Result<f64> {
    value(db, "SELECT total(cost) FROM ledger WHERE at >= ? AND automatic", [Millis(since)])
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Breakdown {
    Day,
    Run,
    Node,
    Model,
}

#[derive(Debug, Clone, Serialize)]
pub struct Spent {
    pub name: String,
    pub tokens: u64,
    pub cost: f64,
}

/// What was spent since a time, by all runs or by one. Local days come latest first, and all else dearest first.
pub fn spent(db: &Connection, by: Breakdown, since: Timestamp, run: Option<i64>) -> Result<Vec<Spent>> {
    let (group, name, order) = match by {
        Breakdown::Day => ("1", "date(at / 1000, 'unixepoch', 'localtime')", "1 DESC"),
        Breakdown::Run => ("run", "coalesce(runs.name, '(single calls)')", "3 DESC, 2 DESC"),
        Breakdown::Node => ("run, node", "coalesce(runs.name || ' ', '') || node", "3 DESC, 2 DESC"),
        Breakdown::Model => ("1", "model", "3 DESC, 2 DESC"),
    };
    let sql = format!(
        "SELECT {name}, sum(tokens), round(total(cost), 9) FROM ledger LEFT JOIN runs ON runs.id = run
         WHERE at >= ?1 AND (?2 IS NULL OR run = ?2) GROUP BY {group} ORDER BY {order}"
    );
    query(db, &sql, params![Millis(since), run], |row| {
        Ok(Spent { name: row.get(0)?, tokens: row.get::<_, i64>(1)?.unsigned_abs(), cost: row.get(2)? })
    })
}

/// What calls outside any run have cost since a time, in US dollars.
pub fn single_calls_cost_since(db: &Connection, since: Timestamp) -> Result<f64> {
    value(db, "SELECT total(cost) FROM ledger WHERE at >= ? AND run IS NULL", [Millis(since)])
}
