//! Takes back the held drafts that have lost their point.

use anyhow::Result;
use sluice_core::draft::delivery::{Dropped, Status};
use sluice_core::draft::{Draft, Origin, Post, audience};
use sluice_core::predicate::Env;
use sluice_core::workflow::manifest::WithdrawReason;
use sluice_core::workflow::view::{self, Over, View};
use sluice_core::workflow::{Workflow, withdraw};

use super::approval;
use super::subject::{self, Subject};
use crate::store::{drafts, marks};
use crate::world::Scene;
use crate::{provider, task};

pub fn withdraw(scene: Scene) -> Result<()> {
    for mut draft in drafts::held(scene.db)? {
        if !draft.origin.after_end && task_has_ended(scene, &draft.origin)? {
            draft.progress.discard(Dropped::TaskEnded, "withdrawn: its task ended");
        } else if let Some(reason) = by_its_workflow(scene, &draft.origin, &draft.post)? {
            draft.progress.discard(Dropped::Withdrawn, &format!("withdrawn: {reason}"));
        } else {
            continue;
        }
        approval::save(scene, &mut draft)?;
    }
    Ok(())
}

/// A new push takes the place of those to the same branch that still wait for a person, if it has their commits.
/// What was to follow them follows it, once a person has seen that.
pub(super) fn replaced_by(scene: Scene, new: &Draft) -> Result<()> {
    let Some(push) = new.post.push.as_ref().filter(|_| new.progress.barred.is_none()) else { return Ok(()) };
    let is_replaced = |Draft { id, post, progress, .. }: &&Draft| {
        let waits = matches!(progress.status, Status::Held | Status::Failed) && progress.doubt_since.is_none();
        waits && *id != new.id && post.push.as_ref().is_some_and(|old| push.includes(old))
    };
    let (unsettled, id) = (drafts::unsettled(scene.db)?, new.id);
    let replaced: Vec<_> = unsettled.iter().filter(is_replaced).map(|draft| draft.id).collect();
    for mut draft in unsettled {
        let (post, progress) = (&mut draft.post, &mut draft.progress);
        if replaced.contains(&draft.id) {
            progress.discard(Dropped::Withdrawn, &format!("withdrawn: draft {id} replaces it"));
        } else if let Some(old) = progress.after.filter(|old| replaced.contains(old) && progress.barred.is_none()) {
            progress.after = Some(id);
            progress.hold(&format!("it was to follow the push in draft {old}, which draft {id} replaces"));
            post.moved_to = post.moved_to.as_ref().map(|_| push.commit.clone());
        } else {
            continue;
        }
        approval::save(scene, &mut draft)?;
    }
    Ok(())
}

pub fn task_has_ended(scene: Scene, origin: &Origin) -> Result<bool> {
    origin.task.as_ref().map_or(Ok(false), |task| Ok(task::successor(scene.db, task)?.closed))
}

fn by_its_workflow(scene: Scene, origin: &Origin, post: &Post) -> Result<Option<WithdrawReason>> {
    let profile = &scene.world.profile;
    let workflow = origin.workflow.as_ref().and_then(|name| profile.workflow(name));
    let Some(workflow) = workflow.filter(|workflow| origin.intent.is_none() && !workflow.draft_withdrawals.is_empty())
    else {
        return Ok(None);
    };
    // A task that was merged lives on in another.
    let id = match origin.unit.starts_with("task:") {
        true => task::successor(scene.db, &origin.unit)?.unit(),
        false => origin.unit.clone(),
    };
    let Some(unit) = provider::unit(scene, &id, &workflow.reads)? else {
        return Ok(withdraw::draft(workflow, &audience::held_facts(origin, false, false, &[], &[])));
    };
    let (around, marks) = (view::ambient(profile, scene.now), marks::of(scene.db, &id)?);
    reason(
        scene,
        workflow,
        &Subject::of(scene, &id)?,
        (origin, post),
        &View::new(&workflow.name, &unit, &around, &marks),
    )
}

/// Why `drafts.withdraw` takes a draft, if it does. `unit` has the facts of the unit that the draft was made for.
pub fn reason(
    scene: Scene,
    workflow: &Workflow,
    subject: &Subject,
    (origin, post): (&Origin, &Post),
    unit: &dyn Env,
) -> Result<Option<WithdrawReason>> {
    let members = origin.people.iter().map(|person| subject::is_member(scene, &post.unit, person));
    let (members, is_open) = (members.collect::<Result<Vec<_>>>()?, !task_has_ended(scene, origin)?);
    let own = audience::held_facts(origin, post.direct.is_some(), is_open, &subject.items, &members);
    Ok(withdraw::draft(workflow, &Over(&own, unit)))
}
