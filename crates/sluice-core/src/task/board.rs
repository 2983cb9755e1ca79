//! Everything around some tasks that their facts are worked out from. The engine fills it with one query a table.

use std::collections::HashMap;

use jiff::Timestamp;

use super::Task;
use super::item::Item;
use super::link::Link;
use crate::turn::Turn;

/// Each map but `partings` is by unit.
#[derive(Debug, Default)]
pub struct Board {
    pub tasks: Vec<Task>,
    pub links: HashMap<String, Link>,
    pub items: HashMap<String, Vec<Item>>,
    pub turns: HashMap<String, Vec<Turn>>,
    pub gates: HashMap<String, Vec<OpenGate>>,
    /// The latest news on a unit.
    pub activity: HashMap<String, Timestamp>,
    pub checkouts: HashMap<String, Checkouts>,
    /// When each workflow's latest draft on a task was settled.
    pub settled: HashMap<String, Vec<(String, Timestamp)>>,
    /// By a task's id.
    pub partings: HashMap<String, Vec<Parting>>,
}

/// When a person last kept another task apart from one.
#[derive(Debug, Clone)]
pub struct Parting {
    pub other: String,
    pub at: Timestamp,
}

#[derive(Debug, Clone)]
pub struct OpenGate {
    pub opened_at: Timestamp,
    /// The workflow whose plan gate it is.
    pub plan_of: Option<String>,
}

/// The workspaces of a pull request.
#[derive(Debug, Clone, Copy, Default)]
pub struct Checkouts {
    pub for_review: bool,
    pub on_disk: bool,
}

impl Board {
    pub fn items_of<'a>(&'a self, task: &'a Task) -> impl Iterator<Item = &'a Item> + Clone {
        task.units.iter().filter_map(|unit| self.items.get(unit)).flatten()
    }

    pub fn items_changed_at(&self, task: &Task) -> Option<Timestamp> {
        self.items_of(task).map(|item| item.changed_at).max()
    }

    pub fn partings_of(&self, task: &Task) -> &[Parting] {
        self.partings.get(&task.id).map_or(&[], Vec::as_slice)
    }
}

/// The first of each value, in order.
pub(crate) fn distinct<'a>(values: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let mut seen = std::collections::BTreeSet::new();
    values.into_iter().filter(|value| seen.insert(*value)).map(str::to_owned).collect()
}
