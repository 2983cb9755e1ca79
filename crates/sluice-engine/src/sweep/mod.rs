//! The sweep: read the providers, plan every workflow, run what may run, and settle what has timed out.
//!
//! `sluice_core::workflow::plan` decides. Here `planning` feeds it and stores the result, `running` takes the steps,
//! `gates` keeps the gates in step, `polling` reads the world, `control` is what a person does to the plan, and `view` and
//! `explain` are what a person sees of it.

pub mod control;
pub mod explain;
pub(crate) mod gates;
mod planning;
pub mod polling;
mod running;
#[cfg(test)]
mod tests;
pub mod view;

use std::collections::HashMap;

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::Connection;
use serde::Serialize;
use sluice_core::workflow::facts::Provider;
use sluice_core::workflow::manifest::Trigger;
use sluice_core::workflow::plan::item::{Ending, Item, Status};
use tokio_util::sync::CancellationToken;

use self::planning::Scope;
pub use self::running::{Outcome, Verdict};
use self::running::{Runner, Urge};
use crate::lock::Lock;
use crate::store::events::{self, NewEvent};
use crate::store::{Store, marks, plan};
use crate::world::{Scene, World};
use crate::{outbox, secrets};

/// How much a sweep looks at.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// Only the units that have new events, however many others there are.
    News,
    /// Everything in the store.
    All,
    /// The same, and steps that turned back are tried again.
    Thorough,
}

/// What one sweep did.
#[derive(Debug, Default, Serialize)]
pub struct Swept {
    pub outcomes: Vec<Outcome>,
    /// How many items it left in the plan.
    pub waiting: usize,
    pub faults: Vec<Fault>,
    /// When a window, a retry, a limit or a schedule next falls due.
    pub wake_at: Option<Timestamp>,
    /// It recorded events, which wait for the next sweep.
    #[serde(skip)]
    pub left_news: bool,
}

/// Something that went wrong for one provider or one workflow, and did not stop the rest.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Fault {
    pub provider: Option<Provider>,
    pub message: String,
}

impl Fault {
    pub(crate) fn new(message: String) -> Self {
        Self { provider: None, message: secrets::mask(&message).into_owned() }
    }

    fn of_provider(provider: Provider, error: &dyn std::fmt::Display) -> Self {
        Self { provider: Some(provider), ..Self::new(format!("the provider {provider} is failing: {error:#}")) }
    }
}

/// One sweep over what the store holds. It waits for any other to finish, and takes no new step after `stop`.
pub async fn sweep(world: &World, store: &mut Store, reach: Reach, stop: &CancellationToken) -> Result<Swept> {
    let Some(_alone) = stop.run_until_cancelled(lock(world)).await.transpose()? else {
        return Ok(Swept::default());
    };
    let scope = if reach == Reach::News { Scope::News } else { Scope::All };
    let planned = world.write(store, |scene| planning::plan(scene, &scope)?.store(scene))?;
    let mut swept = Swept { faults: planned.faults, ..Swept::default() };

    let entries = planned.plan.entries.into_iter().filter(|entry| !entry.frozen);
    let (mut due, waiting): (Vec<Item>, Vec<Item>) =
        entries.map(|entry| entry.item).partition(|item| item.standing.status == Status::Run);
    let (again, waiting): (Vec<Item>, Vec<Item>) =
        waiting.into_iter().partition(|item| reach == Reach::Thorough && item.progress.refused.is_some());
    due.extend(again);
    let mut begun = HashMap::<&str, u32>::new();
    for item in due.iter().take_while(|_| !stop.is_cancelled()) {
        // The plan kept to `per_run`, but left no room for those that are tried again.
        let (most, count) = (world.profile.workflow(&item.workflow), begun.entry(&item.workflow).or_default());
        if item.standing.status != Status::Run && most.and_then(|it| it.limits.per_run).is_some_and(|n| *count >= n) {
            continue;
        }
        let outcome = Runner::new(world, item, Urge::Planned).run(store).await?;
        *count += u32::from(outcome.result == Verdict::Ran);
        swept.outcomes.push(outcome);
    }
    let held = swept.outcomes.iter().filter(|outcome| !matches!(outcome.result, Verdict::Ran | Verdict::Dropped));
    swept.waiting = waiting.len() + held.count();

    let windows = match reach {
        Reach::News => None,
        Reach::All | Reach::Thorough => world.write(store, |scene| settle(scene, &mut swept.faults))?,
    };
    swept.left_news = !events::units_with_news(store.read(), planned.head)?.is_empty();
    let schedules = world.profile.enabled().filter_map(|workflow| match &workflow.trigger {
        Trigger::Schedule(schedule) => schedule.next(planned.at, &world.zone),
        Trigger::Sweep | Trigger::Events(_) => None,
    });
    let items = waiting.iter().map(|item| item.standing.until).chain(swept.outcomes.iter().map(|it| it.until));
    swept.wake_at = items.flatten().chain(schedules).chain(windows).min();
    Ok(swept)
}

/// Withdraws the drafts that lost their point, and only then releases the gates whose window has ended.
fn settle(scene: Scene, faults: &mut Vec<Fault>) -> Result<Option<Timestamp>> {
    if let Err(error) = try_or_undo(scene.db, || outbox::withdraw(scene))? {
        faults.push(Fault::new(format!("drafts could not be withdrawn, so no gate is released: {error:#}")));
        return Ok(None);
    }
    gates::release_due(scene, faults)
}

/// Only one process takes steps at a time. So an item found at work was left by one that died.
async fn lock(world: &World) -> Result<Lock> {
    Lock::take(world.home.state().join("sweep.lock")).await
}

/// Tries something inside a transaction, and undoes it if it fails. The outer error is the store's own.
fn try_or_undo<T>(db: &Connection, work: impl FnOnce() -> Result<T>) -> Result<Result<T>> {
    db.prepare_cached("SAVEPOINT trial")?.execute([])?;
    let result = work();
    match result {
        // A full disk undoes the whole transaction by itself.
        Err(error) if db.is_autocommit() => return Err(error),
        Err(_) => db.execute_batch("ROLLBACK TO trial")?,
        Ok(_) => {}
    }
    db.prepare_cached("RELEASE trial")?.execute([])?;
    Ok(result)
}

/// Adds a line to the engine's own log.
fn log(scene: Scene, item: &Item, kind: &str, data: &str) -> Result<()> {
    let event = NewEvent { kind, unit: &item.unit, key: &item.workflow, data, chain: &item.planned.chain };
    events::record(scene.db, event, scene.now).map(drop)
}

/// Takes an item out of the plan without spending its key.
fn drop_item(scene: Scene, item: &Item, reason: &str) -> Result<()> {
    gates::close(scene, item)?;
    plan::remove(scene.db, item.id)?;
    log(scene, item, "workflow_dropped", reason)
}

/// Takes an item out of the plan for good: its key is spent, and its marks go on the unit.
fn end_item(scene: Scene, item: &Item, ending: Ending) -> Result<()> {
    gates::close(scene, item)?;
    plan::remove(scene.db, item.id)?;
    plan::spend(scene.db, &item.unit, item.id, ending, scene.now)?;
    item.planned.marks.iter().try_for_each(|(name, value)| marks::leave(scene.db, &item.unit, name, value))
}
