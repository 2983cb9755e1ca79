//! A draft as an item in a list: what it will post, where and why, and what can be done with it.

use anyhow::Result;
use axum::Form;
use axum::extract::{Path, State};
use maud::{Markup, html};
use serde::Deserialize;
use sluice_core::draft::delivery::Status;
use sluice_engine::outbox::decide;
use sluice_engine::outbox::view::{self, DraftView};
use sluice_engine::world::Scene;

use super::{gate, unit, workflows};
use crate::web::app::App;
use crate::web::html::diff;
use crate::web::html::icon::{self, icon};
use crate::web::html::parts::{ago, badge, capitalised, document, first_line, key, notice, outside_link, sentence};
use crate::web::reply::{Done, Failure};

const LONGEST_DIFF: usize = 128 << 10;

pub fn item(scene: Scene, draft: &DraftView, open: bool) -> Result<Markup> {
    let id = format!("draft-{}", draft.id);
    Ok(html! {
        details.item #(id) name="items" data-row open[open] {
            summary.row {
                span.badge.kind.idle { (icon(icon::SEND)) (capitalised(&draft.delivery.to_string())) }
                span.name.clip { (draft.target) }
                span.about.clip { span.gist { (format!("{:.160}", draft.push.as_ref().map_or(first_line(&worded(draft)), |push| &push.title))) } }
                @if draft.status != Status::Held { (badge(&draft.status.to_string())) }
                (gate::countdown(draft.release_at, scene.now))
                span.cell.roomy { (ago(draft.settled_at.unwrap_or(draft.created_at), scene.now)) }
            }
            form.stack method="post" action={ "/outbox/" (draft.id) } data-version={ (id) "-" (draft.version) } {
                input #{ (id) "-version" } type="hidden" name="version" value=(draft.version);
                .origin {
                    a.link href=(unit::address(&draft.unit)) { (draft.label) }
                    @if let Some(workflow) = &draft.workflow { a.link href=(workflows::address(workflow)) { (workflow) } }
                    @if let Some(url) = &draft.url { (outside_link(url, "See the post")) }
                }
                @if !draft.why.is_empty() && draft.why != draft.text { p.soft.text { (draft.why) } }
                @if !draft.reason.is_empty() {
                    (notice(if draft.status == Status::Failed { "bad" } else { "idle" }, sentence(&draft.reason)))
                }
                @if draft.dry_run { (notice("idle", "This is a dry run, so it is never posted.")) }
                @if !draft.status.is_settled() { (unit::thread(scene, &draft.posts_on)?) }
                (post(draft))
                (controls(draft, &id))
            }
        }
    })
}

/// Its text, with each mention as the name that readers will see.
fn worded(draft: &DraftView) -> String {
    let named = |text: String, person: &view::Person| {
        text.replace(&format!("@{{{}}}", person.key), &format!("@{}", person.name))
    };
    draft.mentions.iter().fold(draft.text.clone(), named)
}

/// Plain text and not rendered Markdown, which could hide where a link leads.
fn post(draft: &DraftView) -> Markup {
    let caption = html! {
        (icon(icon::SEND))
        span { (capitalised(&draft.action)) @if draft.status != Status::Sent { ", in your name" } }
    };
    let body = html! {
        .list {
            @if !draft.text.is_empty() { p.prose.text.words { (worded(draft)) } }
            @if let Some(reaction) = &draft.reaction { p.prose { ":" (reaction) ":" } }
            @for comment in &draft.comments {
                .prose { p.mono.faint { (comment.path) ":" (comment.line) } p.text { (comment.text) } }
            }
            @if let Some(push) = &draft.push {
                @if draft.editable { p.prose.strong { (push.title) } }
                @if push.diff.len() > LONGEST_DIFF { p.none { "This is only the start. " code { "sluice outbox show " (draft.id) } " has the whole diff." } }
                (diff::unified(&push.diff[..push.diff.floor_char_boundary(LONGEST_DIFF)]))
            }
        }
    };
    html! { .preview.only-words[draft.push.is_none() && draft.comments.is_empty()] { (document(caption, body)) } }
}

fn controls(draft: &DraftView, id: &str) -> Markup {
    let open = matches!(draft.status, Status::Held | Status::Queued | Status::Failed);
    html! {
        @if open && draft.editable {
            details.editor #{ (id) "-editor" } {
                summary { "Edit" }
                textarea #{ (id) "-text" } name="text" aria-label="The text to post" { "\n" (draft.text) }
            }
        }
        @if open {
            .inline {
                @if draft.status != Status::Queued {
                    button.primary name="action" value="approve" data-key="a" data-sends {
                        (if draft.status == Status::Failed { "Retry" } else { "Approve and send" }) (key("a"))
                    }
                }
                @if draft.editable {
                    button.unless-editing type="button" data-opens={ (id) "-editor" } data-key="e" { "Edit" (key("e")) }
                    button.if-editing name="action" value="save" data-sends { "Save for later" }
                }
                button name="action" value="discard" data-key="x" { "Discard" (key("x")) }
            }
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Approve,
    Save,
    Discard,
}

#[derive(Deserialize)]
pub struct Decided {
    action: Action,
    version: String,
    text: Option<String>,
}

pub async fn decide(State(app): State<App>, Path(id): Path<i64>, Form(form): Form<Decided>) -> Result<Done, Failure> {
    let said = app.work(move |world, store| {
        world.write(store, |scene| {
            let draft = view::show(scene, id)?;
            if draft.version != form.version {
                return Err(Failure::changed("This draft").into());
            }
            // A browser changes line ends by itself, which is no edit.
            let edited =
                form.text.filter(|text| !text.lines().eq(draft.text.lines())).map(|text| text.replace("\r\n", "\n"));
            match (form.action, edited) {
                (Action::Approve, text) => decide::approve(scene, id, None, text.as_deref()).map(|_| "Approved"),
                (Action::Save, Some(text)) => {
                    decide::edit(scene, id, None, &text).map(|_| "Saved. It waits for your approval.")
                }
                (Action::Save, None) => Ok("Nothing was changed"),
                (Action::Discard, _) => decide::discard(scene, id).map(|_| "Discarded"),
            }
        })
    });
    said.await.map(Done::saying)
}
