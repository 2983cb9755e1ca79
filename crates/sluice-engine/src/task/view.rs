//! Tasks as the faces show them.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;
use sluice_core::task::item::Item;
use sluice_core::task::{PropValue, Task};
use sluice_core::turn::Turn;

use crate::gate::GateView;
use crate::store::{Store, gates, items, tasks, turns};

#[derive(Debug, Clone, Serialize)]
pub struct TaskRow {
    pub id: String,
    pub title: String,
    pub state: String,
    pub props: BTreeMap<String, PropValue>,
}

impl From<Task> for TaskRow {
    fn from(Task { id, title, state, props, .. }: Task) -> Self {
        Self { id, title, state, props: props.into_iter().map(|(name, written)| (name, written.value)).collect() }
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct TaskDetail {
    #[serde(flatten)]
    pub row: TaskRow,
    pub notes: String,
    pub repo: String,
    pub created_at: Timestamp,
    pub wake_until: Option<Timestamp>,
    pub wakes_on_activity: bool,
    pub units: Vec<String>,
    pub items: Vec<Item>,
    pub related: Vec<String>,
    pub merged_into: Option<String>,
    /// The tasks that were merged into it.
    pub merged: Vec<String>,
    /// Those of the task and of its units.
    pub turns: Vec<Turn>,
    pub gates: Vec<GateView>,
}

/// The open tasks, or all of them, oldest first.
pub fn list(store: &Store, closed_too: bool) -> Result<Vec<TaskRow>> {
    let tasks = if closed_too { tasks::all(store.read())? } else { tasks::open(store.read())? };
    Ok(tasks.into_iter().map(TaskRow::from).collect())
}

pub fn detail(store: &Store, typed: &str) -> Result<TaskDetail> {
    let db = store.read();
    let task = super::find(db, typed)?;
    let (mut all_turns, mut open) = (Vec::new(), Vec::new());
    for unit in [&task.unit()].into_iter().chain(&task.units) {
        all_turns.extend(turns::of_unit(db, unit)?);
        open.extend(gates::open_on_unit(db, unit)?.into_iter().map(GateView::from));
    }
    Ok(TaskDetail {
        notes: task.notes.clone(),
        repo: task.repo.clone(),
        created_at: task.created_at,
        wake_until: task.wake.and_then(|wake| wake.until),
        wakes_on_activity: task.wake.is_some_and(|wake| wake.on_activity),
        units: task.units.clone(),
        items: items::of_units(db, &task.units)?,
        related: tasks::related(db, &task.id)?,
        merged_into: task.merged_into.clone(),
        merged: tasks::merged_into(db, &task.id)?.into_iter().map(|taken| taken.id).collect(),
        turns: all_turns,
        gates: open,
        row: task.into(),
    })
}
