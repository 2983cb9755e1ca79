//! Every run, the latest first, wherever it was started.

use axum::extract::{Query, State};
use axum::response::Response;
use jiff::Timestamp;
use maud::{Markup, html};
use sluice_core::pipeline::record::Status;
use sluice_core::workflow::unit::reference;
use sluice_engine::run::view::RunView;
use sluice_engine::store::runs;

use super::{Listing, tab};
use crate::terminal::figures::dollars;
use crate::web::app::App;
use crate::web::html::frame::{Page, Place};
use crate::web::html::icon;
use crate::web::html::parts::{ago, empty, key, since, thousands};
use crate::web::run::{millis, progress, title};

const TABS: [(&str, &str); 5] =
    [("", "All"), ("running", "Running"), ("waiting", "Waiting"), ("failed", "Failed"), ("success", "Succeeded")];

pub async fn page(State(app): State<App>, Query(listing): Query<Listing>) -> Response {
    app.page(move |scene| {
        let mut found = runs::matching(scene.db, &listing.state, listing.q.trim(), listing.skip, Listing::ROWS + 1)?;
        let more = listing.trim(&mut found);
        let body = html! {
            @if found.is_empty() && listing.is_everything() {
                (empty(icon::GRAPH, "No runs yet", html! { "Start one here, or with " code { "sluice run" } " in any project. Both show up live." }))
            } @else {
                .stack {
                    nav.tabs aria-label="Status" {
                        @for (state, label) in TABS { (tab(&format!("/runs?state={state}"), label, 0, listing.state == state, None)) }
                    }
                    .panel.list {
                        @if found.is_empty() { p.none { "No run matches." } }
                        @for run in found { (row(&run.into(), scene.now)) }
                        (listing.pager("/runs", Listing::ROWS, more))
                    }
                }
            }
        };
        let actions = html! { (listing.search("/runs", "Filter by name")) a.button.primary href="/runs/new" data-key="n" { "New run" (key("n")) } };
        Ok(Page { actions, ..Page::of(Place::RUNS, body) })
    })
    .await
}

pub fn row(run: &RunView, now: Timestamp) -> Markup {
    let (summary, folder) = (&run.summary, run.project.file_name().unwrap_or_default().to_string_lossy());
    let (done, all) =
        (summary.counts.get(&Status::Success).copied().unwrap_or_default(), summary.counts.values().sum::<usize>());
    html! {
        a.row #{ "run-" (run.id) } data-row href={ "/runs/" (run.id) } {
            (icon::state(&run.status.to_string()))
            span.name.clip { (title(run)) }
            span.about.clip { span.roomy { (run.unit.as_deref().map_or(&*folder, reference)) } }
            span.cell.roomy { (progress(&summary.counts)) }
            span.cell.start.number { @if all > 0 { (thousands(done as u64)) "/" (thousands(all as u64)) } }
            span.cell.number.spare { @if summary.used.cost > 0.0 { (dollars(summary.used.cost)) } }
            span.cell.number.spare { @if run.live { (since(run.started_at, now)) } @else { (millis(summary.millis)) } }
            span.cell { (ago(run.started_at, now)) }
        }
    }
}
