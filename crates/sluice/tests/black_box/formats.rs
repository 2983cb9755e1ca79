//! What a release stored opens in every later one. A fixture is never changed: a new format gets one of its own.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::sandbox::Sandbox;

const FORMAT_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1");
/// Only its store differs.
const FORMAT_2: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-2");

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.finish(&mut sandbox.program("cp", &["-R", &format!("{FORMAT_1}/project/."), "."])).exits(0);
    sandbox
}

/// The project, with the store of a fixture and then some more statements.
fn with_store(fixture: &str, more: &str) -> Sandbox {
    let (sandbox, dump) = (project(), std::fs::read_to_string(format!("{fixture}/store.sql")).unwrap());
    let path = sandbox.home.join("state/sluice.db");
    sandbox.write(&path, "");
    let store = rusqlite::Connection::open(path).unwrap();
    store.execute_batch(&(dump.replace("$PROJECT", sandbox.project.to_str().unwrap()) + more)).unwrap();
    sandbox
}

#[test]
fn a_store_of_each_format_opens_whole() {
    [FORMAT_1, FORMAT_2].into_iter().for_each(opens_whole);
}

#[test]
fn the_tasks_of_format_1_keep_their_candidates() {
    let handed_on = r#"INSERT INTO tasks SELECT value, '', '', 'waiting', 1, 1, '',
        '{"owner": {"value": "slack:U1", "by": "person"}}', '[]', NULL, NULL, 0, 0, 0, 0
        FROM json_each('["t-0001", "t-0002"]');"#;
    let sandbox = with_store(FORMAT_1, handed_on);
    let candidates = sandbox.sluice(&["workflows", "eval", "task.candidates", "--unit", "t-0001"]).exits(0).json();
    assert_eq!(candidates, json!(["t-0002"]));
}

#[test]
fn a_store_is_not_upgraded_under_an_older_daemon_or_run() {
    let owner = serde_json::to_string(&sluice_engine::process::ProcessId::current()).unwrap();
    let sandbox = with_store(FORMAT_1, &format!("UPDATE runs SET owner = '{owner}';"));
    sandbox.sluice(&["status"]).exits(1).says(&format!("let process {} end", std::process::id()));

    let sandbox = with_store(FORMAT_1, "");
    let daemon = std::fs::File::create(sandbox.home.join("state/daemon.lock")).unwrap();
    daemon.lock().unwrap();
    sandbox.sluice(&["status"]).exits(1).says("an older `sluice serve` is using it");
    daemon.unlock().unwrap();
    sandbox.sluice(&["status"]).exits(0);
}

fn opens_whole(fixture: &str) {
    let sandbox = with_store(fixture, "");
    assert_eq!(sandbox.sluice(&["cost", "--json"]).json()["total"], json!({ "tokens": 1200, "cost": 0.25 }));
    sandbox.sluice(&["task", "list"]).exits(0).says("Water the plants");
    sandbox.sluice(&["events"]).exits(0).says("task_created");
    sandbox.sluice(&["gates", "resolve", "1", "approve"]).exits(0);
    assert_eq!(sandbox.sluice(&["run", "p", "--json"]).exits(0).json()["dispatched"], json!(["ship"]));
}

#[test]
fn a_manifest_of_version_1_restores_its_run() {
    let (sandbox, manifest) = (project(), std::fs::read(format!("{FORMAT_1}/run-manifest.json")).unwrap());
    let run =
        sandbox.write(".sluice/runs/p/run-manifest.json", manifest).sluice(&["run", "p", "--json"]).exits(3).json();
    assert_eq!(json!([run["dispatched"], run["budget"]["tokensUsed"]]), json!([[], 1200]));
}

#[test]
fn a_manifest_with_wild_values_never_breaks_its_run_or_passes_for_an_approval() {
    fn scramble(value: &mut Value, random: &mut Rng) {
        let numbers = [json!(0), json!(u32::MAX), json!(u32::MAX), json!(u64::MAX), json!(-1), json!(1e308)];
        let texts = ["", "success", "running", "../..", "\u{1b}[2J", "7fc8236b661e00a49981c164c20fd234"];
        match value {
            Value::Object(fields) => fields.values_mut().for_each(|field| scramble(field, random)),
            Value::Array(list) => list.iter_mut().for_each(|element| scramble(element, random)),
            Value::Number(_) if random.u8(..10) == 0 => *value = random.choice(numbers).unwrap(),
            Value::String(_) if random.u8(..20) == 0 => *value = random.choice(texts).unwrap().into(),
            _ => {}
        }
    }
    let manifest = std::fs::read(format!("{FORMAT_1}/run-manifest.json")).unwrap();
    let mut believed = 0;
    for seed in 0..60 {
        let (sandbox, mut manifest) = (project(), serde_json::from_slice(&manifest).unwrap());
        scramble(&mut manifest, &mut Rng::with_seed(seed));
        sandbox.write(".sluice/runs/p/run-manifest.json", manifest.to_string());
        let ran = sandbox.capped(&["rerun", "./p", "*"]);
        assert!(matches!(ran.status, Some(2 | 3)), "{manifest}\n{ran:?}");
        believed += u32::from(ran.status == Some(3) && !ran.stdout.contains("damaged"));
    }
    assert!((10..55).contains(&believed), "{believed} were believed");
}
