//! Runs as any process sees them, read from the store. The CLI, the cockpit and the MCP server show these.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::Connection;
use serde::Serialize;
use sluice_core::diagnostic::{Diagnostic, Problems};
use sluice_core::pipeline::record::{Record, Status};

use super::manifest::{Budget, Manifest};
use super::{Folder, Invocation, RunStatus, Shape, Summary};
use crate::bell::Listener;
use crate::store::Store;
pub use crate::store::attempts::{Attempt, of_run as attempts};
use crate::store::runs::{self, RunRow};

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RunView {
    pub id: i64,
    pub name: String,
    pub project: PathBuf,
    pub pipeline: String,
    pub status: RunStatus,
    /// A process holds it: it is running, or stays for what waits.
    pub live: bool,
    /// The unit of the turn that it is.
    pub unit: Option<String>,
    pub invocation: Invocation,
    /// Of its latest invocation.
    pub started_at: Timestamp,
    pub ended_at: Option<Timestamp>,
    pub summary: Summary,
    #[serde(skip)]
    pub folder: Folder,
}

#[derive(Debug, Clone, Serialize)]
pub struct NodeView {
    #[serde(flatten)]
    pub shape: Shape,
    #[serde(flatten)]
    pub record: Record,
}

impl NodeView {
    pub(super) fn new(run: &RunView, shape: Shape, stored: Option<Record>) -> Self {
        let mut record = stored.unwrap_or_else(|| shape.fresh_record());
        let status = run.status_of_node(record.status);
        if status != record.status {
            (record.status, record.reason) = (status, Some("its attempt was interrupted".to_owned()));
        }
        Self { shape, record }
    }
}

impl RunView {
    /// A crash leaves `running` in the store.
    pub(super) fn status_of_node(&self, stored: Status) -> Status {
        if stored == Status::Running && !self.live { Status::Pending } else { stored }
    }
}

impl From<RunRow> for RunView {
    fn from(row: RunRow) -> Self {
        let (live, status) = (row.is_live(), row.status());
        let RunRow { id, name, project, identity, unit, invocation, started_at, ended_at, mut summary, folder, .. } =
            row;
        (summary.status, summary.used) = (status, row.spending.used);
        if status == RunStatus::Interrupted {
            summary.next.get_or_insert_with(|| invocation.clone());
        }
        let (pipeline, folder) = (identity.pipeline, Folder(folder));
        Self { id, name, project, pipeline, status, live, unit, invocation, started_at, ended_at, summary, folder }
    }
}

/// The latest first, of one project or of all.
pub fn list(db: &Connection, project: Option<&Path>, limit: u32, offset: u32) -> Result<Vec<RunView>> {
    Ok(runs::latest(db, project, limit, offset)?.into_iter().map(RunView::from).collect())
}

pub fn live(db: &Connection) -> Result<Vec<RunView>> {
    Ok(runs::owned(db)?.into_iter().filter(RunRow::is_live).map(RunView::from).collect())
}

pub fn get(db: &Connection, id: i64) -> Result<Option<RunView>> {
    Ok(runs::get(db, id)?.map(RunView::from))
}

/// The run that a person means: this project's of that name, else a turn's, as `7` or as `review/7`.
pub fn find(db: &Connection, project: &Path, name: &str) -> Result<RunView> {
    let turn = name.rsplit('/').next().unwrap_or(name);
    if let Some(row) =
        runs::named(db, project, name)?.map_or_else(|| runs::turn_named(db, turn), |row| Ok(Some(row)))?
    {
        return Ok(row.into());
    }
    let problem = Diagnostic::new(format!("no run is named `{name}` in {}", project.display()));
    let known = runs::latest(db, Some(project), 200, 0)?;
    Err(Problems::from(problem.suggest(name, known.iter().map(|row| &row.name))).into())
}

/// In the order of the file.
pub fn nodes(db: &Connection, run: &RunView) -> Result<Vec<NodeView>> {
    let mut records = runs::records(db, run.id)?;
    let node = |shape: Shape| {
        let stored = records.remove(&shape.id);
        NodeView::new(run, shape, stored)
    };
    Ok(runs::graph(db, run.id)?.into_iter().map(node).collect())
}

pub fn node(db: &Connection, run: &RunView, id: &str) -> Result<NodeView> {
    let shapes = runs::graph(db, run.id)?;
    let Some(shape) = shapes.iter().find(|shape| shape.id == id) else {
        let problem = Diagnostic::new(format!("the run `{}` has no node `{id}`", run.name));
        return Err(Problems::from(problem.suggest(id, shapes.iter().map(|shape| &shape.id))).into());
    };
    Ok(NodeView::new(run, shape.clone(), runs::record(db, run.id, id)?))
}

/// The manifest's document, as of now.
pub fn document(db: &Connection, run: &RunView) -> Result<Manifest<'static>> {
    let row = runs::get(db, run.id)?.ok_or_else(|| anyhow::anyhow!("the run `{}` is gone", run.name))?;
    let budget = Budget::new(row.spending, row.summary.limits);
    let mut manifest = Manifest::new(&run.name, run.status, &row.identity, &row.writer, budget);
    manifest.node_states = nodes(db, run)?.into_iter().map(|it| (it.shape.id.into(), Cow::Owned(it.record))).collect();
    Ok(manifest)
}

/// Returns the run once no process holds it.
pub async fn ended(store: &mut Store, id: i64, mut on_change: impl FnMut(&RunView)) -> Result<Option<RunView>> {
    let mut bell = store.bell().listen()?;
    loop {
        match get(store.read(), id)? {
            Some(run) if run.live => on_change(&run),
            run => return Ok(run),
        }
        news(&mut bell).await;
    }
}

/// Waits until a live run may have changed. A process that is killed rings no bell, so this also returns by itself.
pub async fn news(bell: &mut Listener) {
    let _ = tokio::time::timeout(std::time::Duration::from_secs(2), bell.rung()).await;
}
