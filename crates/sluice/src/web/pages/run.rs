//! One run: its graph, its timeline, and the card of the chosen node.

use anyhow::Result;
use axum::extract::{Path, Query, State};
use axum::http::header::CONTENT_DISPOSITION;
use axum::response::{IntoResponse, Response};
use maud::{Markup, html};
use serde::Deserialize;
use sluice_core::gate::GateStatus;
use sluice_core::pipeline::record::Status;
use sluice_core::workflow::unit::reference;
use sluice_engine::run::RunStatus;
use sluice_engine::run::view::{self, RunView};
use sluice_engine::store::{Connection, gates};
use tokio::runtime::Handle;

use super::{Listing, gate, tab, unit};
use crate::terminal::figures;
use crate::web::app::App;
use crate::web::html::frame::{Page, Place};
use crate::web::html::parts::{badge, capitalised, counted, encoded, key, notice, sentence};
use crate::web::reply::{Done, Failure};
use crate::web::report;
use crate::web::run::node::{self, Card};
use crate::web::run::{Drawing, Timeline, title};

const MOST_GATES: usize = 5;
const LONGEST_PATCH: usize = 512 << 10;

/// What the page's address chooses. Whatever it leaves open follows the run.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Choice {
    node: String,
    /// The first node of a folded group, whose members the timeline then lists.
    group: String,
    q: String,
    skip: usize,
    tab: String,
    attempt: Option<u32>,
}

impl Choice {
    fn address(&self, run: i64) -> String {
        let (skip, attempt) = (
            Some(self.skip).filter(|skip| *skip > 0).map(|skip| skip.to_string()),
            self.attempt.map(|n| n.to_string()),
        );
        let parts = [
            ("node", &self.node),
            ("group", &self.group),
            ("q", &self.q),
            ("tab", &self.tab),
            ("skip", &skip.unwrap_or_default()),
            ("attempt", &attempt.unwrap_or_default()),
        ];
        let given = parts
            .iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(name, value)| format!("{name}={}", encoded(value)));
        format!("/runs/{run}?{}", given.collect::<Vec<_>>().join("&"))
    }
}

pub fn node_address(run: i64, node: &str) -> String {
    Choice { node: node.to_owned(), ..Choice::default() }.address(run)
}

pub fn find(db: &Connection, id: i64) -> Result<RunView> {
    Ok(view::get(db, id)?.ok_or_else(|| Failure::missing(format_args!("run {id}")))?)
}

pub async fn page(State(app): State<App>, Path(id): Path<i64>, Query(choice): Query<Choice>) -> Response {
    app.page(move |scene| {
        let drawing = &Drawing::read(scene.db, find(scene.db, id)?, scene.now)?;
        let (run, timeline) = (&drawing.run, Timeline::of(drawing));
        let listed = listed(drawing, &choice);
        let named = drawing.nodes.iter().position(|node| node.shape.id == choice.node);
        let chosen = named.or_else(|| drawing.foremost(listed.clone().unwrap_or_else(|| (0..drawing.nodes.len()).collect()).into_iter()));
        let name = |group: &[usize]| drawing.nodes[group[0]].shape.id.clone();
        let tab = choice.tab.clone();
        let anew = |group: &[usize]| match group {
            [_] => Some(Choice { node: name(group), tab: tab.clone(), ..Choice::default() }.address(id)),
            _ => Some(Choice { group: name(group), ..Choice::default() }.address(id)),
        };
        let within = |group: &[usize]| Some(Choice { node: name(group), attempt: None, ..choice.clone() }.address(id));
        let mut open = gates::of_run(scene.db, id)?;
        open.retain(|gate| gate.status == GateStatus::Open);
        let shown = chosen.map(|node| Card::read(scene.db, drawing, &[node])).transpose()?.unwrap_or_default();
        let (card, live) = shown.first().map(|shown| card(shown, run, &choice)).unzip();
        let body = html! {
            (drawing.figures(&timeline))
            @for remark in &run.summary.remarks { (notice("wait", html! { p.text { (sentence(remark)) } })) }
            @let is_graph = drawing.nodes.len() > 1;
            @if is_graph { (drawing.graph(&anew, chosen)) }
            @if !open.is_empty() {
                .panel.list {
                    (gate::items(scene, &open[..open.len().min(MOST_GATES)], false)?)
                    @if open.len() > MOST_GATES { a.row.more href="/" { (counted(open.len() - MOST_GATES, "more gate")) } }
                }
            }
            .halves[is_graph] {
                section.panel.list.timeline aria-label="Timeline" hidden[!is_graph] {
                    .row {
                        form.search.grow action={ "/runs/" (id) } role="search" {
                            input #filter name="q" value=(choice.q) placeholder="Find a node" aria-label="Find a node" data-key="/" autocomplete="off";
                            (key("/"))
                        }
                        (Timeline::legend())
                    }
                    @if let Some(listed) = &listed {
                        a.row.more href={ "/runs/" (id) } { (counted(listed.len(), "node")) " · show the whole run" }
                        @let (rows, skip) = (Listing::ROWS as usize, choice.skip);
                        @let from = |skip| Choice { skip, ..choice.clone() }.address(id);
                        @if skip > 0 { a.row.more data-row href=(from(skip.saturating_sub(rows))) { "Previous" } }
                        @for node in listed.iter().skip(skip).take(rows) { (timeline.row(&[*node], &within, chosen)) }
                        @if listed.len().saturating_sub(skip) > rows { a.row.more data-row href=(from(skip + rows)) { "More" } }
                    } @else {
                        @for group in &drawing.folded.groups { (timeline.row(group, &anew, chosen)) }
                    }
                }
                @if let Some(card) = card { (card) }
            }
        };
        let page = Page::below(Place::RUNS, &title(run), body);
        let live = live.flatten().unwrap_or(page.live);
        Ok(Page { badge: badge(&run.status.to_string()), actions: actions(run), wide: true, live, ..page })
    })
    .await
}

/// The nodes of the opened group or of the search, those that deserve a look first.
fn listed(drawing: &Drawing, choice: &Choice) -> Option<Vec<usize>> {
    let (id, wanted) = (|node: usize| &drawing.nodes[node].shape.id, choice.q.trim().to_lowercase());
    let mut nodes = match wanted.as_str() {
        "" => drawing.folded.groups.iter().find(|group| *id(group[0]) == choice.group)?.clone(),
        wanted => (0..drawing.nodes.len()).filter(|node| id(*node).to_lowercase().contains(wanted)).collect(),
    };
    nodes.sort_by_cached_key(|node| drawing.rank(*node));
    Some(nodes)
}

fn actions(run: &RunView) -> Markup {
    html! {
        @if let Some(unit) = &run.unit { a.link.roomy href=(unit::address(unit)) { (reference(unit)) } }
        @if run.summary.isolated { a.button href={ "/runs/" (run.id) "/diff" } data-key="d" { "Diff" (key("d")) } }
        a.button href={ "/runs/" (run.id) "/report" } download={ (run.name) "-report.html" } { "Report" }
        @if run.live {
            form #stop method="post" action={ "/runs/" (run.id) "/stop" } { button { "Stop" } }
        } @else if run.unit.is_none() && run.summary.next.is_some() {
            form #continue method="post" action={ "/runs/" (run.id) "/continue" } {
                @let limit = run.summary.next.as_ref().map(|next| next.limits).filter(|limits| *limits != run.invocation.limits);
                button.primary[run.status == RunStatus::Interrupted] {
                    "Continue"
                    @if let Some(limits) = limit { " up to " (figures::limits(limits)) }
                }
            }
        }
    }
}

/// With the stream that follows its transcript, while that is shown and growing.
fn card(card: &Card, run: &RunView, choice: &Choice) -> (Markup, Option<String>) {
    let (shape, record) = (&card.node.shape, &card.node.record);
    let attempt = choice.attempt.unwrap_or(record.dispatches);
    let tab_name = match choice.tab.as_str() {
        "" if matches!(record.status, Status::Running | Status::Failed) || shape.outputs.is_empty() => "transcript",
        "" => "output",
        chosen => chosen,
    };
    let address = |tab: &str, attempt| {
        Choice { node: shape.id.clone(), tab: tab.to_owned(), attempt, ..choice.clone() }.address(run.id)
    };
    let rerun = html! {
        @if !run.live && run.unit.is_none() {
            a.button href={ "/runs/" (run.id) "/rerun?node=" (encoded(&shape.id)) } data-key="r" { "Rerun…" (key("r")) }
        }
    };
    let markup = html! {
        section.panel.node aria-label="Node" {
            (card.heading(rerun))
            nav.tabs aria-label="About this node" {
                @for (name, digit) in ["output", "changes", "transcript", "prompt", "attempts"].into_iter().zip(1..) {
                    @let count = if name == "attempts" { card.attempts.len() } else { 0 };
                    (tab(&address(name, choice.attempt), &capitalised(name), count, name == tab_name, Some(digit)))
                }
            }
            .padded.stack {
                @match tab_name {
                    "changes" => (card.changes()),
                    "transcript" => (card.transcript(attempt)),
                    "prompt" => (card.prompt(attempt)),
                    "attempts" => (card.history(&|attempt| Some(address("transcript", Some(attempt))))),
                    _ => (card.outputs()),
                }
            }
        }
    };
    let growing = tab_name == "transcript" && record.status == Status::Running;
    (markup, growing.then(|| format!("/live?run={}&node={}&attempt={attempt}", run.id, encoded(&shape.id))))
}

pub async fn diff(State(app): State<App>, Path(id): Path<i64>) -> Response {
    app.page(move |scene| {
        let run = find(scene.db, id)?;
        let (patch, _) = Handle::current().block_on(run.patch(&scene.world.home, LONGEST_PATCH))?;
        let body = html! {
            p.soft { code { "sluice apply " (run.name) } " brings this into your checkout." }
            .unbounded { (node::patch(&patch)) }
        };
        let actions = html! { a.button href={ "/runs/" (id) } { "Back to the run" } };
        Ok(Page { actions, wide: true, ..Page::below(Place::RUNS, &format!("Diff of {}", run.name), body) })
    })
    .await
}

pub async fn report(State(app): State<App>, Path(id): Path<i64>) -> Result<impl IntoResponse, Failure> {
    let report = app.read(move |scene| report::draw(scene.db, find(scene.db, id)?, scene.now, false));
    Ok(([(CONTENT_DISPOSITION, "attachment")], report.await?))
}

pub async fn stop(State(app): State<App>, Path(id): Path<i64>) -> Result<Done, Failure> {
    Ok(Done::saying(if app.interrupt(id).await? {
        "Stopped. It can be continued later."
    } else {
        "It had already ended"
    }))
}
