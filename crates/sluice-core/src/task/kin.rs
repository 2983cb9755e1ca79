//! Which other tasks may be the same work as one task. An index by what they share keeps it linear.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use super::Task;
use super::board::{Board, distinct};
use super::item::ME;
use crate::workflow::facts::{Fact, FactSet, Facts, task as fact};
use crate::workflow::settings::TaskSettings;

/// Of the tasks that share one thing, only so many made before a task and after it are compared with it. Without a
/// bound, thousands of tasks handed to one person would each be compared with all the others.
pub const NEIGHBOURS: usize = 50;

pub const FACTS: [Fact; 4] = [
    fact::LINK_TARGET_TASKS.fact(),
    fact::CANDIDATES.fact(),
    fact::LINKED_CANDIDATES.fact(),
    fact::REFUSED_PAIRS.fact(),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Tie<'a> {
    Holds(&'a str),
    Targets(&'a str),
    Involves(&'a str),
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
            ties(board, task).into_iter().for_each(|tie| sharing.entry(tie).or_default().push(task));
        }
        sharing.values_mut().for_each(|tasks| tasks.sort_unstable_by_key(|task| order(task)));
        let paired: BTreeSet<_> = board.pairs.values().flatten().map(|pair| &pair.other).collect();
        let parted = board.tasks.iter().filter(|task| paired.contains(&task.id));
        Self { board, sharing, parted: parted.map(|task| (task.id.as_str(), task)).collect() }
    }

    pub fn describe(&self, task: &'a Task, settings: &TaskSettings, wanted: &FactSet, facts: &mut Facts) {
        let refused = self.refused(task);
        facts.set(fact::REFUSED_PAIRS, refused.clone());
        let other = |other: &&Task| other.id != task.id && !refused.contains(&other.id);
        let holders = targets(self.board, task).filter_map(|unit| self.sharing.get(&Tie::Holds(unit))).flatten();
        facts.set(fact::LINK_TARGET_TASKS, distinct(holders.copied().filter(other).map(|task| task.id.as_str())));

        let may_be_linked = !task.units.is_empty() && wanted.contains(fact::LINKED_CANDIDATES);
        if !may_be_linked && !wanted.contains(fact::CANDIDATES) {
            return;
        }

        // For each other task: the units, the link targets and the people that it shares with this one.
        let mut shared = HashMap::<&str, (&Task, [u32; 3])>::new();
        let near = |other: &&Task| other.created_at.duration_since(task.created_at).abs() <= settings.candidate_window;
        for tie in ties(self.board, task) {
            let matching: &[(Tie, usize)] = match tie {
                Tie::Holds(unit) => &[(tie, 0), (Tie::Targets(unit), 1)],
                Tie::Targets(unit) => &[(tie, 1), (Tie::Holds(unit), 1)],
                Tie::Involves(_) => &[(tie, 2)],
            };
            for (tie, rank) in matching {
                for other in self.neighbours(tie, task).iter().copied().filter(other).filter(near) {
                    shared.entry(&other.id).or_insert((other, [0; 3])).1[*rank] += 1;
                }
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
        let standing = self.board.partings(task).filter(|pair| {
            let both = [task].into_iter().chain(self.parted.get(pair.other.as_str()).copied());
            both.filter_map(|task| self.board.items_changed_at(task)).all(|changed| changed <= pair.at)
        });
        standing.map(|pair| pair.other.clone()).collect()
    }
}

/// An import makes many tasks in one instant.
fn order(task: &Task) -> (jiff::Timestamp, &str) {
    (task.created_at, &task.id)
}

/// The people other than the user whom a task involves.
pub fn people<'a>(board: &'a Board, task: &'a Task) -> BTreeSet<&'a str> {
    let all = board.items_of(task).flat_map(|item| item.ask.people()).chain(people_in_props(task));
    all.filter(|person| *person != ME).collect()
}

/// Whether it has anything that another task could share.
pub fn can_have_any(task: &Task) -> bool {
    !task.units.is_empty() || people_in_props(task).next().is_some()
}

pub(super) fn targets<'a>(board: &'a Board, task: &'a Task) -> impl Iterator<Item = &'a str> {
    board.items_of(task).flat_map(|item| &item.ask.targets).map(String::as_str)
}

fn people_in_props(task: &Task) -> impl Iterator<Item = &str> {
    ["owner", "asker"].into_iter().filter_map(|prop| task.text(prop))
}

fn ties<'a>(board: &'a Board, task: &'a Task) -> BTreeSet<Tie<'a>> {
    let held = task.units.iter().map(|unit| Tie::Holds(unit));
    // A pull request's own items name it, which says no more than holding it does.
    let targets = targets(board, task).filter(|target| task.units.iter().all(|unit| unit != target));
    held.chain(targets.map(Tie::Targets)).chain(people(board, task).into_iter().map(Tie::Involves)).collect()
}
