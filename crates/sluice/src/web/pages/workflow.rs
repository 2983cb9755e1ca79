//! One workflow: its problems, its rule, its plan and what it has done.

use axum::extract::{Path, State};
use axum::response::Response;
use maud::{Markup, html};
use sluice_core::workflow::Workflow;
use sluice_core::workflow::unit::reference;
use sluice_engine::profile;
use sluice_engine::store::events::{self, Filter};
use sluice_engine::sweep::view;

use super::{history, unit, workflows};
use crate::web::app::App;
use crate::web::html::frame::{Page, Place};
use crate::web::html::icon::{self, icon};
use crate::web::html::parts::{badge, document, notice, section};
use crate::web::reply::Failure;

pub async fn page(State(app): State<App>, Path(name): Path<String>) -> Response {
    app.page(move |scene| {
        let loaded = &scene.world.profile;
        let broken: Vec<_> = loaded.broken.iter().filter(|broken| broken.name == name).collect();
        let workflow = loaded.workflow(&name);
        if workflow.is_none() && broken.is_empty() {
            return Err(Failure::missing(format_args!("workflow `{name}`")).into());
        }
        let mut items = view::stored(scene)?;
        items.retain(|item| item.workflow == name);
        let logged = events::newest(scene.db, Filter { unit: None, workflow: Some(&name) }, history::EVENTS)?;
        let history = html! {
            .panel.list {
                @for event in &logged { a.row href=(unit::address(&event.unit)) { (history::line(scene, event, reference(&event.unit))) } }
                @if logged.is_empty() { p.none { "It has done nothing yet." } }
            }
        };
        let files = workflow.and_then(|_| profile::files(&scene.world.home, loaded, &name).ok()).unwrap_or_default();
        let body = html! {
            @for broken in &broken { (notice("bad", html! { pre { (broken.problems.render(false)) } })) }
            @if let Some(workflow) = workflow { .stack { p.lede { (workflow.summary) } (rule(workflow)) } }
            (section("Plan", "", workflows::plan(&items)))
            (section("History", "", history))
            @if !files.is_empty() {
                (section("Files", "", html! { .stack { @for file in &files {
                    (document(html! { (icon(icon::FILE)) span.clip { (file.path) } }, html! { pre.log { (file.text) } }))
                } } }))
            }
        };
        let state = profile::list(loaded).into_iter().find(|listed| listed.name == name).map(|listed| listed.state.to_string());
        let actions = html! {
            @if let Some(workflow) = workflow { a.button href={ "/units?state=" (workflow.provider) "&workflow=" (name) } { "Try it on a unit" } }
        };
        Ok(Page { badge: badge(state.as_deref().unwrap_or("broken")), actions, ..Page::below(Place::WORKFLOWS, &name, body) })
    })
    .await
}

fn rule(workflow: &Workflow) -> Markup {
    html! {
        dl.panel.padded.facts {
            dt { "Looks at" } dd { (workflow.provider) " · " (workflow.trigger) }
            dt { "When" } dd { pre { (workflow.when.text().trim()) } }
            @if let Some(only) = &workflow.only_when { dt { "Only when" } dd { pre { (only.text().trim()) } } }
            dt { "Steps" } dd.mono { (workflow.steps.iter().map(|step| step.name()).collect::<Vec<_>>().join(" → ")) }
            @for rule in &workflow.approval.rules { dt { "Approval" } dd { (rule.mode) " if " code { (rule.when.text()) } } }
            @if let Some(mode) = workflow.approval.mode { dt { "Approval" } dd { (mode) } }
        }
    }
}
