//! A run as one HTML file, which needs no server, runs no script and loads nothing.

use anyhow::Result;
use jiff::Timestamp;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sluice_engine::run::view::RunView;
use sluice_engine::store::Connection;

use super::assets::STYLE;
use super::html::parts::{badge, counted, notice};
use super::run::node::Card;
use super::run::{Drawing, Timeline, title};

const MOST_CARDS: usize = 200;

/// Prompts and transcripts hold more of a project than its artifacts do, so they are shared only when asked for.
pub fn draw(db: &Connection, run: RunView, now: Timestamp, transcripts: bool) -> Result<Markup> {
    let drawing = &Drawing::read(db, run, now)?;
    let (run, timeline) = (&drawing.run, Timeline::of(drawing));
    let mut shown: Vec<usize> = (0..drawing.nodes.len()).collect();
    shown.sort_by_cached_key(|node| drawing.rank(*node));
    shown.truncate(MOST_CARDS);
    shown.sort_unstable();
    let anchor = |group: &[usize]| {
        drawing
            .foremost(group.iter().copied().filter(|node| shown.binary_search(node).is_ok()))
            .map(|node| format!("#node-{node}"))
    };
    Ok(html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title(run)) " · sluice" }
                style { (PreEscaped(STYLE)) }
            }
            body.report { main {
                .bar {
                    h1.clip { (title(run)) }
                    (badge(&run.status.to_string()))
                    .actions.faint { "As of " (drawing.now.strftime("%F %R UTC")) }
                }
                .content {
                    (drawing.figures(&timeline))
                    (drawing.graph(&anchor, None))
                    section.panel.list.timeline aria-label="Timeline" {
                        .row { h2.grow { "Timeline" } (Timeline::legend()) }
                        @for group in &drawing.folded.groups { (timeline.row(group, &anchor, None)) }
                    }
                    @for node in Card::read(db, drawing, &shown)? { (card(&node, transcripts)) }
                    @if drawing.nodes.len() > MOST_CARDS {
                        (notice("idle", format!("This leaves out the cards of {}. Those that failed or wait were put in first.", counted(drawing.nodes.len() - MOST_CARDS, "node"))))
                    }
                }
            } }
        }
    })
}

fn card(card: &Card, transcripts: bool) -> Markup {
    html! {
        section.panel.node #{ "node-" (card.place) } {
            (card.heading(html! {}))
            @if !card.attempts.is_empty() || card.node.record.done.is_some() {
                .padded.stack {
                    (card.outputs())
                    details.fold { summary { (counted(card.attempts.len(), "attempt")) } .stack { (card.history(&|_| None)) } }
                    @if transcripts {
                        @let last = card.node.record.dispatches;
                        details.fold { summary { "The last prompt and transcript" } .stack { (card.prompt(last)) (card.transcript(last)) } }
                    }
                }
            }
        }
    }
}
