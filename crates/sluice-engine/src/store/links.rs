//! What each pull request and thread last reported about itself.

use anyhow::Result;
use rusqlite::{Connection, Row, params};
use sluice_core::task::link::{Link, Pull};

use super::Json;
use super::sql::{FromRow, change, json, select};

/// Writes only if it differs, so that a quiet report wakes nobody.
pub fn save(db: &Connection, link: &Link) -> Result<()> {
    let sql = "INSERT INTO links VALUES (?1, ?2) ON CONFLICT DO UPDATE SET link = ?2 WHERE link != ?2";
    change(db, sql, params![link.unit, Json(link)])
}

pub fn get(db: &Connection, unit: &str) -> Result<Option<Link>> {
    json(db, "SELECT link FROM links WHERE unit = ?", [unit])
}

pub fn pull(db: &Connection, unit: &str) -> Result<Option<Pull>> {
    Ok(get(db, unit)?.and_then(|link| link.pull))
}

pub fn of_units(db: &Connection, units: &[String]) -> Result<Vec<Link>> {
    select(db, "unit IN (SELECT value FROM json_each(?))", [Json(units)])
}

/// The open pull request whose branch this is, in the repository itself and not in a fork.
pub fn open_pull_on(db: &Connection, repo: &str, branch: &str) -> Result<Option<Link>> {
    let on_it = "link ->> '$.pull.repo' = ? COLLATE NOCASE AND link ->> '$.pull.branch' = ?
        AND link ->> '$.pull.state' = 'OPEN' AND NOT link ->> '$.pull.fork'";
    Ok(select(db, on_it, [repo, branch])?.pop())
}

impl FromRow for Link {
    const SELECT: &str = "SELECT link FROM links";

    fn read(row: &Row) -> rusqlite::Result<Self> {
        Ok(row.get::<_, Json<_>>(0)?.0)
    }
}
