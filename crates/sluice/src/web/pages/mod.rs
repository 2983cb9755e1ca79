//! One module for each page, with the forms on it.

mod draft;
mod evidence;
pub mod gate;
mod history;
mod needs_you;
mod outbox;
pub mod run;
mod runs;
mod start;
mod task;
mod tasks;
mod unit;
mod workflow;
mod workflows;

use axum::Router;
use axum::extract::State;
use axum::response::Response;
use axum::routing::{get, post};
use maud::{Markup, html};
use serde::Deserialize;

use super::app::App;
use super::html::parts::{encoded, key, thousands};
use super::reply::Failure;

pub fn routes() -> Router<App> {
    Router::new()
        .route("/", get(needs_you::page))
        .route("/gates/{id}", post(gate::decide))
        .route("/runs", get(runs::page).post(start::start))
        .route("/runs/new", get(start::page))
        .route("/runs/{id}", get(run::page))
        .route("/runs/{id}/diff", get(run::diff))
        .route("/runs/{id}/report", get(run::report))
        .route("/runs/{id}/stop", post(run::stop))
        .route("/runs/{id}/continue", post(start::resume))
        .route("/runs/{id}/rerun", get(start::preview).post(start::rerun))
        .route("/outbox", get(outbox::page))
        .route("/outbox/{id}", post(draft::decide))
        .route("/workflows", get(workflows::page))
        .route("/workflows/{name}", get(workflow::page))
        .route("/plan/{id}", post(workflows::settle))
        .route("/pauses", post(workflows::pause))
        .route("/units", get(unit::list))
        .route("/units/{id}", get(unit::page))
        .route("/tasks", get(tasks::page).post(tasks::capture))
        .route("/tasks/{id}", get(task::page))
        .route("/tasks/{id}/{verb}", post(task::run_verb))
        .fallback(not_found)
}

async fn not_found(State(app): State<App>) -> Response {
    app.page(|_| Err(Failure::missing("page at this address").into())).await
}

/// Which part of a long list a page shows.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Listing {
    state: String,
    q: String,
    skip: u32,
}

impl Listing {
    const ROWS: u32 = 25;

    fn is_everything(&self) -> bool {
        self.state.is_empty() && self.q.is_empty() && self.skip == 0
    }

    /// Cuts a list down to one page, and says whether there was more.
    fn trim<T>(&self, rows: &mut Vec<T>) -> bool {
        rows.drain(rows.len().min(Self::ROWS as usize)..).len() > 0
    }

    /// Links to the rows before and after these.
    fn pager(&self, path: &str, rows: u32, more: bool) -> Markup {
        let at = |skip: u32| format!("{path}?state={}&q={}&skip={skip}", encoded(&self.state), encoded(&self.q));
        html! {
            @if self.skip > 0 { a.row.more data-row href=(at(self.skip.saturating_sub(rows))) { "Previous" } }
            @if more { a.row.more data-row href=(at(self.skip.saturating_add(rows))) { "More" } }
        }
    }

    fn search(&self, path: &str, label: &str) -> Markup {
        html! {
            form.search action=(path) role="search" {
                input type="hidden" name="state" value=(self.state);
                input #filter name="q" value=(self.q) placeholder=(label) aria-label=(label) data-key="/" autocomplete="off";
                (key("/"))
            }
        }
    }
}

fn tab(address: &str, label: &str, count: usize, current: bool, digit: Option<u8>) -> Markup {
    html! {
        a href=(address) data-key=[digit] aria-current=[current.then_some("true")] {
            (label)
            @if count > 0 { span.number { (thousands(count as u64)) } }
        }
    }
}
