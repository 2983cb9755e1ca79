//! Stored tasks, and how pairs of them stand to each other.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::{Connection, Row, params};
use sluice_core::task::kin::NEIGHBOURS;
use sluice_core::task::pair::Undo;
use sluice_core::task::{Pair, Relation, Task};

use super::sql::{FromRow, change, select, value};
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
    change(db, "DELETE FROM task_units WHERE task = ?", [&task.id])?;
    for unit in &task.units {
        change(db, "INSERT INTO task_units VALUES (?, ?)", [unit, &task.id])?;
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

pub fn closed_and_paired(db: &Connection) -> Result<Vec<Task>> {
    select(db, "id IN (SELECT task FROM task_pairs) AND closed", [])
}

/// The other tasks that one could have something in common with: those paired with it, the open ones that hold a unit,
/// and the nearest in age that name one of these people.
pub fn possible_kin<'a>(db: &Connection, task: &Task, people: impl IntoIterator<Item = &'a str>) -> Result<Vec<Task>> {
    let mut found: Vec<Task> = select(db, "id IN (SELECT other FROM task_pairs WHERE task = ?)", [&task.id])?;
    found.extend(select::<Task>(db, "units != '[]' AND NOT closed", [])?);
    for person in people {
        for (prop, (side, order)) in
            ["owner", "asker"].map(|prop| [(prop, ("<", "DESC")), (prop, (">", "ASC"))]).concat()
        {
            let condition = format!(
                "NOT closed AND props ->> '$.{prop}.value' = ? AND (created_at, id) {side} (?, ?)
                 ORDER BY created_at {order}, id {order} LIMIT {NEIGHBOURS}"
            );
            found.extend(select::<Task>(db, &condition, params![person, Millis(task.created_at), task.id])?);
        }
    }
    let mut seen = HashSet::from([task.id.clone()]);
    found.retain(|other| seen.insert(other.id.clone()));
    Ok(found)
}

/// The pairs of every task, or of one, by its id.
pub fn pairs(db: &Connection, only: Option<&str>) -> Result<HashMap<String, Vec<Pair>>> {
    let condition = if only.is_some() { "task = ?" } else { "true" };
    let mut select = db.prepare_cached(&format!("SELECT * FROM task_pairs WHERE {condition}"))?;
    let (mut rows, mut pairs) = (select.query(rusqlite::params_from_iter(only))?, HashMap::<_, Vec<_>>::new());
    while let Some(row) = rows.next()? {
        let pair = Pair { other: row.get(1)?, relation: row.get::<_, Word<_>>(2)?.0, at: row.get::<_, Millis>(3)?.0 };
        pairs.entry(row.get(0)?).or_default().push(pair);
    }
    Ok(pairs)
}

pub fn related(db: &Connection, id: &str) -> Result<Vec<String>> {
    let pairs = pairs(db, Some(id))?.into_values().flatten();
    Ok(pairs.filter(|pair| pair.relation == Relation::Related).map(|pair| pair.other).collect())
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
