//! The forms that set a run going: a new one from a pipeline's parameters, or some nodes again.

use std::path::PathBuf;

use anyhow::Result;
use axum::Form;
use axum::extract::{Path, Query, State};
use axum::response::{IntoResponse, Response};
use maud::{Markup, html};
use serde::Deserialize;
use sluice_core::pipeline::definition::{Param, ParamValue};
use sluice_engine::catalog::{self, Listed};
use sluice_engine::run::view::RunView;
use sluice_engine::run::{Invocation, Rerun};

use super::run::{find, node_address};
use crate::web::app::App;
use crate::web::html::frame::{Page, Place};
use crate::web::html::icon;
use crate::web::html::parts::{counted, encoded, notice, section, with_code};
use crate::web::launch::Order;
use crate::web::reply::{Done, Failure};

/// Sets a parameter's field apart from the form's own.
const PARAM: &str = "param.";
const MOST_PREVIEWED: usize = 100;

#[derive(Deserialize)]
pub struct Picked {
    project: Option<PathBuf>,
    #[serde(default)]
    pipeline: String,
}

pub async fn page(State(app): State<App>, Query(Picked { project, pipeline }): Query<Picked>) -> Response {
    let project = project.unwrap_or_else(|| app.project.to_path_buf());
    app.page(move |scene| {
        let (mut all, folder) = (catalog::list(&scene.world.home, &project), project.to_string_lossy());
        all.sort_by_key(|listed| listed.origin == catalog::Origin::Bundled);
        let picked = all.iter().find(|listed| listed.name == pipeline).or(all.first());
        let body = html! {
            form action="/runs/new" {
                label.field { span { "Project" } input #project.mono name="project" value=(folder) autocomplete="off"; small { "The folder that the run works in. Press Enter to list its pipelines." } }
            }
            .halves {
                nav.panel.list aria-label="Pipelines" {
                    @for listed in &all {
                        @let current = picked.is_some_and(|picked| picked.name == listed.name);
                        a.row.top data-row="follow" href={ "/runs/new?project=" (encoded(&folder)) "&pipeline=" (encoded(&listed.name)) } aria-current=[current.then_some("true")] {
                            span.grow { span.name { (listed.name) } br; span.faint { (listed.summary) } }
                            span.cell { (listed.origin) }
                        }
                    }
                }
                @if let Some(picked) = picked { (form(picked, &folder)) }
            }
        };
        Ok(Page::below(Place::RUNS, "New run", body))
    })
    .await
}

fn form(pipeline: &Listed, project: &str) -> Markup {
    html! {
        form.panel.padded.stack #{ "start-" (pipeline.name) } method="post" action="/runs" {
            h2 { (pipeline.name) }
            input type="hidden" name="project" value=(project);
            input type="hidden" name="pipeline" value=(pipeline.name);
            @if let Some(problem) = &pipeline.problem { (notice("bad", html! { pre { (problem) } })) }
            @for param in &pipeline.params { (field(&pipeline.name, param)) }
            label.field {
                span { "Agent" span.faint { " · optional" } }
                input name="agent" placeholder="Each node's own" autocomplete="off";
            }
            label.field {
                span { "Spend at most" span.faint { " · optional" } }
                input name="max_cost" type="number" min="0" step="any" placeholder="The pipeline's own limit";
                small { "In US dollars. At the limit the run waits." }
            }
            .inline { button.primary data-sends { "Start run" } }
        }
    }
}

fn field(pipeline: &str, Param { name, help, required, value }: &Param) -> Markup {
    let (id, field) = (format!("{pipeline}-{name}"), format!("{PARAM}{name}"));
    html! {
        label.field {
            span { (name) @if !required { span.faint { " · optional" } } }
            @match value {
                ParamValue::Bool(on) => select #(id) name=(field) { option value="" { (on) } option { (!on) } },
                _ => input #(id) name=(field) required[*required] placeholder=[(!required).then(|| value.to_argument())]
                    type=[matches!(value, ParamValue::Int(_)).then_some("number")] data-key="w" autocomplete="off";
            }
            small { (help) @if matches!(value, ParamValue::List(_)) { " (with commas between entries)" } }
        }
    }
}

pub async fn start(State(app): State<App>, Form(fields): Form<Vec<(String, String)>>) -> Result<Done, Failure> {
    let mut order = Order { project: app.project.to_path_buf(), invocation: Invocation::default(), rerun: None };
    // A field that is left empty keeps the pipeline's default.
    for (name, value) in fields.into_iter().filter(|(_, value)| !value.is_empty()) {
        match name.as_str() {
            "project" => order.project = value.into(),
            "pipeline" => order.invocation.pipeline = value,
            "agent" => order.invocation.agent = Some(value),
            "max_cost" => {
                order.invocation.limits.cost =
                    Some(value.parse().map_err(|_| Failure::refused("The limit is not a number."))?)
            }
            name => order.invocation.params.extend(name.strip_prefix(PARAM).map(|name| (name.to_owned(), value))),
        }
    }
    Ok(Done::saying("Started").then(format!("/runs/{}", app.launch(order).await?)))
}

/// The run's own arguments, to go on with.
async fn again(app: &App, id: i64, rerun: Option<Rerun>) -> Result<(RunView, Order), Failure> {
    let run = app.read(move |scene| find(scene.db, id)).await?;
    if run.unit.is_some() {
        return Err(Failure::refused("this run is a turn, which only its workflow or an answer continues"));
    }
    let invocation = run.summary.next.clone().filter(|_| rerun.is_none()).unwrap_or_else(|| run.invocation.clone());
    let order = Order { project: run.project.clone(), invocation, rerun };
    Ok((run, order))
}

pub async fn resume(State(app): State<App>, Path(id): Path<i64>) -> Result<Done, Failure> {
    app.launch(again(&app, id, None).await?.1).await?;
    Ok(Done::saying("Continuing"))
}

#[derive(Deserialize)]
pub struct Again {
    node: String,
    #[serde(default)]
    note: String,
}

impl From<Again> for Rerun {
    fn from(Again { node, note }: Again) -> Self {
        Self { nodes: vec![node], note: Some(note.trim().replace("\r\n", "\n")).filter(|note| !note.is_empty()) }
    }
}

pub async fn preview(State(app): State<App>, Path(id): Path<i64>, Query(asked): Query<Again>) -> Response {
    let node = asked.node.clone();
    let previewed = async {
        let (run, order) = again(&app, id, Some(asked.into())).await?;
        Ok::<_, Failure>((run, app.preview(order).await?))
    };
    let previewed = previewed.await;
    let drawn = app.page(move |_| {
        let (run, affected) = previewed?;
        let list = html! {
            .panel.list {
                @for (node, why) in affected.iter().take(MOST_PREVIEWED) {
                    .row { (icon::state("pending")) span.name.clip.column { (node) } span.about.clip { (with_code(why)) } }
                }
                @if affected.len() > MOST_PREVIEWED { p.none { "And " (counted(affected.len() - MOST_PREVIEWED, "more node")) "." } }
            }
        };
        let body = html! {
            (section("What this affects", counted(affected.len(), "node"), list))
            form.stack method="post" action={ "/runs/" (id) "/rerun" } {
                input type="hidden" name="node" value=(node);
                label.field { span { "Note" } textarea name="note" data-focus placeholder="What should be different this time?" {} small { "It joins every later prompt of " (node) "." } }
                .inline {
                    button.primary data-sends { "Rerun" kbd aria-hidden="true" { "Ctrl ↵" } }
                    a.button href=(node_address(id, &node)) { "Cancel" }
                }
            }
        };
        // A preview reads the project's files, which is too much to do again at every change in the store.
        Ok(Page { live: String::new(), ..Page::below(Place::RUNS, &format!("Rerun {node} in {}", run.name), body) })
    });
    drawn.await.into_response()
}

pub async fn rerun(State(app): State<App>, Path(id): Path<i64>, Form(asked): Form<Again>) -> Result<Done, Failure> {
    let address = node_address(id, &asked.node);
    app.launch(again(&app, id, Some(asked.into())).await?.1).await?;
    Ok(Done::saying("Running again").then(address))
}
