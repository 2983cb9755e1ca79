//! Keeps tasks in step with what pull requests and threads report.

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::Connection;
use sluice_core::task::item::{Ask, Resolution};
use sluice_core::task::link::Link;
use sluice_core::task::{DONE, Task, derive, pair};

use super::{create, random, record, update};
use crate::store::{items, links, tasks};

/// Stores what a unit says of itself and all the asks in it; `None` leaves its items as they are. Its task is made,
/// ended or reopened to match. A report that says nothing new writes nothing.
pub fn report(db: &Connection, link: &Link, asks: Option<&[Ask]>, now: Timestamp) -> Result<()> {
    links::save(db, link)?;
    let changes = match asks {
        Some(asks) => derive::changes(&items::of_unit(db, &link.unit)?, asks),
        None => derive::Changes::default(),
    };
    for ask in &changes.asks {
        items::save(db, &link.unit, ask, now)?;
    }
    let mut holders = tasks::holding(db, &link.unit)?;
    if holders.is_empty() {
        let task = derive::task_for(link, &items::of_unit(db, &link.unit)?, random(), now);
        task.iter().try_for_each(|task| create(db, task, now))?;
        holders.extend(task);
    } else if !changes.asks.is_empty() {
        // One task is enough to hold a new ask: a closed one returns only if none is open.
        for (index, task) in holders.iter_mut().enumerate() {
            let items = items::of_units(db, &task.units)?;
            update(db, task, |task| derive::follow_items(task, &items, changes.asked_anew && index == 0, now))?;
            tasks::index_ties(db, task)?;
        }
    }
    holders
        .iter()
        .filter(|task| changes.linked && !task.closed)
        .try_for_each(|task| record(db, "task_linked", task, now))
}

/// Resolves a task's open items and ends it.
pub fn resolve(db: &Connection, task: &mut Task, resolution: Resolution, now: Timestamp) -> Result<()> {
    for item in items::of_units(db, &task.units)?.iter().filter(|item| item.ask.is_open()) {
        items::overrule(db, item, resolution, now)?;
    }
    update(db, task, |task| task.move_to(DONE, true, now)).map(drop)
}

/// Ends the tasks that hold a unit which was closed out.
pub fn close_out(db: &Connection, unit: &str, now: Timestamp) -> Result<()> {
    for item in items::of_unit(db, unit)?.iter().filter(|item| item.ask.is_open()) {
        items::overrule(db, item, Resolution::Done, now)?;
    }
    for task in tasks::holding(db, unit)?.iter_mut().filter(|task| !task.closed) {
        // What is still asked in its other units keeps it open.
        if items::of_units(db, &task.units)?.iter().all(|item| !item.ask.is_open()) {
            update(db, task, |task| task.move_to(DONE, true, now))?;
        }
    }
    Ok(())
}

/// A poll may see a pull request before the turn that made it can say whose it is. The task that it derived then is
/// merged into the one that now holds the unit, unless a person has touched it.
pub fn fold_twin(db: &Connection, task: &mut Task, unit: &str, now: Timestamp) -> Result<()> {
    for mut twin in tasks::holding(db, unit)? {
        if twin.id != task.id && !twin.closed && !twin.captured_by_user && !twin.clarified && twin.units == [unit] {
            let undo = pair::merge(task, &mut twin, now);
            tasks::keep_undo(db, &twin.id, &undo)?;
            [&*task, &twin].into_iter().try_for_each(|task| tasks::save(db, task))?;
        }
    }
    Ok(())
}
