//! The planner: from units, events, stored items and the time, what each workflow would do now and why.
//!
//! This file finds the items. `standing` gives each its status, and `explain` says why there is none.

pub mod explain;
pub mod item;
mod limits;
mod standing;
pub mod trigger;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use self::item::{Cause, Item, Planned, Progress, Standing, Status, identify};
pub use self::limits::Tally;
pub use self::standing::Fate;
use self::trigger::Cursors;
use super::events::Event;
use super::facts::{Facts, Provider};
use super::manifest::Trigger;
use super::marks::{MarkValue, Marks};
use super::pause::Pauses;
use super::profile::Part;
use super::unit::{self, Unit};
use super::view::View;
use super::{Profile, Workflow};
use crate::digest::Digest;
use crate::predicate::EvalError;

/// What the planner asks about the few units that match, since reading it for all would cost far more.
pub trait Records {
    type Error;

    /// Whether an item with this id ran or was dismissed.
    fn is_spent(&self, unit: &str, id: Digest) -> Result<bool, Self::Error>;

    fn runs(&self, workflow: &str, unit: Option<&str>, during: Range<Timestamp>) -> Result<u32, Self::Error>;

    fn last_run(&self, workflow: &str, unit: &str, during: Range<Timestamp>) -> Result<Option<Timestamp>, Self::Error>;

    fn guard(&self, workflow: &Workflow, item: &Item, view: View) -> Result<Guard, Self::Error>;
}

/// What an item's next step says to running now.
#[derive(Debug, Default)]
pub struct Guard {
    pub refusal: Option<String>,
    /// Why a person must approve it, whatever the rules say.
    pub waits: Option<String>,
}

pub struct Planner<'a, R> {
    pub profile: &'a Profile,
    pub now: Timestamp,
    pub zone: &'a TimeZone,
    pub pauses: &'a Pauses,
    pub records: &'a R,
    /// A person is applying the item this moment, so no pause or limit holds it back.
    pub by_hand: bool,
}

/// The part of the store that one plan is about.
#[derive(Default)]
pub struct Snapshot {
    /// The candidates, and the unit of every event and stored item that still has one.
    pub units: Vec<Unit>,
    pub marks: HashMap<String, Marks>,
    /// Oldest first, from the earliest cursor on.
    pub events: Vec<Event>,
    pub cursors: Cursors,
    /// The schedules that are due, by workflow.
    pub firings: HashMap<String, Timestamp>,
    /// The providers that could not be read. Their items are left as they are.
    pub unread: Vec<Provider>,
}

#[derive(Debug, Default)]
pub struct Plan {
    /// In the order to run them.
    pub entries: Vec<Entry>,
    pub dropped: Vec<(Item, &'static str)>,
    /// By workflow, the first unit on which its `when` had no value.
    pub errors: BTreeMap<String, (String, EvalError)>,
}

#[derive(Debug)]
pub struct Entry {
    pub item: Item,
    /// Its stored standing; none if it is new.
    pub before: Option<Standing>,
    /// Its workflow could not be planned, so its gate stays as it is.
    pub frozen: bool,
}

/// A unit on which a workflow's `when` holds.
struct Match<'a> {
    unit: &'a Unit,
    event: Option<&'a Event>,
}

/// One workflow's search for matches.
struct Search<'a> {
    workflow: &'a Workflow,
    /// What makes it look at every unit, if anything does.
    cause: Option<(Cause, Facts)>,
    matches: Vec<Match<'a>>,
    error: Option<(String, EvalError)>,
}

impl<R: Records> Planner<'_, R> {
    pub fn plan(&self, snapshot: &Snapshot, stored: Vec<Item>) -> Result<Plan, R::Error> {
        let named: HashSet<&str> =
            stored.iter().map(|item| &*item.unit).chain(snapshot.events.iter().map(|event| &*event.unit)).collect();
        let units = snapshot.units.iter().filter(|unit| named.contains(&*unit.id));
        let units: HashMap<&str, &Unit> = units.map(|unit| (&*unit.id, unit)).collect();
        let mut by_workflow = BTreeMap::<String, Vec<Item>>::new();
        for item in stored {
            by_workflow.entry(item.workflow.clone()).or_default().push(item);
        }

        let mut plan = Plan::default();
        for search in self.search(snapshot, &units) {
            let (workflow, mut tally, mut ids) = (search.workflow, Tally::default(), HashSet::new());
            let fires = snapshot.firings.contains_key(&workflow.name);
            for item in by_workflow.remove(&workflow.name).unwrap_or_default() {
                let (unit, marks) = (units.get(&*item.unit).copied(), snapshot.marks_of(&item.unit));
                let fate = match fires && !item.progress.has_begun() {
                    true => Fate::Goes("the next time in the schedule has come"),
                    false => self.review(workflow, &item, unit, marks, &mut tally)?,
                };
                ids.extend(matches!(fate, Fate::Stays(_)).then_some(item.id));
                plan.settle(item, fate, false);
            }
            for found in &search.matches {
                let item = self.new_item(&search, found, snapshot, &mut ids, &mut tally)?;
                plan.entries.extend(item.map(|item| Entry { item, before: None, frozen: false }));
            }
            plan.errors.extend(search.error.map(|error| (workflow.name.clone(), error)));
        }
        for item in by_workflow.into_values().flatten() {
            let fate = self.without_workflow(&item);
            plan.settle(item, fate, true);
        }
        Ok(plan)
    }

    /// The matches of every workflow that can be planned. Each unit meets all of them while it is in the cache.
    fn search<'a>(&'a self, snapshot: &'a Snapshot, units: &HashMap<&str, &'a Unit>) -> Vec<Search<'a>> {
        let begin = |workflow: &'a Workflow| {
            let firing = snapshot.firings.get(&workflow.name).copied().map(Cause::Firing);
            let cause = if matches!(workflow.trigger, Trigger::Sweep) { Some(Cause::Sweep) } else { firing };
            let cause = cause.map(|cause| (cause.clone(), cause.surroundings(self.profile, self.now)));
            Search { workflow, cause, matches: Vec::new(), error: None }
        };
        let readable = self.profile.enabled().filter(|workflow| !snapshot.unread.contains(&workflow.provider));
        let mut searches: Vec<Search> = readable.map(begin).collect();

        for unit in snapshot.units.iter().filter(|unit| !unit.closed) {
            let (provider, marks) = (unit::split(&unit.id).map(|(provider, _)| provider), snapshot.marks_of(&unit.id));
            for search in searches.iter_mut().filter(|search| Some(search.workflow.provider) == provider) {
                if let Some((_, around)) = &search.cause {
                    let result = search.workflow.matches(&View::new(&search.workflow.name, unit, around, marks));
                    search.note(Match { unit, event: None }, result);
                }
            }
        }
        for search in &mut searches {
            let workflow = search.workflow;
            let Trigger::Events(trigger) = &workflow.trigger else { continue };
            let seen = snapshot.cursors.of(&workflow.name, self.now).event;
            let fresh = snapshot.events.iter().filter(|event| event.id > seen && trigger.names(workflow, event));
            for event in fresh.filter(|event| trigger.objection(workflow, event).is_none()) {
                let Some(unit) = units.get(&*event.unit) else { continue };
                let around = Cause::from(event).surroundings(self.profile, self.now);
                let result = workflow.matches(&View::new(&workflow.name, unit, &around, snapshot.marks_of(&unit.id)));
                search.note(Match { unit, event: Some(event) }, result);
            }
        }
        searches
    }

    /// The item for a match, unless its key is in the plan or spent.
    fn new_item(
        &self,
        search: &Search,
        &Match { unit, event }: &Match,
        snapshot: &Snapshot,
        ids: &mut HashSet<Digest>,
        tally: &mut Tally,
    ) -> Result<Option<Item>, R::Error> {
        let (workflow, all) = (search.workflow, &self.profile.vocabulary);
        let of_event = event.map(Cause::from).map(|cause| (cause.clone(), cause.surroundings(self.profile, self.now)));
        let Some((cause, around)) = of_event.as_ref().or(search.cause.as_ref()) else { return Ok(None) };
        let view = View::new(&workflow.name, unit, around, snapshot.marks_of(&unit.id));
        let id = identify(workflow, &unit.id, cause, &view, all);
        if ids.contains(&id) || self.records.is_spent(&unit.id, id)? {
            return Ok(None);
        }
        ids.insert(id);
        let marks = workflow.marks.iter();
        let marks = marks.filter_map(|mark| Some((mark.name.clone(), MarkValue::of(all.value(mark.fact, &view))?)));
        let chain = event.iter().flat_map(|event| &event.chain).chain([&workflow.name]).cloned().collect();
        let item = Item {
            id,
            workflow: workflow.name.clone(),
            unit: unit.id.clone(),
            planned: Planned { cause: cause.clone(), chain, marks: marks.collect(), label: unit.label().to_owned() },
            standing: Standing::new(Status::Run, ""),
            progress: Progress::default(),
            consent: None,
            gate: None,
        };
        Ok(Some(Item { standing: self.standing(workflow, &item, view, tally)?, ..item }))
    }

    /// What becomes of an item whose workflow is broken, off, gone, or without its provider.
    fn without_workflow(&self, item: &Item) -> Fate {
        let stays = |reason| Fate::Stays(Standing::new(Status::Skipped, reason));
        match self.profile.workflow(&item.workflow) {
            Some(workflow) if workflow.enabled => stays("its provider cannot be read"),
            None if self.profile.problems_of(Part::Workflow, &item.workflow).is_some() => {
                stays("the workflow does not load; `sluice profile check` says why")
            }
            _ if item.progress.has_begun() => stays("the workflow was turned off or removed in the middle of this run"),
            Some(_) => Fate::Goes("the workflow was turned off"),
            None => Fate::Goes("the workflow was removed"),
        }
    }
}

impl<'a> Search<'a> {
    #[inline]
    fn note(&mut self, found: Match<'a>, result: Result<bool, EvalError>) {
        match result {
            Ok(false) => {}
            Ok(true) => self.matches.push(found),
            Err(error) => _ = self.error.get_or_insert_with(|| (found.unit.id.clone(), error)),
        }
    }
}

impl Snapshot {
    pub fn marks_of(&self, unit: &str) -> &Marks {
        self.marks.get(unit).unwrap_or(Marks::NONE)
    }
}

impl Plan {
    fn settle(&mut self, mut item: Item, fate: Fate, frozen: bool) {
        match fate {
            Fate::Goes(reason) => self.dropped.push((item, reason)),
            Fate::Stays(standing) => {
                let before = Some(std::mem::replace(&mut item.standing, standing));
                self.entries.push(Entry { item, before, frozen });
            }
        }
    }
}
