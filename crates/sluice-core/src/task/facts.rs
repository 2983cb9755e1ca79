//! The `task.*` facts, from a board. A task with no units, turns or gates costs a few look-ups.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::board::{Board, OpenGate, distinct};
use super::item::{Ask, ME};
use super::kin::{self, Kin};
use super::link::{Link, LinkKind, Signal};
use super::{PropValue, Task};
use crate::digest::Digest;
use crate::predicate::Value;
use crate::turn::Turn;
use crate::workflow::facts::{self, FactSet, Facts, task as fact};
use crate::workflow::settings::TaskSettings;
use crate::workflow::tasks::{PropType, Tasks};
use crate::workflow::unit::Unit;
use crate::{duration, working_time};

#[derive(Clone, Copy)]
pub struct Outlook<'a> {
    pub rules: &'a Tasks,
    pub settings: &'a TaskSettings,
    pub wanted: &'a FactSet,
    pub zone: &'a TimeZone,
    pub now: Timestamp,
}

/// The first `count` tasks of a board, as units. The rest are there only to be their candidates.
pub fn units(board: &Board, count: usize, outlook: Outlook) -> Vec<Unit> {
    let kin = kin::is_wanted(outlook.wanted).then(|| Kin::new(board));
    let describe = |task| {
        let mut unit = Describer { board, task, outlook }.unit();
        if let Some(kin) = kin.as_ref().filter(|_| kin::can_have_any(task) || !board.partings_of(task).is_empty()) {
            kin.describe(task, outlook.settings, outlook.wanted, &mut unit.facts);
        }
        unit
    };
    board.tasks.iter().take(count).map(describe).collect()
}

struct Describer<'a> {
    board: &'a Board,
    task: &'a Task,
    outlook: Outlook<'a>,
}

impl Describer<'_> {
    fn unit(&self) -> Unit {
        let (board, task) = (self.board, self.task);
        let mut unit = Unit { closed: task.closed, ..Unit::new(task.unit(), Facts::default()) };
        let places = || [&unit.id].into_iter().chain(&task.units);
        let turns: Vec<&Turn> = places().filter_map(|unit| board.turns.get(unit)).flatten().collect();
        let gates: Vec<&OpenGate> = places().filter_map(|unit| board.gates.get(unit)).flatten().collect();
        self.own(&unit.id, &mut unit.facts);
        self.props(&mut unit.facts);
        self.turns(&unit.id, &turns, &mut unit.facts);
        if !task.units.is_empty() {
            self.links(&mut unit.facts);
            self.items(&mut unit.facts);
        }
        let running = turns.iter().any(|turn| turn.state.is_running());
        let (owed_by, since) = self.debt(gates.iter().copied(), running);
        unit.facts.set(fact::GATES_OPEN, count(gates.iter())).set(fact::OWED_BY, owed_by);
        unit.facts.set_some(fact::OWED_SINCE, since);
        for workflow in distinct(gates.iter().filter_map(|gate| gate.plan_of.as_deref())) {
            let others = gates.iter().copied().filter(|gate| gate.plan_of.as_ref() != Some(&workflow));
            let (owed_by, since) = self.debt(others.clone(), running);
            let mut seen = Facts::default();
            seen.put(fact::GATES_OPEN, count(others)).put(fact::OWED_BY, owed_by);
            seen.put(fact::OWED_SINCE, since.unwrap_or(crate::predicate::ZERO_TIME));
            unit.seen_by.push((workflow, seen));
        }
        for (workflow, at) in board.settled.get(&unit.id).into_iter().flatten() {
            match unit.seen_by.iter_mut().find(|(name, _)| name == workflow) {
                Some((_, seen)) => _ = seen.put(fact::SETTLED_AT, *at),
                None => unit.seen_by.push((workflow.clone(), Facts::default().put(fact::SETTLED_AT, *at).clone())),
            }
        }
        unit
    }

    fn own(&self, id: &str, facts: &mut Facts) {
        let (task, Outlook { rules, wanted, .. }) = (self.task, self.outlook);
        facts.set(facts::unit::REF, id).set(facts::unit::LABEL, &task.title).set(fact::STATE, &task.state);
        let category: &str = rules.state(&task.state).map_or("", |state| state.category.into());
        for (key, text) in [(fact::ID, &*task.id), (fact::TITLE, &task.title), (fact::CATEGORY, category)] {
            facts.set_some(key, wanted.contains(key).then_some(text));
        }
        facts.set(fact::CAPTURED_BY_USER, task.captured_by_user).set(fact::CLARIFIED, task.clarified);
        facts.set(fact::REPO, &task.repo);
        facts.set_some(fact::PROMISED, task.date("promised")).set_some(fact::CHECK_ON, task.date("check_on"));
        if let Some(wake) = task.wake {
            facts
                .set_some(fact::WAKE_UNTIL, wake.until)
                .set_some(fact::WAKE_WHEN, wake.on_activity.then_some("activity"));
        }
        facts.set(fact::UNDONE, distinct(self.board.partings_of(task).iter().map(|parting| parting.other.as_str())));
        if wanted.contains(fact::FINGERPRINT) {
            let digest = Digest::of_fields([task.id.as_bytes(), &task.changed_at.as_millisecond().to_le_bytes()]);
            facts.set(fact::FINGERPRINT, digest.to_string());
        }
    }

    fn props(&self, facts: &mut Facts) {
        let Outlook { rules, wanted, .. } = self.outlook;
        for (name, written) in &self.task.props {
            let Some(prop) = rules.props.iter().find(|prop| prop.name == *name) else { continue };
            if let Some(value) = wanted.contains(prop.fact).then(|| typed(&written.value, prop.kind)).flatten() {
                facts.put(prop.fact, value);
            }
            if wanted.contains(prop.writer_fact) {
                facts.put(prop.writer_fact, &written.by);
            }
        }
    }

    fn turns(&self, id: &str, turns: &[&Turn], facts: &mut Facts) {
        let by_hand = turns.iter().filter(|turn| turn.state.is_open() && turn.workflow.is_none());
        facts.set(fact::TURNS, count(turns.iter().filter(|turn| turn.unit == id)));
        facts.set(fact::TURNS_RUNNING, count(turns.iter().filter(|turn| turn.state.is_running())));
        facts.set(fact::TURNS_OPEN_BY_HAND, count(by_hand.clone()));
        facts.set_some(fact::TURN_BY_HAND_AT, by_hand.map(|turn| turn.sent_at).max());
        let news = self.task.units.iter().filter_map(|unit| self.board.activity.get(unit).copied());
        let moved = news.chain(turns.iter().map(|turn| turn.moved_at)).fold(self.task.moved_at, Timestamp::max);
        facts.set(fact::SINCE_MOVEMENT, duration::since(moved, self.outlook.now));
    }

    fn links(&self, facts: &mut Facts) {
        let (board, units, now) = (self.board, &self.task.units, self.outlook.now);
        let links: Vec<&Link> = units.iter().filter_map(|unit| board.links.get(unit)).collect();
        let providers = distinct(units.iter().filter_map(|unit| Some(unit.split_once(':')?.0)));
        facts.set_some(fact::UNIT, units.first()).set_some(fact::UNIT_PROVIDER, providers.first());
        facts.set(fact::UNITS, units.clone()).set(fact::UNIT_PROVIDERS, providers);

        // A unit that has not been read yet is not known to have ended.
        let ended = |unit: &String| board.links.get(unit).is_some_and(|link| link.ended(now));
        let kind = |unit: &String| LinkKind::of(unit).map(<&str>::from);
        facts.set(fact::UNIT_KINDS, distinct(units.iter().filter_map(kind)));
        facts.set(fact::OPEN_UNIT_KINDS, distinct(units.iter().filter(|unit| !ended(unit)).filter_map(kind)));
        facts.set(fact::LINK_ENDED, units.iter().all(ended));
        if let Some(first) = units.first().and_then(|unit| board.links.get(unit)) {
            facts
                .set(fact::LINK_STARTED_BY_ME, first.started_by_me)
                .set(fact::LINK_CLOSURE_POSTED, first.closure_posted);
        }
        let mut pulls = links.iter().filter_map(|link| link.pull.as_ref()).peekable();
        let local = if pulls.peek().is_some() { &[Signal::InLoop, Signal::Workspace][..] } else { &[] };
        facts.set_some(fact::REPO, pulls.next().map(|pull| &pull.repo).filter(|_| self.task.repo.is_empty()));

        let reported = links.iter().flat_map(|link| link.signals.keys()).chain(local);
        facts.set(fact::LINK_SIGNALS, distinct(reported.map(<&str>::from)));
        for (key, signal) in [
            (fact::SIGNAL_STALLED, Signal::Stalled),
            (fact::SIGNAL_READY, Signal::Ready),
            (fact::SIGNAL_APPROVED_BY_ME, Signal::ApprovedByMe),
            (fact::SIGNAL_ASKED_REACTED, Signal::AskedReacted),
            (fact::SIGNAL_REPLIED_LAST, Signal::RepliedLast),
        ] {
            facts.set(key, links.iter().any(|link| link.signals(signal, now)));
        }
        let checkouts = |unit: &String| board.checkouts.get(unit).copied().unwrap_or_default();
        facts.set(fact::SIGNAL_IN_LOOP, units.iter().any(|unit| checkouts(unit).for_review && !ended(unit)));
        facts.set(fact::SIGNAL_WORKSPACE, units.iter().any(|unit| checkouts(unit).on_disk));
    }

    fn items(&self, facts: &mut Facts) {
        let (board, task, Outlook { settings, zone, now, .. }) = (self.board, self.task, self.outlook);
        facts.set(fact::ITEMS_OPEN, count(self.open_asks()));
        facts.set(fact::ITEMS_RESOLVED, count(board.items_of(task).filter(|item| !item.ask.is_open())));
        facts.set_some(fact::ITEMS_CHANGED_AT, board.items_changed_at(task));
        facts.set(fact::LINK_OWES, distinct(self.owing()));
        facts.set(fact::LINK_TARGET_UNITS, distinct(kin::targets(board.items_of(task))));
        let asking = self.open_asks().filter(|ask| ask.waits_on(ME)).map(|ask| ask.requester.as_str());
        facts.set(fact::ASKERS, distinct(asking.filter(|asker| !["", ME].contains(asker))));
        facts.set_some(fact::ASK_AGE, self.oldest_on(ME).map(|asked| duration::since(asked, now)));
        if task.date("check_on").is_none() && self.oldest_on(ME).is_none() {
            let oldest = self.open_asks().filter(|ask| !ask.waits_on.is_empty()).map(|ask| ask.asked_at).min();
            let days = settings.stale_waiting_days.into();
            facts.set_some(fact::CHECK_ON, oldest.map(|asked| working_time::add_days(asked, days, zone)));
        }
    }

    /// Whose move it is, and since when.
    fn debt<'g>(&self, gates: impl Iterator<Item = &'g OpenGate>, turn_runs: bool) -> (&str, Option<Timestamp>) {
        let (task, gate) = (self.task, gates.map(|gate| gate.opened_at).min());
        let debtor = match task.text("owner") {
            _ if gate.is_some() => ME,
            _ if task.closed => return ("", None),
            Some(owner) => owner,
            None => match self.owing().find(|person| *person == ME).or_else(|| self.owing().next()) {
                Some(person) => person,
                None if turn_runs => return ("", None),
                None => ME,
            },
        };
        (debtor, gate.into_iter().chain(self.oldest_on(debtor)).min().or(Some(task.created_at)))
    }

    fn open_asks(&self) -> impl Iterator<Item = &Ask> {
        self.board.items_of(self.task).map(|item| &item.ask).filter(|ask| ask.is_open())
    }

    fn owing(&self) -> impl Iterator<Item = &str> {
        self.open_asks().flat_map(|ask| &ask.waits_on).map(String::as_str)
    }

    fn oldest_on(&self, person: &str) -> Option<Timestamp> {
        self.open_asks().filter(|ask| ask.waits_on(person)).map(|ask| ask.asked_at).min()
    }
}

fn count<T>(entries: impl Iterator<Item = T>) -> i64 {
    entries.count() as i64
}

/// A stored value as its declared type. One that was written under another type reads as unset.
fn typed(value: &PropValue, kind: PropType) -> Option<Value> {
    match (value, kind) {
        (PropValue::Text(text), PropType::String | PropType::Enum | PropType::Actor) => Some(text.into()),
        (PropValue::Text(text), PropType::Date) => text.parse().ok().map(Value::Timestamp),
        (PropValue::Text(text), PropType::Duration) => duration::parse(text).ok().map(Value::Duration),
        (PropValue::Int(number), PropType::Int) => Some(Value::Int(*number)),
        (PropValue::List(entries), PropType::Strings | PropType::Actors) => Some(entries.iter().collect()),
        _ => None,
    }
}
