//! Reads what surrounds tasks from the store: one query a table, whether for one task or for all.

use std::collections::HashMap;

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::Connection;
use sluice_core::task::board::{Board, Checkouts, OpenGate};
use sluice_core::task::{Task, kin};
use sluice_core::workspace::Role;

use crate::store::{Json, Millis, drafts, items, links, tasks, turns, workspaces};

/// Every open task. Closed ones that were kept apart from another follow them, and the count leaves those out.
pub fn of_open(db: &Connection) -> Result<(Board, usize)> {
    let mut all = tasks::open(db)?;
    let count = all.len();
    all.extend(tasks::closed_and_paired(db)?);
    let board = Board {
        turns: turns::by_unit(db)?,
        gates: open_gates(db, None)?,
        pairs: tasks::pairs(db, None)?,
        settled: drafts::last_settled(db, None)?,
        ..around_units(db, all)?
    };
    Ok((board, count))
}

/// One task, followed by those that could be its candidates if they are asked for.
pub fn of_one(db: &Connection, task: Task, with_kin: bool) -> Result<Board> {
    let places: Vec<String> = [task.unit()].into_iter().chain(task.units.clone()).collect();
    let pairs = tasks::pairs(db, Some(&task.id))?;
    let settled = drafts::last_settled(db, Some(&task.unit()))?;
    let turns = places.iter().map(|unit| Ok((unit.clone(), turns::of_unit(db, unit)?))).collect::<Result<_>>()?;
    let mut board = around_units(db, vec![task.clone()])?;
    if with_kin && (kin::can_have_any(&task) || !pairs.is_empty()) {
        let others = tasks::possible_kin(db, &task, kin::people(&board, &task))?;
        board = around_units(db, [task].into_iter().chain(others).collect())?;
    }
    Ok(Board { turns, gates: open_gates(db, Some(&places))?, pairs, settled, ..board })
}

fn around_units(db: &Connection, tasks: Vec<Task>) -> Result<Board> {
    let units: Vec<String> = tasks.iter().flat_map(|task| task.units.clone()).collect();
    let mut board = Board { tasks, ..Board::default() };
    if units.is_empty() {
        return Ok(board);
    }
    board.links = links::of_units(db, &units)?.into_iter().map(|link| (link.unit.clone(), link)).collect();
    board.activity = activity(db, &units)?;
    for item in items::of_units(db, &units)? {
        board.items.entry(item.unit.clone()).or_default().push(item);
    }
    for workspace in workspaces::all(db)? {
        if let Some(pull) = workspace.pull {
            let checkouts: &mut Checkouts = board.checkouts.entry(pull).or_default();
            checkouts.for_review |= workspace.role == Role::Review;
            checkouts.on_disk |= workspace.path.exists();
        }
    }
    Ok(board)
}

/// When each unit last had news. What sluice notes about its own deliberations is none.
pub fn activity(db: &Connection, units: &[String]) -> Result<HashMap<String, Timestamp>> {
    let mut select = db.prepare_cached(
        "SELECT value, at FROM json_each(?) JOIN events ON events.id = (
           SELECT max(id) FROM events WHERE unit = value AND kind NOT GLOB 'workflow_*' AND kind NOT GLOB 'gate_*'
           AND kind NOT IN ('classified', 'notified'))",
    )?;
    let rows = select.query_map([Json(units)], |row| Ok((row.get(0)?, row.get::<_, Millis>(1)?.0)))?;
    Ok(rows.collect::<Result<_, _>>()?)
}

fn open_gates(db: &Connection, units: Option<&[String]>) -> Result<HashMap<String, Vec<OpenGate>>> {
    let which = if units.is_some() { "IN (SELECT value FROM json_each(?))" } else { "IS NOT NULL" };
    let mut select = db.prepare_cached(&format!(
        "SELECT unit, opened_at, iif(kind = 'plan', workflow, NULL) FROM gates WHERE status = 'open' AND unit {which}"
    ))?;
    let mut rows = select.query(rusqlite::params_from_iter(units.map(Json)))?;
    let mut gates = HashMap::<_, Vec<_>>::new();
    while let Some(row) = rows.next()? {
        let gate = OpenGate { opened_at: row.get::<_, Millis>(1)?.0, plan_of: row.get(2)? };
        gates.entry(row.get(0)?).or_default().push(gate);
    }
    Ok(gates)
}
