//! The worktrees that sluice made and the checkouts that the user registered.

use std::path::Path;

use anyhow::Result;
use rusqlite::{Connection, Row, params};
use serde::Serialize;
use sluice_core::workspace::Workspace;
use sluice_core::workspace::unsaved::Inspection;

use super::sql::{FromRow, change, select};
use super::{Json, Millis, Word};

/// Stores a workspace under a new id. A path that is known keeps its record, which is returned.
pub fn add(db: &Connection, workspace: &Workspace) -> Result<Workspace> {
    let Workspace { path, role, main, repo, pull, task, branch, created_at, .. } = workspace;
    let mut insert = db.prepare_cached(
        "INSERT INTO workspaces (path, role, main, repo, pull, task, branch, created_at) VALUES (?, ?, ?, ?, ?, ?, ?, ?)
         ON CONFLICT DO UPDATE SET main = excluded.main, repo = excluded.repo, pull = coalesce(pull, excluded.pull)
         RETURNING *",
    )?;
    let values = params![path.to_string_lossy(), Word(role), main, repo, pull, task, branch, Millis(*created_at)];
    Ok(insert.query_row(values, Workspace::read)?)
}

/// Notes the pull request that was opened from it.
pub fn link(db: &Connection, id: i64, pull: &str) -> Result<()> {
    change(db, "UPDATE workspaces SET pull = ? WHERE id = ?", params![pull, id])
}

pub fn note(db: &Connection, id: i64, inspection: &Inspection) -> Result<()> {
    change(db, "UPDATE workspaces SET inspection = ? WHERE id = ?", params![Json(inspection), id])
}

pub fn forget(db: &Connection, id: i64) -> Result<()> {
    change(db, "DELETE FROM workspaces WHERE id = ?", [id])
}

pub fn get(db: &Connection, id: i64) -> Result<Option<Workspace>> {
    Ok(select(db, "id = ?", [id])?.pop())
}

pub fn at(db: &Connection, path: &Path) -> Result<Option<Workspace>> {
    Ok(select(db, "path = ?", [path.to_string_lossy()])?.pop())
}

/// Those of some pull requests, or made for some tasks, oldest first.
pub fn of_units(db: &Connection, units: &[impl Serialize]) -> Result<Vec<Workspace>> {
    let linked = "pull IN (SELECT value FROM json_each(?1)) OR task IN (SELECT value FROM json_each(?1)) ORDER BY +id";
    select(db, linked, [Json(units)])
}

/// Every workspace, oldest first.
pub fn all(db: &Connection) -> Result<Vec<Workspace>> {
    select(db, "true ORDER BY id", [])
}

impl FromRow for Workspace {
    const SELECT: &str = "SELECT * FROM workspaces";

    fn read(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
            id: row.get(0)?,
            path: row.get::<_, String>(1)?.into(),
            role: row.get::<_, Word<_>>(2)?.0,
            main: row.get(3)?,
            repo: row.get(4)?,
            pull: row.get(5)?,
            task: row.get(6)?,
            branch: row.get(7)?,
            created_at: row.get::<_, Millis>(8)?.0,
            inspection: row.get::<_, Option<Json<_>>>(9)?.map(|inspection| inspection.0),
        })
    }
}
