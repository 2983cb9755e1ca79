//! Which other tasks may be the same work as one task. An index by what they share keeps it linear.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use super::Task;
use super::board::{Board, distinct};
use super::item::{Item, ME};
use crate::workflow::facts::{FactSet, Facts, task as fact};
use crate::workflow::settings::TaskSettings;

/// Of the tasks that share one thing, only so many made before a task and after it are compared with it. Without a
/// bound, thousands of tasks handed to one person would each be compared with all the others.
pub const NEIGHBOURS: usize = 50;

/// Something that two tasks can share. The store indexes tasks by these, as they are displayed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display)]
pub enum Tie<'a> {
    #[strum(to_string = "holds {0}")]
    Holds(&'a str),
    #[strum(to_string = "targets {0}")]
    Targets(&'a str),
    /// A person other than the user.
    #[strum(to_string = "involves {0}")]
    Involves(&'a str),
}

impl Tie<'_> {
    /// The ties of other tasks that answer this one, each with its rank: a shared unit, link target or person.
    pub fn counterparts(self) -> Vec<(Self, usize)> {
        match self {
            Self::Holds(unit) => vec![(self, 0), (Self::Targets(unit), 1)],
            Self::Targets(unit) => vec![(self, 1), (Self::Holds(unit), 1)],
            Self::Involves(_) => vec![(self, 2)],
        }
    }
}

pub struct Kin<'a> {
    board: &'a Board,
    /// The open tasks with each tie, oldest first.
    sharing: HashMap<Tie<'a>, Vec<&'a Task>>,
    /// The tasks that were ever kept apart from another.
    parted: HashMap<&'a str, &'a Task>,
}

impl<'a> Kin<'a> {
    pub fn new(board: &'a Board) -> Self {
        let mut sharing = HashMap::<_, Vec<_>>::new();
        for task in board.tasks.iter().filter(|task| !task.closed) {
            ties(task, board.items_of(task)).into_iter().for_each(|tie| sharing.entry(tie).or_default().push(task));
        }
        sharing.values_mut().for_each(|tasks| tasks.sort_unstable_by_key(|task| order(task)));
        let others: BTreeSet<_> = board.partings.values().flatten().map(|parting| &parting.other).collect();
        let parted = board.tasks.iter().filter(|task| others.contains(&task.id));
        Self { board, sharing, parted: parted.map(|task| (task.id.as_str(), task)).collect() }
    }

    pub fn describe(&self, task: &'a Task, settings: &TaskSettings, wanted: &FactSet, facts: &mut Facts) {
        let refused = self.refused(task);
        facts.set(fact::REFUSED_PAIRS, refused.clone());
        let other = |other: &&Task| other.id != task.id && !refused.contains(&other.id);
        let holders =
            targets(self.board.items_of(task)).filter_map(|unit| self.sharing.get(&Tie::Holds(unit))).flatten();
        facts.set(fact::LINK_TARGET_TASKS, distinct(holders.copied().filter(other).map(|task| task.id.as_str())));

        if !wants_candidates(task, wanted) {
            return;
        }

        // For each other task: the units, the link targets and the people that it shares with this one.
        let mut shared = HashMap::<&str, (&Task, [u32; 3])>::new();
        let near = |other: &&Task| other.created_at.duration_since(task.created_at).abs() <= settings.candidate_window;
        for (tie, rank) in ties(task, self.board.items_of(task)).into_iter().flat_map(Tie::counterparts) {
            for other in self.neighbours(&tie, task).iter().copied().filter(other).filter(near) {
                shared.entry(&other.id).or_insert((other, [0; 3])).1[rank] += 1;
            }
        }
        let mut ranked: Vec<_> = shared.into_values().collect();
        ranked.sort_unstable_by_key(|&(other, counts)| {
            (Reverse(counts), other.created_at.duration_since(task.created_at).abs(), &other.id)
        });
        ranked.truncate(settings.candidate_cap as usize);
        let linked = ranked.iter().filter(|(_, [units, targets, _])| units + targets > 0);
        facts.set(fact::LINKED_CANDIDATES, linked.map(|(task, _)| task.id.clone()).collect::<Vec<_>>());
        facts.set(fact::CANDIDATES, ranked.iter().map(|(task, _)| task.id.clone()).collect::<Vec<_>>());
    }

    fn neighbours(&self, tie: &Tie<'a>, task: &Task) -> &[&'a Task] {
        let tasks = self.sharing.get(tie).map_or(&[][..], Vec::as_slice);
        let place = tasks.partition_point(|other| order(other) < order(task));
        &tasks[place.saturating_sub(NEIGHBOURS)..tasks.len().min(place + 1 + NEIGHBOURS)]
    }

    /// A parting stands until an item of either task changes.
    fn refused(&self, task: &Task) -> Vec<String> {
        let standing = self.board.partings_of(task).iter().filter(|parting| {
            let both = [task].into_iter().chain(self.parted.get(parting.other.as_str()).copied());
            both.filter_map(|task| self.board.items_changed_at(task)).all(|changed| changed <= parting.at)
        });
        standing.map(|parting| parting.other.clone()).collect()
    }
}

/// An import makes many tasks in one instant.
fn order(task: &Task) -> (jiff::Timestamp, &str) {
    (task.created_at, &task.id)
}

/// Whether any fact that comes from other tasks will be read.
pub fn is_wanted(wanted: &FactSet) -> bool {
    [fact::LINK_TARGET_TASKS, fact::CANDIDATES, fact::LINKED_CANDIDATES, fact::REFUSED_PAIRS]
        .into_iter()
        .any(|fact| wanted.contains(fact))
}

/// Whether a task must be compared with its neighbours, which is the costly part.
pub fn wants_candidates(task: &Task, wanted: &FactSet) -> bool {
    wanted.contains(fact::CANDIDATES) || (!task.units.is_empty() && wanted.contains(fact::LINKED_CANDIDATES))
}

/// Whether it has anything that another task could share.
pub(super) fn can_have_any(task: &Task) -> bool {
    !task.units.is_empty() || people_in_props(task).next().is_some()
}

/// The pull requests that some items ask to have reviewed or merged.
pub fn targets<'a>(items: impl Iterator<Item = &'a Item>) -> impl Iterator<Item = &'a str> {
    items.flat_map(|item| &item.ask.targets).map(String::as_str)
}

/// `items` are those of all its units.
pub fn ties<'a>(task: &'a Task, items: impl Iterator<Item = &'a Item> + Clone) -> BTreeSet<Tie<'a>> {
    let held = task.units.iter().map(|unit| Tie::Holds(unit));
    // A pull request's own items name it, which says no more than holding it does.
    let targets = targets(items.clone()).filter(|target| task.units.iter().all(|unit| unit != target));
    let people = items.flat_map(|item| item.ask.people()).chain(people_in_props(task)).filter(|person| *person != ME);
    held.chain(targets.map(Tie::Targets)).chain(people.map(Tie::Involves)).collect()
}

fn people_in_props(task: &Task) -> impl Iterator<Item = &str> {
    ["owner", "asker"].into_iter().filter_map(|prop| task.text(prop))
}
