//! What there is to see of one node: why it ran or waits, its attempts, and its files.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
use maud::{Markup, html};
use serde_json::Value;
use sluice_core::pipeline::front_matter;
use sluice_core::pipeline::record::Status;
use sluice_engine::run::papers::{Paper, Part, is_markdown};
use sluice_engine::run::view::{self, Attempt, NodeView, RunView};
use sluice_engine::store::Connection;

use super::{Drawing, millis};
use crate::terminal::figures::{self, dollars};
use crate::terminal::{inert_lines, is_activity};
use crate::web::html::icon::{self, icon};
use crate::web::html::parts::{badge, counted, document, notice, sentence, since, thousands, with_code};
use crate::web::html::{diff, markdown};

const START: Part = Part::Start(128 << 10);
const END: Part = Part::End(64 << 10);
const MOST_OUTPUTS: usize = 8;

pub struct Card<'a> {
    drawing: &'a Drawing,
    /// Among the drawing's nodes.
    pub place: usize,
    pub node: NodeView,
    /// Oldest first.
    pub attempts: Vec<Attempt>,
}

impl<'a> Card<'a> {
    pub fn read(db: &Connection, drawing: &'a Drawing, places: &[usize]) -> Result<Vec<Self>> {
        let (run, id) = (&drawing.run, |place: usize| drawing.nodes[place].shape.id.as_str());
        let only = if let [place] = places { Some(id(*place)) } else { None };
        let mut attempts: HashMap<&str, Vec<Attempt>> = places.iter().map(|place| (id(*place), Vec::new())).collect();
        for attempt in view::attempts(db, run.id, only)? {
            if let Some(own) = attempts.get_mut(attempt.node.as_str()) {
                own.push(attempt);
            }
        }
        let card = |&place: &usize| {
            let (node, attempts) =
                (drawing.nodes[place].in_full(db, run)?, attempts.remove(id(place)).unwrap_or_default());
            Ok(Self { drawing, place, node, attempts })
        };
        places.iter().map(card).collect()
    }

    fn state(&self) -> &'static str {
        self.drawing.state(&[self.place])
    }

    pub fn heading(&self, actions: Markup) -> Markup {
        let NodeView { shape, record } = &self.node;
        let last = self.attempts.last();
        let running = last.filter(|_| record.status == Status::Running);
        let worker = [shape.agent.as_deref().or(Some("command")), last.map(|attempt| attempt.model.as_str())];
        let facts =
            shape.phase.as_deref().into_iter().chain(worker.into_iter().flatten()).filter(|fact| !fact.is_empty());
        html! {
            .padded.stack {
                .inline { h2.clip { (shape.id) } (badge(self.state())) span.grow {} (actions) }
                .origin {
                    span { (facts.collect::<Vec<_>>().join(" · ")) }
                    @if let Some(attempt) = running { span { "for " (since(attempt.started_at, self.drawing.now)) } }
                    @if shape.agent.is_some() && last.is_some() { span { (format!("{:.0}% complete", record.completion_rate)) } }
                    @if !record.usage.is_zero() { span { (figures::usage(record.usage)) } }
                }
                (self.why())
                @if let Some(action) = running.and_then(|attempt| attempt.action.as_deref()).filter(|line| is_activity(line)) { p.mono.soft.clip { (action) } }
                @for note in &record.notes { .thread { p.text { (note) } } }
            }
        }
    }

    fn why(&self) -> Markup {
        let NodeView { shape, record } = &self.node;
        let upstream = shape.upstream.iter().map(|place| &self.drawing.nodes[*place as usize]);
        let awaited: Vec<_> =
            upstream.filter(|up| up.glance.status != Status::Success).map(|up| up.shape.id.as_str()).collect();
        let reason = record
            .reason
            .as_deref()
            .filter(|reason| !reason.is_empty())
            .map(|reason| inert_lines(&format!("{reason:.4000}")));
        // The later attempts at a piece of work were started by what the earlier ones lacked, and a node's very first
        // needs no reason.
        let ran = self
            .attempts
            .iter()
            .rev()
            .nth(record.resume_count as usize)
            .filter(|attempt| attempt.number > 1)
            .map(|attempt| attempt.why.as_str())
            .filter(|why| !why.is_empty());
        html! {
            @match (record.status, reason, ran) {
                (Status::Failed, Some(reason), _) => (notice("bad", html! { p.text { (sentence(&reason)) } })),
                (Status::Running | Status::Success, _, Some(why)) if self.state() != "skipped" => p.soft.text { span.faint { "Why it was due: " } (with_code(why)) },
                (_, Some(reason), _) => p.soft.text { (sentence(&reason)) },
                (Status::Blocked, None, _) if !awaited.is_empty() => p.soft {
                    "Waits for " (awaited[..awaited.len().min(5)].join(", "))
                    @if awaited.len() > 5 { " and " (thousands(awaited.len() as u64 - 5)) " more" } "."
                },
                _ => {},
            }
        }
    }

    pub fn outputs(&self) -> Markup {
        let (paths, edited) = (&self.node.shape.outputs, &self.node.record.edits);
        html! {
            @for path in paths.iter().take(MOST_OUTPUTS) {
                @match self.drawing.run.output(&self.node, path, START) {
                    Some(paper) => (output(&self.drawing.run, path, &paper)),
                    None if self.drawing.run.summary.isolated => p.faint { code { (path) } " is on the run's branch once it is written." },
                    None => p.faint { code { (path) } " is not there, or is not a plain file in the project." },
                }
            }
            @if paths.len() > MOST_OUTPUTS { p.faint { "And " (counted(paths.len() - MOST_OUTPUTS, "more output")) "." } }
            @if !edited.is_empty() {
                @let names: Vec<&str> = edited.keys().take(200).map(String::as_str).collect();
                (document(html! { "Edited " (counted(edited.len(), "file")) }, html! { pre.log { (names.join("\n")) } }))
            }
            @if paths.is_empty() && edited.is_empty() { p.faint { "It declares no output." } }
        }
    }

    pub fn changes(&self) -> Markup {
        let changed = |path: &String| {
            let now = self.drawing.run.output(&self.node, path, START)?;
            Some(document(caption(path, &now), change(&self.drawing.run, &self.node, path, &now, START)?))
        };
        let changes: Vec<_> = self.node.shape.outputs.iter().take(MOST_OUTPUTS).filter_map(changed).collect();
        html! {
            @for change in &changes { (change) }
            @if changes.is_empty() { p.faint { "No output differs from an earlier version." } }
        }
    }

    pub fn transcript(&self, attempt: u32) -> Markup {
        let Some(paper) = self.drawing.run.transcript(&self.node, attempt, END) else {
            return html! { p.faint { "Nothing was printed." } };
        };
        html! {
            figure.document {
                figcaption { "Transcript of attempt " (attempt) @if !paper.whole { " · its end; " code { "sluice logs" } " has it all" } }
                .scroll.tail tabindex="0" { pre.log { (paper.text.split('\t').map(inert_lines).collect::<Vec<_>>().join("\t")) } }
            }
        }
    }

    pub fn prompt(&self, attempt: u32) -> Markup {
        match self.drawing.run.prompt(&self.node, attempt, START) {
            Some(paper) => {
                document(caption(&format!("Prompt of attempt {attempt}"), &paper), html! { pre.log { (paper.text) } })
            }
            None => html! { p.faint { "No prompt was sent." } },
        }
    }

    /// `link` leads to an attempt's transcript.
    pub fn history(&self, link: &dyn Fn(u32) -> Option<String>) -> Markup {
        html! {
            @if self.node.shape.agent.is_some() { (self.curve()) }
            .document.list {
                @for attempt in self.attempts.iter().rev().take(50) {
                    a.row.top href=[link(attempt.number)] {
                        span.faint.number { "#" (attempt.number) }
                        span.grow.text {
                            (sentence(&format!("{:.300}", attempt.why)))
                            @if let Some(action) = attempt.action.as_ref().filter(|line| attempt.ended_at.is_some() || is_activity(line)) { br; span.faint { (inert_lines(&format!("{action:.300}"))) } }
                        }
                        span.faint.roomy { (attempt.model) }
                        @if !attempt.usage.is_zero() { span.cell.number { (dollars(attempt.usage.cost)) } }
                        span.cell.number { @if let Some(end) = attempt.ended_at { (millis(end.duration_since(attempt.started_at).as_millis().max(0) as u64)) } }
                    }
                }
                @if self.attempts.is_empty() { p.none { "It has not been started." } }
            }
        }
    }

    /// The completion that each attempt left, along the time that the attempts took.
    fn curve(&self) -> Markup {
        let mut worked = 0.0;
        let ended = self.attempts[self.attempts.len().saturating_sub(12)..].iter().filter_map(|attempt| {
            worked += attempt.ended_at?.duration_since(attempt.started_at).as_secs_f64().max(0.001);
            Some((worked, attempt.rate?))
        });
        let points: Vec<(f64, f64)> = [(0.0, 0.0)].into_iter().chain(ended).collect();
        let (x, y) =
            (|time: f64| format!("{:.1}%", 2.0 + 94.0 * time / worked), |rate: f64| (92.0 - rate * 0.72).round());
        html! {
            @if points.len() > 1 {
                svg.curve role="img" aria-label={ "Completion after each attempt:" @for (_, rate) in &points[1..] { (format!(" {rate:.0}%")) } } {
                    @for rate in [0.0, 100.0] { line.rule x1="0" x2="100%" y1=(y(rate)) y2=(y(rate)) {} }
                    @for step in points.windows(2) { line x1=(x(step[0].0)) y1=(y(step[0].1)) x2=(x(step[1].0)) y2=(y(step[1].1)) {} }
                    @for &(time, rate) in &points[1..] {
                        circle cx=(x(time)) cy=(y(rate)) r="3" {}
                        text x=(x(time)) y=(y(rate) - 8.0) { (format!("{rate:.0}%")) }
                    }
                }
            }
        }
    }
}

/// A file, rendered if it is Markdown, with its front matter set apart.
pub fn output(run: &RunView, path: &str, paper: &Paper) -> Markup {
    let body = html! {
        @if !paper.is_text {
            p.none { "Not text: " (counted(paper.bytes as usize, "byte")) }
        } @else if !is_markdown(path) {
            pre.log { (paper.text) }
        } @else if let Some((front, body)) = front_matter::split(&paper.text) {
            dl.front { @for (name, value) in front.entries() { (front_entry(name, value)) } }
            .prose { (markdown::render(body)) }
        } @else {
            .prose { (markdown::render(&paper.text)) }
        }
    };
    // A turn's report has an absolute path, most of which says nothing.
    let short = Path::new(path).strip_prefix(&run.folder.0).ok().and_then(Path::to_str);
    document(caption(short.unwrap_or(path), paper), body)
}

/// A list of tables, such as a plan's tasks, gets a line for each.
fn front_entry(name: &str, value: &Value) -> Markup {
    match value.as_array().filter(|entries| entries.iter().any(Value::is_object)) {
        Some(tables) => html! { .nested { dt { (name) } @for table in tables { dd { (spelled(table)) } } } },
        None => html! { div { dt { (name) } dd { (spelled(value)) } } },
    }
}

fn spelled(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(entries) if entries.is_empty() => "none".to_owned(),
        Value::Array(entries) => entries.iter().map(spelled).collect::<Vec<_>>().join(" · "),
        Value::Object(fields) => {
            fields.iter().map(|(name, value)| format!("{name}: {}", spelled(value))).collect::<Vec<_>>().join(" · ")
        }
        other => other.to_string(),
    }
}

pub fn patch(paper: &Paper) -> Markup {
    let body = if paper.text.is_empty() {
        html! { p.none { "No file has changed." } }
    } else {
        diff::unified(&paper.text)
    };
    document(caption("Changes on the run's branch", paper), body)
}

/// How an output differs from its last version, if it has one and does.
pub fn change(run: &RunView, node: &NodeView, path: &str, now: &Paper, part: Part) -> Option<Markup> {
    let earlier = run
        .earlier_output(node, path, part)
        .filter(|earlier| earlier.text != now.text && earlier.whole == now.whole)?;
    Some(diff::between(&earlier.text, &now.text))
}

fn caption(name: &str, paper: &Paper) -> Markup {
    html! {
        (icon(icon::FILE))
        span.clip { (name) }
        @if !paper.whole && paper.is_text { span.badge.wait { "only the start of " (thousands(paper.bytes >> 10)) " KiB" } }
    }
}
