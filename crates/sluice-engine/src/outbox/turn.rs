//! Makes drafts of what a turn asked to post, and of the commits that it left.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use sluice_core::draft::delivery::{Dropped, Progress};
use sluice_core::draft::{LineComment, Origin, Post, Push, Verdict, Wanted, text};
use sluice_core::turn::Turn;
use sluice_core::workflow::facts::FactSet;
use sluice_core::workflow::step::Delivery;

use super::approval;
use super::subject::{Subject, outlet_of};
use crate::secrets::mask;
use crate::store::Store;
use crate::world::{Record, Scene, World};
use crate::{gate, provider};

type Patches = BTreeMap<String, String>;

/// The record belongs in the transaction that ends the turn. `turn.outcome` describes the pull request of a new branch.
pub async fn from_turn(world: &World, turn: &Turn, wanted: Vec<Wanted>, push: Option<Push>) -> Record {
    // With no diff now, the review is fitted to it just before it is sent, and comes back if that changes it.
    let has_lines = wanted.iter().any(|wanted| !wanted.comments.is_empty());
    let patches = if has_lines { patches(world, turn).await.ok() } else { None };
    let turn = turn.clone();
    Box::new(move |scene| store(scene, &turn, wanted, push, patches.as_ref()))
}

async fn patches(world: &World, turn: &Turn) -> Result<Patches> {
    let place = world.read(&Store::open(&world.home)?, |scene| Subject::of(scene, &turn.unit))?.place;
    let post = blank(Delivery::Review, turn, &place);
    outlet_of(&place).context("there is no pull request")?.connect(world).await?.patches(&post).await
}

fn blank(delivery: Delivery, turn: &Turn, place: &str) -> Post {
    Post { head: Some(turn.head.clone()).filter(|head| !head.is_empty()), ..Post::new(delivery, place) }
}

fn store(scene: Scene, turn: &Turn, wanted: Vec<Wanted>, push: Option<Push>, patches: Option<&Patches>) -> Result<()> {
    if wanted.is_empty() && push.is_none() {
        return Ok(());
    }
    let unit = provider::unit(scene, &turn.unit, &FactSet::all())?.with_context(|| format!("{} is gone", turn.unit))?;
    let subject = Subject::of(scene, &turn.unit)?;
    let origin = Origin { intent: Some(turn.intent.clone()), ..subject.origin(turn.workflow.as_deref(), &turn.chain) };
    let involved: Vec<_> = subject.items.iter().flat_map(|item| item.ask.people()).collect();
    let words = |post: &Post, written: &str| {
        let is_involved = |person: &str| involved.iter().any(|known| known.eq_ignore_ascii_case(person));
        text::compose(post.service(), &mask(written), is_involved)
    };
    let submit = |origin, mut post: Post, after| {
        let mut progress = Progress::default();
        progress.after = after;
        let item = subject.asking().filter(|_| post.delivery == Delivery::Reaction && post.message.is_none());
        if let Some(reason) = approval::aim(scene, &mut post, item)? {
            progress.bar(Dropped::Nowhere, &reason);
        }
        approval::submit(scene, &unit, (origin, post, progress), |ask| gate::ask(scene, ask))
    };

    let (mut after, mut moved_to) = (None, None);
    if let Some(push) = push {
        let onto_its_pull = push.base.is_none() && subject.place.starts_with("github:");
        moved_to = onto_its_pull.then(|| push.commit.clone());
        let mut post = blank(Delivery::Push, turn, if onto_its_pull { &subject.place } else { "" });
        post.push = Some(Push { title: mask(&push.title).into_owned(), diff: mask(&push.diff).into_owned(), ..push });
        if post.has_words() {
            post.text = words(&post, &turn.outcome);
        }
        let why = mask(&turn.outcome).into_owned();
        after = Some(submit(Origin { purpose: "push".to_owned(), why, ..origin.clone() }, post, None)?);
    }

    let allowed = scene.world.profile.intent(&turn.intent).map_or(&[][..], |intent| &intent.allowed_effects);
    for wanted in wanted {
        let mut post = Post { moved_to: moved_to.clone(), ..blank(wanted.delivery(), turn, &subject.place) };
        post.message = wanted.reply_to;
        post.reaction = wanted.reaction.filter(|_| post.delivery == Delivery::Reaction);
        if post.has_words() {
            post.text = words(&post, &wanted.text);
        }
        if post.delivery == Delivery::Review {
            let comment = |comment: LineComment| LineComment { text: words(&post, &comment.text), ..comment };
            post.comments =
                wanted.comments.into_iter().filter(|comment| !comment.text.trim().is_empty()).map(comment).collect();
            post.verdict = Some(wanted.verdict.unwrap_or(Verdict::Comment));
            if let Some(patches) = patches {
                post.keep_comments_within(patches);
            }
        }
        let origin = Origin {
            purpose: mask(&wanted.purpose).into_owned(),
            why: mask(&wanted.why).into_owned(),
            effects: allowed.iter().copied().filter(|effect| wanted.effects.contains(effect)).collect(),
            ..origin.clone()
        };
        submit(origin, post, after)?;
    }
    Ok(())
}
