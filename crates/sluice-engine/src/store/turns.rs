//! Stored turns. Every change of state goes through here, so that none goes without its event.

use std::collections::HashMap;

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::{Connection, Params, Row, params, params_from_iter};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sluice_core::turn::{Turn, TurnState};
use sluice_core::workspace::Workspace;

use super::events::{self, NewEvent};
use super::sql::{FromRow, change, grouped, json, query, select, value};
use super::{Json, Millis, Word};
use crate::process::ProcessId;

/// Stores a turn as `sent`, under a new id and the unit's next number.
pub fn send(db: &Connection, turn: &Turn, now: Timestamp) -> Result<Turn> {
    let Turn { unit, intent, stage, headless, guidance, workflow, chain, head, repo, closes_when_done, .. } = turn;
    let mut insert = db.prepare_cached(
        "INSERT INTO turns (unit, seq, intent, stage, headless, guidance, workflow, chain, head, repo, closes_when_done,
         state, outcome, sent_at, moved_at) VALUES (?1, (SELECT coalesce(max(seq), 0) + 1 FROM turns WHERE unit = ?1),
         ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, 'sent', '', ?11, ?11) RETURNING *",
    )?;
    let (chain, at) = (Json(chain), Millis(now));
    let values = params![unit, intent, stage, headless, guidance, workflow, chain, head, repo, closes_when_done, at];
    let turn = insert.query_row(values, Turn::read)?;
    record(db, &turn)?;
    Ok(turn)
}

/// Moves an open turn and returns it; `None` if it had already ended, as when it was dismissed while it ran.
pub fn move_to(db: &Connection, id: i64, state: TurnState, outcome: &str, now: Timestamp) -> Result<Option<Turn>> {
    let sql = format!("UPDATE turns SET state = ?, outcome = ?, moved_at = ? WHERE id = ? AND {OPEN} RETURNING *");
    let moved = query::<_, Vec<_>>(db, &sql, params![Word(state), outcome, Millis(now), id], Turn::read)?.pop();
    moved.iter().try_for_each(|turn| record(db, turn))?;
    Ok(moved)
}

pub fn set_owner(db: &Connection, id: i64, owner: Option<ProcessId>) -> Result<()> {
    change(db, "UPDATE turns SET owner = ? WHERE id = ?", params![owner.map(Json), id])
}

/// Clears its owner, if that is still this process.
pub fn disown(db: &Connection, id: i64, owner: ProcessId) -> Result<()> {
    change(db, "UPDATE turns SET owner = NULL WHERE id = ? AND owner = ?", params![id, Json(owner)])
}

/// The turns that could go on and that no live process works on: sent, cut short, or asked and since answered. With
/// `only`, on that one unit.
pub fn unattended(db: &Connection, only: Option<&str>) -> Result<Vec<Turn>> {
    let answered = "EXISTS (SELECT 1 FROM json_each(awaited) JOIN gates ON gates.id = value WHERE status != 'open')";
    let which = if only.is_some() { "AND unit = ?" } else { "" };
    ownerless(db, &format!("{OPEN} AND (state != 'asked' OR {answered}) {which}"), params_from_iter(only))
}

/// The turns that were ended after their process had died, whose agents may therefore still be at work.
pub fn forsaken(db: &Connection) -> Result<Vec<Turn>> {
    ownerless(db, &format!("owner IS NOT NULL AND NOT {OPEN}"), [])
}

fn ownerless(db: &Connection, condition: &str, params: impl Params) -> Result<Vec<Turn>> {
    let read = |row: &Row| match row.get::<_, Option<Json<ProcessId>>>("owner")? {
        Some(owner) if owner.0.is_alive() => Ok(None),
        _ => Turn::read(row).map(Some),
    };
    let turns: Vec<_> = query(db, &format!("SELECT * FROM turns WHERE {condition} ORDER BY id"), params, read)?;
    Ok(turns.into_iter().flatten().collect())
}

/// Says why a started turn is not at work, with no event.
pub fn remark(db: &Connection, id: i64, remark: &str) -> Result<()> {
    change(db, "UPDATE turns SET outcome = ? WHERE id = ? AND state = 'started'", params![remark, id])
}

pub fn leave_session(db: &Connection, id: i64, session: i64) -> Result<()> {
    change(db, "UPDATE turns SET session = ? WHERE id = ?", [session, id])
}

/// Stores what a turn learns as it works. Its state moves only by [`move_to`].
pub fn note(db: &Connection, turn: &Turn) -> Result<()> {
    let Turn { id, head, workspace, run, gate, session, question, answer, .. } = turn;
    let sql = "UPDATE turns SET head = ?, workspace = ?, run = ?, gate = ?, session = coalesce(?, session),
               question = ?, answer = ? WHERE id = ?";
    change(db, sql, params![head, workspace, run, gate, session, question, answer, id])
}

pub fn await_gates(db: &Connection, id: i64, gates: &[i64]) -> Result<()> {
    change(db, "UPDATE turns SET awaited = ? WHERE id = ?", params![Json(gates), id])
}

pub fn keep_setup(db: &Connection, id: i64, setup: &impl Serialize) -> Result<()> {
    change(db, "UPDATE turns SET setup = ? WHERE id = ?", params![Json(setup), id])
}

pub fn setup<T: DeserializeOwned>(db: &Connection, id: i64) -> Result<Option<T>> {
    json(db, "SELECT setup FROM turns WHERE id = ?", [id])
}

/// How many turns workflows have sent since a time, on units other than pull requests.
pub fn automatic_since(db: &Connection, since: Timestamp) -> Result<u32> {
    let sql = "SELECT count(*) FROM turns WHERE sent_at >= ? AND workflow IS NOT NULL AND unit NOT GLOB 'github:*'";
    value(db, sql, [Millis(since)])
}

pub fn get(db: &Connection, id: i64) -> Result<Option<Turn>> {
    Ok(select(db, "id = ?", [id])?.pop())
}

/// A unit's turns, oldest first.
pub fn of_unit(db: &Connection, unit: &str) -> Result<Vec<Turn>> {
    select(db, "unit = ? ORDER BY seq", [unit])
}

/// The turns of a session, oldest first: the one whose run made it, those that resumed it, and those on it.
pub fn in_session(db: &Connection, session: i64, run: i64) -> Result<Vec<Turn>> {
    select(db, "run = ? OR session = ? OR unit = ? ORDER BY id", params![run, session, format!("session:{session}")])
}

/// The turns in a workspace, on it, or on what it was made for, oldest first.
pub fn around(db: &Connection, workspace: &Workspace) -> Result<Vec<Turn>> {
    let values = params![workspace.id, workspace.unit(), workspace.pull, workspace.task];
    select(db, "workspace = ? OR unit IN (?, ?, ?) ORDER BY id", values)
}

pub fn all(db: &Connection) -> Result<Vec<Turn>> {
    select(db, "true ORDER BY id", [])
}

/// Every unit's turns, oldest first.
pub fn by_unit(db: &Connection) -> Result<HashMap<String, Vec<Turn>>> {
    query(db, "SELECT * FROM turns ORDER BY id", [], |row| Ok((row.get(1)?, Turn::read(row)?))).map(grouped)
}

/// Spelled as in the index `open_turns`, so that SQLite uses it.
const OPEN: &str = "state IN ('sent', 'started', 'asked')";

fn record(db: &Connection, turn: &Turn) -> Result<()> {
    if let Some(kind) = turn.state.event() {
        let event = NewEvent { kind, unit: &turn.unit, key: &turn.key(), data: &turn.outcome, chain: &turn.chain };
        events::record(db, event, turn.moved_at)?;
    }
    Ok(())
}

impl FromRow for Turn {
    const SELECT: &str = "SELECT * FROM turns";

    fn read(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
            id: row.get(0)?,
            unit: row.get(1)?,
            seq: row.get(2)?,
            intent: row.get(3)?,
            stage: row.get(4)?,
            headless: row.get(5)?,
            guidance: row.get(6)?,
            workflow: row.get(7)?,
            chain: row.get::<_, Json<_>>(8)?.0,
            head: row.get(9)?,
            repo: row.get(10)?,
            closes_when_done: row.get(11)?,
            state: row.get::<_, Word<_>>(12)?.0,
            outcome: row.get(13)?,
            workspace: row.get(14)?,
            run: row.get(15)?,
            gate: row.get(16)?,
            sent_at: row.get::<_, Millis>(17)?.0,
            moved_at: row.get::<_, Millis>(18)?.0,
            session: row.get(19)?,
            question: row.get(20)?,
            answer: row.get(21)?,
        })
    }
}
