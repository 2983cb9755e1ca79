//! The JSON API. It answers in the shapes that the command line prints with `--json`.

use axum::body::Bytes;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use sluice_engine::gate::{self, Decision, GateView};
use sluice_engine::task::capture::{NewTask, Writer};
use sluice_engine::task::view::{self as tasks, TaskDetail, TaskRow};
use sluice_engine::task::{self, caller};

use super::app::App;
use super::pages::gate::still_open;
use super::reply::Failure;

type Answer<T> = Result<Json<T>, Failure>;

pub fn routes() -> Router<App> {
    Router::new()
        .route("/gates", get(gates))
        .route("/gates/{id}/{intent}", post(decide))
        .route("/tasks", get(list_tasks).post(new_task))
        .route("/tasks/{id}", get(show_task))
        .fallback(async || Failure::missing("such route"))
}

/// Reads JSON whatever the request calls it, since `curl -d` calls it a form. No body is an empty object.
fn read<T: DeserializeOwned>(body: &[u8]) -> Result<T, Failure> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body).trim_ascii();
    serde_json::from_slice(if body.is_empty() { b"{}" } else { body })
        .map_err(|error| Failure::new(StatusCode::BAD_REQUEST, format!("the body is not the JSON expected: {error}")))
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
