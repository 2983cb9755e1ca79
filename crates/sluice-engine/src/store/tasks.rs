//! Stored tasks, and how pairs of them stand to each other.

use std::collections::HashMap;

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::{Connection, Row, params, params_from_iter};
use sluice_core::task::board::Parting;
use sluice_core::task::kin::{self, NEIGHBOURS, Tie};
use sluice_core::task::pair::Undo;
use sluice_core::task::{Relation, Task};

use super::sql::{FromRow, change, grouped, query, select, value};
use super::{Json, Millis, Word, items};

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
    change(db, "DELETE FROM task_units WHERE task = ?", [&task.id])?;
    for unit in &task.units {
        change(db, "INSERT INTO task_units VALUES (?, ?)", [unit, &task.id])?;
    }
    index_ties(db, task)
}

/// Brings `task_ties` up to date. It must follow every change to the task or to whom or what its items name.
pub fn index_ties(db: &Connection, task: &Task) -> Result<()> {
    change(db, "DELETE FROM task_ties WHERE task = ?", [&task.id])?;
    if task.closed {
        return Ok(());
    }
    kin::ties(task, items::of_units(db, &task.units)?.iter()).into_iter().try_for_each(|tie| {
        change(db, "INSERT INTO task_ties VALUES (?, ?, ?)", params![Word(tie), Millis(task.created_at), task.id])
    })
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

/// The tasks in a state whose titles hold a text, newest first.
pub fn in_state(db: &Connection, state: &str, text: &str, skip: u32, most: u32) -> Result<Vec<Task>> {
    let condition = "state = ? AND instr(lower(title), lower(?)) ORDER BY rowid DESC LIMIT ? OFFSET ?";
    select(db, condition, params![state, text, most, skip])
}

/// The tasks that hold a unit: the open ones first, then the oldest. The first is "its task".
pub fn holding(db: &Connection, unit: &str) -> Result<Vec<Task>> {
    select(db, "id IN (SELECT task FROM task_units WHERE unit = ?) ORDER BY closed, rowid", [unit])
}

/// Up to two tasks whose ids begin so, which is enough to tell whether one does.
pub fn beginning(db: &Connection, start: &str) -> Result<Vec<Task>> {
    select(db, "id >= ?1 AND id < ?1 || '~' LIMIT 2", [start])
}

/// The scheduled tasks whose wake may have come.
pub fn sleeping(db: &Connection, now: Timestamp) -> Result<Vec<Task>> {
    let due = "wake IS NOT NULL AND NOT wake ->> 'fired'
               AND (unixepoch(wake ->> 'until') <= ? OR (wake ->> 'on_activity' AND units != '[]'))";
    select(db, due, [now.as_second()])
}

/// The tasks that one has taken, in the order it took them.
pub fn merged_into(db: &Connection, id: &str) -> Result<Vec<Task>> {
    select(db, "id IN (SELECT task FROM task_merges) AND merged_into = ? ORDER BY moved_at", [id])
}

/// The closed tasks that were kept apart from another.
pub fn closed_and_parted(db: &Connection) -> Result<Vec<Task>> {
    select(db, "id IN (SELECT task FROM task_pairs WHERE relation = 'apart') AND closed", [])
}

/// The open tasks with a tie that are nearest to one in age: all that `Kin` would compare it with.
pub fn neighbours(db: &Connection, task: &Task, tie: Tie) -> Result<Vec<Task>> {
    let side = |side, order| {
        format!(
            "SELECT * FROM (SELECT task FROM task_ties WHERE tie = ?1 AND (created_at, task) {side} (?2, ?3)
             ORDER BY created_at {order}, task {order} LIMIT {NEIGHBOURS} + 1)"
        )
    };
    let near = format!("id IN ({} UNION ALL {})", side("<", "DESC"), side(">", "ASC"));
    select(db, &near, params![Word(tie), Millis(task.created_at), task.id])
}

/// The partings of every task, or of one, by its id.
pub fn partings(db: &Connection, only: Option<&str>) -> Result<HashMap<String, Vec<Parting>>> {
    let which = if only.is_some() { "AND task = ?" } else { "" };
    let sql = format!("SELECT task, other, at FROM task_pairs INDEXED BY partings WHERE relation = 'apart' {which}");
    let read = |row: &Row| Ok((row.get(0)?, Parting { other: row.get(1)?, at: row.get::<_, Millis>(2)?.0 }));
    query(db, &sql, params_from_iter(only), read).map(grouped)
}

pub fn related(db: &Connection, id: &str) -> Result<Vec<String>> {
    query(db, "SELECT other FROM task_pairs WHERE task = ? AND relation = 'related'", [id], |row| row.get(0))
}

pub fn are_related(db: &Connection, pair: [&str; 2]) -> Result<bool> {
    value(db, "SELECT count(*) FROM task_pairs WHERE task = ? AND other = ? AND relation = 'related'", pair)
}

pub fn pair(db: &Connection, [one, other]: [&str; 2], relation: Relation, now: Timestamp) -> Result<()> {
    let sql = "INSERT OR REPLACE INTO task_pairs VALUES (?1, ?2, ?3, ?4), (?2, ?1, ?3, ?4)";
    change(db, sql, params![one, other, Word(relation), Millis(now)])
}

pub fn unpair(db: &Connection, [one, other]: [&str; 2], relation: Relation) -> Result<()> {
    let sql = "DELETE FROM task_pairs WHERE task IN (?1, ?2) AND other IN (?1, ?2) AND relation = ?3";
    change(db, sql, params![one, other, Word(relation)])
}

pub fn keep_undo(db: &Connection, taken: &str, undo: &Undo) -> Result<()> {
    change(db, "INSERT OR REPLACE INTO task_merges VALUES (?, ?)", params![taken, Json(undo)])
}

pub fn take_undo(db: &Connection, taken: &str) -> Result<Undo> {
    Ok(value::<Json<_>>(db, "DELETE FROM task_merges WHERE task = ? RETURNING undo", [taken])?.0)
}

impl FromRow for Task {
    const SELECT: &str = "SELECT * FROM tasks";

    fn read(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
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
}
