//! The units, and for one of them what each workflow makes of it, term by term.

use anyhow::Result;
use axum::extract::{Path, Query, State};
use axum::response::Response;
use maud::{Markup, html};
use serde::Deserialize;
use sluice_core::workflow::facts::{self, FactSet, Provider};
use sluice_core::workflow::unit::{Unit, reference};
use sluice_engine::provider::{self, PROVIDERS};
use sluice_engine::store::{links, pauses, pulls, turns};
use sluice_engine::sweep::explain::{Explanation, explain};
use sluice_engine::sweep::view;
use sluice_engine::world::Scene;

use super::{Listing, history, tab, workflows};
use crate::web::app::App;
use crate::web::html::frame::{Page, Place};
use crate::web::html::icon;
use crate::web::html::parts::{ago, encoded, first_line, outside_link, section, sentence, with_code};
use crate::web::reply::Failure;

const MESSAGES: usize = 3;

pub fn address(unit: &str) -> String {
    format!("/units/{}", encoded(unit))
}

/// The workflow that the person came from, which is explained first.
#[derive(Deserialize)]
pub struct Interest {
    #[serde(default)]
    workflow: String,
}

pub async fn list(
    State(app): State<App>,
    Query(listing): Query<Listing>,
    Query(Interest { workflow }): Query<Interest>,
) -> Response {
    app.page(move |scene| {
        let (shown, wanted) = (listing.state.parse().unwrap_or(Provider::Github), listing.q.trim().to_lowercase());
        let mut units = provider::units(scene, shown, &FactSet::from_iter([facts::unit::LABEL.fact()]))?;
        units.retain(|unit| [&unit.id, unit.label()].iter().any(|name| name.to_lowercase().contains(&wanted)));
        units.drain(..units.len().min(listing.skip as usize));
        let more = listing.trim(&mut units);
        let body = html! {
            .stack {
                nav.tabs aria-label="Providers" {
                    @for (provider, _) in PROVIDERS { (tab(&format!("/units?state={provider}"), plural(*provider), 0, *provider == shown, None)) }
                }
                .panel.list {
                    @for unit in &units {
                        a.row data-row href={ (address(&unit.id)) "?workflow=" (encoded(&workflow)) } {
                            span.name.clip { (unit.label()) }
                            span.about.clip { (reference(&unit.id)) }
                        }
                    }
                    @if units.is_empty() { p.none { "None is open." } }
                    (listing.pager("/units", Listing::ROWS, more))
                }
            }
        };
        Ok(Page { actions: listing.search("/units", "Filter"), ..Page::below(Place::WORKFLOWS, "Units", body) })
    })
    .await
}

pub fn plural(provider: Provider) -> &'static str {
    match provider {
        Provider::Github => "Pull requests",
        Provider::Slack => "Threads",
        Provider::Task => "Tasks",
        Provider::Session => "Sessions",
        Provider::Workspace => "Workspaces",
    }
}

pub async fn page(
    State(app): State<App>,
    Path(id): Path<String>,
    Query(Interest { workflow }): Query<Interest>,
) -> Response {
    app.page(move |scene| {
        let unit = provider::unit(scene, &id, &FactSet::all())?.ok_or_else(|| Failure::missing(format_args!("unit `{id}`")))?;
        let mut items = view::stored(scene)?;
        items.retain(|item| item.unit == unit.id);
        let mut explanations = explain(scene, &unit, &items, None)?;
        explanations.sort_by_key(|explained| (explained.workflow != workflow, explained.items.is_empty()));
        let explained = html! { .panel.list { @for one in &explanations { (explanation(one, one.workflow == workflow)) } } };
        let body = html! {
            @if !items.is_empty() { (section("Plan", "", workflows::plan(&items))) }
            (section("Workflows", "why each does or does not apply", explained))
            (self::turns(scene, std::slice::from_ref(&unit.id))?)
            (section("Timeline", "", history::of_units(scene, std::slice::from_ref(&unit.id))?))
            (section("Facts", "those that have a value", fact_list(scene, &unit)))
        };
        let actions = html! {
            @if let Some(link) = links::get(scene.db, &unit.id)? { (outside_link(&link.url, "Open it")) }
            @if let Some(task) = sluice_engine::task::of_unit(scene.db, &unit.id)? { a.button href={ "/tasks/" (task.id) } { "Its task" } }
            (workflows::pause_button(Some(&unit.id), pauses::all(scene.db)?.holds_unit(&unit.id)))
        };
        Ok(Page { actions, ..Page::below(Place::WORKFLOWS, unit.label(), body) })
    })
    .await
}

fn explanation(Explanation { workflow, summary, items, misses, conditions, .. }: &Explanation, open: bool) -> Markup {
    let gist = items.first().map(|item| &item.reason).or(misses.first().map(|miss| &miss.reason));
    html! {
        details.item #{ "why-" (workflow) } name="items" data-row open[open] {
            summary.row {
                (icon::state(if misses.is_empty() { "applies" } else { "does not apply" }))
                span.name.clip.column { (workflow) }
                span.about.clip { span.gist.roomy { (with_code(gist.map_or("the next sweep plans it", String::as_str))) } }
            }
            .stack {
                a.link href=(workflows::address(workflow)) { (summary) }
                .document.list.terms {
                    @for term in conditions {
                        .row {
                            (icon::state(term.holds.map_or("unknown", |holds| if holds { "true" } else { "false" })))
                            code.grow { (term.text) }
                            span.grow.faint.text { (term.account.strip_prefix(&format!("`{}` ", term.text)).unwrap_or(&term.account)) }
                        }
                    }
                }
                // The terms that are false are in the list above.
                @for miss in misses.iter().filter(|miss| conditions.iter().all(|term| !miss.reason.contains(&term.account))) {
                    p.soft { (sentence(&miss.reason)) @if let Some(help) = &miss.help { span.faint { ": " (with_code(help)) } } }
                }
            }
        }
    }
}

fn fact_list(scene: Scene, unit: &Unit) -> Markup {
    let declared = scene.world.profile.vocabulary.iter();
    let given =
        declared.filter_map(|(fact, about)| Some((about, unit.facts.value(fact).filter(|value| !value.is_zero())?)));
    html! { dl.panel.padded.facts.mono { @for (about, value) in given { dt title=(about.meaning) { (about.name) } dd { (format!("{:.400}", value.to_string())) } } } }
}

/// The section of these units' turns, if they have any.
pub fn turns(scene: Scene, units: &[String]) -> Result<Markup> {
    let mut turns = units.iter().map(|unit| turns::of_unit(scene.db, unit)).collect::<Result<Vec<_>>>()?.concat();
    turns.sort_by_key(|turn| -turn.id);
    let list = html! {
        .panel.list {
            @for turn in turns.iter().take(Listing::ROWS as usize) {
                a.row href=[turn.run.map(|run| format!("/runs/{run}"))] {
                    span.name { (turn.key()) }
                    span.about.clip { (first_line(&turn.outcome)) }
                    span.faint { (turn.state) }
                    span.cell { (ago(turn.moved_at, scene.now)) }
                }
            }
        }
    };
    Ok(html! { @if !turns.is_empty() { (section("Turns", "", list)) } })
}

/// The last things said in a thread or on a pull request.
pub fn thread(scene: Scene, unit: &str) -> Result<Markup> {
    let mut said = provider::slack::messages(scene, unit)?;
    let notes = pulls::get(scene.db, unit)?.into_iter().flat_map(|stored| stored.tracked.pull.notes);
    said.extend(notes.filter(|note| !note.text.is_empty()).map(|note| (note.author, note.at, note.text)));
    said.sort_by_key(|(_, time, _)| *time);
    Ok(html! {
        @if !said.is_empty() {
            .thread {
                @for (author, time, text) in &said[said.len().saturating_sub(MESSAGES)..] {
                    div {
                        p.faint { span.soft.strong { (author) } " " (ago(*time, scene.now)) }
                        p.text { (format!("{text:.600}")) @if text.chars().nth(600).is_some() { "…" } }
                    }
                }
            }
        }
    })
}
