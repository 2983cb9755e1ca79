//! The home page: every decision that waits, then what is running and what it costs.

use anyhow::Result;
use axum::extract::{Query, State};
use axum::response::Response;
use maud::{Markup, html};
use sluice_core::gate::GateKind;
use sluice_engine::store::gates::{self, Gate};
use sluice_engine::store::{ledger, overview};
use sluice_engine::world::Scene;
use sluice_engine::{run, sweep};

use super::{Listing, gate, runs, workflows};
use crate::terminal::figures::{dollars, tokens};
use crate::web::app::App;
use crate::web::html::frame::{Page, Place};
use crate::web::html::icon;
use crate::web::html::parts::{empty, gauge, section};

/// Each is drawn with its documents, so that moving to it needs no request.
const GATES: u32 = 20;

pub async fn page(State(app): State<App>, Query(listing): Query<Listing>) -> Response {
    app.page(move |scene| {
        let mut open = gates::all_open(scene.db)?;
        open.sort_by_key(urgency);
        let rest = open.get(listing.skip as usize..).unwrap_or_default();
        let shown = &rest[..rest.len().min(GATES as usize)];
        let mut live = run::view::live(scene.db)?;
        live.sort_by_key(|run| run.id);
        let running = html! {
            .panel.list.narrow {
                @for run in live.iter().take(Listing::ROWS as usize) { (runs::row(run, scene.now)) }
                @if live.is_empty() { p.none { "Nothing is running." } }
            }
        };
        let body = html! {
            @if let Some(trouble) = workflows::trouble(scene, &sweep::view::overview(scene)?) { (trouble) }
            @if open.is_empty() {
                (empty(icon::TICK, "Nothing needs you", html! { "Questions, approvals and drafts appear here as they come up." }))
            } @else {
                .panel.list { (gate::items(scene, shown, true)?) (listing.pager("/", GATES, shown.len() < rest.len())) }
            }
            .split { (section("Running", "", running)) (spend(scene)?) }
        };
        Ok(Page::of(Place::NEEDS_YOU, body))
    })
    .await
}

/// First what will go ahead by itself, then what holds up an agent, then what keeps other people waiting.
fn urgency(gate: &Gate) -> impl Ord + use<> {
    let rank = match gate.request.kind {
        GateKind::Question | GateKind::Approval | GateKind::Trust => 0,
        GateKind::Draft | GateKind::Post => 1,
        GateKind::Step | GateKind::Plan => 2,
        GateKind::Proposal => 3,
    };
    (gate.request.release_at.unwrap_or(jiff::Timestamp::MAX), rank, gate.id)
}

fn spend(scene: Scene) -> Result<Markup> {
    let (today, limit) = (scene.today()?, scene.world.config.workflows.budget_per_day_usd);
    let (automatic, all) = (ledger::automatic_cost_since(scene.db, today)?, overview::usage_since(scene.db, today)?);
    let tone = match automatic / limit {
        ..0.8 => "good",
        ..1.0 => "wait",
        _ => "bad",
    };
    let body = html! {
        .panel.padded.stack {
            p { span.spend.number { (dollars(all.cost)) } span.faint { " · " (tokens(all.tokens)) " tokens" } }
            (gauge(&[(tone, automatic)], limit))
            p.faint { "By workflows: " span.soft.strong { (dollars(automatic)) } " of " (dollars(limit)) }
        }
    };
    Ok(section("Spent today", "", body))
}
