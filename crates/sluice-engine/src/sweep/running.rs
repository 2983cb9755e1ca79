//! Takes an item's steps. Each is cleared on fresh facts, and what it writes commits with the record that it ran.

use anyhow::{Context, Result};
use futures::future::BoxFuture;
use jiff::Timestamp;
use serde::Serialize;
use sluice_core::digest::Digest;
use sluice_core::workflow::facts::FactSet;
use sluice_core::workflow::marks::Marks;
use sluice_core::workflow::plan::item::{Ending, Item, Standing, Status, identify};
use sluice_core::workflow::plan::{Fate, Tally};
use sluice_core::workflow::unit::Unit;
use sluice_core::workflow::view::View;
use sluice_core::workflow::{Step, Workflow};

use super::planning::{Stored, planner};
use super::{drop_item, end_item, gates, log, try_or_undo};
use crate::step::{self, Call, Effect, Refused};
use crate::store::{Store, marks, pauses, plan};
use crate::world::{Record, Scene, World};
use crate::{provider, secrets};

/// What came of trying to run an item.
#[derive(Debug, Clone, Serialize)]
pub struct Outcome {
    pub id: String,
    pub workflow: String,
    pub unit: String,
    pub label: String,
    pub result: Verdict,
    /// Why it did not run to its end.
    pub reason: String,
    #[serde(skip)]
    pub(super) until: Option<Timestamp>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    Ran,
    Failed,
    /// A guard, a limit, a pause or a gate stopped it, and it stays in the plan.
    Held,
    Dropped,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Urge {
    Planned,
    /// A person is applying it, so its failures are forgotten and only its guards can stop it.
    ByHand,
}

pub struct Runner<'a> {
    world: &'a World,
    planned: &'a Item,
    urge: Urge,
    /// Its unit as last read, for the steps after one that removes it.
    unit: Option<Unit>,
}

enum Next {
    Step,
    Outside(BoxFuture<'static, Result<Record>>),
    End(Verdict, Standing),
}

impl Next {
    fn dropped(reason: &str) -> Self {
        Self::End(Verdict::Dropped, Standing::new(Status::Skipped, reason))
    }
}

impl<'a> Runner<'a> {
    pub fn new(world: &'a World, planned: &'a Item, urge: Urge) -> Self {
        Self { world, planned, urge, unit: None }
    }

    /// The caller holds the sweep's lock. Only the store's own failure is an error.
    pub async fn run(mut self, store: &mut Store) -> Result<Outcome> {
        let (world, Item { workflow: name, unit, .. }) = (self.world, self.planned);
        let workflow = world.profile.workflow(name).with_context(|| format!("there is no workflow `{name}`"))?;
        let mut next = Next::Step;
        loop {
            next = match next {
                Next::Step => {
                    let seen = provider::inspect(world, store, unit).await;
                    world.write(store, |scene| self.begin(scene, workflow, seen))?
                }
                Next::Outside(work) => {
                    let done = work.await;
                    world.write(store, |scene| self.conclude(scene, workflow, done))?
                }
                Next::End(result, Standing { reason, until, .. }) => {
                    let (id, label) = (self.planned.short_id(), self.planned.planned.label.clone());
                    return Ok(Outcome {
                        id,
                        workflow: name.clone(),
                        unit: unit.clone(),
                        label,
                        result,
                        reason,
                        until,
                    });
                }
            };
        }
    }

    /// Reviews the item on fresh facts and, if it may still run, takes its next step.
    fn begin(&mut self, scene: Scene, workflow: &Workflow, seen: Result<Option<Record>>) -> Result<Next> {
        let Some(mut item) = plan::get(scene.db, self.planned.id)? else {
            return Ok(Next::dropped("it was dismissed"));
        };
        let Some(step) = workflow.steps.get(item.progress.steps_done) else { return finish(scene, &item) };
        let read = || {
            seen?.map_or(Ok(()), |record| record(scene))?;
            let wanted =
                if workflow.steps.iter().any(Step::has_template) { FactSet::all() } else { step::reads(workflow) };
            provider::unit(scene, &item.unit, &wanted)
        };
        match try_or_undo(scene.db, read)? {
            Ok(fresh) => self.unit = fresh.or(self.unit.take()),
            Err(error) => return stumble(scene, item, step.name(), &error),
        }
        let refused_before = item.progress.refused.take();
        if self.urge == Urge::ByHand {
            item.progress.failure = None;
            item.consent.get_or_insert_default();
        }
        let (marks, pauses, records) = (marks::of(scene.db, &item.unit)?, pauses::all(scene.db)?, Stored::new(scene));
        let planner = planner(&records, &pauses, self.urge == Urge::ByHand);
        let mut tally = if self.planned.standing.status == Status::Run { Tally::granted() } else { Tally::default() };
        match planner.review(workflow, &item, self.unit.as_ref(), &marks, &mut tally)? {
            Fate::Goes(reason) => return drop_item(scene, &item, reason).map(|()| Next::dropped(reason)),
            Fate::Stays(standing) if standing.status == Status::Run => item.standing = standing,
            Fate::Stays(standing) if self.urge == Urge::ByHand && !item.progress.has_begun() => {
                return Ok(Next::End(Verdict::Held, standing));
            }
            Fate::Stays(standing) => return hold(scene, item, standing),
        }

        gates::pass(scene, &mut item, self.urge == Urge::ByHand)?;
        if !item.progress.has_begun() {
            plan::count_run(scene.db, &item, scene.now)?;
        }
        let unit = self.unit.get_or_insert_with(|| item.remnant());
        let around = item.planned.cause.surroundings(&scene.world.profile, scene.now);
        let call = Call::of(workflow, &item, View::new(&workflow.name, unit, &around, &marks));
        let key = key_of(scene, workflow, &item, unit);
        let taken = try_or_undo(scene.db, || step::action(step).run(scene, call))?;
        item.progress.refused = refused_before;
        match taken {
            Ok(Effect::Done) => advance(scene, workflow, item, Some(key)),
            Ok(Effect::Outside(work)) => {
                item.progress.working = true;
                plan::update(scene.db, &item)?;
                Ok(Next::Outside(work))
            }
            Err(error) => stumble(scene, item, step.name(), &error),
        }
    }

    /// Records how a step's work outside the store went.
    fn conclude(&self, scene: Scene, workflow: &Workflow, done: Result<Record>) -> Result<Next> {
        let key = current_key(scene, workflow, self.planned)?;
        let recorded = try_or_undo(scene.db, || done?(scene))?;
        let Some(item) = plan::get(scene.db, self.planned.id)? else { return Ok(Next::dropped("it was dismissed")) };
        match recorded {
            Ok(()) => advance(scene, workflow, item, key),
            Err(error) => {
                let step = workflow.steps[item.progress.steps_done].name();
                stumble(scene, item, step, &error)
            }
        }
    }
}

/// Records that a step ran. `key` is the unit's key just before it.
fn advance(scene: Scene, workflow: &Workflow, mut item: Item, key: Option<Digest>) -> Result<Next> {
    log(scene, &item, "workflow_step_ran", workflow.steps[item.progress.steps_done].name())?;
    // A key that the step itself brought about is spent too, or the workflow would plan itself again.
    if let Some(left) = current_key(scene, workflow, &item)?.filter(|left| Some(*left) != key) {
        plan::spend(scene.db, &item.unit, left, Ending::Ran, scene.now)?;
    }
    item.progress.steps_done += 1;
    (item.progress.working, item.progress.refused) = (false, None);
    if item.progress.steps_done == workflow.steps.len() {
        return finish(scene, &item);
    }
    plan::update(scene.db, &item).map(|()| Next::Step)
}

fn finish(scene: Scene, item: &Item) -> Result<Next> {
    end_item(scene, item, Ending::Ran).map(|()| Next::End(Verdict::Ran, Standing::new(Status::Run, "")))
}

fn hold(scene: Scene, mut item: Item, standing: Standing) -> Result<Next> {
    if standing.status == Status::Blocked && item.standing != standing {
        log(scene, &item, "workflow_refused", &standing.reason)?;
    }
    item.standing = standing;
    plan::update(scene.db, &item)?;
    gates::follow(scene, &item)?;
    Ok(Next::End(Verdict::Held, item.standing))
}

/// Records that a step turned back or failed.
fn stumble(scene: Scene, mut item: Item, step: &str, error: &anyhow::Error) -> Result<Next> {
    if item.progress.steps_done == 0 {
        plan::uncount_run(scene.db, &item)?;
    }
    if let Some(Refused(reason)) = error.downcast_ref() {
        let standing = Standing::new(Status::Blocked, secrets::mask(reason));
        if item.progress.refused.replace(standing.reason.clone()).as_ref() == Some(&standing.reason) {
            item.standing = standing.clone();
        }
        item.progress.working = false;
        return hold(scene, item, standing);
    }
    let error = secrets::mask(&format!("{step}: {error:#}")).into_owned();
    log(scene, &item, "workflow_failed", &error)?;
    item.standing = item.progress.fail(error.clone(), scene.now);
    plan::update(scene.db, &item)?;
    Ok(Next::End(Verdict::Failed, Standing { reason: error, ..item.standing }))
}

fn current_key(scene: Scene, workflow: &Workflow, item: &Item) -> Result<Option<Digest>> {
    let unit = provider::unit(scene, &item.unit, &workflow.key.iter().copied().collect())?;
    Ok(unit.map(|unit| key_of(scene, workflow, item, &unit)))
}

/// The id that the item would have if it were planned on this unit.
fn key_of(scene: Scene, workflow: &Workflow, item: &Item, unit: &Unit) -> Digest {
    let (profile, cause) = (&scene.world.profile, &item.planned.cause);
    let around = cause.surroundings(profile, scene.now);
    identify(workflow, &unit.id, cause, &View::new(&workflow.name, unit, &around, Marks::NONE), &profile.vocabulary)
}
