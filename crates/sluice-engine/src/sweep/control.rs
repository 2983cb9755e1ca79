//! What a person does to the plan: apply or dismiss items, pause workflows and resume them.

use anyhow::Result;
use sluice_core::diagnostic::{Diagnostic, Problems};
use sluice_core::workflow::pause::Pauses;
use sluice_core::workflow::plan::item::{Ending, Item};

use super::planning::{self, Scope};
use super::polling::Sightings;
use super::running::{Outcome, Runner, Urge};
use super::view::ItemView;
use super::{end_item, lock, log};
use crate::gate::require_person;
use crate::provider;
use crate::store::{Store, pauses, plan};
use crate::world::{Scene, World};

const SHORTEST_ID: usize = 4;

/// Runs items now, whatever their gates, limits and pauses say. Their guards still hold.
pub async fn apply(world: &World, store: &mut Store, ids: &[String]) -> Result<Vec<Outcome>> {
    require_person("apply a plan item")?;
    let sightings = Sightings::take(world, store).await;
    let _alone = lock(world).await?;
    let items = world.write(store, |scene| {
        let items = current(scene, sightings, ids)?;
        let is_off = |item: &&Item| !world.profile.enabled().any(|workflow| workflow.name == item.workflow);
        match items.iter().find(is_off) {
            Some(item) => refuse(Diagnostic::new(format!("{} cannot run: {}", item.short_id(), item.standing.reason))),
            None => Ok(items),
        }
    })?;
    let mut outcomes = Vec::new();
    for item in &items {
        outcomes.push(Runner::new(world, item, Urge::ByHand).run(store).await?);
    }
    Ok(outcomes)
}

/// Ends the items' keys for good, and stores their marks.
pub async fn dismiss(world: &World, store: &mut Store, ids: &[String]) -> Result<Vec<ItemView>> {
    require_person("dismiss a plan item")?;
    let sightings = Sightings::take(world, store).await;
    world.write(store, |scene| {
        let dismiss = |item: Item| dismiss_item(scene, &item).map(|()| ItemView::new(&world.profile, item));
        current(scene, sightings, ids)?.into_iter().map(dismiss).collect()
    })
}

pub(super) fn dismiss_item(scene: Scene, item: &Item) -> Result<()> {
    end_item(scene, item, Ending::Dismissed)?;
    log(scene, item, "workflow_dismissed", "")
}

/// The items that a person named. They may have seen them in a plan that was never stored, so this stores one.
fn current(scene: Scene, sightings: Sightings, ids: &[String]) -> Result<Vec<Item>> {
    sightings.record(scene)?;
    planning::plan(scene, &Scope::All)?.store(scene)?;
    let mut items: Vec<Item> = Vec::new();
    for typed in ids.iter().map(|typed| typed.trim().to_ascii_lowercase()) {
        let mut found = if typed.len() < SHORTEST_ID { Vec::new() } else { plan::beginning(scene.db, &typed)? };
        let problem = match (found.pop(), found.is_empty()) {
            (Some(item), true) => {
                items.push(item);
                continue;
            }
            (Some(_), false) => Diagnostic::new(format!("more than one item begins with `{typed}`")),
            (None, _) => Diagnostic::new(format!("the plan has no item `{typed:.40}`")),
        };
        return refuse(
            problem.help("`sluice plan` lists the items; one goes once it has run or its unit has moved on"),
        );
    }
    let mut seen = std::collections::HashSet::new();
    items.retain(|item| seen.insert(item.id));
    Ok(items)
}

/// Pauses every workflow, or those on a repository or a unit, and returns the scope.
pub fn pause(store: &mut Store, target: Option<&str>) -> Result<String> {
    let scope = scope(store, target)?;
    store.write(|db| pauses::add(db, &scope))?;
    Ok(scope)
}

/// Undoes the same `pause`. Returns the scope, and whether it was paused.
pub fn resume(store: &mut Store, target: Option<&str>) -> Result<(String, bool)> {
    require_person("resume workflows")?;
    // A unit that is gone can still be named by its id.
    let known = pauses::all(store.read())?;
    let stored = target.map(str::trim).filter(|id| known.holds_unit(id)).map(str::to_owned);
    let scope = stored.map_or_else(|| scope(store, target), Ok)?;
    let was_paused = store.write(|db| pauses::remove(db, &scope))?;
    Ok((scope, was_paused))
}

/// Pausing everything, or a repository, must work even when the profile does not load.
fn scope(store: &Store, target: Option<&str>) -> Result<String> {
    let Some(typed) = target else { return Ok(Pauses::EVERYTHING.to_owned()) };
    let found = World::load(store.home()).and_then(|world| world.read(store, |scene| provider::find(scene, typed)));
    found.map(|unit| unit.id).or_else(|error| Pauses::scope_on_github(typed).ok_or(error))
}

fn refuse<T>(problem: Diagnostic) -> Result<T> {
    Err(Problems::from(problem).into())
}
