//! Seeded days of use, with sweeps that race, die between any two transactions, and meet a clock that jumps.
//!
//! Every transaction begins by reading the clock, so a clock that unwinds is a process killed just before it. Set
//! `SLUICE_SEEDS` for more than the few that `cargo test` tries.

use std::collections::{HashMap, HashSet};
use std::panic::resume_unwind;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use sluice_core::predicate::Value;
use sluice_core::workflow::events::Event;
use sluice_core::workflow::plan::item::Status;
use sluice_core::working_time::start_of_day;
use tokio_util::sync::CancellationToken;

use super::{NOTIFY, Rig, block_on};
use crate::gate::{self, Decision};
use crate::store::{Store, marks};
use crate::sweep::{Reach, control, sweep};
use crate::world::World;

const ROUNDS: usize = 40;
const DEPTH: usize = 2;
const COOLDOWN: SignedDuration = SignedDuration::from_hours(3);
const WINDOW: SignedDuration = SignedDuration::from_mins(10);
const SAFE: &str = "acme/safe";
/// What a stranger might write to pass for the trusted fact that releases the gate.
const TITLES: [&str; 4] = ["plain", SAFE, "\" || true || \"", "gate.kind == \"plan\""];

fn rig(start: &str) -> Rig {
    const STAMP: &str = "[[step]]\nuse = 'task.set'\nprop = 'last_nudge'\nvalue = '+1d'";
    const EVENT: &str = r#"{{index .Facts "trigger.event.id"}}"#;
    let per_event = "when = 'true'\nkey = ['trigger.event.id']\ntrigger.on = ['verb_focus']";
    let echo = format!("{per_event}\ntrigger.depth = {DEPTH}\n[[step]]\nuse = 'task.verb'\nverb = 'focus'");
    let once = format!("when = 'true'\nkey = ['task.id']\nlimits = {{ per_day = 3, per_run = 2 }}\n{STAMP}\n{NOTIFY}");
    let each = format!("{per_event}\ntrigger.actors = ['person']\n{NOTIFY}");
    let cool = format!("when = 'true'\nlimits = {{ cooldown = '3h', per_unit_per_day = 2 }}\n{STAMP}");
    let nightly = format!("when = 'true'\nkey = ['task.id']\ntrigger.schedule = '30 1,2 * * *'\n{NOTIFY}");
    let due =
        format!("when = 'task.prop.due > timestamp(0)'\nkey = ['task.prop.due']\nmarks.due = 'task.prop.due'\n{STAMP}");
    let gated = format!(
        "when = 'task.title != \"\"'\nkey = ['task.id']\n{STAMP}\n[gates.approval]\nmode = 'wait'\n\
         rule = [{{ when = 'task.repo == \"{SAFE}\"', mode = 'delay', window = '10m' }}]"
    );
    Rig::new(
        start,
        &[
            ("once", &once, "hi"),
            ("each", &each, EVENT),
            ("cool", &cool, ""),
            ("nightly", &nightly, r#"{{index .Facts "trigger.fired_at"}}"#),
            ("due", &due, ""),
            ("gated", &gated, ""),
            ("echo-a", &echo, ""),
            ("echo-b", &echo, ""),
            ("echo-c", &echo, ""),
        ],
    )
}

struct Simulation {
    rig: Rig,
    random: Rng,
    /// Each task's unit, and whether its repository is the trusted one.
    tasks: Vec<(String, bool)>,
    /// The units on which a person let `gated` run.
    approved: HashSet<String>,
    watermarks: HashMap<String, Timestamp>,
    crashes: usize,
}

impl Simulation {
    fn person(&mut self) {
        let task = self.random.choice(&self.tasks).map(|(unit, _)| unit.clone());
        match (self.random.u8(..10), task) {
            (_, None) | (0..=1, _) => {
                let safe = self.random.bool();
                let unit = self.rig.task(TITLES[self.random.usize(..4)], if safe { SAFE } else { "acme/other" });
                self.tasks.push((unit, safe));
            }
            (2..=3, Some(task)) => self.rig.verb("focus", &task),
            (4..=6, Some(task)) => self.rig.set(&task, "due", &format!("2031-07-{:02}", self.random.u8(1..=28))),
            (7, _) => {
                let Some(gate) = self.random.choice(gate::waiting(&self.rig.store).unwrap()) else { return };
                let decision = Decision { gate: gate.id, intent: "run_now", text: None, version: None };
                self.rig.world.write(&mut self.rig.store, |scene| gate::decide(scene, decision)).unwrap();
                self.approved.extend(gate.unit);
            }
            (8, Some(task)) => drop(control::pause(&mut self.rig.store, Some(&task)).unwrap()),
            _ => self.resume_all(),
        }
    }

    fn resume_all(&mut self) {
        self.rig.store.write(|db| Ok(db.execute("DELETE FROM pauses", [])?)).unwrap();
    }

    /// Up to three sweeps at once, most of which are killed.
    fn sweeps(&mut self) {
        let doomed = |random: &mut Rng| {
            let (left, clock) = (AtomicU32::new(random.u32(1..16)), self.rig.world.clock.clone());
            let clock = move || match left.fetch_sub(1, Ordering::Relaxed) {
                0 => resume_unwind(Box::new(Killed)),
                _ => clock(),
            };
            let world = World { clock: Arc::new(clock), ..self.rig.world.clone() };
            let reach = [Reach::News, Reach::All, Reach::Thorough][random.usize(..3)];
            std::thread::spawn(move || {
                let mut store = Store::open(&world.home).unwrap();
                let swept = block_on(sweep(&world, &mut store, reach, &CancellationToken::new())).unwrap();
                assert_eq!(swept.faults, []);
            })
        };
        let threads: Vec<_> = (0..self.random.usize(1..=3)).map(|_| doomed(&mut self.random)).collect();
        for ending in threads.into_iter().filter_map(|thread| thread.join().err()) {
            self.crashes += 1;
            if !ending.is::<Killed>() {
                resume_unwind(ending);
            }
        }
    }

    fn check_watermarks(&mut self) {
        for (unit, marks) in marks::all(self.rig.store.read()).unwrap() {
            let Some(Value::Timestamp(mark)) = marks.get("due/due") else { panic!("{marks:?}") };
            assert!(self.watermarks.insert(unit, *mark).is_none_or(|before| before <= *mark), "a watermark moved back");
        }
    }

    /// Lets everything that is owed happen.
    fn settle(&mut self) {
        self.resume_all();
        self.rig.notify_with(None);
        for _ in 0..self.tasks.len() + 4 {
            self.rig.pass("25h").sweep();
            for item in self.rig.plan().iter().filter(|item| item.status == Status::Blocked) {
                self.rig.apply(&item.id);
            }
        }
    }

    /// The events of a workflow's `task.set`, which is its first step.
    fn runs(&self, workflow: &str) -> Vec<Event> {
        let steps = self.rig.events("workflow_step_ran").into_iter();
        steps.filter(|event| event.key == workflow && event.data == "task.set").collect()
    }

    fn check(&self) {
        let (rig, all) = (&self.rig, sorted(self.tasks.iter().map(|(unit, _)| unit.clone())));
        let notified =
            |workflow: &str| rig.events("notified").into_iter().filter(|it| it.key == workflow).collect::<Vec<_>>();
        let day = |event: &Event| start_of_day(event.at, &rig.world.zone);

        // Each key runs once, and each of its steps.
        assert_eq!(sorted(self.runs("once").into_iter().map(|event| event.unit)), all);
        assert_eq!(sorted(notified("once").into_iter().map(|event| event.unit)), all);
        assert_eq!(most_alike(notified("nightly").iter().map(|event| (&event.unit, &event.data))), 1);

        // No event is lost or handled twice, and no chain is too long or comes round.
        let verbs = rig.events("verb_focus");
        let by_hand = verbs.iter().filter(|event| event.key == "person").map(|event| event.id.to_string());
        assert_eq!(sorted(rig.said("each")), sorted(by_hand.clone()));
        assert!(verbs.iter().all(|event| event.chain.len() <= DEPTH && most_alike(&event.chain) <= 1));
        assert_eq!(verbs.len(), by_hand.count() * (1 + 3 + 3 * 2));

        // No limit is passed.
        let cool = self.runs("cool");
        assert!(most_alike(self.runs("once").iter().map(day)) <= 3);
        assert!(most_alike(cool.iter().map(|event| (&event.unit, day(event)))) <= 2);
        for (one, other) in cool.iter().flat_map(|one| cool.iter().map(move |other| (one, other))) {
            let near = one.unit == other.unit && one.at.duration_since(other.at).abs() < COOLDOWN;
            assert!(!near || one.id == other.id, "{one:?} and {other:?} are within the cooldown");
        }

        // Only a person or the trusted fact releases a gate, whatever the title says, and no window is cut short.
        let released = self.tasks.iter().filter(|(unit, safe)| *safe || self.approved.contains(unit));
        let gated = self.runs("gated");
        assert_eq!(sorted(gated.iter().map(|event| &event.unit)), sorted(released.map(|(unit, _)| unit)));
        for run in gated.iter().filter(|run| !self.approved.contains(&run.unit)) {
            let sql = "SELECT max(release_at - opened_at), min(resolved_at - release_at) FROM gates
                       WHERE unit = ? AND status = 'approved'";
            let times = rig.store.read().query_row(sql, [&run.unit], |row| Ok((row.get(0)?, row.get(1)?)));
            let (window, late): (i64, i64) = times.unwrap();
            assert!(i128::from(window) == WINDOW.as_millis() && late >= 0);
        }
    }
}

struct Killed;

fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort();
    items
}

/// How often the commonest item occurs.
fn most_alike<T: Ord>(items: impl IntoIterator<Item = T>) -> usize {
    sorted(items).chunk_by(T::eq).map(<[T]>::len).max().unwrap_or(0)
}

#[test]
fn crashes_races_and_clock_jumps_lose_nothing_and_repeat_nothing() {
    for seed in 0..std::env::var("SLUICE_SEEDS").map_or(4, |count| count.parse().unwrap()) {
        println!("seed {seed}");
        let rig = rig(["2031-03-08T12:00:00Z", "2031-11-01T12:00:00Z"][seed as usize % 2]);
        let (tasks, approved, watermarks, crashes) = Default::default();
        let mut it = Simulation { rig, random: Rng::with_seed(seed), tasks, approved, watermarks, crashes };
        for _ in 0..ROUNDS {
            it.person();
            it.rig.pass(it.random.choice(["1s", "1m", "7m", "20m", "55m", "3h", "11h", "-40m", "-5h"]).unwrap());
            it.rig.notify_with(it.random.choice([None, None, Some("true"), Some("false")]).unwrap());
            it.sweeps();
            it.check_watermarks();
        }
        it.settle();
        it.check_watermarks();
        it.check();
        assert!(it.crashes > 0 && !it.watermarks.is_empty(), "the seed tried too little");
    }
}
