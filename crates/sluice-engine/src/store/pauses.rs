//! The scopes in which workflows are paused.

use anyhow::Result;
use rusqlite::Connection;
use sluice_core::workflow::pause::Pauses;

use super::sql::{changed, query};

pub fn all(db: &Connection) -> Result<Pauses> {
    query(db, "SELECT scope FROM pauses", [], |row| row.get(0)).map(Pauses)
}

/// False if it was paused already.
pub fn add(db: &Connection, scope: &str) -> Result<bool> {
    changed(db, "INSERT OR IGNORE INTO pauses VALUES (?)", [scope.to_lowercase()])
}

/// False if it was not paused.
pub fn remove(db: &Connection, scope: &str) -> Result<bool> {
    changed(db, "DELETE FROM pauses WHERE scope = ?", [scope.to_lowercase()])
}
