//! The tasks in one state, and a line to capture another.

use axum::Form;
use axum::extract::{Query, State};
use axum::response::Response;
use maud::{Markup, html};
use serde::Deserialize;
use sluice_core::task::{INBOX, Task};
use sluice_engine::store::{overview, tasks};
use sluice_engine::task::capture::NewTask;
use sluice_engine::world::Scene;

use super::{Listing, tab};
use crate::web::api;
use crate::web::app::App;
use crate::web::html::frame::{Page, Place};
use crate::web::html::icon::{self, icon};
use crate::web::html::parts::{ago, empty, encoded, key};
use crate::web::reply::{Done, Failure};

pub async fn page(State(app): State<App>, Query(listing): Query<Listing>) -> Response {
    app.page(move |scene| {
        let state = if listing.state.is_empty() { INBOX } else { &listing.state };
        let counts = overview::tasks_by_state(scene.db)?;
        let mut found = tasks::in_state(scene.db, state, listing.q.trim(), listing.skip, Listing::ROWS + 1)?;
        let more = listing.trim(&mut found);
        let body = html! {
            .stack {
                form.inline method="post" action="/tasks" data-again {
                    .grow.keyed { input #capture name="title" required placeholder="Capture a task" aria-label="A new task" data-key="n" autocomplete="off"; (key("n")) }
                    button { "Add" }
                }
                nav.tabs aria-label="States" {
                    @for known in &scene.world.profile.tasks.states {
                        (tab(&format!("/tasks?state={}", encoded(&known.name)), &known.label, counts.of(&known.name), known.name == state, None))
                    }
                }
                @if found.is_empty() && counts.total() == 0 {
                    (empty(icon::LIST, "No tasks yet", html! { "Capture one above. Pull requests and threads that ask something of you become tasks by themselves." }))
                } @else {
                    .panel.list {
                        @for task in &found { (row(scene, task)) }
                        @if found.is_empty() { p.none { "No task here." } }
                        (listing.pager("/tasks", Listing::ROWS, more))
                    }
                }
            }
        };
        Ok(Page { actions: listing.search("/tasks", "Filter by title"), ..Page::of(Place::TASKS, body) })
    })
    .await
}

pub fn row(scene: Scene, task: &Task) -> Markup {
    let source = task.units.first().map_or(task.repo.as_str(), |unit| sluice_core::workflow::unit::reference(unit));
    let due = task.date("due").or(task.date("promised")).filter(|_| !task.closed);
    html! {
        a.row #{ "task-" (task.id) } data-row href={ "/tasks/" (task.id) } {
            (icon::state(if task.closed { "done" } else { "open" }))
            span.name.clip { (task.title) }
            span.about.clip { span.roomy { (source) } }
            @if task.props.contains_key("focus") { span.badge.wait { (icon(icon::STAR)) "Focus" } }
            @if let Some(priority) = task.text("priority") { span.badge.idle { (priority) } }
            @if let Some(due) = due {
                span.badge.(if due < scene.now { "bad" } else { "idle" }) {
                    "Due " (due.to_zoned_datetime(scene.world.zone.clone()).strftime("%b %-d"))
                }
            }
            span.cell.roomy { (ago(task.changed_at, scene.now)) }
        }
    }
}

#[derive(Deserialize)]
pub struct Captured {
    title: String,
}

pub async fn capture(State(app): State<App>, Form(Captured { title }): Form<Captured>) -> Result<Done, Failure> {
    api::capture(&app, NewTask { title, ..NewTask::default() }).await?;
    Ok(Done::saying("Captured in the inbox"))
}
