//! Draws a laid-out diagram. Colours are attributes, so the picture needs no style sheet and any can override them.

use std::fmt::Write;

use super::layout::{CARD_HEIGHT, MARGIN, Spot, layout};
use super::{Arrow, ArrowKind, Card, Diagram};

const LINE: &str = "#7d8590";

pub(super) fn draw(diagram: &Diagram) -> String {
    let (loops, forward): (Vec<&Arrow>, Vec<&Arrow>) =
        diagram.arrows.iter().partition(|arrow| matches!(arrow.kind, ArrowKind::Loop { .. }));
    let width = |card: &Card| 24.0 + f64::max(columns(&card.label) * 7.9, columns(&card.note) * 6.1);
    let widths: Vec<f64> = diagram.cards.iter().map(width).collect();
    let placed = layout(&widths, &forward.iter().map(|arrow| (arrow.from, arrow.to)).collect::<Vec<_>>());

    let (width, height, title) = (placed.width, placed.height, escape(&diagram.title));
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"graph\" width=\"{width:.0}\" height=\"{height:.0}\" \
         viewBox=\"0 0 {width:.0} {height:.0}\" font-family=\"ui-monospace, Menlo, monospace\">\n<title>{title}</title>\n\
         <marker id=\"head\" viewBox=\"0 0 8 8\" refX=\"8\" refY=\"4\" markerWidth=\"7\" markerHeight=\"7\" orient=\"auto\">\
         <path d=\"M0 0L8 4L0 8z\" fill=\"{LINE}\"/></marker>\n"
    );
    for (arrow, route) in forward.iter().zip(&placed.routes) {
        svg += &line(&through(route), &arrow.kind);
    }
    for arrow in loops {
        svg += &line(&over(placed.cards[arrow.from], placed.cards[arrow.to]), &arrow.kind);
    }
    for (card, spot) in diagram.cards.iter().zip(&placed.cards) {
        let shape = shape(card, spot);
        let _ = match &card.link {
            Some(link) => writeln!(svg, "<a href=\"{}\">{shape}</a>", escape(link)),
            None => writeln!(svg, "{shape}"),
        };
    }
    svg + "</svg>"
}

/// How many cells of a monospaced font a text may take.
fn columns(text: &str) -> f64 {
    text.chars().map(|c| if c >= '\u{1100}' { 2.0 } else { 1.0 }).sum()
}

fn through(route: &[Spot]) -> String {
    let mut path = String::new();
    for step in route.windows(2) {
        let (from, to) = (step[0], step[1]);
        let (verb, start) = (if path.is_empty() { 'M' } else { 'L' }, from.x + from.width);
        let bend = (start + to.x) / 2.0;
        let _ =
            write!(path, "{verb}{start:.0} {0:.0}C{bend:.0} {0:.0} {bend:.0} {1:.0} {2:.0} {1:.0}", from.y, to.y, to.x);
    }
    path
}

/// An arch from the top of one card back to the top of another.
fn over(from: Spot, to: Spot) -> String {
    let top = |spot: Spot| (spot.x + spot.width / 2.0, spot.y - CARD_HEIGHT / 2.0);
    let ((x1, y1), (x2, y2)) = (top(from), top(to));
    let peak = y1.min(y2) - MARGIN;
    format!("M{x1:.0} {y1:.0}C{x1:.0} {peak:.0} {x2:.0} {peak:.0} {x2:.0} {y2:.0}")
}

fn line(path: &str, kind: &ArrowKind) -> String {
    let (class, dashes, title) = match kind {
        ArrowKind::Dependency => ("dependency", "none", String::new()),
        ArrowKind::Gate(when) => ("gate", "6 4", format!("<title>{}</title>", escape(when))),
        ArrowKind::Loop { max } => ("loop", "2 3", format!("<title>up to {max} passes</title>")),
    };
    format!(
        "<path class=\"arrow {class}\" d=\"{path}\" fill=\"none\" stroke=\"{LINE}\" stroke-width=\"1.3\" \
         stroke-dasharray=\"{dashes}\" marker-end=\"url(#head)\">{title}</path>\n"
    )
}

fn shape(card: &Card, Spot { x, y, width }: &Spot) -> String {
    let state = card.state.as_deref().unwrap_or_default();
    let (fill, stroke) = match state {
        "success" => ("#dafbe1", "#1a7f37"),
        "running" => ("#ddf4ff", "#0969da"),
        "gated" | "partial" => ("#fff8c5", "#9a6700"),
        "failed" => ("#ffebe9", "#cf222e"),
        _ => ("#f6f8fa", LINE),
    };
    let (state, label, note) = (escape(state), escape(&card.label), escape(&card.note));
    let (top, left, radius) = (y - CARD_HEIGHT / 2.0, x + 12.0, if card.is_command { 2 } else { 12 });
    format!(
        "<g class=\"card {state}\"><rect x=\"{x:.0}\" y=\"{top:.0}\" width=\"{width:.0}\" height=\"{CARD_HEIGHT}\" \
         rx=\"{radius}\" fill=\"{fill}\" stroke=\"{stroke}\"/>\
         <text class=\"label\" x=\"{left:.0}\" y=\"{:.0}\" font-size=\"13\" fill=\"#1f2328\">{label}</text>\
         <text class=\"note\" x=\"{left:.0}\" y=\"{:.0}\" font-size=\"10\" fill=\"#59636e\">{note}</text></g>",
        top + 20.0,
        top + 36.0,
    )
}

fn escape(text: &str) -> String {
    let text = text.replace(char::is_control, " ");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
