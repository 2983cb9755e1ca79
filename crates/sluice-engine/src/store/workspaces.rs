//! The worktrees that sluice made and the checkouts that the user registered.

use std::path::Path;

use anyhow::Result;
use rusqlite::{Connection, Params, Row, params};
use sluice_core::workspace::Workspace;
use sluice_core::workspace::unsaved::Inspection;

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
    Ok(insert.query_row(values, read)?)
}

/// Notes the pull request that was opened from it.
pub fn link(db: &Connection, id: i64, pull: &str) -> Result<()> {
    db.prepare_cached("UPDATE workspaces SET pull = ? WHERE id = ?")?.execute(params![pull, id])?;
    Ok(())
}

pub fn note(db: &Connection, id: i64, inspection: &Inspection) -> Result<()> {
    db.prepare_cached("UPDATE workspaces SET inspection = ? WHERE id = ?")?.execute(params![Json(inspection), id])?;
    Ok(())
}

pub fn forget(db: &Connection, id: i64) -> Result<()> {
    db.prepare_cached("DELETE FROM workspaces WHERE id = ?")?.execute([id])?;
    Ok(())
}

pub fn get(db: &Connection, id: i64) -> Result<Option<Workspace>> {
    Ok(select(db, "id = ?", [id])?.pop())
}

pub fn at(db: &Connection, path: &Path) -> Result<Option<Workspace>> {
    Ok(select(db, "path = ?", [path.to_string_lossy()])?.pop())
}

/// Every workspace, oldest first.
pub fn all(db: &Connection) -> Result<Vec<Workspace>> {
    select(db, "true ORDER BY id", [])
}

fn select(db: &Connection, condition: &str, params: impl Params) -> Result<Vec<Workspace>> {
    let mut select = db.prepare_cached(&format!("SELECT * FROM workspaces WHERE {condition}"))?;
    Ok(select.query_map(params, read)?.collect::<Result<_, _>>()?)
}

fn read(row: &Row) -> rusqlite::Result<Workspace> {
    Ok(Workspace {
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
