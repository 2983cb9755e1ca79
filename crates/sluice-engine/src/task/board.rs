//! Reads what surrounds tasks from the store. One task costs the same however many others there are.

use std::collections::HashSet;

use anyhow::Result;
use rusqlite::Connection;
use sluice_core::task::Task;
use sluice_core::task::board::{Board, Checkouts};
use sluice_core::task::kin::{self, Tie};
use sluice_core::workflow::facts::FactSet;
use sluice_core::workspace::Role;

use crate::store::{drafts, events, gates, items, links, tasks, turns, workspaces};

/// Every open task. Closed ones that were kept apart from another follow them, and the count leaves those out.
pub fn of_open(db: &Connection) -> Result<(Board, usize)> {
    let mut board = Board {
        turns: turns::by_unit(db)?,
        gates: gates::open_by_unit(db, None)?,
        partings: tasks::partings(db, None)?,
        settled: drafts::last_settled(db, None)?,
        ..around_units(db, tasks::open(db)?)?
    };
    let count = board.tasks.len();
    add_others(db, &mut board, tasks::closed_and_parted(db)?)?;
    Ok((board, count))
}

/// One task, followed by the others that its wanted facts depend on.
pub fn of_one(db: &Connection, task: Task, wanted: &FactSet) -> Result<Board> {
    let places: Vec<String> = [task.unit()].into_iter().chain(task.units.clone()).collect();
    let mut board = Board {
        turns: places.iter().map(|unit| Ok((unit.clone(), turns::of_unit(db, unit)?))).collect::<Result<_>>()?,
        gates: gates::open_by_unit(db, Some(&places))?,
        partings: tasks::partings(db, Some(&task.id))?,
        settled: drafts::last_settled(db, Some(&task.unit()))?,
        ..around_units(db, vec![task])?
    };
    if kin::is_wanted(wanted) {
        let others = possible_kin(db, &board, &board.tasks[0], wanted)?;
        add_others(db, &mut board, others)?;
    }
    Ok(board)
}

fn possible_kin(db: &Connection, board: &Board, task: &Task, wanted: &FactSet) -> Result<Vec<Task>> {
    let mut found = Vec::new();
    for parting in board.partings_of(task) {
        found.extend(tasks::get(db, &parting.other)?);
    }
    for target in kin::targets(board.items_of(task)).collect::<HashSet<_>>() {
        found.extend(tasks::holding(db, target)?);
    }
    if kin::wants_candidates(task, wanted) {
        for (tie, _) in kin::ties(task, board.items_of(task)).into_iter().flat_map(Tie::counterparts) {
            found.extend(tasks::neighbours(db, task, tie)?);
        }
    }
    let mut seen = HashSet::from([task.id.clone()]);
    found.retain(|other| seen.insert(other.id.clone()));
    Ok(found)
}

fn around_units(db: &Connection, tasks: Vec<Task>) -> Result<Board> {
    let units: Vec<String> = tasks.iter().flat_map(|task| task.units.clone()).collect();
    let mut board = Board { tasks, ..Board::default() };
    if units.is_empty() {
        return Ok(board);
    }
    board.links = links::of_units(db, &units)?.into_iter().map(|link| (link.unit.clone(), link)).collect();
    board.activity = events::activity(db, &units)?;
    add_items(db, &mut board, &units)?;
    for workspace in workspaces::of_units(db, &units)? {
        if let Some(pull) = workspace.pull {
            let checkouts: &mut Checkouts = board.checkouts.entry(pull).or_default();
            checkouts.for_review |= workspace.role == Role::Review;
            checkouts.on_disk |= workspace.path.exists();
        }
    }
    Ok(board)
}

/// Adds tasks that are only compared with, for which their items are enough.
fn add_others(db: &Connection, board: &mut Board, others: Vec<Task>) -> Result<()> {
    let unread = others.iter().flat_map(|task| &task.units).filter(|unit| !board.items.contains_key(*unit));
    let unread: Vec<String> = unread.cloned().collect();
    board.tasks.extend(others);
    add_items(db, board, &unread)
}

fn add_items(db: &Connection, board: &mut Board, units: &[String]) -> Result<()> {
    for item in items::of_units(db, units)? {
        board.items.entry(item.unit.clone()).or_default().push(item);
    }
    Ok(())
}
