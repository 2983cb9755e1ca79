//! Events as a timeline.

use anyhow::Result;
use maud::{Markup, html};
use sluice_engine::store::events::{self, Event, Filter};
use sluice_engine::world::Scene;

use crate::web::html::parts::{ago, capitalised, first_line};

pub const EVENTS: u32 = 30;

pub fn of_units(scene: Scene, units: &[String]) -> Result<Markup> {
    let each = units.iter().map(|unit| events::newest(scene.db, Filter { unit: Some(unit), workflow: None }, EVENTS));
    let mut events = each.collect::<Result<Vec<_>>>()?.concat();
    events.sort_by_key(|event| -event.id);
    events.truncate(EVENTS as usize);
    Ok(html! {
        .panel.list {
            @for event in &events { .row { (line(scene, event, telling_key(event))) } }
            @if events.is_empty() { p.none { "Nothing has happened yet." } }
        }
    })
}

/// An event's key, unless it is only an id.
fn telling_key(event: &Event) -> &str {
    let is_commit = event.key.len() >= 40 && event.key.bytes().all(|byte| byte.is_ascii_hexdigit());
    match event.kind.as_str() {
        "comment" | "review" | "check" | "message" | "classified" => "",
        _ if is_commit => &event.key[..7],
        _ if event.unit.ends_with(&event.key) => "",
        _ => &event.key,
    }
}

pub fn line(scene: Scene, event: &Event, subject: &str) -> Markup {
    let kind = event.kind.trim_start_matches("verb_").trim_start_matches("workflow_").replace(['_', '.'], " ");
    let was = if event.kind.starts_with("verb_") { "was " } else { "" };
    html! {
        span.name.clip { (capitalised(&kind)) }
        span.about.clip title=(format!("{:.1000}", event.data)) {
            (format!("{subject:.60}"))
            @if !event.data.is_empty() { @if !subject.is_empty() { " · " } (was) (format!("{:.200}", first_line(&event.data))) }
        }
        span.cell { (ago(event.at, scene.now)) }
    }
}
