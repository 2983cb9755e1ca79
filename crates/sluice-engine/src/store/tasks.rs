//! Stored tasks, and how pairs of them stand to each other.

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::{Connection, Params, Row, params};
use sluice_core::task::{Relation, Task};

use super::{Json, Millis, Word};

pub fn save(db: &Connection, task: &Task) -> Result<()> {
    let mut upsert = db.prepare_cached(
        "INSERT INTO tasks VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15)
         ON CONFLICT DO UPDATE SET title = ?2, notes = ?3, state = ?4, captured_by_user = ?5, clarified = ?6, repo = ?7,
         props = ?8, units = ?9, wake = ?10, merged_into = ?11, changed_at = ?13, moved_at = ?14, closed = ?15",
    )?;
    upsert.execute(params![
        task.id,
        task.title,
        task.notes,
        task.state,
        task.captured_by_user,
        task.clarified,
        task.repo,
        Json(&task.props),
        Json(&task.units),
        task.wake.map(Json),
        task.merged_into,
        Millis(task.created_at),
        Millis(task.changed_at),
        Millis(task.moved_at),
        task.closed
    ])?;
    db.prepare_cached("DELETE FROM task_units WHERE task = ?")?.execute([&task.id])?;
    for unit in &task.units {
        db.prepare_cached("INSERT INTO task_units VALUES (?, ?)")?.execute([unit, &task.id])?;
    }
    Ok(())
}

pub fn get(db: &Connection, id: &str) -> Result<Option<Task>> {
    Ok(select(db, "id = ?", [id])?.pop())
}

/// The open tasks, oldest first.
pub fn open(db: &Connection) -> Result<Vec<Task>> {
    select(db, "NOT closed ORDER BY rowid", [])
}

pub fn all(db: &Connection) -> Result<Vec<Task>> {
    select(db, "true ORDER BY rowid", [])
}

/// The tasks that hold a unit: the open ones first, then the oldest. The first is "its task".
pub fn holding(db: &Connection, unit: &str) -> Result<Vec<Task>> {
    select(db, "id IN (SELECT task FROM task_units WHERE unit = ?) ORDER BY closed, rowid", [unit])
}

#[derive(Debug, Clone)]
pub struct Pair {
    pub task: String,
    pub other: String,
    pub relation: Relation,
    pub at: Timestamp,
}

pub fn pair(db: &Connection, [one, other]: [&str; 2], relation: Relation, now: Timestamp) -> Result<()> {
    let sql = "INSERT OR REPLACE INTO task_pairs VALUES (?1, ?2, ?3, ?4), (?2, ?1, ?3, ?4)";
    db.prepare_cached(sql)?.execute(params![one, other, Word(relation), Millis(now)])?;
    Ok(())
}

fn select(db: &Connection, condition: &str, params: impl Params) -> Result<Vec<Task>> {
    let mut select = db.prepare_cached(&format!("SELECT * FROM tasks WHERE {condition}"))?;
    Ok(select.query_map(params, task)?.collect::<Result<_, _>>()?)
}

fn task(row: &Row) -> rusqlite::Result<Task> {
    Ok(Task {
        id: row.get(0)?,
        title: row.get(1)?,
        notes: row.get(2)?,
        state: row.get(3)?,
        captured_by_user: row.get(4)?,
        clarified: row.get(5)?,
        repo: row.get(6)?,
        props: row.get::<_, Json<_>>(7)?.0,
        units: row.get::<_, Json<_>>(8)?.0,
        wake: row.get::<_, Option<Json<_>>>(9)?.map(|wake| wake.0),
        merged_into: row.get(10)?,
        created_at: row.get::<_, Millis>(11)?.0,
        changed_at: row.get::<_, Millis>(12)?.0,
        moved_at: row.get::<_, Millis>(13)?.0,
        closed: row.get(14)?,
    })
}
