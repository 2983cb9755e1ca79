//! What a person can do with a draft. `version` is the one that they saw, where the face knows it.

use anyhow::Result;
use sluice_core::diagnostic::{Diagnostic, Problems};
use sluice_core::draft::delivery::{Dropped, Status};
use sluice_core::draft::{Draft, text};
use sluice_core::gate::GateStatus;

use super::approval;
use crate::gate::{self, Decision};
use crate::secrets;
use crate::store::{drafts, gates};
use crate::world::Scene;

/// Approves it, with `text` in place of its own.
pub fn approve(scene: Scene, id: i64, version: Option<&str>, text: Option<&str>) -> Result<Draft> {
    let draft = changeable(scene, id, version, "approved", &[Status::Held, Status::Failed])?;
    let draft = match text.filter(|text| *text != draft.post.text) {
        Some(text) => edit(scene, id, None, text)?,
        None => draft,
    };
    settle(scene, draft, true)
}

/// Replaces its text. It then waits for approval, even if it had one.
pub fn edit(scene: Scene, id: i64, version: Option<&str>, text: &str) -> Result<Draft> {
    let mut draft = changeable(scene, id, version, "edited", &[Status::Held, Status::Queued, Status::Failed])?;
    reword(&mut draft, text)?;
    if draft.progress.barred.is_none() {
        draft.progress.hold("");
    }
    approval::save(scene, &mut draft)?;
    Ok(draft)
}

/// Tries a failed draft again. One that may have been posted is looked for first.
pub fn retry(scene: Scene, id: i64) -> Result<Draft> {
    settle(scene, changeable(scene, id, None, "retried", &[Status::Failed])?, true)
}

pub fn discard(scene: Scene, id: i64) -> Result<Draft> {
    settle(scene, changeable(scene, id, None, "discarded", &[Status::Held, Status::Queued, Status::Failed])?, false)
}

/// Goes through the draft's gate, if it has one, so that the decision is recorded like any other.
fn settle(scene: Scene, mut draft: Draft, approved: bool) -> Result<Draft> {
    let gate = gates::open_on(scene.db, &draft.subject())?;
    let mut intents = gate.iter().flat_map(|gate| gate.request.intents.iter().map(|intent| (gate.id, intent)));
    if let Some((gate, intent)) = intents.find(|(_, intent)| (intent.status == GateStatus::Approved) == approved) {
        gate::decide(scene, Decision { gate, intent: &intent.name, text: None, version: None })?;
        return find(scene, draft.id, None);
    }
    match approved {
        true => release(&mut draft)?,
        false => draft.progress.discard(Dropped::Discarded, "discarded"),
    }
    approval::save(scene, &mut draft)?;
    Ok(draft)
}

pub(super) fn release(draft: &mut Draft) -> Result<()> {
    if let Some(flaw) = draft.post.flaw().filter(|_| draft.progress.barred.is_none()) {
        return refuse(format!("draft {} cannot be posted: {flaw}", draft.id), "change it with `sluice outbox edit`");
    }
    draft.progress.release();
    Ok(())
}

pub(super) fn reword(draft: &mut Draft, text: &str) -> Result<()> {
    let (id, post) = (draft.id, &mut draft.post);
    if !post.has_words() {
        return refuse(format!("draft {id} is a {}, which has no text", post.delivery), "approve it or discard it");
    }
    // The words are how a post with no marker is found.
    if draft.progress.doubt_since.is_some() {
        return refuse(
            format!("draft {id} may have been posted as it is"),
            "retry it, which looks first, or discard it",
        );
    }
    if secrets::mask(text) != text {
        return refuse("the text holds a token or a password".to_owned(), "take it out");
    }
    post.text = text::typed(post.service(), text);
    post.flaw().map_or(Ok(()), |flaw| refuse(format!("that cannot be posted: {flaw}"), "the draft is unchanged"))
}

pub(super) fn find(scene: Scene, id: i64, version: Option<&str>) -> Result<Draft> {
    match drafts::get(scene.db, id)? {
        None => refuse(format!("there is no draft {id}"), "`sluice outbox` lists them"),
        Some(draft) if version.is_some_and(|seen| seen != draft.version()) => {
            refuse(format!("draft {id} changed since you saw it"), "look at it again")
        }
        Some(draft) => Ok(draft),
    }
}

fn changeable(scene: Scene, id: i64, version: Option<&str>, done: &str, from: &[Status]) -> Result<Draft> {
    gate::require_person("decide a draft")?;
    let draft = find(scene, id, version)?;
    match draft.progress.status {
        status if from.contains(&status) => Ok(draft),
        status => {
            refuse(format!("draft {id} is {status}, so it cannot be {done}"), &format!("see `sluice outbox show {id}`"))
        }
    }
}

fn refuse<T>(message: String, help: &str) -> Result<T> {
    Err(Problems::from(Diagnostic::new(message).help(help)).into())
}
