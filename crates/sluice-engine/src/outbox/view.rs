//! Drafts as the command line, the API and the cockpit show them.

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;
use sluice_core::draft::delivery::{Dropped, Status};
use sluice_core::draft::{Draft, LineComment, Post, Push, Verdict, text};
use sluice_core::workflow::facts::FactSet;
use sluice_core::workflow::step::{Delivery, Effect};
use sluice_core::workflow::unit;

use super::{decide, subject};
use crate::provider;
use crate::store::{drafts, gates};
use crate::world::Scene;

#[derive(Debug, Clone, Serialize)]
pub struct DraftView {
    pub id: i64,
    /// The unit that it was made for, and what people call that.
    pub unit: String,
    pub label: String,
    pub workflow: Option<String>,
    pub intent: Option<String>,
    pub status: Status,
    pub delivery: Delivery,
    /// Exactly what is posted.
    pub text: String,
    /// Why it was proposed.
    pub why: String,
    /// Why it has its status.
    pub reason: String,
    /// What it does and where, for people.
    pub action: String,
    pub target: String,
    /// The unit that it posts on; empty with none.
    pub posts_on: String,
    /// The commit or the message that it was written for.
    pub head: Option<String>,
    /// Those whom the text writes as `@{key}`.
    pub mentions: Vec<Person>,
    pub reaction: Option<String>,
    pub verdict: Option<Verdict>,
    pub comments: Vec<LineComment>,
    pub push: Option<Push>,
    pub purpose: String,
    pub effects: Vec<Effect>,
    /// Changes with anything that an approval covers.
    pub version: String,
    pub gate: Option<i64>,
    /// When it is sent unless a person acts.
    pub release_at: Option<Timestamp>,
    /// The heading that it is listed under, and a line about that.
    pub group: String,
    pub about: Option<String>,
    pub editable: bool,
    pub dry_run: bool,
    /// The post, once it is sent.
    pub url: Option<String>,
    pub created_at: Timestamp,
    pub settled_at: Option<Timestamp>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Person {
    pub key: String,
    pub name: String,
}

/// The drafts that are not settled or, with `all`, every one; oldest first.
pub fn list(scene: Scene, all: bool) -> Result<Vec<DraftView>> {
    let drafts = if all { drafts::all(scene.db)? } else { drafts::unsettled(scene.db)? };
    drafts.into_iter().map(|draft| of(scene, draft)).collect()
}

/// The latest drafts that were sent or dropped, newest first.
pub fn settled(scene: Scene, most: u32) -> Result<Vec<DraftView>> {
    drafts::settled(scene.db, most)?.into_iter().rev().map(|draft| of(scene, draft)).collect()
}

pub fn show(scene: Scene, id: i64) -> Result<DraftView> {
    of(scene, decide::find(scene, id, None)?)
}

pub fn of(scene: Scene, draft: Draft) -> Result<DraftView> {
    let (version, gate) = (draft.version(), gates::open_on(scene.db, &draft.subject())?);
    let (Draft { origin, post, progress, .. }, profile) = (draft.clone(), &scene.world.profile);
    let workflow = origin.workflow.as_ref().and_then(|name| profile.workflow(name));
    let intent = origin.intent.as_ref().and_then(|name| profile.intent(name));
    let group = workflow.map(|workflow| &workflow.outbox_title).or(intent.map(|intent| &intent.summary));
    let person = |key: &str| Ok(Person { key: key.to_owned(), name: subject::name(scene, key)? });
    let mentioned: std::collections::BTreeSet<_> = text::mentions(&post.text).collect();
    let waits_for_push = progress.after.filter(|_| progress.status == Status::Queued && progress.reason.is_empty());
    Ok(DraftView {
        id: draft.id,
        label: label(scene, &origin.unit)?,
        status: progress.status,
        reason: waits_for_push.map_or(progress.reason, |push| format!("it goes after draft {push}")),
        action: post.action(),
        target: target(scene, &post)?,
        mentions: mentioned.into_iter().map(person).collect::<Result<_>>()?,
        version,
        gate: gate.as_ref().map(|gate| gate.id),
        release_at: gate.and_then(|gate| gate.request.release_at),
        group: group.cloned().unwrap_or_else(|| origin.proposer()),
        about: workflow.and_then(|workflow| workflow.outbox_about.clone()),
        editable: post.has_words() && progress.doubt_since.is_none() && !progress.status.is_settled(),
        dry_run: progress.barred == Some(Dropped::DryRun),
        url: progress.receipt.map(|receipt| receipt.url).filter(|url| !url.is_empty()),
        created_at: draft.created_at,
        settled_at: draft.settled_at,
        unit: origin.unit,
        workflow: origin.workflow,
        intent: origin.intent,
        why: origin.why,
        purpose: origin.purpose,
        effects: origin.effects,
        delivery: post.delivery,
        text: post.text,
        posts_on: post.unit,
        head: post.head,
        reaction: post.reaction,
        verdict: post.verdict,
        comments: post.comments,
        push: post.push,
    })
}

pub(super) fn target(scene: Scene, post: &Post) -> Result<String> {
    Ok(match (&post.direct, &post.push) {
        (Some(person), _) => format!("@{}", subject::name(scene, person)?),
        (_, Some(push)) if post.unit.is_empty() => push.repo.clone(),
        _ if post.unit.is_empty() => "nothing".to_owned(),
        _ => label(scene, &post.unit)?,
    })
}

fn label(scene: Scene, id: &str) -> Result<String> {
    let found = provider::unit(scene, id, &FactSet::from_iter([sluice_core::workflow::facts::unit::LABEL.fact()]))?;
    Ok(found.as_ref().map_or(unit::reference(id), |unit| unit.label()).to_owned())
}
