//! `/metrics`, in Prometheus's text format.

use std::fmt::Display;

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use sluice_core::gate::GateKind;
use sluice_core::workflow::facts::Provider;
use sluice_engine::store::ledger;
use sluice_engine::store::overview::{self, Tally};
use sluice_engine::sweep;
use strum::VariantNames;

use super::app::App;
use super::reply::Failure;

pub async fn serve(State(app): State<App>) -> Result<impl IntoResponse, Failure> {
    let text = app.read(|scene| {
        let (db, today, profile) = (scene.db, scene.today()?, &scene.world.profile);
        let (used, limit) = (overview::usage_since(db, today)?, scene.world.config.workflows.budget_per_day_usd);
        let states: Vec<&str> = profile.tasks.states.iter().map(|state| state.name.as_str()).collect();
        let sweeps = sweep::view::overview(scene)?;
        let failing =
            sweeps.services.iter().map(|service| (service.provider.to_string(), service.health.error.iter().count()));
        Ok([
            by(
                "gates_open",
                "Gates that wait on a person.",
                "kind",
                GateKind::VARIANTS,
                overview::open_gates_by_kind(db)?,
            ),
            by("tasks", "Tasks.", "state", &states, overview::tasks_by_state(db)?),
            by(
                "runs",
                "Runs, as they were last recorded.",
                "status",
                &["running", "waiting", "interrupted", "failed", "success"],
                overview::runs_by_status(db)?,
            ),
            by(
                "drafts",
                "Drafts that are not yet sent or dropped.",
                "status",
                &["held", "queued", "sending", "failed"],
                overview::unsettled_drafts_by_status(db)?,
            ),
            by(
                "provider_failing",
                "1 while a service cannot be read.",
                "provider",
                Provider::VARIANTS,
                Tally(failing.collect()),
            ),
            one(
                "last_sweep_timestamp_seconds",
                "When the last sweep was; 0 before the first.",
                sweeps.swept_at.map_or(0, |time| time.as_second()),
            ),
            one("today_tokens", "Tokens used since local midnight.", used.tokens),
            one("today_cost_usd", "Spent since local midnight.", used.cost),
            one(
                "today_workflow_cost_usd",
                "The part of that which workflows started.",
                ledger::automatic_cost_since(db, today)?,
            ),
            one("today_workflow_limit_usd", "What workflows may spend in a day.", limit),
            one("profile_problems", "Workflows, intents and overlays that do not load.", profile.broken.len()),
        ]
        .concat())
    });
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text.await?))
}

fn heading(name: &str, help: &str) -> String {
    format!("# HELP sluice_{name} {help}\n# TYPE sluice_{name} gauge\n")
}

fn one(name: &str, help: &str, value: impl Display) -> String {
    format!("{}sluice_{name} {value}\n", heading(name, help))
}

/// Every known word gets a line, since a series that vanishes at zero breaks alerts.
fn by(name: &str, help: &str, label: &str, words: &[&str], tally: Tally) -> String {
    let line = |word: &&str| {
        let quoted = word.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        format!("sluice_{name}{{{label}=\"{quoted}\"}} {}\n", tally.of(word))
    };
    heading(name, help) + &words.iter().map(line).collect::<String>()
}
