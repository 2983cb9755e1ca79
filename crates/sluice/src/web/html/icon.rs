//! The icons, drawn on a grid of 16, and the look of each word that names a state.

use maud::{Markup, html};

pub const INBOX: &str = "M2 9l1.8-5.5h8.4L14 9v4H2zM2 9h3.5l1 1.5h3l1-1.5H14";
pub const GRAPH: &str = "M1.5 6h4v4h-4zM10.5 2h4v4h-4zM10.5 10h4v4h-4zM5.5 8H8M10.5 4H8v8h2.5";
pub const SEND: &str = "M14 2L2 6.5l5 2.5 2.5 5zM14 2L7 9";
pub const BOLT: &str = "M9 1.5L3 9h4.5L7 14.5 13 7H8.5z";
pub const LIST: &str = "M2 4.5l1.3 1.3L5.5 3M2 11.5l1.3 1.3L5.5 10M8.5 4.5H14M8.5 11.5H14";
pub const FILE: &str = "M3.5 2h5.5l3.5 3.5V14h-9zM9 2v3.5h3.5";
pub const QUESTION: &str = "M2 3h12v8.5H7.5L4.5 14v-2.5H2zM5 6h6M5 8.5h3.5";
pub const SHIELD: &str = "M8 1.8l5.2 1.9v4c0 3-2 5.3-5.2 6.5-3.2-1.2-5.2-3.5-5.2-6.5v-4zM5.8 8l1.6 1.6 2.8-3";
pub const MERGE: &str = "M4 2v12M4 4c0 4 3 5 8 5M10 6.5L12.5 9 10 11.5";
pub const STAR: &str = "M8 2l1.8 3.9 4.2.5-3.1 2.9.8 4.2L8 11.4l-3.7 2.1.8-4.2L2 6.4l4.2-.5z";

macro_rules! ringed {
    ($inside:literal) => {
        concat!("M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2z", $inside)
    };
}

pub const TICK: &str = ringed!("M5.5 8.2l1.8 1.8 3.2-3.6");
pub const CROSS: &str = ringed!("M6 6l4 4M10 6l-4 4");
pub const CLOCK: &str = ringed!("M8 5v3.2l2 1.2");
pub const ALERT: &str = ringed!("M8 5v3.5M8 10.9v.1");
const PLAY: &str = ringed!("M7 6v4l3-2z");
const PAUSE: &str = ringed!("M6.6 6v4M9.4 6v4");
const DASH: &str = ringed!("M5.8 8h4.4");
const RING: &str = ringed!("");

pub fn icon(shape: &str) -> Markup {
    html! { svg.icon viewBox="0 0 16 16" aria-hidden="true" { path d=(shape) {} } }
}

/// The class that colours a state, and a shape that tells it without colour. Runs, nodes, drafts and plan items share
/// these, so that a word looks the same wherever it stands.
pub fn look(state: &str) -> (&'static str, &'static str) {
    match state {
        "success" | "sent" | "done" | "true" | "on" | "applies" => ("good", TICK),
        "running" | "run" | "sending" | "queued" | "started" => ("busy", PLAY),
        "waiting" | "gated" | "partial" | "held" | "asked" | "paused" => ("wait", PAUSE),
        "failed" | "broken" | "false" => ("bad", CROSS),
        "interrupted" | "blocked" | "skipped" | "dropped" | "off" | "does not apply" => ("idle", DASH),
        _ => ("idle", RING),
    }
}

pub fn state(state: &str) -> Markup {
    let (tone, shape) = look(state);
    html! { svg.icon.toned.(tone) viewBox="0 0 16 16" role="img" aria-label=(state) { path d=(shape) {} } }
}
