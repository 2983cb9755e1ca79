//! What a draft is about: a unit, the task behind it, and the items and people there.

use anyhow::Result;
use sluice_core::draft::Origin;
use sluice_core::task::Task;
use sluice_core::task::item::Item;
use sluice_core::workflow::unit;

use super::outlet::{self, Outlet};
use crate::store::items;
use crate::task;
use crate::world::Scene;

pub struct Subject {
    unit: String,
    /// The unit itself, or the open task that holds it.
    pub task: Option<Task>,
    /// The first pull request or thread among the unit and what it holds; empty with none.
    pub place: String,
    pub items: Vec<Item>,
}

impl Subject {
    pub fn of(scene: Scene, unit: &str) -> Result<Self> {
        let (task, is_task) = (task::of_unit(scene.db, unit)?, unit.starts_with("task:"));
        let units = task.as_ref().filter(|_| is_task).map_or(vec![unit.to_owned()], |task| task.units.clone());
        Ok(Self {
            unit: unit.to_owned(),
            task: task.filter(|task| is_task || !task.closed),
            items: items::of_units(scene.db, &units)?,
            place: units.into_iter().find(|unit| outlet_of(unit).is_some()).unwrap_or_default(),
        })
    }

    pub fn origin(&self, workflow: Option<&str>, chain: &[String]) -> Origin {
        Origin {
            unit: self.unit.clone(),
            task: self.task.as_ref().map(Task::unit),
            after_end: self.task.as_ref().is_some_and(|task| task.closed),
            workflow: workflow.map(str::to_owned),
            chain: chain.to_vec(),
            ..Origin::default()
        }
    }

    /// The key of the item that a reaction is about: the newest open ask in the place.
    pub fn asking(&self) -> Option<&str> {
        let there = self.items.iter().filter(|item| item.unit == self.place).map(|item| &item.ask);
        there.max_by_key(|ask| (ask.is_open(), ask.asked_at)).map(|ask| &*ask.key)
    }
}

/// The outlet of a unit, or of the service that a person is on.
pub fn outlet_of(key: &str) -> Option<&'static dyn Outlet> {
    outlet::of(unit::split(key)?.0)
}

pub fn is_member(scene: Scene, unit: &str, person: &str) -> Result<Option<bool>> {
    outlet_of(unit).map_or(Ok(None), |outlet| outlet.is_member(scene, unit, person))
}

pub fn name(scene: Scene, person: &str) -> Result<String> {
    let known = outlet_of(person).map_or(Ok(None), |outlet| outlet.name(scene, person))?;
    Ok(known.unwrap_or_else(|| unit::split(person).map_or(person, |(_, id)| id).to_owned()))
}
