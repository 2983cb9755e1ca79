//! Lets the dust settle, and checks what is left.

use std::collections::BTreeMap;
use std::fs;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::faults::set_clock;
use crate::plant::Plant;
use crate::work::Work;

/// How long what is left may fail to shrink.
const PATIENCE: Duration = Duration::from_secs(150);

/// Waits until the daemon has dealt with everything, starting again the runs that a person would.
pub fn settle(plant: &Plant, work: &Work) {
    let (mut unfinished, mut fewest, mut since) = (work.runs.clone(), usize::MAX, Instant::now());
    for round in 0.. {
        // Retries and rests that were set under a clock two days ahead fall due too.
        set_clock(plant, &format!("+{}h", 49 + round));
        work.approve(plant);
        unfinished.retain(|name| plant.sluice(&["run", "gated", "-p", &format!("name={name}")]).status != Some(0));
        let mut unsettled: Vec<Value> = unfinished.iter().map(|name| format!("run {name}").into()).collect();
        unsettled.extend(plant.list(&["task", "list"]).into_iter().filter(|task| is_ours(&task["title"])));
        unsettled
            .extend(["finish", "greet", "answer"].iter().flat_map(|name| plant.list(&["plan", "--workflow", name])));
        unsettled.extend(
            plant.list(&["outbox"]).into_iter().filter(|it| it["status"] == "queued" || it["status"] == "sending"),
        );
        let drafted = tally(field(&plant.list(&["outbox", "--all"]), "unit"));
        unsettled.extend(work.posts(plant).into_keys().filter(|unit| !drafted.contains_key(unit)).map(Value::from));
        let heard = events(plant, "message", "key");
        unsettled.extend(
            work.messages.iter().filter(|ts| !heard.contains_key(*ts)).map(|ts| format!("message {ts}").into()),
        );
        if unsettled.is_empty() {
            return;
        }
        if unsettled.len() < fewest {
            (fewest, since) = (unsettled.len(), Instant::now());
        }
        assert!(since.elapsed() < PATIENCE, "never settled: {}\n{}", Value::from(unsettled), open_turns(plant));
        std::thread::sleep(Duration::from_secs(1));
    }
}

fn open_turns(plant: &Plant) -> Value {
    let is_open = |turn: &Value| ["sent", "started", "asked"].iter().any(|state| turn["state"] == *state);
    plant.list(&["turns"]).into_iter().filter(is_open).collect()
}

fn is_ours(title: &Value) -> bool {
    title.as_str().and_then(|title| title.strip_prefix('n')).is_some_and(|number| number.parse::<u32>().is_ok())
}

fn tally(values: impl IntoIterator<Item = String>) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    values.into_iter().for_each(|value| *counts.entry(value).or_default() += 1);
    counts
}

fn field<'a>(list: &'a [Value], name: &'a str) -> impl Iterator<Item = String> {
    list.iter().map(move |entry| entry[name].as_str().unwrap().to_owned())
}

/// How many events of a kind have each value of a field.
fn events(plant: &Plant, kind: &str, name: &str) -> BTreeMap<String, usize> {
    let mut events = plant.list(&["events"]);
    events.retain(|event| event["kind"] == kind);
    tally(field(&events, name))
}

pub fn check(plant: &Plant, work: &Work) {
    let mut tasks = plant.list(&["task", "list", "--all"]);
    tasks.retain(|task| is_ours(&task["title"]));
    let titles = tally(field(&tasks, "title"));
    assert!(work.tasks.iter().all(|title| titles.get(title) == Some(&1)), "a confirmed task is lost");

    let turns = plant.list(&["turns"]);
    let units = tally(field(&tasks, "id").map(|id| format!("task:{}", id.trim_start_matches("task:"))));
    assert_eq!(tally(field(&turns, "unit")), units, "each task has one turn");
    assert_eq!(events(plant, "notified", "data"), titles, "each turn's end is handled once");
    let notified = tally(plant.noted("notified"));
    assert!(notified.values().all(|count| *count == 1), "a notification was repeated: {notified:?}");

    let (drafts, posts) = (plant.list(&["outbox", "--all"]), work.posts(plant));
    let pulls = tally(posts.keys().filter(|unit| unit.starts_with("github:")).cloned());
    assert_eq!(events(plant, "opened", "unit"), pulls, "each pull request is news once");
    assert_eq!(events(plant, "message", "key"), tally(work.messages.clone()), "each message is news once");
    assert_eq!(
        tally(field(&drafts, "unit")),
        tally(posts.keys().cloned()),
        "each pull request and thread has one draft"
    );
    for draft in &drafts {
        let posted = posts[draft["unit"].as_str().unwrap()];
        // One that sluice could not tell about waits for a person.
        let allowed = if draft["status"] == "sent" { 1..=1 } else { 0..=1 };
        assert!(allowed.contains(&posted), "posted {posted} times: {draft:#}");
    }

    // A command that was cut off from its record runs again, but one on record never does.
    let shipped = plant.noted("shipped");
    assert!(work.runs.iter().all(|name| shipped.contains(name)), "a run succeeded without its command");
    work.runs.iter().for_each(|name| drop(plant.sluice(&["run", "gated", "-p", &format!("name={name}")]).exits(0)));
    assert_eq!(plant.noted("shipped"), shipped);

    plant.sluice(&["backup", plant.sandbox.root.join("whole.db").to_str().unwrap()]).exits(0);
    let mut alarms = plant.noted("daemon.log");
    alarms.retain(|line| line.contains("panicked") || line.contains(" locked"));
    println!("turns {:?}, drafts {:?}", tally(field(&turns, "state")), tally(field(&drafts, "status")));
    let points = plant.github.hub().points_used;
    println!("{} pull requests, read for {points} points; {} messages", pulls.len(), work.messages.len());
    println!(
        "{} tasks, {} notified; {} runs, {} commands",
        titles.len(),
        notified.len(),
        work.runs.len(),
        shipped.len()
    );
    assert!(alarms.is_empty(), "the daemon said: {alarms:#?}");
}

#[derive(Debug)]
pub struct Footprint {
    megabytes: usize,
    descriptors: usize,
    /// Of this plant, the daemon aside.
    processes: usize,
}

/// The least of several looks, since a poll or a git command may be under way.
pub fn footprint(plant: &Plant) -> Footprint {
    let daemon = format!("/proc/{}", plant.daemon.as_ref().unwrap().id());
    let home = format!("SLUICE_HOME={}", plant.sandbox.home.display());
    let look = |_| {
        std::thread::sleep(Duration::from_millis(130));
        let status = fs::read_to_string(format!("{daemon}/status")).unwrap();
        let resident = status.split("RssAnon:").nth(1).and_then(|rest| rest.split_whitespace().next());
        let environments = fs::read_dir("/proc").unwrap().flatten().flat_map(|it| fs::read(it.path().join("environ")));
        let ours = environments.filter(|variables| String::from_utf8_lossy(variables).contains(&home)).count();
        [
            resident.unwrap().parse::<usize>().unwrap() / 1000,
            fs::read_dir(format!("{daemon}/fd")).unwrap().count(),
            ours - 1,
        ]
    };
    let least = (0..20).map(look).reduce(|one, other| std::array::from_fn(|at| one[at].min(other[at])));
    let [megabytes, descriptors, processes] = least.unwrap();
    Footprint { megabytes, descriptors, processes }
}

pub fn check_flat(halfway: &Footprint, end: &Footprint) {
    println!("halfway {halfway:?}\nat the end {end:?}");
    assert!(end.megabytes <= halfway.megabytes + 20 && end.descriptors <= halfway.descriptors + 16);
    assert_eq!((halfway.processes, end.processes), (0, 0));
}
