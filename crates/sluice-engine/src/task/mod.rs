//! Tasks in the store: making them, changing them and showing them. The rules are in `sluice_core::task`.

pub mod derive;

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::Connection;
use sluice_core::task::Task;

use crate::store::events::{self, NewEvent};
use crate::store::tasks;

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

fn record(db: &Connection, kind: &str, task: &Task, now: Timestamp) -> Result<()> {
    events::record(db, NewEvent { kind, unit: &task.unit(), key: &task.id, ..NewEvent::default() }, now).map(drop)
}
