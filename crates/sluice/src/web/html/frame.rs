//! What surrounds every page: the navigation, the title bar and the list of keys.

use anyhow::Result;
use axum::http::StatusCode;
use maud::{DOCTYPE, Markup, html};
use sluice_core::task::INBOX;
use sluice_engine::run::view;
use sluice_engine::store::overview;
use sluice_engine::world::Scene;

use super::icon::{self, icon};
use super::parts::{capitalised, empty, key, sentence, thousands};
use crate::web::assets;
use crate::web::reply::Failure;

#[derive(Clone, Copy, PartialEq)]
pub struct Place {
    pub name: &'static str,
    pub path: &'static str,
    keys: &'static str,
    shape: &'static str,
}

impl Place {
    pub const NEEDS_YOU: Self = Self { name: "Needs you", path: "/", keys: "g n", shape: icon::INBOX };
    pub const RUNS: Self = Self { name: "Runs", path: "/runs", keys: "g r", shape: icon::GRAPH };
    pub const OUTBOX: Self = Self { name: "Outbox", path: "/outbox", keys: "g o", shape: icon::SEND };
    pub const WORKFLOWS: Self = Self { name: "Workflows", path: "/workflows", keys: "g w", shape: icon::BOLT };
    pub const TASKS: Self = Self { name: "Tasks", path: "/tasks", keys: "g t", shape: icon::LIST };
}

const KEYS: [(&str, &str); 12] = [
    ("Next, previous", "j k"),
    ("Approve", "a"),
    ("Write an answer", "w"),
    ("Edit", "e"),
    ("Dismiss or reject", "x"),
    ("Send what you typed", "Ctrl ↵"),
    ("Leave a field", "Esc"),
    ("New run or task", "n"),
    ("Rerun a node", "r"),
    ("A node's tabs", "1 5"),
    ("Filter", "/"),
    ("Up a level", "u"),
];

pub struct Page {
    pub status: StatusCode,
    pub place: Option<Place>,
    pub title: String,
    /// Follows the title.
    pub badge: Markup,
    pub actions: Markup,
    pub body: Markup,
    pub wide: bool,
    /// The stream that says when to draw it again.
    pub live: String,
}

impl Page {
    pub fn of(place: Place, body: Markup) -> Self {
        Self::below(place, place.name, body)
    }

    pub fn below(place: Place, title: &str, body: Markup) -> Self {
        let (badge, actions, live) = (html! {}, html! {}, "/live".to_owned());
        Self {
            status: StatusCode::OK,
            place: Some(place),
            title: title.to_owned(),
            badge,
            actions,
            body,
            wide: false,
            live,
        }
    }

    pub fn of_failure(Failure { status, message }: Failure) -> Self {
        let title = if status == StatusCode::NOT_FOUND { "Not found" } else { "This cannot be shown" };
        let body = empty(icon::ALERT, title, html! { span.text { (sentence(&message)) } });
        Self { status, place: None, ..Self::below(Place::NEEDS_YOU, title, body) }
    }

    pub fn framed(self, Scene { db, .. }: Scene) -> Result<Markup> {
        let gates = overview::open_gates_by_kind(db)?;
        let places = [
            (Place::NEEDS_YOU, gates.total()),
            (Place::RUNS, view::live(db)?.len()),
            (Place::OUTBOX, overview::unsettled_drafts_by_status(db)?.total()),
            (Place::WORKFLOWS, 0),
            (Place::TASKS, overview::tasks_in(db, INBOX)?),
        ];
        Ok(html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { @if gates.total() > 0 { "(" (gates.total()) ") " } (self.title) " · sluice" }
                    link rel="icon" href=(assets::address("icon.svg"));
                    link rel="stylesheet" href=(assets::address("cockpit.css"));
                    script type="module" src=(assets::address("cockpit.js")) {}
                }
                body {
                    div #app data-live=(self.live) {
                        (self.side(&places))
                        main { (self.bar()) .content.wide[self.wide] { (self.body) } }
                    }
                    p #offline role="alert" hidden { "sluice is not answering. Reconnecting…" }
                    p #toast role="status" {}
                    (keys(&places))
                }
            }
        })
    }

    fn side(&self, places: &[(Place, usize)]) -> Markup {
        html! {
            header.side { div {
                a.brand href="/" { img src=(assets::address("icon.svg")) width="20" height="20" alt=""; "sluice" }
                nav aria-label="Pages" {
                    @for &(place, count) in places {
                        a href=(place.path) data-key=(place.keys) aria-current=[(self.place == Some(place)).then_some("page")] {
                            (icon(place.shape))
                            (place.name)
                            @if count > 0 { span.count.urgent[place == Place::NEEDS_YOU] { (thousands(count as u64)) } }
                        }
                    }
                }
                footer { button type="button" data-opens="keys" data-key="?" { "Keyboard shortcuts" (key("?")) } }
            } }
        }
    }

    fn bar(&self) -> Markup {
        html! {
            .bar {
                @if let Some(place) = self.place.filter(|place| place.name != self.title) {
                    a.up href=(place.path) data-key="u" { (place.name) }
                }
                h1.clip { (self.title) }
                (self.badge)
                .actions { (self.actions) }
            }
        }
    }
}

fn keys(places: &[(Place, usize)]) -> Markup {
    html! {
        dialog #keys aria-labelledby="keys-title" closedby="any" {
            h2 #keys-title { "Keyboard shortcuts" }
            dl.keys {
                @for (does, keys) in places.iter().map(|(place, _)| (place.name, place.keys)).chain(KEYS) {
                    div { dt { (does) } dd { @for key in keys.split(' ') { kbd { (capitalised(key)) } } } }
                }
            }
        }
    }
}
