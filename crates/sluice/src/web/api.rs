//! The JSON API. It answers in the shapes that the command line prints with `--json`.

use std::path::PathBuf;

use axum::body::Bytes;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use sluice_core::budget::Limits;
use sluice_engine::gate::{self, Decision, GateView};
use sluice_engine::outbox::view::DraftView;
use sluice_engine::run::view::{self as runs, RunView};
use sluice_engine::run::{Invocation, Manifest};
use sluice_engine::sweep::view::ItemView;
use sluice_engine::task::capture::{NewTask, Writer};
use sluice_engine::task::view::{self as tasks, TaskDetail, TaskRow};
use sluice_engine::task::{self, caller};
use sluice_engine::{outbox, sweep};

use super::app::App;
use super::launch::Order;
use super::pages::gate::still_open;
use super::pages::run::find as find_run;
use super::reply::Failure;
use crate::params::Params;

const LISTED_RUNS: u32 = 100;

type Answer<T> = Result<Json<T>, Failure>;

pub fn routes() -> Router<App> {
    Router::new()
        .route("/gates", get(gates))
        .route("/gates/{id}/{intent}", post(decide))
        .route("/runs", get(list_runs).post(start_run))
        .route("/runs/{id}", get(show_run))
        .route("/runs/{id}/stop", post(stop_run))
        .route("/outbox", get(list_drafts))
        .route("/plan", get(plan))
        .route("/tasks", get(list_tasks).post(new_task))
        .route("/tasks/{id}", get(show_task))
        .fallback(async || Failure::missing("such route"))
}

/// Reads JSON whatever the request calls it, since `curl -d` calls it a form. No body is an empty object.
fn read<T: DeserializeOwned>(body: &[u8]) -> Result<T, Failure> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body).trim_ascii();
    serde_json::from_slice(if body.is_empty() { b"{}" } else { body })
        .map_err(|error| Failure::refused(format!("the body is not the JSON expected: {error}")))
}

async fn gates(State(app): State<App>) -> Answer<Vec<GateView>> {
    app.work(|_, store| gate::waiting(store)).await.map(Json)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Ruling {
    text: Option<String>,
    version: Option<String>,
}

async fn decide(State(app): State<App>, Path((id, intent)): Path<(i64, String)>, body: Bytes) -> Answer<Value> {
    let Ruling { text, version } = read(&body)?;
    let settled = app.work(move |world, store| {
        world.write(store, |scene| {
            let current = still_open(scene, id)?.request.version;
            if version.is_some_and(|seen| seen != current) {
                return Err(Failure::changed(&format!("gate {id}")).into());
            }
            gate::decide(scene, Decision { gate: id, intent: &intent, text: text.as_deref(), version: None })
        })
    });
    Ok(Json(json!({ "id": id, "status": settled.await?.status })))
}

#[derive(Deserialize)]
struct Scope {
    #[serde(default)]
    all: bool,
}

async fn list_drafts(State(app): State<App>, Query(Scope { all }): Query<Scope>) -> Answer<Vec<DraftView>> {
    app.read(move |scene| outbox::view::list(scene, all)).await.map(Json)
}

async fn plan(State(app): State<App>) -> Answer<Vec<ItemView>> {
    app.read(sweep::view::stored).await.map(Json)
}

#[derive(Deserialize)]
struct Window {
    limit: Option<u32>,
    #[serde(default)]
    offset: u32,
}

async fn list_runs(State(app): State<App>, Query(Window { limit, offset }): Query<Window>) -> Answer<Vec<RunView>> {
    app.read(move |scene| runs::list(scene.db, None, limit.unwrap_or(LISTED_RUNS), offset)).await.map(Json)
}

async fn show_run(State(app): State<App>, Path(id): Path<i64>) -> Answer<Manifest<'static>> {
    app.read(move |scene| runs::document(scene.db, &find_run(scene.db, id)?)).await.map(Json)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NewRun {
    pipeline: String,
    #[serde(default)]
    params: Params,
    project: Option<PathBuf>,
    name: Option<String>,
    agent: Option<String>,
    phase: Option<String>,
    jobs: Option<usize>,
    max_cost: Option<f64>,
    max_tokens: Option<u64>,
}

async fn start_run(State(app): State<App>, body: Bytes) -> Result<(StatusCode, Json<RunView>), Failure> {
    let NewRun { pipeline, params, project, name, agent, phase, jobs, max_cost, max_tokens } = read(&body)?;
    let params = params.arguments().map_err(anyhow::Error::from)?;
    let limits = Limits { cost: max_cost, tokens: max_tokens };
    let invocation = Invocation { pipeline, params, name, agent, phase, jobs, limits, ..Invocation::default() };
    let project = project.unwrap_or_else(|| app.project.to_path_buf());
    let id = app.launch(Order { project, invocation, rerun: None }).await?;
    Ok((StatusCode::ACCEPTED, Json(app.read(move |scene| find_run(scene.db, id)).await?)))
}

async fn stop_run(State(app): State<App>, Path(id): Path<i64>) -> Answer<Value> {
    Ok(Json(json!({ "id": id, "stopped": app.interrupt(id).await? })))
}

async fn list_tasks(State(app): State<App>, Query(Scope { all }): Query<Scope>) -> Answer<Vec<TaskRow>> {
    app.work(move |_, store| tasks::list(store, all)).await.map(Json)
}

async fn show_task(State(app): State<App>, Path(id): Path<String>) -> Answer<TaskDetail> {
    let detail = app.work(move |_, store| {
        let task = task::find(store.read(), &id).map_err(|_| Failure::missing("such task"))?;
        tasks::detail(store, &task.id)
    });
    detail.await.map(Json)
}

async fn new_task(State(app): State<App>, body: Bytes) -> Result<(StatusCode, Json<TaskRow>), Failure> {
    Ok((StatusCode::CREATED, Json(capture(&app, read(&body)?).await?)))
}

pub async fn capture(app: &App, new: NewTask) -> Result<TaskRow, Failure> {
    app.work(|world, store| {
        let now = world.now().to_zoned_datetime(world.zone.clone());
        Ok(Writer { rules: &world.profile.tasks, actor: caller(), now }.capture(store, new)?.into())
    })
    .await
}
