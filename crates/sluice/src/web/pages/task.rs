//! One task: what it holds, what happened to it, and the verbs that move it.

use anyhow::Result;
use axum::Form;
use axum::extract::{Path, State};
use axum::response::Response;
use maud::{Markup, html};
use sluice_core::task::Task;
use sluice_core::task::item::Item;
use sluice_core::workflow::tasks::{Actor, Verb};
use sluice_core::workflow::unit::reference;
use sluice_engine::store::{gates, items, tasks};
use sluice_engine::task::verb::{Order, Outcome};
use sluice_engine::task::{self, caller};
use sluice_engine::world::Scene;

use super::{gate, history, unit};
use crate::terminal::figures::{minute, property};
use crate::web::app::App;
use crate::web::html::frame::{Page, Place};
use crate::web::html::parts::{encoded, key, section};
use crate::web::html::{icon, markdown};
use crate::web::reply::{Done, Failure};

/// The verbs that are always on show.
const KEYS: [(&str, &str); 7] = [
    ("next", "n"),
    ("done", "d"),
    ("schedule", "s"),
    ("hand-to", "h"),
    ("focus", "f"),
    ("wake", "r"),
    ("dismiss", "t"),
];

pub async fn page(State(app): State<App>, Path(id): Path<String>) -> Response {
    app.page(move |scene| {
        let task = task::find(scene.db, &id).map_err(|_| Failure::missing("such task"))?;
        let units: Vec<String> = [task.unit()].into_iter().chain(task.units.iter().cloned()).collect();
        let open = units.iter().map(|unit| gates::open_on_unit(scene.db, unit)).collect::<Result<Vec<_>>>()?.concat();
        let asks = items::of_units(scene.db, &task.units)?;
        let mut kin = tasks::merged_into(scene.db, &task.id)?;
        for other in tasks::related(scene.db, &task.id)?.iter().chain(&task.merged_into) {
            kin.extend(tasks::get(scene.db, other)?);
        }
        let rules = &scene.world.profile.tasks;
        let verbs = rules.verbs.iter().filter(|verb| verb.from.contains(&task.state) && verb.by.contains_key(&Actor::Person));
        let body = html! {
            .split {
                .sections {
                    @if !open.is_empty() { .panel.list { (gate::items(scene, &open, true)?) } }
                    (self::verbs(&task, verbs.collect()))
                    @if !task.notes.trim().is_empty() { (section("Notes", "", html! { .panel.prose { (markdown::render(&task.notes)) } })) }
                    @if !asks.is_empty() { (section("Asked", "", html! { .panel.list { @for item in &asks { (ask(item)) } } })) }
                    @if !kin.is_empty() {
                        (section("Related and merged", "", html! { .panel.list { @for other in &kin { (super::tasks::row(scene, other)) } } }))
                    }
                    (unit::turns(scene, &units)?)
                    (section("Timeline", "", history::of_units(scene, &units)?))
                }
                (properties(scene, &task))
            }
        };
        let state = rules.state(&task.state).map_or(&task.state, |state| &state.label);
        Ok(Page { badge: html! { span.badge.idle { (state) } }, ..Page::below(Place::TASKS, &task.title, body) })
    })
    .await
}

fn verbs(task: &Task, verbs: Vec<&Verb>) -> Markup {
    let address = |verb: &Verb| format!("/tasks/{}/{}", task.id, encoded(&verb.name));
    let shortcut = |verb: &Verb| KEYS.iter().find(|(name, _)| *name == verb.name).map(|(_, key)| *key);
    let buttons = |common: bool| {
        html! {
            @for verb in verbs.iter().filter(|verb| shortcut(verb).is_some() == common) {
                @let opens = (!verb.arguments().is_empty()).then(|| format!("verb-{}", verb.name));
                button #{ "do-" (verb.name) } type=[opens.as_ref().map(|_| "button")] data-opens=[&opens]
                    formaction=[opens.is_none().then(|| address(verb))] title=(verb.summary) data-key=[shortcut(verb)] {
                    (verb.label)
                    @if let Some(shortcut) = shortcut(verb) { (key(shortcut)) }
                }
            }
        }
    };
    html! {
        .stack {
            form.stack method="post" {
                .inline { (buttons(true)) }
                details.fold { summary { "More" } .inline { (buttons(false)) } }
            }
            @for verb in verbs.iter().filter(|verb| !verb.arguments().is_empty()) {
                details.editor #{ "verb-" (verb.name) } name="verbs" {
                    summary { (verb.label) }
                    form.panel.padded.stack method="post" action=(address(verb)) {
                        p.soft { (verb.summary) }
                        @for name in verb.arguments() { (argument(name)) }
                        .inline { button.primary { (verb.label) } }
                    }
                }
            }
        }
    }
}

fn argument(name: &str) -> Markup {
    let date = "2031-06-01, or +2d";
    let (label, example) = match name {
        "on_activity" => {
            return html! { label.inline { input type="checkbox" name=(name) value="true"; "Or when something happens on it" } };
        }
        "until" => ("Until", date),
        "resurface" => ("Look again on", date),
        "by" => ("Promise it by", date),
        "on" => ("Who it waits on", "github:login, slack:U0123"),
        "task" => ("The other task", "t-3f9a"),
        "set" => ("Set it to", ""),
        _ => return html! {},
    };
    html! { label.field { span { (label) } input name=(name) placeholder=(example) autocomplete="off"; } }
}

fn ask(Item { ask, .. }: &Item) -> Markup {
    html! {
        .row {
            (icon::state(if ask.is_open() { "open" } else { "done" }))
            span.grow.text { (ask.summary) }
            span.faint {
                @if let Some(resolution) = ask.resolution { (resolution) }
                @else if !ask.waits_on.is_empty() { "waits on " (ask.waits_on.join(", ")) }
            }
        }
    }
}

fn properties(scene: Scene, task: &Task) -> Markup {
    let zone = &scene.world.zone;
    html! {
        dl.panel.padded.facts {
            dt { "id" } dd { a.link.mono href=(unit::address(&task.unit())) { (task.id) } }
            @if !task.repo.is_empty() { dt { "repository" } dd { (task.repo) } }
            @for unit in &task.units { dt { "holds" } dd { a.link href=(unit::address(unit)) { (reference(unit)) } } }
            @for (name, written) in &task.props {
                dt { (name.replace('_', " ")) }
                dd title={ "Set by: " (written.by) } { (property(&written.value, zone)) }
            }
            @if let Some(until) = task.wake.and_then(|wake| wake.until) { dt { "returns" } dd { (minute(until, zone)) } }
            @if task.wake.is_some_and(|wake| wake.on_activity) { dt { "returns" } dd { "on activity" } }
            dt { "created" } dd { (minute(task.created_at, zone)) }
        }
    }
}

pub async fn run_verb(
    State(app): State<App>,
    Path((id, verb)): Path<(String, String)>,
    Form(mut given): Form<Vec<(String, String)>>,
) -> Result<Done, Failure> {
    // A field left empty is an argument left out, except where empty is how a value is cleared.
    given.retain(|(name, text)| name == "set" || !text.trim().is_empty());
    let outcome = app.work(move |world, store| {
        world.write(store, |scene| Order::typed(scene, &verb, &id, &given, caller())?.run(scene, None))
    });
    Ok(Done::saying(match outcome.await? {
        Outcome::Changed => "Task updated",
        Outcome::Unchanged => "That changed nothing",
        Outcome::Proposed(_) => "Proposed, and waiting for your approval",
    }))
}
