//! The pull requests that sluice follows, and how far it has read the account.

use std::collections::HashMap;

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, Row, params};
use sluice_core::pull::{PullRequest, Tracked, in_scope};
use sluice_core::workflow::settings::Github;

use super::sql::{FromRow, change, select, value};
use super::{Json, Millis};

#[derive(Debug, Clone)]
pub struct Stored {
    pub unit: String,
    pub tracked: Tracked,
    /// When the last whole read was asked for.
    pub read_at: Timestamp,
    /// A digest that moves when the pull request does; empty if that read must not be relied on to tell.
    pub pulse: String,
    /// A person or a turn named it, so it is followed whatever the scope.
    pub named: bool,
    /// Since when GitHub has said that there is no such pull request.
    pub missing_since: Option<Timestamp>,
}

impl Stored {
    pub fn is_wanted(&self, settings: &Github) -> bool {
        self.named || in_scope(&self.tracked.pull.repo, settings)
    }
}

#[derive(Debug, Clone)]
pub struct Account {
    /// The login, the host and the scope that it was read with.
    pub view: String,
    /// When it was first read so. What happened before is history.
    pub baseline: Timestamp,
    pub polled_at: Timestamp,
}

pub fn account(db: &Connection) -> Result<Option<Account>> {
    let read = |row: &Row| {
        let time = |column| row.get::<_, Millis>(column).map(|time| time.0);
        Ok(Account { view: row.get("view")?, baseline: time("baseline")?, polled_at: time("polled_at")? })
    };
    Ok(db.query_row("SELECT * FROM github_account", [], read).optional()?)
}

pub fn save_account(db: &Connection, Account { view, baseline, polled_at }: &Account) -> Result<()> {
    db.execute(
        "REPLACE INTO github_account VALUES (1, ?, ?, ?)",
        params![view, Millis(*baseline), Millis(*polled_at)],
    )?;
    Ok(())
}

pub fn save(db: &Connection, Stored { unit, tracked, read_at, pulse, named, missing_since }: &Stored) -> Result<()> {
    let (pull, read_at, missing_since) = (&tracked.pull, Millis(*read_at), missing_since.map(Millis));
    let ended_at = pull.finished_at().map(Millis);
    let values = params![unit, pull.id, pull.slug(), ended_at, read_at, pulse, named, missing_since, Json(tracked)];
    change(db, "REPLACE INTO pulls VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", values)
}

/// The unit for a new pull request. A renamed repository's pull requests keep theirs, so its slug may be taken.
pub fn free_unit(db: &Connection, pull: &PullRequest) -> Result<String> {
    let unit = format!("github:{}", pull.slug());
    Ok(if get(db, &unit)?.is_some() { format!("{unit}@{}", pull.id) } else { unit })
}

pub fn get(db: &Connection, unit: &str) -> Result<Option<Stored>> {
    Ok(select(db, "unit = ?", [unit])?.pop())
}

pub fn by_node(db: &Connection, node: &str) -> Result<Option<Stored>> {
    Ok(select(db, "node = ?", [node])?.pop())
}

pub fn by_slug(db: &Connection, slug: &str) -> Result<Option<Stored>> {
    Ok(select(db, "slug = ? ORDER BY read_at", [slug])?.pop())
}

/// The open ones, by node id.
pub fn watched(db: &Connection) -> Result<HashMap<String, Stored>> {
    let open: Vec<Stored> = select(db, "ended_at IS NULL", [])?;
    Ok(open.into_iter().map(|stored| (stored.tracked.pull.id.clone(), stored)).collect())
}

/// By repository and number.
pub fn not_ended_before(db: &Connection, time: Timestamp) -> Result<Vec<Stored>> {
    let mut found: Vec<Stored> = select(db, "ended_at IS NULL OR ended_at >= ?", [Millis(time)])?;
    found.sort_by_cached_key(|stored| (stored.tracked.pull.repo.clone(), stored.tracked.pull.number));
    Ok(found)
}

pub fn has_workspace(db: &Connection, unit: &str) -> Result<bool> {
    Ok(db.prepare_cached("SELECT 1 FROM workspaces WHERE pull = ?")?.exists([unit])?)
}

pub fn nudged_at(db: &Connection, unit: &str) -> Result<Option<Timestamp>> {
    // The last term is that of the index `events_of_kind`.
    let sql = "SELECT max(at) FROM events WHERE unit = ? AND kind = 'nudged' AND kind NOT GLOB 'workflow_*'";
    Ok(value::<Option<Millis>>(db, sql, [unit])?.map(|time| time.0))
}

impl FromRow for Stored {
    const SELECT: &str = "SELECT * FROM pulls";

    fn read(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
            unit: row.get("unit")?,
            tracked: row.get::<_, Json<_>>("tracked")?.0,
            read_at: row.get::<_, Millis>("read_at")?.0,
            pulse: row.get("pulse")?,
            named: row.get("named")?,
            missing_since: row.get::<_, Option<Millis>>("missing_since")?.map(|time| time.0),
        })
    }
}
