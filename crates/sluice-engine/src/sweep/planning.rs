//! Reads what the planner needs from the store, and stores what it decides.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use anyhow::Result;
use jiff::Timestamp;
use sluice_core::digest::Digest;
use sluice_core::workflow::Workflow;
use sluice_core::workflow::facts::{FactSet, Provider};
use sluice_core::workflow::manifest::Trigger;
use sluice_core::workflow::pause::Pauses;
use sluice_core::workflow::plan::item::{Cause, Item, Status};
use sluice_core::workflow::plan::trigger::Cursors;
use sluice_core::workflow::plan::{Entry, Guard, Plan, Planner, Records, Snapshot};
use sluice_core::workflow::unit::{self, Unit};
use sluice_core::workflow::view::View;

use super::{Fault, drop_item, gates, log, try_or_undo};
use crate::provider::{self, PROVIDERS};
use crate::step::{self, Call, budget};
use crate::store::{cursors, events, marks, pauses, plan};
use crate::world::Scene;

/// Past this many units of one provider, reading them all at once is quicker than reading each.
const MANY: usize = 200;

pub enum Scope {
    All,
    /// The units that have had events since the last sweep.
    News,
    /// One unit, to show. Such a plan is never stored.
    Unit(String),
}

pub struct Planned {
    pub plan: Plan,
    pub faults: Vec<Fault>,
    pub at: Timestamp,
    /// The newest event that it saw.
    pub head: i64,
    cursors: Cursors,
}

/// Brings the providers up to date, withdraws the gates that lost their point, and plans.
pub fn plan(scene: Scene, scope: &Scope) -> Result<Planned> {
    let Scene { world, db, now } = scene;
    let mut reading = Reading { scene, snapshot: Snapshot::default(), faults: Vec::new() };
    for (name, provider) in PROVIDERS {
        let updated = try_or_undo(db, || provider.update(scene))?;
        reading.note(*name, updated);
    }
    if !matches!(scope, Scope::News) {
        gates::withdraw(scene, &reading.snapshot.unread, &mut reading.faults)?;
    }
    let (stored, head) = (reading.gather(scope)?, events::head(db)?);
    let Reading { snapshot, mut faults, .. } = reading;
    let plan = planner(&Stored::new(scene), &pauses::all(db)?, false).plan(&snapshot, stored)?;
    for (workflow, (unit, error)) in &plan.errors {
        faults.push(Fault::new(format!("the `when` of {workflow} cannot be evaluated on {unit}: {error}")));
    }
    let cursors = snapshot.cursors.advanced(&world.profile, &snapshot.unread, head, now, matches!(scope, Scope::All));
    Ok(Planned { plan, faults, at: now, head, cursors })
}

impl Planned {
    /// Stores the items, their gates and the cursors together, so that no event is planned twice or never.
    pub fn store(self, scene: Scene) -> Result<Self> {
        for (item, reason) in &self.plan.dropped {
            drop_item(scene, item, reason)?;
        }
        for Entry { item, before, frozen } in &self.plan.entries {
            match before {
                None => {
                    plan::insert(scene.db, item)?;
                    log(scene, item, "workflow_planned", &describe(&item.planned.cause))?;
                }
                Some(before) if *before != item.standing => plan::update(scene.db, item)?,
                Some(_) => {}
            }
            let was_blocked = before.as_ref().is_some_and(|before| before.status == Status::Blocked);
            if item.standing.status == Status::Blocked && !was_blocked {
                log(scene, item, "workflow_refused", &item.standing.reason)?;
            }
            if !frozen {
                gates::follow(scene, item)?;
            }
        }
        cursors::save(scene.db, &self.cursors)?;
        Ok(self)
    }
}

fn describe(cause: &Cause) -> String {
    match cause {
        Cause::Sweep => "by a sweep".to_owned(),
        Cause::Event { id, kind, .. } => format!("by event {id}, {kind}"),
        Cause::Firing(time) => format!("by its schedule, for {time}"),
    }
}

/// A snapshot in the making.
struct Reading<'a> {
    scene: Scene<'a>,
    snapshot: Snapshot,
    faults: Vec<Fault>,
}

impl Reading<'_> {
    /// Fills the snapshot, and returns the stored items that it covers.
    fn gather(&mut self, scope: &Scope) -> Result<Vec<Item>> {
        let Scene { world, db, now } = self.scene;
        let (workflows, cursors) = (world.profile.enabled(), cursors::load(db)?);
        let triggers = workflows.clone().filter_map(|workflow| match &workflow.trigger {
            Trigger::Events(trigger) => Some((cursors.of(&workflow.name, now).event, trigger)),
            Trigger::Sweep | Trigger::Schedule(_) => None,
        });
        let kinds: BTreeSet<&String> = triggers.clone().flat_map(|(_, trigger)| &trigger.kinds).collect();
        let mut events = match triggers.map(|(seen, _)| seen).min() {
            Some(seen) => events::of_kinds(db, seen, &kinds)?,
            None => Vec::new(),
        };
        let only = match scope {
            Scope::All => None,
            Scope::News => Some(events::units_with_news(db, cursors.of("", now).event)?),
            Scope::Unit(id) => {
                events.retain(|event| event.unit == *id);
                Some(vec![id.clone()])
            }
        };
        let mut named: Vec<String> = only.iter().flatten().chain(events.iter().map(|it| &it.unit)).cloned().collect();
        let stored = if only.is_some() { plan::of_units(db, &named)? } else { plan::all(db)? };
        named.extend(stored.iter().map(|item| item.unit.clone()));
        named.sort_unstable();
        named.dedup();

        let due = workflows.filter(|_| !matches!(scope, Scope::News));
        let due = due.filter_map(|workflow| Some((workflow.name.clone(), cursors.firing(workflow, now, &world.zone)?)));
        self.snapshot.firings = due.collect();
        (self.snapshot.events, self.snapshot.cursors) = (events, cursors);
        for (provider, _) in PROVIDERS {
            if !self.snapshot.unread.contains(provider) {
                let units = self.units(*provider, &named, only.is_none());
                let units = self.note(*provider, units);
                self.snapshot.units.extend(units.into_iter().flatten());
            }
        }
        self.snapshot.marks = match only {
            None => marks::all(db)?,
            Some(_) => named.iter().map(|id| Ok((id.clone(), marks::of(db, id)?))).collect::<Result<_>>()?,
        };
        Ok(stored)
    }

    /// A provider's units among those `named` and, with `candidates`, every other that a workflow looks at.
    fn units(&self, provider: Provider, named: &[String], candidates: bool) -> Result<Vec<Unit>> {
        let workflows = self.scene.world.profile.enabled().filter(|workflow| workflow.provider == provider);
        let mut wanted = FactSet::default();
        workflows.clone().for_each(|workflow| wanted.add_all(&step::reads(workflow)));
        let named = named.iter().filter(|id| unit::split(id).is_some_and(|(of, _)| of == provider));
        let mut missing: HashSet<&str> = named.clone().map(String::as_str).collect();

        let looks_at_all =
            |it: &Workflow| matches!(it.trigger, Trigger::Sweep) || self.snapshot.firings.contains_key(&it.name);
        let wants_all = candidates && workflows.clone().any(looks_at_all);
        let mut units = Vec::new();
        if workflows.clone().next().is_none() {
            return Ok(units);
        }
        if missing.len() > MANY {
            units = provider::units(self.scene, provider, &wanted)?;
            units.retain(|unit| missing.remove(unit.id.as_str()) || wants_all);
        } else if wants_all {
            // What only an event's workflow reads, such as a task's candidates, is worked out for the named alone.
            let mut of_all = FactSet::default();
            workflows.filter(|it| looks_at_all(it)).for_each(|it| of_all.add_all(&step::reads(it)));
            units = provider::units(self.scene, provider, &of_all)?;
            for unit in units.iter_mut().filter(|unit| missing.remove(unit.id.as_str())) {
                if let Some(full) = provider::unit(self.scene, &unit.id, &wanted)? {
                    *unit = full;
                }
            }
        }
        for id in named.filter(|id| missing.contains(id.as_str())) {
            units.extend(provider::unit(self.scene, id, &wanted)?);
        }
        Ok(units)
    }

    /// Sets a provider that failed aside.
    fn note<T>(&mut self, provider: Provider, result: Result<T>) -> Option<T> {
        let fail = |error: &anyhow::Error| {
            self.snapshot.unread.push(provider);
            self.faults.push(Fault::of_provider(provider, error));
        };
        result.inspect_err(fail).ok()
    }
}

pub fn planner<'a>(records: &'a Stored<'a>, pauses: &'a Pauses, by_hand: bool) -> Planner<'a, Stored<'a>> {
    let Scene { world, now, .. } = records.scene;
    Planner { profile: &world.profile, now, zone: &world.zone, pauses, records, by_hand }
}

/// The store, as the planner asks it.
pub struct Stored<'a> {
    scene: Scene<'a>,
    /// Adding up the day's spending for each of thousands of items would take longer than all the rest.
    over_budget: OnceCell<Option<String>>,
}

impl<'a> Stored<'a> {
    pub fn new(scene: Scene<'a>) -> Self {
        Self { scene, over_budget: OnceCell::new() }
    }

    fn over_budget(&self) -> Result<Option<String>> {
        let refusal = self.over_budget.get().cloned().map_or_else(|| budget::refusal(self.scene), Ok)?;
        Ok(self.over_budget.get_or_init(|| refusal).clone())
    }
}

impl Records for Stored<'_> {
    type Error = anyhow::Error;

    fn is_spent(&self, unit: &str, id: Digest) -> Result<bool> {
        Ok(plan::spent(self.scene.db, unit, id)?.is_some())
    }

    fn runs(&self, workflow: &str, unit: Option<&str>, during: Range<Timestamp>) -> Result<u32> {
        Ok(plan::runs(self.scene.db, workflow, unit, during)?.0)
    }

    fn last_run(&self, workflow: &str, unit: &str, during: Range<Timestamp>) -> Result<Option<Timestamp>> {
        Ok(plan::runs(self.scene.db, workflow, Some(unit), during)?.1)
    }

    fn guard(&self, workflow: &Workflow, item: &Item, view: View) -> Result<Guard> {
        let Some(action) = workflow.steps.get(item.progress.steps_done).map(step::action) else {
            return Ok(Guard::default());
        };
        let call = Call::of(workflow, item, view);
        let ask = || {
            let refusal = match action.refusal(self.scene, call)? {
                None if action.needs_budget() => self.over_budget()?,
                refusal => refusal,
            };
            Ok(Guard { refusal, waits: action.waits(self.scene, call)? })
        };
        // A guard that cannot tell refuses, and one such unit must not stop the sweep.
        Ok(ask().unwrap_or_else(|error: anyhow::Error| Guard { refusal: Some(format!("{error:#}")), waits: None }))
    }
}
