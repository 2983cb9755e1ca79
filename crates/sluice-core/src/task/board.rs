//! Everything around some tasks that their facts are worked out from. The engine fills it with one query a table.

use std::collections::HashMap;

use jiff::Timestamp;

use super::item::Item;
use super::link::Link;
use super::{Pair, Relation, Task};
use crate::turn::Turn;

/// Each map but `pairs` is by unit.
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
    pub pairs: HashMap<String, Vec<Pair>>,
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

    /// The times that a person kept another task apart from this one.
    pub fn partings<'a>(&'a self, task: &Task) -> impl Iterator<Item = &'a Pair> + use<'a> {
        self.pairs.get(&task.id).into_iter().flatten().filter(|pair| pair.relation == Relation::Apart)
    }
}

/// The first of each value, in order.
pub(crate) fn distinct<'a>(values: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let mut seen = std::collections::BTreeSet::new();
    values.into_iter().filter(|value| seen.insert(*value)).map(str::to_owned).collect()
}
