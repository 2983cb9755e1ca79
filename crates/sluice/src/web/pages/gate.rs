//! A gate as an item in a list: what it asks, what it takes to decide, and the decision.

use anyhow::Result;
use axum::Form;
use axum::extract::{Path, State};
use jiff::Timestamp;
use maud::{Markup, html};
use serde::Deserialize;
use sluice_core::digest::Digest;
use sluice_core::draft::Draft;
use sluice_core::gate::{GateIntent, GateKind, GateStatus};
use sluice_engine::gate::{self, Decision};
use sluice_engine::outbox;
use sluice_engine::store::gates::{self, Gate};
use sluice_engine::world::Scene;

use super::draft;
use super::evidence::Gatherer;
use crate::web::app::App;
use crate::web::html::icon::{self, icon};
use crate::web::html::markdown;
use crate::web::html::parts::{ago, capitalised, key, until, with_code};
use crate::web::reply::{Done, Failure};

pub fn items(scene: Scene, gates: &[Gate], first_open: bool) -> Result<Markup> {
    let mut gatherer = Gatherer::default();
    Ok(
        html! { @for (place, gate) in gates.iter().enumerate() { (item(scene, gate, &mut gatherer, first_open && place == 0)?) } },
    )
}

pub fn countdown(end: Option<Timestamp>, now: Timestamp) -> Markup {
    html! {
        @if let Some(end) = end { span.badge.busy { (icon(icon::CLOCK)) span { span.roomy { "Goes ahead " } "in " (until(end, now)) } } }
    }
}

fn item(scene: Scene, gate: &Gate, gatherer: &mut Gatherer, open: bool) -> Result<Markup> {
    let request = &gate.request;
    // Named by its subject, so that it stays open, with what was typed, when a newer gate takes its place.
    let id = format!("gate-{}", Digest::of(&request.subject).short());
    let (shape, tone) = match request.kind {
        GateKind::Question => (icon::QUESTION, "wait"),
        GateKind::Approval | GateKind::Trust | GateKind::Step => (icon::SHIELD, "wait"),
        GateKind::Draft | GateKind::Post => (icon::SEND, "idle"),
        GateKind::Plan => (icon::BOLT, "idle"),
        GateKind::Proposal => (icon::MERGE, "idle"),
    };
    let lead = html! { span.badge.kind.(tone) { (icon(shape)) span.roomy { (capitalised(request.kind.into())) } } };
    if let Some(draft) = Draft::id_in(&request.subject) {
        return draft::item(scene, &outbox::view::show(scene, draft)?, open);
    }
    let (evidence, ask) = (gatherer.gather(scene, gate)?, request.ask.trim());
    let (title, details) = ask.split_once('\n').unwrap_or((ask, ""));
    Ok(html! {
        details.item #(id) name="items" data-row open[open] {
            summary.row {
                (lead)
                span.name.clip { (with_code(title.trim_end_matches(':'))) }
                span.about.clip { @if !title.contains(evidence.source()) { span.gist.roomy { (evidence.source()) } } }
                (countdown(request.release_at, scene.now))
                span.cell.roomy { (ago(gate.opened_at, scene.now)) }
            }
            .stack {
                (evidence.links(scene)?)
                @if !details.is_empty() { .prose.asked { (markdown::render(details)) } }
                (evidence.documents())
                (form(gate, &id, &evidence.version()))
            }
        }
    })
}

fn form(gate: &Gate, id: &str, version: &str) -> Markup {
    let intents = &gate.request.intents;
    let (written, first) = (intents.iter().find(|intent| intent.answer), intents.first());
    let first_with = |wanted: fn(&GateIntent) -> bool| intents.iter().find(|intent| !intent.answer && wanted(intent));
    let approves = first_with(|intent| intent.status == GateStatus::Approved);
    let refuses = first_with(|intent| matches!(intent.status, GateStatus::Rejected | GateStatus::Dismissed));
    html! {
        form.stack method="post" action={ "/gates/" (gate.id) } data-version={ (gate.id) "-" (version) } {
            input #{ (id) "-version" } type="hidden" name="version" value=(version);
            @if let Some(intent) = written {
                @let what = if intent.status == GateStatus::Answered { "Your answer" } else { "Guidance, if any" };
                .keyed { textarea #{ (id) "-text" } name="text" aria-label=(what) placeholder=(what) data-key="w" {} (key("w")) }
            }
            .inline {
                @for intent in intents {
                    @let shortcut = [(approves, "a"), (refuses, "x")].into_iter().find(|(one, _)| *one == Some(intent)).map(|(_, key)| key);
                    button.primary[first == Some(intent)] name="intent" value=(intent.name) data-key=[shortcut] data-sends[written == Some(intent)] {
                        (intent.label)
                        @if let Some(shortcut) = shortcut { (key(shortcut)) }
                        @if written == Some(intent) { kbd aria-hidden="true" { "Ctrl ↵" } }
                    }
                }
            }
        }
    }
}

#[derive(Deserialize)]
pub struct Decided {
    intent: String,
    version: String,
    text: Option<String>,
}

pub async fn decide(State(app): State<App>, Path(id): Path<i64>, Form(form): Form<Decided>) -> Result<Done, Failure> {
    let settled = app.work(move |world, store| {
        // Reading files and asking git must not hold the store's write lock. A gate's own version never changes.
        let current =
            world.read(store, |scene| Ok(Gatherer::default().gather(scene, &still_open(scene, id)?)?.version()))?;
        if form.version != current {
            return Err(Failure::changed("This").into());
        }
        world.write(store, |scene| {
            let gate = still_open(scene, id)?;
            let intent = gate.request.intents.iter().find(|intent| intent.name == form.intent);
            let text = form.text.filter(|text| !text.trim().is_empty()).map(|text| text.replace("\r\n", "\n"));
            let text = match (intent, text) {
                (Some(intent), None) if intent.answer => Err(Failure::refused("Write something first."))?,
                (Some(intent), Some(_)) if !intent.answer && intent.status == GateStatus::Approved => {
                    Err(Failure::refused(format!(
                        "“{}” would leave out what you wrote. Send it, or clear it.",
                        intent.label
                    )))?
                }
                (intent, text) => text.filter(|_| intent.is_some_and(|intent| intent.answer)),
            };
            gate::decide(scene, Decision { gate: id, intent: &form.intent, text: text.as_deref(), version: None })
        })
    });
    Ok(Done::saying(capitalised(settled.await?.status.into())))
}

pub fn still_open(scene: Scene, id: i64) -> Result<Gate> {
    let gate = gates::get(scene.db, id)?.ok_or_else(|| Failure::missing(format_args!("gate {id}")))?;
    match gate.status {
        GateStatus::Open => Ok(gate),
        status => Err(Failure::new(axum::http::StatusCode::CONFLICT, format!("gate {id} is already {status}")).into()),
    }
}
