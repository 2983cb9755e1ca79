//! Tasks under the bundled `tasks.toml`, in a real store, at times that the test chooses.

use std::cell::Cell;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use sluice_core::task::item::{Ask, Resolution};
use sluice_core::task::kin::NEIGHBOURS;
use sluice_core::task::link::{Link, LinkKind, Pull, Signal};
use sluice_core::task::{Task, unit_of};
use sluice_core::turn::Turn;
use sluice_core::workflow::facts::{FactSet, Provider, task as fact};
use sluice_core::workflow::tasks::Actor;

use super::verb::{Order, Outcome};
use super::{create, derive, random};
use crate::home::Home;
use crate::provider::{self, PROVIDERS};
use crate::store::events::{self, NewEvent};
use crate::store::{Store, tasks, turns};
use crate::world::{Scene, World};

/// A Friday.
const START: &str = "2031-05-16T12:00:00Z";
const THREAD: &str = "slack:C1/1.000001";
const PULL: &str = "github:acme/api#1";

struct Bench {
    _folder: tempfile::TempDir,
    world: World,
    store: Store,
    now: Cell<Timestamp>,
}

impl Bench {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::at(folder.path());
        let world = World { zone: TimeZone::UTC, ..World::load(&home).unwrap() };
        Self { _folder: folder, world, store: Store::open(&home).unwrap(), now: Cell::new(START.parse().unwrap()) }
    }

    fn scene(&self) -> Scene<'_> {
        Scene { world: &self.world, db: self.store.read(), now: self.now.get() }
    }

    fn pass_hours(&self, hours: i64) {
        self.now.set(self.now.get().checked_add(SignedDuration::from_hours(hours)).unwrap());
    }

    fn task(&self, state: &str) -> String {
        let mut task = Task { captured_by_user: true, ..Task::new(random(), "One", self.now.get()) };
        let closed = self.world.profile.tasks.state(state).unwrap().category.is_closed();
        task.move_to(state, closed, self.now.get());
        create(self.store.read(), &task, self.now.get()).unwrap();
        task.id
    }

    fn verb(&self, actor: Actor, verb: &str, task: &str, given: &[(&str, &str)]) -> Result<Outcome, String> {
        let given: Vec<_> = given.iter().map(|(name, text)| ((*name).to_owned(), (*text).to_owned())).collect();
        let order = Order::typed(self.scene(), verb, task, &given, actor);
        order.and_then(|order| order.run(self.scene(), None)).map_err(|error| error.to_string())
    }

    /// Reports a unit with these asks, and returns its task if it has one.
    fn report(&self, unit: &str, asks: &[Ask]) -> Option<String> {
        let kind = LinkKind::of(unit).unwrap();
        let pull = (kind == LinkKind::PullRequest).then(|| Pull { repo: "acme/api".into(), ..Pull::default() });
        let link = Link { unit: unit.into(), kind, pull, ..Link::default() };
        derive::report(self.store.read(), &link, Some(asks), self.now.get()).unwrap();
        super::of_unit(self.store.read(), unit).unwrap().map(|task| task.id)
    }

    fn ask(&self, key: &str, from: &str, on: &str) -> Ask {
        let (key, summary, requester) = (key.to_owned(), format!("Do {key}"), from.to_owned());
        Ask { key, summary, requester, waits_on: vec![on.to_owned()], asked_at: self.now.get(), ..Ask::default() }
    }

    /// The named `task.*` facts. The provider must give the same ones for a task alone and among all.
    fn facts(&self, task: &str, names: &str) -> Value {
        let (all, vocabulary) = (FactSet::all(), &self.world.profile.vocabulary);
        let unit = provider::unit(self.scene(), &unit_of(task), &all).unwrap().unwrap();
        let facts = vocabulary.unit_facts(Provider::Task, &unit.facts);
        let listed =
            provider::units(self.scene(), Provider::Task, &all).unwrap().into_iter().find(|other| other.id == unit.id);
        assert_eq!(
            listed.map(|unit| vocabulary.unit_facts(Provider::Task, &unit.facts)),
            (!unit.closed).then(|| facts.clone())
        );
        names.split(' ').map(|name| json!(facts.field(&format!("task.{name}")))).collect()
    }

    fn events(&self, kind: &str) -> usize {
        PROVIDERS.iter().try_for_each(|(_, provider)| provider.update(self.scene())).unwrap();
        events::of_kinds(self.store.read(), 0, &[kind]).unwrap().len()
    }
}

#[test]
fn each_verb_moves_a_task_from_its_states_and_only_some_are_a_workflows() {
    let bench = Bench::new();
    for (verb, from, to, by_workflow) in [
        ("next", "inbox waiting scheduled someday reference", "next", true),
        ("someday", "inbox next waiting scheduled", "someday", false),
        ("waiting", "inbox next scheduled someday", "waiting", true),
        ("hand-to", "inbox next scheduled someday", "waiting", false),
        ("schedule", "inbox next waiting scheduled someday", "scheduled", true),
        ("wake", "scheduled someday", "next", true),
        ("done", "inbox next waiting scheduled someday reference", "done", true),
        ("reference", "inbox next waiting scheduled someday done", "reference", false),
        ("dismiss", "inbox next waiting scheduled someday done reference", "trash", true),
        ("not-mine", "inbox next waiting scheduled someday", "trash", false),
        ("acknowledge", "inbox next", "next", false),
    ] {
        let given: &[_] = if verb == "schedule" { &[("until", "+1d")] } else { &[] };
        for state in bench.world.profile.tasks.states.iter().map(|state| state.name.as_str()) {
            for actor in [Actor::Person, Actor::Workflow, Actor::Agent] {
                let may = actor == Actor::Person || (actor == Actor::Workflow && by_workflow);
                let (task, runs) = (bench.task(state), may && from.split(' ').any(|from| from == state));
                assert_eq!(bench.verb(actor, verb, &task, given).is_ok(), runs, "{verb} from {state} by {actor}");
                assert_eq!(
                    tasks::get(bench.store.read(), &task).unwrap().unwrap().state,
                    if runs { to } else { state }
                );
            }
        }
    }
}

#[test]
fn a_verbs_arguments_become_properties() {
    let bench = Bench::new();
    for (verb, given, names, values) in [
        (
            "hand-to",
            &[("on", "slack:U1, slack:U2"), ("resurface", "2031-06-01")][..],
            "owed_by check_on",
            json!(["slack:U1", "2031-06-01T00:00:00Z"]),
        ),
        (
            "schedule",
            &[("until", "+1d"), ("on_activity", "true")],
            "wake_until wake_when",
            json!(["2031-05-17T12:00:00Z", "activity"]),
        ),
        ("acknowledge", &[("by", "2031-06-01")], "promised clarified", json!(["2031-06-01T18:00:00Z", true])),
        ("context", &[("set", "@a, @b")], "prop.contexts prop_by.contexts", json!([["@a", "@b"], "person"])),
        ("area", &[("set", "ops")], "prop.area", json!(["ops"])),
        ("focus", &[], "prop.focus", json!(["on"])),
    ] {
        let task = bench.task("inbox");
        bench.verb(Actor::Person, verb, &task, given).unwrap();
        assert_eq!(bench.facts(&task, names), values, "{verb}");
    }
}

#[test]
fn a_verb_that_changes_nothing_records_nothing_and_keeps_the_fingerprint() {
    let bench = Bench::new();
    let task = bench.task("inbox");
    let area =
        |name| (bench.verb(Actor::Person, "area", &task, &[("set", name)]).unwrap(), bench.facts(&task, "fingerprint"));
    let [first, same, other] = ["ops", "ops", "web"].map(area);
    assert_eq!([first.0, same.0, other.0], [Outcome::Changed, Outcome::Unchanged, Outcome::Changed]);
    assert!(first.1 == same.1 && same.1 != other.1);
    assert_eq!(bench.events("verb_area"), 2);
}

#[test]
fn a_thread_gets_a_task_while_it_has_asks_of_the_users() {
    let bench = Bench::new();
    let (theirs, mine) = (bench.ask("a", "slack:U1", "slack:U2"), bench.ask("b", "slack:U1", "me"));
    assert_eq!(bench.report(THREAD, std::slice::from_ref(&theirs)), None);
    let task = bench.report(THREAD, &[theirs, mine]).unwrap();
    assert_eq!(
        bench.facts(&task, "title captured_by_user unit_kinds items_open askers link_owes owed_by prop.asker"),
        json!(["Do b", false, ["thread"], 2, ["slack:U1"], ["slack:U2", "me"], "me", "slack:U1"])
    );
    assert!(bench.verb(Actor::Workflow, "done", &task, &[]).unwrap_err().contains("has open items"));

    bench.report(THREAD, &[]);
    assert_eq!(bench.facts(&task, "state items_resolved owed_by"), json!(["done", 2, ""]));
    assert_eq!(bench.report(THREAD, &[bench.ask("c", "slack:U1", "me")]), Some(task.clone()));
    assert_eq!((bench.facts(&task, "state"), bench.events("task_created")), (json!(["inbox"]), 1));
}

#[test]
fn what_was_resolved_or_dismissed_here_stays_so_when_it_is_reported_again() {
    let bench = Bench::new();
    let asks = [bench.ask("a", "slack:U1", "me")];
    let [resolved, dismissed] = [THREAD, PULL].map(|unit| bench.report(unit, &asks).unwrap());
    let mut task = tasks::get(bench.store.read(), &resolved).unwrap().unwrap();
    derive::resolve(bench.store.read(), &mut task, Resolution::Moot, bench.now.get()).unwrap();
    bench.verb(Actor::Person, "dismiss", &dismissed, &[]).unwrap();
    let before = bench.store.read().total_changes();
    assert_eq!(
        [THREAD, PULL].map(|unit| bench.facts(&bench.report(unit, &asks).unwrap(), "state")),
        [json!(["done"]), json!(["trash"])]
    );
    assert_eq!(bench.store.read().total_changes(), before);
}

#[test]
fn a_wait_on_others_is_checked_on_after_working_days() {
    let bench = Bench::new();
    let task = bench.report(THREAD, &[bench.ask("a", "me", "slack:U2")]).unwrap();
    assert_eq!(bench.facts(&task, "owed_by owed_since check_on"), json!(["slack:U2", START, "2031-05-20T12:00:00Z"]));
}

#[test]
fn nobody_owes_a_task_while_a_turn_runs() {
    let bench = Bench::new();
    let task = bench.task("inbox");
    assert_eq!(bench.facts(&task, "owed_by turns"), json!(["me", 0]));
    turns::send(bench.store.read(), &Turn { unit: unit_of(&task), ..Turn::default() }, bench.now.get()).unwrap();
    assert_eq!(
        bench.facts(&task, "owed_by owed_since turns turns_running turns_open_by_hand turn_by_hand_at"),
        json!(["", null, 1, 1, 1, START])
    );
}

#[test]
fn a_links_end_and_signals_come_with_time_and_no_new_report() {
    let bench = Bench::new();
    let soon = bench.now.get().checked_add(SignedDuration::from_hours(1)).ok();
    let signals = [(Signal::Stalled, soon), (Signal::Ready, None)].into();
    let link = Link { unit: PULL.into(), kind: LinkKind::PullRequest, ends_at: soon, signals, ..Link::default() };
    derive::report(bench.store.read(), &link, None, bench.now.get()).unwrap();
    let task = super::of_unit(bench.store.read(), PULL).unwrap().unwrap().id;
    let names = "link_ended open_unit_kinds link_signal.stalled link_signal.ready link_signals";
    assert_eq!(bench.facts(&task, names), json!([false, ["pull-request"], false, false, ["stalled", "ready"]]));
    bench.pass_hours(1);
    assert_eq!(bench.facts(&task, names), json!([true, [], true, false, ["stalled", "ready"]]));
}

#[test]
fn a_task_that_waits_for_activity_wakes_on_news_and_not_on_sluices_own_notes() {
    let bench = Bench::new();
    let task = bench.report(PULL, &[]).unwrap();
    let happen = |kind| {
        events::record(bench.store.read(), NewEvent { kind, unit: PULL, ..NewEvent::default() }, bench.now.get())
    };
    happen("comment").unwrap();
    bench.verb(Actor::Person, "schedule", &task, &[("on_activity", "true")]).unwrap();
    let woken = ["workflow_planned", "gate_resolved", "push", "comment"].map(|kind| {
        bench.pass_hours(1);
        happen(kind).unwrap();
        bench.events("task.woke")
    });
    assert_eq!(woken, [0, 0, 1, 1]);
}

#[test]
fn candidates_rank_by_what_they_share_and_a_parting_stands_until_an_item_changes() {
    let bench = Bench::new();
    let by_person = bench.report("slack:C2/2.000002", &[bench.ask("a", "slack:U1", "me")]).unwrap();
    let by_link = bench.report(PULL, &[bench.ask("review", "github:author", "me")]).unwrap();
    let review = Ask { targets: vec![PULL.into()], ..bench.ask("a", "slack:U1", "me") };
    let task = bench.report(THREAD, std::slice::from_ref(&review)).unwrap();
    let names = "candidates linked_candidates link_target_tasks refused_pairs undone";
    assert_eq!(bench.facts(&task, names), json!([[by_link, by_person], [by_link], [by_link], [], []]));
    assert_eq!(bench.events("task_linked"), 1);

    for verb in ["relate", "unrelate"] {
        bench.verb(Actor::Person, verb, &task, &[("task", &by_link)]).unwrap();
    }
    assert_eq!(bench.facts(&task, names), json!([[by_person], [], [], [by_link], [by_link]]));
    bench.pass_hours(15 * 24);
    let too_late = bench.report("slack:C3/3.000003", &[bench.ask("a", "slack:U1", "me")]).unwrap();
    bench.report(THREAD, &[Ask { summary: "Merge it".into(), ..review }]);
    assert_eq!(bench.facts(&task, names), json!([[by_link, by_person], [by_link], [by_link], [], [by_link]]));
    assert_eq!(bench.facts(&too_late, "candidates"), json!([[]]));
}

#[test]
fn among_many_tasks_of_one_owner_each_has_the_same_candidates_alone_as_in_a_sweep() {
    let bench = Bench::new();
    let hand_on = |_| {
        let task = bench.task("inbox");
        bench.verb(Actor::Person, "hand-to", &task, &[("on", "slack:U1")]).map(|_| task).unwrap()
    };
    let all: Vec<_> = (0..120).map(hand_on).collect();
    for task in all.iter().step_by(40) {
        assert_eq!(bench.facts(task, "candidates")[0].as_array().unwrap().len(), 5);
    }
}

#[test]
fn one_task_is_read_with_its_neighbours_alone_and_they_follow_the_items() {
    let bench = Bench::new();
    let report = |number: usize, asker: &str| {
        bench
            .report(
                &format!("slack:C1/{number}.000001"),
                &[bench.ask("a", "slack:U1", "me"), bench.ask("b", asker, "me")],
            )
            .unwrap()
    };
    let read_with = |task: &str, wanted: &FactSet| {
        let task = tasks::get(bench.store.read(), task).unwrap().unwrap();
        super::board::of_one(bench.store.read(), task, wanted).unwrap().tasks.len()
    };
    let mut all: Vec<_> = (0..250).map(|number| (report(number, "me"), number)).collect();
    all.sort();
    let [(first, one), (middle, _), (last, other)] = [0, 125, 249].map(|place| &all[place]);
    assert_eq!(read_with(middle, &FactSet::all()), 2 * (NEIGHBOURS + 1) + 1);
    assert_eq!(read_with(middle, &FactSet::from_iter([fact::LINK_TARGET_TASKS.fact()])), 1);

    [one, other].into_iter().for_each(|number| drop(report(*number, "slack:U2")));
    assert_eq!(read_with(first, &FactSet::all()), NEIGHBOURS + 3);
    bench.verb(Actor::Person, "dismiss", last, &[]).unwrap();
    assert_eq!(read_with(first, &FactSet::all()), NEIGHBOURS + 2);
}

#[test]
fn a_pull_request_that_a_turn_made_has_one_task_whoever_saw_it_first() {
    let bench = Bench::new();
    let task = bench.task("next");
    bench.report(PULL, &[bench.ask("merge", "me", "me")]);
    crate::turn::attach(bench.scene(), &unit_of(&task), PULL).unwrap();
    assert_eq!(bench.report(PULL, &[]), Some(task.clone()));
    assert_eq!(tasks::open(bench.store.read()).unwrap().len(), 1);
    assert_eq!(bench.facts(&task, "state units repo"), json!(["next", [PULL], "acme/api"]));
}
