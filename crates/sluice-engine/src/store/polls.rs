//! How the last poll of each service went.

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};
use sluice_core::workflow::facts::Provider;

use super::sql::{change, json};
use super::{Json, Word};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Health {
    /// The last poll that worked.
    pub read_at: Option<Timestamp>,
    pub read_in_full_at: Option<Timestamp>,
    /// Why the last poll failed, if it did.
    pub error: Option<String>,
    /// The service asked to be left alone until then.
    pub not_before: Option<Timestamp>,
}

pub fn get(db: &Connection, provider: Provider) -> Result<Health> {
    Ok(json(db, "SELECT health FROM polls WHERE provider = ?", [Word(provider)])?.unwrap_or_default())
}

pub fn save(db: &Connection, provider: Provider, health: &Health) -> Result<()> {
    change(db, "REPLACE INTO polls VALUES (?, ?)", params![Word(provider), Json(health)])
}
