//! Runs, their graphs, their nodes' records, and which run last took each output.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::{Connection, Row, params};
use serde::de::DeserializeOwned;
use sluice_core::digest::Digest;
use sluice_core::pipeline::record::Record;
use sluice_core::pipeline::run::{RunStatus, Spending};

use super::sql::{FromRow, change, changed, json, query, select, value};
use super::{Json, Millis, Word};
use crate::process::ProcessId;
use crate::run::{Identity, Invocation, Request, Shape, Summary};

const DECIDED: &str = "SELECT count(*) FROM gates WHERE run = runs.id AND gates.status NOT IN ('open', 'superseded')";

#[derive(Debug, Clone)]
pub struct RunRow {
    pub id: i64,
    pub project: PathBuf,
    pub name: String,
    pub folder: PathBuf,
    pub identity: Identity,
    pub invocation: Invocation,
    pub writer: String,
    pub unit: Option<String>,
    status: RunStatus,
    pub owner: Option<ProcessId>,
    pub spending: Spending,
    pub summary: Summary,
    pub manifest: Option<Digest>,
    pub started_at: Timestamp,
    pub ended_at: Option<Timestamp>,
}

impl RunRow {
    pub fn is_live(&self) -> bool {
        self.owner.is_some_and(|owner| owner.is_alive())
    }

    pub fn status(&self) -> RunStatus {
        if self.status == RunStatus::Running && !self.is_live() { RunStatus::Interrupted } else { self.status }
    }
}

pub struct Opening<'a> {
    pub request: &'a Request,
    pub identity: &'a Identity,
    pub writer: &'a str,
    pub spending: Spending,
    pub owner: ProcessId,
}

/// Takes a run for a process, creating it if it is new.
pub fn open(db: &Connection, opening: &Opening, now: Timestamp) -> Result<i64> {
    let Opening { request, identity, writer, spending, owner } = opening;
    let sql =
        "INSERT INTO runs (project, name, folder, identity, invocation, writer, unit, status, owner, stopping, spending,
         summary, started_at) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, 'running', ?8, 0, ?9, ?10, ?11)
         ON CONFLICT DO UPDATE SET folder = ?3, identity = ?4, invocation = ?5, status = 'running', owner = ?8,
         stopping = 0, spending = ?9, summary = ?10, manifest = NULL, started_at = ?11, ended_at = NULL RETURNING id";
    let values = params![
        text(&request.project),
        request.pipeline.run_name,
        text(&request.folder.0),
        Json(identity),
        Json(&request.invocation),
        writer,
        request.origin.unit,
        Json(owner),
        Json(spending),
        Json(Summary { limits: request.limits, ..Summary::default() }),
        Millis(now)
    ];
    value(db, sql, values)
}

pub fn close(db: &Connection, id: i64, manifest: Option<Digest>, now: Timestamp) -> Result<()> {
    let sql = "UPDATE runs SET owner = NULL, manifest = ?, ended_at = ? WHERE id = ?";
    change(db, sql, params![manifest.map(Json), Millis(now), id])
}

/// Lets go of a run that could not be brought to an end.
pub fn abandon(db: &Connection, id: i64, now: Timestamp) -> Result<()> {
    change(
        db,
        "UPDATE runs SET owner = NULL, status = 'interrupted', ended_at = ? WHERE id = ?",
        params![Millis(now), id],
    )
}

pub fn set_summary(db: &Connection, id: i64, summary: &Summary) -> Result<()> {
    change(db, "UPDATE runs SET status = ?, summary = ? WHERE id = ?", params![Word(summary.status), Json(summary), id])
}

pub fn set_spending(db: &Connection, id: i64, spending: Spending) -> Result<()> {
    change(db, "UPDATE runs SET spending = ? WHERE id = ?", params![Json(spending), id])
}

pub fn ask_to_stop(db: &Connection, id: i64) -> Result<bool> {
    changed(db, "UPDATE runs SET stopping = 1 WHERE id = ? AND owner IS NOT NULL", [id])
}

pub fn is_asked_to_stop(db: &Connection, id: i64) -> Result<bool> {
    value(db, "SELECT stopping FROM runs WHERE id = ?", [id])
}

pub fn decided_gates(db: &Connection, id: i64) -> Result<u32> {
    value(db, &format!("SELECT ({DECIDED}) FROM runs WHERE id = ?"), [id])
}

pub fn has_unheard_decisions(db: &Connection, id: i64) -> Result<bool> {
    Ok(db.prepare_cached(&format!("SELECT 1 FROM runs WHERE id = ? AND heard < ({DECIDED})"))?.exists([id])?)
}

pub fn note_heard(db: &Connection, id: i64, decided: u32) -> Result<()> {
    change(db, "UPDATE runs SET heard = ? WHERE id = ?", params![decided, id])
}

/// The runs that a person started and that have not heard of a decision, with no process to hear it.
pub fn resumable(db: &Connection) -> Result<Vec<i64>> {
    let waiting: Vec<RunRow> =
        select(db, &format!("status IN ('waiting', 'failed') AND unit IS NULL AND heard < ({DECIDED})"), [])?;
    Ok(waiting.into_iter().filter(|row| !row.is_live()).map(|row| row.id).collect())
}

pub fn get(db: &Connection, id: i64) -> Result<Option<RunRow>> {
    Ok(select(db, "id = ?", [id])?.pop())
}

pub fn named(db: &Connection, project: &Path, name: &str) -> Result<Option<RunRow>> {
    Ok(select(db, "project = ? AND name = ?", [&text(project), name])?.pop())
}

pub fn turn_named(db: &Connection, name: &str) -> Result<Option<RunRow>> {
    Ok(select(db, "unit IS NOT NULL AND name = ?", [name])?.pop())
}

pub fn exists(db: &Connection, project: &Path, name: &str) -> Result<bool> {
    Ok(db.prepare_cached("SELECT 1 FROM runs WHERE project = ? AND name = ?")?.exists([&text(project), name])?)
}

pub fn latest(db: &Connection, project: Option<&Path>, limit: u32, offset: u32) -> Result<Vec<RunRow>> {
    let condition = "?1 IS NULL OR project = ?1 ORDER BY started_at DESC LIMIT ?2 OFFSET ?3";
    select(db, condition, params![project.map(text), limit, offset])
}

/// The latest runs whose names hold a text, with one stored status or, if that is empty, any.
pub fn matching(db: &Connection, status: &str, text: &str, skip: u32, most: u32) -> Result<Vec<RunRow>> {
    let condition = "?1 IN ('', status) AND instr(lower(name), lower(?2)) ORDER BY started_at DESC LIMIT ?3 OFFSET ?4";
    select(db, condition, params![status, text, most, skip])
}

/// The runs that a process has taken and not let go of. It may have died.
pub fn owned(db: &Connection) -> Result<Vec<RunRow>> {
    select(db, "owner IS NOT NULL", [])
}

pub fn owned_in(db: &Connection, project: &Path) -> Result<Vec<RunRow>> {
    select(db, "owner IS NOT NULL AND project = ?", [text(project)])
}

pub fn set_graph(db: &Connection, run: i64, shapes: &[Shape]) -> Result<()> {
    let shapes = serde_json::to_string(shapes)?;
    let digest = Digest::of(&shapes).to_string();
    if db.prepare_cached("SELECT 1 FROM graphs WHERE run = ? AND digest = ?")?.exists(params![run, digest])? {
        return Ok(());
    }
    change(db, "REPLACE INTO graphs VALUES (?, ?, ?)", params![run, digest, shapes])
}

pub fn graph(db: &Connection, run: i64) -> Result<Vec<Shape>> {
    Ok(json(db, "SELECT shapes FROM graphs WHERE run = ?", [run])?.unwrap_or_default())
}

pub fn set_record(db: &Connection, run: i64, node: &str, record: &Record) -> Result<()> {
    let sql = "INSERT INTO nodes VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET record = ?3";
    change(db, sql, params![run, node, Json(record)])
}

pub fn replace_records(db: &Connection, run: i64, records: &HashMap<String, Record>) -> Result<()> {
    change(db, "DELETE FROM nodes WHERE run = ?", [run])?;
    records.iter().try_for_each(|(node, record)| set_record(db, run, node, record))
}

pub fn record(db: &Connection, run: i64, node: &str) -> Result<Option<Record>> {
    json(db, "SELECT record FROM nodes WHERE run = ? AND node = ?", params![run, node])
}

/// Each node's record, or as much of it as `T` has fields for.
pub fn records<T: DeserializeOwned>(db: &Connection, run: i64) -> Result<HashMap<String, T>> {
    // In the order of the rows, which reads each page once. The order of their names would jump about.
    let sql = "SELECT node, record FROM nodes WHERE rowid IN (SELECT rowid FROM nodes WHERE run = ?)";
    query(db, sql, [run], |row| Ok((row.get(0)?, row.get::<_, Json<_>>(1)?.0)))
}

pub fn claim(db: &Connection, project: &Path, path: &str, run: i64) -> Result<()> {
    let sql = "INSERT INTO claims VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET run = ?3 WHERE run != ?3";
    change(db, sql, params![text(project), path, run])
}

pub fn claimed_by_others(db: &Connection, project: &Path, run: Option<i64>) -> Result<HashSet<String>> {
    query(db, "SELECT path FROM claims WHERE project = ? AND run IS NOT ?", params![text(project), run], |row| {
        row.get(0)
    })
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

impl FromRow for RunRow {
    const SELECT: &str = "SELECT * FROM runs";

    fn read(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
            id: row.get("id")?,
            project: row.get::<_, String>("project")?.into(),
            name: row.get("name")?,
            folder: row.get::<_, String>("folder")?.into(),
            identity: row.get::<_, Json<_>>("identity")?.0,
            invocation: row.get::<_, Json<_>>("invocation")?.0,
            writer: row.get("writer")?,
            unit: row.get("unit")?,
            status: row.get::<_, Word<_>>("status")?.0,
            owner: row.get::<_, Option<Json<_>>>("owner")?.map(|owner| owner.0),
            spending: row.get::<_, Json<_>>("spending")?.0,
            summary: row.get::<_, Json<_>>("summary")?.0,
            manifest: row.get::<_, Option<Json<_>>>("manifest")?.map(|stamp| stamp.0),
            started_at: row.get::<_, Millis>("started_at")?.0,
            ended_at: row.get::<_, Option<Millis>>("ended_at")?.map(|time| time.0),
        })
    }
}
