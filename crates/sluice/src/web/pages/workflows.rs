//! Every workflow with how it stands, the plan, and the state of the sweeps.

use std::collections::HashMap;

use anyhow::Result;
use axum::Form;
use axum::extract::{Path, Query, State};
use axum::response::Response;
use maud::{Markup, html};
use serde::Deserialize;
use sluice_core::workflow::pause::Pauses;
use sluice_core::workflow::unit::reference;
use sluice_engine::profile::{self, Listed};
use sluice_engine::sweep::control;
use sluice_engine::sweep::view::{self, ItemView, Overview};
use sluice_engine::world::Scene;

use super::{Listing, unit};
use crate::terminal;
use crate::web::app::App;
use crate::web::html::frame::{Page, Place};
use crate::web::html::icon;
use crate::web::html::parts::{ago, badge, capitalised, counted, encoded, notice, section, sentence, with_code};
use crate::web::reply::{Done, Failure};

pub fn address(name: &str) -> String {
    format!("/workflows/{}", encoded(name))
}

pub async fn page(State(app): State<App>, Query(listing): Query<Listing>) -> Response {
    app.page(move |scene| {
        let (overview, items) = (view::overview(scene)?, view::stored(scene)?);
        let mut planned = HashMap::<&str, usize>::new();
        items.iter().for_each(|item| *planned.entry(&item.workflow).or_default() += 1);
        let wanted = listing.q.trim().to_lowercase();
        let mut all = profile::list(&scene.world.profile);
        all.retain(|listed| listed.name.contains(&wanted) || listed.summary.to_lowercase().contains(&wanted));
        let heading = |listed: &Listed| listed.provider.filter(|_| listed.bundled).map(unit::plural);
        all.sort_by_key(|listed| (heading(listed), listed.problems.is_empty()));
        let body = html! {
            @if let Some(trouble) = trouble(scene, &overview) { (trouble) }
            @if wanted.is_empty() {
                @let swept = html! { @if let Some(time) = overview.swept_at { "swept " (ago(time, scene.now)) } };
                (section("Plan", swept, plan(&items)))
            }
            @for group in all.chunk_by(|a, b| heading(a) == heading(b)) {
                @let rows = html! { .panel.list { @for listed in group { (row(listed, planned.get(listed.name.as_str()).copied())) } } };
                @match heading(&group[0]) {
                    Some(provider) => (section(provider, "bundled", rows)),
                    None => (section("Yours", "", rows)),
                }
            }
            @if all.is_empty() { p.panel.none { "No workflow matches." } }
        };
        let paused = overview.paused.iter().any(|scope| scope == Pauses::EVERYTHING);
        let actions = html! {
            (listing.search("/workflows", "Filter"))
            a.button href="/units" { "Units" }
            (pause_button(None, paused))
        };
        Ok(Page { actions, ..Page::of(Place::WORKFLOWS, body) })
    })
    .await
}

/// Whatever keeps workflows from doing their work, which would otherwise look like a quiet day.
pub fn trouble(scene: Scene, overview: &Overview) -> Option<Markup> {
    let broken = &scene.world.profile.broken;
    let failing: Vec<_> = overview
        .services
        .iter()
        .filter_map(|service| Some((service.provider, service.health.error.as_ref()?)))
        .collect();
    (broken.len() + failing.len() + overview.paused.len() > 0).then(|| html! {
        .stack {
            @for (provider, error) in failing { (notice("bad", html! { "Reading " (provider) " fails: " (error) })) }
            @for broken in broken {
                (notice("bad", html! { "The " (broken.part) " " a.link href=(address(&broken.name)) { (broken.name) } " does not load, so it is off." }))
            }
            @for scope in &overview.paused {
                (notice("wait", html! {
                    .inline {
                        span.grow { @if scope.is_empty() { "All workflows are paused." } @else { "Workflows are paused on " (reference(scope)) "." } }
                        (pause_button(Some(scope.as_str()).filter(|scope| !scope.is_empty()), true))
                    }
                }))
            }
        }
    })
}

pub fn pause_button(target: Option<&str>, paused: bool) -> Markup {
    html! {
        form method="post" action="/pauses" {
            @if let Some(target) = target { input type="hidden" name="target" value=(target); }
            button name="pause" value=(!paused) { (if paused { "Resume" } else if target.is_some() { "Pause" } else { "Pause all" }) }
        }
    }
}

fn row(listed: &Listed, planned: Option<usize>) -> Markup {
    let state = listed.state.to_string();
    html! {
        a.row data-row href=(address(&listed.name)) {
            (icon::state(&state))
            span.name.clip.column { (listed.name) }
            span.about.clip { span.roomy { (listed.problems.first().unwrap_or(&listed.summary)) } }
            @if let Some(count) = planned { span.badge.busy { (count) " planned" } }
            @if state != "on" { span.badge.(icon::look(&state).0) { (capitalised(&state)) } }
        }
    }
}

pub fn plan(items: &[ItemView]) -> Markup {
    html! {
        .panel.list {
            @for item in items.iter().take(Listing::ROWS as usize) {
                details.item #{ "plan-" (item.id) } name="items" data-row {
                    summary.row {
                        (badge(&item.status.to_string()))
                        span.name.clip { (item.label) }
                        span.about.clip { span.gist { (with_code(&item.reason)) } }
                        span.faint.roomy { (item.workflow) }
                    }
                    form.stack method="post" action={ "/plan/" (item.id) } data-version=(item.id) {
                        .origin {
                            a.link href=(unit::address(&item.unit)) { (reference(&item.unit)) }
                            a.link href=(address(&item.workflow)) { (item.workflow) }
                            span.mono { (item.steps.join(" → ")) }
                        }
                        p.text { (item.summary) br; span.soft { (sentence(&item.reason)) } }
                        .inline { button name="apply" value="true" { "Run now" } button name="apply" value="false" { "Dismiss" } }
                    }
                }
            }
            @if items.is_empty() { p.none { "Nothing is planned." } }
            @if let Some(rest @ 1..) = items.len().checked_sub(Listing::ROWS as usize) {
                p.none { "And " (counted(rest, "more item")) "; " code { "sluice plan" } " lists them all." }
            }
        }
    }
}

#[derive(Deserialize)]
pub struct Pausing {
    target: Option<String>,
    pause: bool,
}

pub async fn pause(State(app): State<App>, Form(Pausing { target, pause }): Form<Pausing>) -> Result<Done, Failure> {
    app.work(move |_, store| match pause {
        true => control::pause(store, target.as_deref()).map(drop),
        false => control::resume(store, target.as_deref()).map(drop),
    })
    .await?;
    Ok(Done::saying(if pause { "Paused. Turns that are under way go on." } else { "Resumed" }))
}

#[derive(Deserialize)]
pub struct Verdict {
    apply: bool,
}

pub async fn settle(
    State(app): State<App>,
    Path(id): Path<String>,
    Form(Verdict { apply }): Form<Verdict>,
) -> Result<Done, Failure> {
    let said = app.see_through(async move |world, store| match apply {
        true => Ok(control::apply(world, store, &[id]).await?.iter().map(terminal::plan::outcome).collect()),
        false => control::dismiss(world, store, &[id]).await.map(|_| "Dismissed".to_owned()),
    });
    said.await.map(Done::saying)
}
