//! When each node worked. Time in which nothing ran is left out, or a night's wait for an answer would fill the picture.

use jiff::Timestamp;
use maud::{Markup, html};
use sluice_core::pipeline::diagram::fold;

use super::{Drawing, Links, millis};
use crate::web::html::icon;
use crate::web::html::parts::thousands;

/// From and to, in milliseconds.
type Span = (i64, i64);

pub struct Timeline<'a> {
    drawing: &'a Drawing,
    /// Each node's attempts, in working time.
    spans: Vec<Vec<Span>>,
    critical: Vec<bool>,
    pub length: i64,
}

impl<'a> Timeline<'a> {
    pub fn of(drawing: &'a Drawing) -> Self {
        let span = |&(began, ended): &(Timestamp, Option<Timestamp>)| {
            let unended = if drawing.run.live { drawing.now } else { began };
            (began.as_millisecond(), ended.unwrap_or(unended).as_millisecond())
        };
        let mut spans: Vec<Vec<Span>> =
            drawing.nodes.iter().map(|node| node.spans.iter().map(span).collect()).collect();
        let length = close_gaps(spans.iter_mut().flatten().collect());
        let ends: Vec<_> = spans.iter().map(|own| own.last().map(|(_, end)| *end)).collect();
        let mut critical = vec![false; spans.len()];
        for node in fold::critical_path(&ends, |node| drawing.nodes[node].shape.upstream.iter().map(|up| *up as usize))
        {
            critical[node] = true;
        }
        Self { drawing, spans, critical, length }
    }

    pub fn legend() -> Markup {
        html! { span.aside { span.legend {} "critical path" } }
    }

    pub fn row(&self, group: &[usize], links: Links, chosen: Option<usize>) -> Markup {
        let (drawing, state) = (self.drawing, self.drawing.state(group));
        let mut spans: Vec<Span> = group.iter().flat_map(|node| self.spans[*node].iter().copied()).collect();
        if group.len() > 1 {
            spans = Vec::from_iter(spans.into_iter().reduce(|all, one| (all.0.min(one.0), all.1.max(one.1))));
        }
        let (critical, took) =
            (group.iter().any(|node| self.critical[*node]), spans.iter().map(|(from, to)| to - from).sum::<i64>());
        let share =
            |time: i64, least: f64| format!("{:.2}%", (time as f64 * 99.0 / self.length.max(1) as f64).max(least));
        let current = chosen.is_some_and(|node| group.contains(&node));
        html! {
            a.row href=[links(group)] data-row=(if group.len() == 1 { "follow" } else { "" }) aria-current=[current.then_some("true")] {
                (icon::state(state))
                span.name.clip { (drawing.label(group)) @if group.len() > 1 { span.faint { " ×" (thousands(group.len() as u64)) } } }
                svg.span.critical[critical].(icon::look(state).0) aria-hidden="true" {
                    @for (from, to) in &spans { rect x=(share(*from, 0.0)) width=(share(to - from, 1.0)) height="8" {} }
                }
                @if critical { span.unseen { "on the critical path" } }
                span.cell.number { @if !spans.is_empty() { (millis(took.unsigned_abs())) } }
            }
        }
    }
}

/// Moves spans back over the time in which none of them runs, and returns where the last then ends.
fn close_gaps(mut spans: Vec<&mut Span>) -> i64 {
    spans.sort_unstable();
    let (mut idle, mut reached) = (0, 0);
    for span in spans {
        idle += (span.0 - reached).max(0);
        // A clock that was set back can end an attempt before it began.
        let end = span.1.max(span.0);
        reached = reached.max(end);
        *span = (span.0 - idle, end - idle);
    }
    reached - idle
}

#[cfg(test)]
mod tests {
    #[test]
    fn idle_time_is_left_out_and_overlaps_are_kept() {
        let mut spans = [(900, 910), (100, 130), (110, 120), (950, 940)];
        assert_eq!(super::close_gaps(spans.iter_mut().collect()), 40);
        assert_eq!(spans, [(30, 40), (0, 30), (10, 20), (40, 40)]);
    }
}
