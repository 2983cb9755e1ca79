//! What is to be posted in the user's name, under the heading of whatever proposed it, and what last was.

use axum::extract::{Query, State};
use axum::response::Response;
use maud::html;
use sluice_engine::outbox::view::{self, DraftView};
use sluice_engine::store::drafts;

use super::{Listing, draft};
use crate::web::app::App;
use crate::web::html::frame::{Page, Place};
use crate::web::html::icon;
use crate::web::html::parts::{empty, section};

const SETTLED: u32 = 10;

pub async fn page(State(app): State<App>, Query(listing): Query<Listing>) -> Response {
    app.page(move |scene| {
        let mut unsettled: Vec<_> = drafts::unsettled(scene.db)?.into_iter().skip(listing.skip as usize).collect();
        let more = listing.trim(&mut unsettled);
        let mut groups: Vec<Vec<DraftView>> = Vec::new();
        for draft in unsettled {
            let draft = view::of(scene, draft)?;
            match groups.iter_mut().find(|group| (&group[0].group, &group[0].about) == (&draft.group, &draft.about)) {
                Some(group) => group.push(draft),
                None => groups.push(vec![draft]),
            }
        }
        let first = groups.first().map(|group| group[0].id);
        let list = |drafts: &[DraftView]| -> anyhow::Result<_> {
            let item = |draft: &DraftView| draft::item(scene, draft, first == Some(draft.id));
            Ok(html! { .panel.list { @for draft in drafts { (item(draft)?) } } })
        };
        let settled = view::settled(scene, SETTLED)?;
        let body = html! {
            @if groups.is_empty() {
                (empty(icon::SEND, "No drafts", html! { "Whatever an agent or a workflow wants to post in your name waits here first." }))
            }
            @for group in &groups { (section(&group[0].group, group[0].about.as_deref().unwrap_or_default(), list(group)?)) }
            @if more || listing.skip > 0 { .panel.list { (listing.pager("/outbox", Listing::ROWS, more)) } }
            @if !settled.is_empty() { (section("Sent or dropped", "", list(&settled)?)) }
        };
        Ok(Page::of(Place::OUTBOX, body))
    })
    .await
}
