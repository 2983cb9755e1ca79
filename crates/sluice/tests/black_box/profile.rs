//! `sluice profile` and `sluice workflows`, and the pages that they write.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

const STAR: &str = "summary = 'Star it'\nprovider = 'task'\nwhen = 'task.prop.priority == \"high\"'\n\
                    [[step]]\nuse = 'task.set'\nprop = 'focus'\nvalue = 'on'";

fn with_workflow(name: &str, manifest: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(sandbox.home.join(format!("profile/workflows/{name}/workflow.toml")), manifest);
    sandbox
}

fn page(name: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs").join(name)).unwrap()
}

fn list(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.sluice(&["workflows", "--json"]).exits(0).json().as_array().unwrap().clone()
}

#[test]
fn every_bundled_workflow_loads_and_passes_its_cases_with_nothing_written() {
    let sandbox = Sandbox::new();
    sandbox.sluice(&["profile", "check"]).exits(0).says("No problems");
    let cases = sandbox.sluice(&["workflows", "test", "--json"]).exits(0).json();
    for workflow in list(&sandbox) {
        let own = cases.as_array().unwrap().iter().filter(|case| case["workflow"] == workflow["name"]);
        assert!(own.count() >= 2, "{workflow}");
    }
    assert!(!sandbox.home.exists());
}

#[test]
fn bundled_cases_do_not_depend_on_the_users_settings() {
    let sandbox = Sandbox::new();
    sandbox.write(sandbox.home.join("config.toml"), "cleanup.idle = '9d'\nworkflows.address.gates.approval.rule = []");
    sandbox.write(sandbox.home.join("profile/gates.toml"), "approval.rule = []");
    sandbox.sluice(&["workflows", "test"]).exits(0).says("and 0 failed");
}

#[test]
fn check_shows_the_problems_of_every_file_at_once() {
    let sandbox = with_workflow("star", &STAR.replace("priority", "priorty"));
    sandbox.write(sandbox.home.join("config.toml"), "[sweep]\nfats = '1m'");
    sandbox.write(sandbox.home.join("profile/gate.toml"), "");
    sandbox.write(
        sandbox.home.join("profile/pipelines/nightly/pipeline.toml"),
        "[[node]]\nid = 'a'\nrun = 'true'\ntimout = '1m'",
    );
    insta::assert_snapshot!(sandbox.sluice(&["profile", "check"]).exits(1).stderr, @r#"
    error: unknown key `fats`
     --> $ROOT/home/config.toml:2:1
      |
    2 | fats = '1m'
      | ^^^^
      |
      = help: did you mean `fast`?

    error: $ROOT/home/profile/gate.toml is not read
     |
     = help: did you mean `gates.toml`?

    error: unknown name `task.prop.priorty`
     --> $ROOT/home/profile/workflows/star/workflow.toml:3:9
      |
    3 | when = 'task.prop.priorty == "high"'
      |         ^^^^^^^^^^^^^^^^^
      |
      = help: did you mean `task.prop.priority`?

    error: unknown key `timout`
     --> $ROOT/home/profile/pipelines/nightly/pipeline.toml:4:1
      |
    4 | timout = '1m'
      | ^^^^^^
      |
      = help: did you mean `timeout`?
    "#);
}

#[test]
fn check_takes_another_folder_in_place_of_the_profile() {
    let sandbox = with_workflow("broken", "");
    sandbox.write(sandbox.home.join("config.toml"), "workflows.broken.enabled = false");
    sandbox.write("draft/workflows/star/workflow.toml", STAR).write("draft/README.md", "");
    sandbox.sluice(&["profile", "check", "draft"]).exits(0).says("1 workflow, 0 intents");
    sandbox.sluice(&["profile", "check", "draft/workflows/star"]).exits(1).says("workflow.toml is not read");
    sandbox.sluice(&["profile", "check", "drfat"]).exits(1).says("drfat is not a folder");
}

#[test]
fn the_list_has_each_workflows_state_under_the_configuration() {
    let sandbox = with_workflow("star", STAR);
    sandbox.write(sandbox.home.join("profile/workflows/bad/workflow.toml"), "summary = 1");
    sandbox.write(sandbox.home.join("config.toml"), "[workflows]\nstar.observe = true\ntask-wake.enabled = false");
    let listed = list(&sandbox);
    let state = |name: &str| listed.iter().find(|workflow| workflow["name"] == name).unwrap()["state"].clone();
    assert_eq!(["star", "bad", "task-wake", "address"].map(state), ["observe", "broken", "off", "on"]);
    sandbox.sluice(&["workflows"]).exits(0).says("Star it").says("see `sluice profile check`");
}

#[test]
fn a_bundled_workflow_can_be_read_and_copied() {
    let files = Sandbox::new().sluice(&["workflows", "show", "task-wake", "--json"]).exits(0).json();
    let sandbox = with_workflow("my-wake", files[0]["text"].as_str().unwrap());
    sandbox.sluice(&["profile", "check"]).exits(0).says("1 workflow,");
    sandbox.sluice(&["workflows", "show", "review"]).exits(0).says("# bundled/intents/review/prompt.md.tmpl");
    sandbox.sluice(&["workflows", "show", "task-wak"]).exits(2).says("did you mean `task-wake`?");
}

#[test]
fn eval_prints_json_and_tells_a_failure_from_a_mistake() {
    let sandbox = Sandbox::new();
    let task = sandbox.sluice(&["task", "new", "--title", "Renew it", "--prop", "priority=high"]).exits(0).stdout;
    let eval = |text: &str| sandbox.sluice(&["workflows", "eval", text, "--unit", task.trim()]);
    assert_eq!(eval("[task.title, task.prop.priority]").exits(0).json(), json!(["Renew it", "high"]));
    eval("task.prop.due < now").exits(1).says("task.prop.due");
    eval("pr.mine").exits(2).says("a fact of github units");
    eval("handled(\"none/such\", task.id)").exits(2).says("no workflow records the mark");
    assert_eq!(sandbox.sluice(&["workflows", "eval", "-config.turns.per_day"]).exits(0).stdout, "-20\n");
    sandbox.sluice(&["workflows", "eval", "task.title"]).exits(2).says("name one with --unit");
    sandbox.sluice(&["workflows", "eval", "1", "--unit", "task:t-0"]).exits(2).says("there is no unit");
}

#[test]
fn test_fails_on_a_wrong_case_and_on_a_workflow_that_does_not_load() {
    let sandbox = with_workflow("star", STAR);
    sandbox.sluice(&["workflows", "test", "star"]).exits(2).says("`star` has no tests");
    let cases = "case = [{ name = 'low', match = false }, { name = 'high', match = true }]";
    sandbox.write(sandbox.home.join("profile/workflows/star/tests.toml"), cases);
    let ran = sandbox.sluice(&["workflows", "test", "star"]).exits(1).says("1 passed and 1 failed");
    ran.says("high: `match` is `false`").says("task.prop.priority is \"\"");
    with_workflow("bad", "").sluice(&["workflows", "test"]).exits(1).says("`summary` is missing");
}

#[test]
fn facts_and_the_schema_have_the_profiles_own_properties_and_verbs() {
    let sandbox = Sandbox::new();
    let tasks = "props.story-points.type = 'int'\nverbs.park = { to = 'someday', by.person = 'true' }";
    sandbox.write(sandbox.home.join("profile/tasks.toml"), tasks);
    let facts = sandbox.sluice(&["workflows", "facts", "--provider", "task"]).exits(0).says("task.prop.story_points");
    assert!(!facts.says("verb_park").stdout.contains("pr.head"));
    sandbox.sluice(&["profile", "schema", "--workflow"]).exits(0).says("task.prop.story_points").says("verb_park");
    assert_eq!(sandbox.sluice(&["profile", "schema"]).exits(0).json()["title"], "A sluice intent");
    sandbox.sluice(&["workflows", "steps"]).exits(0).says("repeat_after_sent (string)");
    let steps = sandbox.sluice(&["workflows", "steps", "--json"]).exits(0).json();
    assert_eq!(steps[0]["arguments"][3]["default"], "hold");
}

#[test]
fn the_systems_language_picks_the_translation_unless_the_configuration_does() {
    let sandbox = with_workflow("star", STAR);
    sandbox.write(sandbox.home.join("profile/locales/de/workflows/task-wake/workflow.toml"), "summary = 'Wecken'");
    let listed = || sandbox.finish(sandbox.command(&["workflows"]).env("LANG", "de_AT.UTF-8")).exits(0).stdout;
    assert!(listed().contains("Wecken"));
    sandbox.write(sandbox.home.join("config.toml"), "ui.locale = 'en'");
    assert!(!listed().contains("Wecken"));
}

#[test]
fn the_reference_pages_are_what_the_binary_writes() {
    let sandbox = Sandbox::new();
    for (name, command) in [
        ("facts.md", "workflows facts --markdown"),
        ("steps.md", "workflows steps --markdown"),
        ("workflows.md", "profile schema --workflow --markdown"),
        ("workflows.md", "profile schema --markdown"),
    ] {
        let written = sandbox.sluice(&command.split(' ').collect::<Vec<_>>()).exits(0).stdout;
        assert!(page(name).contains(&written), "docs/{name} differs from `sluice {command}`");
    }
    let rows = list(&sandbox).into_iter().map(|workflow| {
        let [name, state, summary] = ["name", "state", "summary"].map(|key| workflow[key].as_str().unwrap());
        format!("| `{name}` | {state} | {summary} |")
    });
    let bundled = page("bundled.md");
    for row in rows {
        assert!(bundled.contains(&row), "docs/bundled.md lacks {row}");
    }
}
