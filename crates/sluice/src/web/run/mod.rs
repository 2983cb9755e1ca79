//! Draws a run, for its page and for its report: the figures, the graph, the timeline and a node's card.

pub mod node;
mod timeline;

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use maud::{Markup, PreEscaped, html};
use sluice_core::pipeline::diagram::fold::{self, Folded};
use sluice_core::pipeline::diagram::{Arrow, ArrowKind, Card, Diagram};
use sluice_core::pipeline::record::{Status, Verdict};
use sluice_engine::run::outline::{Glance, Outline};
use sluice_engine::run::view::RunView;
use sluice_engine::store::Connection;

pub use self::timeline::Timeline;
use super::html::icon;
use super::html::parts::{counted, gauge, thousands};
use crate::terminal::figures::{self, dollars, tokens};

/// The order in which nodes deserve a look.
const ATTENTION: [Status; 8] = {
    use Status::*;
    [Failed, Partial, Running, Gated, Ready, Pending, Blocked, Success]
};
/// A graph this many cards long can be shrunk to the window and still be read.
const FITTING_DEPTH: usize = 8;

pub struct Drawing {
    pub run: RunView,
    pub nodes: Vec<Outline>,
    pub folded: Folded,
    pub now: Timestamp,
}

/// Where a node, or a group by its first node, leads.
pub type Links<'a> = &'a dyn Fn(&[usize]) -> Option<String>;

impl Drawing {
    pub fn read(db: &Connection, run: RunView, now: Timestamp) -> Result<Self> {
        let nodes = Outline::all(db, &run)?;
        let families: Vec<u32> = nodes.iter().map(|node| node.shape.family).collect();
        let edges = nodes
            .iter()
            .enumerate()
            .flat_map(|(to, node)| node.shape.upstream.iter().map(move |from| (*from as usize, to)));
        let folded = fold::fold(&families, &edges.collect::<Vec<_>>());
        Ok(Self { run, nodes, folded, now })
    }

    pub fn rank(&self, node: usize) -> usize {
        ATTENTION.iter().position(|status| *status == self.nodes[node].glance.status).unwrap_or_default()
    }

    /// The node that most deserves a look; of those that succeeded, the last.
    pub fn foremost(&self, nodes: impl Iterator<Item = usize>) -> Option<usize> {
        let done = |node: usize| self.nodes[node].glance.status == Status::Success;
        nodes.min_by_key(|node| (self.rank(*node), if done(*node) { usize::MAX - node } else { *node }))
    }

    fn label(&self, group: &[usize]) -> String {
        match group {
            [node] => self.nodes[*node].shape.id.clone(),
            _ => fold::pattern(group.iter().map(|node| self.nodes[*node].shape.id.as_str())),
        }
    }

    fn state(&self, group: &[usize]) -> &'static str {
        match self.foremost(group.iter().copied()).map(|node| &self.nodes[node]) {
            Some(node) if group.len() == 1 => state(node.glance),
            node => node.map_or(Status::Pending, |node| node.glance.status).into(),
        }
    }

    pub fn graph(&self, links: Links, chosen: Option<usize>) -> Markup {
        let card = |group: &Vec<usize>| {
            let mark = if chosen.is_some_and(|node| group.binary_search(&node).is_ok()) { " chosen" } else { "" };
            Card {
                label: self.label(group),
                // Padded, so that a card keeps its width, and the graph its shape, as the note changes.
                note: format!("{:18}", self.note(group)),
                state: Some(format!("{}{mark}", self.state(group))),
                link: links(group),
                ..Card::default()
            }
        };
        let arrows = self.folded.edges.iter().map(|&(from, to)| Arrow { from, to, kind: ArrowKind::Dependency });
        let cards = self.folded.groups.iter().map(card).collect();
        let svg = Diagram { title: format!("The graph of {}", self.run.name), cards, arrows: arrows.collect() }.svg();
        html! { .panel { .canvas.fits[self.folded.depth <= FITTING_DEPTH] tabindex="0" { (PreEscaped(svg.unwrap_or_default())) } } }
    }

    fn note(&self, group: &[usize]) -> String {
        let count = |status| group.iter().filter(|node| self.nodes[**node].glance.status == status).count() as u64;
        let [node] = group else {
            let failed =
                Some(count(Status::Failed)).filter(|failed| *failed > 0).map(|failed| format!(", {failed} failed"));
            let (done, all) = (thousands(count(Status::Success)), thousands(group.len() as u64));
            return format!("{done} of {all} done{}", failed.unwrap_or_default());
        };
        let node = &self.nodes[*node];
        match (state(node.glance), node.glance.completion_rate) {
            ("success", _) if node.glance.millis > 0 => format!("success · {}", millis(node.glance.millis)),
            (state @ ("running" | "partial" | "failed"), rate) if rate > 0.0 && node.shape.agent.is_some() => {
                format!("{state} · {rate:.0}%")
            }
            (state, _) => state.to_owned(),
        }
    }

    pub fn figures(&self, timeline: &Timeline) -> Markup {
        let mut counts = BTreeMap::new();
        self.nodes.iter().for_each(|node| *counts.entry(node.glance.status).or_default() += 1);
        let (summary, done) = (&self.run.summary, counts.get(&Status::Success).copied().unwrap_or_default());
        html! {
            .stack {
                dl.figures {
                    div { dt { "Done" } dd { (thousands(done as u64)) small { " of " (counted(self.nodes.len(), "node")) } } }
                    div { dt { "Working time" } dd { (millis(timeline.length.unsigned_abs())) } }
                    div { dt { "Cost" } dd { (dollars(summary.used.cost)) @if let Some(limit) = summary.limits.cost { small { " of " (dollars(limit)) } } } }
                    div { dt { "Tokens" } dd { (tokens(summary.used.tokens)) } }
                    div { dt { "Pipeline" } dd.params { (self.run.pipeline) @for (name, value) in &self.run.invocation.params { small { " " (name) "=" (format!("{value:.40}")) } } } }
                }
                (progress(&counts))
            }
        }
    }
}

/// A turn's run is named by a bare number, which says little without its intent.
pub fn title(run: &RunView) -> String {
    if run.unit.is_some() { format!("{}/{}", run.pipeline, run.name) } else { run.name.clone() }
}

pub fn progress(counts: &BTreeMap<Status, usize>) -> Markup {
    let shown = [Status::Success, Status::Failed, Status::Partial, Status::Gated, Status::Running];
    let share = |status: Status| (icon::look(status.into()).0, counts.get(&status).copied().unwrap_or_default() as f64);
    gauge(&shown.map(share), counts.values().sum::<usize>() as f64)
}

fn state(Glance { status, verdict, .. }: Glance) -> &'static str {
    if verdict == Some(Verdict::Skipped) { "skipped" } else { status.into() }
}

pub fn millis(length: u64) -> String {
    if length < 1000 { format!("{length}ms") } else { figures::time(Duration::from_millis(length)) }
}
