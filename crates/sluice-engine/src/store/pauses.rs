//! The scopes in which workflows are paused.

use anyhow::Result;
use rusqlite::Connection;
use sluice_core::workflow::pause::Pauses;

pub fn all(db: &Connection) -> Result<Pauses> {
    let mut select = db.prepare_cached("SELECT scope FROM pauses")?;
    Ok(Pauses(select.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?))
}

/// False if it was paused already.
pub fn add(db: &Connection, scope: &str) -> Result<bool> {
    Ok(db.execute("INSERT OR IGNORE INTO pauses VALUES (?)", [scope.to_lowercase()])? > 0)
}

/// False if it was not paused.
pub fn remove(db: &Connection, scope: &str) -> Result<bool> {
    Ok(db.execute("DELETE FROM pauses WHERE scope = ?", [scope.to_lowercase()])? > 0)
}
