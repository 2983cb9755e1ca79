//! Tasks in the store: making them, changing them and showing them. The rules are in `sluice_core::task`.

pub(crate) mod board;
pub mod capture;
pub mod derive;
#[cfg(test)]
mod tests;
pub mod verb;
pub mod view;

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::Connection;
use sluice_core::diagnostic::{Diagnostic, Problems};
use sluice_core::task::{Task, id_of};
use sluice_core::workflow::tasks::Actor;

use crate::store::events::{self, NewEvent};
use crate::store::tasks;

/// Who is using the command line: a person, or an agent or command that sluice started.
pub fn caller() -> Actor {
    if crate::process::started_by_sluice() { Actor::Agent } else { Actor::Person }
}

/// The task that someone means: by its id, with or without `task:`, or by a beginning that no other id has.
pub fn find(db: &Connection, typed: &str) -> Result<Task> {
    let problem =
        || Diagnostic::new(format!("`{typed:.60}` does not name one task")).help("`sluice task list --all` lists them");
    Ok(matching(db, typed)?.ok_or_else(|| Problems::from(problem()))?)
}

pub(crate) fn matching(db: &Connection, typed: &str) -> Result<Option<Task>> {
    let id = id_of(typed.trim()).to_ascii_lowercase();
    let mut found = if id.len() >= "t-0000".len() { tasks::beginning(db, &id)? } else { Vec::new() };
    Ok(found.pop().filter(|_| found.is_empty()))
}

/// The task itself or, if it was merged, the one that now holds its work.
pub fn successor(db: &Connection, id: &str) -> Result<Task> {
    let mut task = find(db, id)?;
    while let Some(survivor) = &task.merged_into {
        task = find(db, survivor)?;
    }
    Ok(task)
}

/// A unit's task. A task's is itself.
pub fn of_unit(db: &Connection, unit: &str) -> Result<Option<Task>> {
    match unit.strip_prefix("task:") {
        Some(id) => successor(db, id).map(Some),
        None => Ok(tasks::holding(db, unit)?.into_iter().next()),
    }
}

fn random() -> u64 {
    let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
    high ^ low
}

fn create(db: &Connection, task: &Task, now: Timestamp) -> Result<()> {
    tasks::save(db, task)?;
    record(db, "task_created", task, now)
}

/// Changes a stored task, and writes it back if that made a difference. True if it did.
pub fn update(db: &Connection, task: &mut Task, change: impl FnOnce(&mut Task)) -> Result<bool> {
    let before = task.clone();
    change(task);
    if *task != before {
        tasks::save(db, task)?;
    }
    Ok(*task != before)
}

pub(crate) fn record(db: &Connection, kind: &str, task: &Task, now: Timestamp) -> Result<()> {
    events::record(db, NewEvent { kind, unit: &task.unit(), key: &task.id, ..NewEvent::default() }, now).map(drop)
}
