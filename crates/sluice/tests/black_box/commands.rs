//! What the commands make of the names that a person types, and what they say between two starts of a run.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::json;

use crate::background::Background;
use crate::sandbox::Sandbox;

#[test]
fn rerun_takes_a_run_by_its_name_with_the_arguments_that_it_was_given() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "p/pipeline.toml",
        "params = { topic = {}, tone = { default = 'dry' } }\nnode = [{ id = 'a', run = 'echo $topic $tone >> said' }]",
    );
    sandbox.sluice(&["run", "p", "-p", "topic=tea", "-p", "tone=warm", "--max-tokens", "7"]).exits(0);
    let again = sandbox.sluice(&["rerun", "p-tea", "a", "--json"]).exits(0).json();
    assert_eq!(again["budget"]["limits"]["tokens"], 7);
    sandbox.sluice(&["rerun", "p-tea", "a", "-p", "tone=cold"]).exits(0);
    // A pipeline's name still means what is typed and nothing more.
    sandbox.sluice(&["rerun", "p", "a", "-p", "topic=tea"]).exits(0);
    assert_eq!(sandbox.read("said"), "tea warm\ntea warm\ntea cold\ntea dry\n");
    sandbox.sluice(&["rerun", "p-coffee", "a"]).exits(2).says("no pipeline is named `p-coffee`");

    sandbox.write(
        "q/pipeline.toml",
        "node = [{ id = 'a', phase = 'one', run = 'true' }, { id = 'b', phase = 'two', run = 'true' }]",
    );
    sandbox.sluice(&["run", "q", "--name", "r", "--phase", "one"]).exits(0);
    sandbox.sluice(&["rerun", "r", "b"]).exits(2).says("`b` is outside the phase");
}

#[test]
fn a_decided_gate_shows_before_the_run_goes_on() {
    let sandbox = Sandbox::new();
    let node = "node = [{ id = '{{.n}}', matrix.n = ['a', 'b', 'c'], approval = 'Ship it?', run = 'true' }]";
    sandbox.write("p/pipeline.toml", node).sluice(&["run", "p"]).exits(3);
    for (gate, intent) in
        sandbox.sluice(&["gates", "--json"]).json().as_array().unwrap().iter().zip(["approve", "reject"])
    {
        sandbox.sluice(&["gates", "resolve", &gate["id"].to_string(), intent]).exits(0);
    }
    let status = || sandbox.sluice(&["status", "p"]).exits(0).stdout;
    let shown = status();
    for line in ["a     approved", "b     rejected", "c     gated", "approved  a: it starts", "gates resolve 3 approve"]
    {
        assert!(shown.contains(line), "no {line:?} in\n{shown}");
    }
    sandbox.sluice(&["run", "p"]).exits(1);
    // The rejection is spent, so the node asks again.
    sandbox.sluice(&["run", "p"]).exits(3);
    assert!(!status().contains("continued"), "{}", status());
}

#[test]
fn a_filter_that_names_nothing_is_refused() {
    let sandbox = Sandbox::new();
    for (words, says) in [
        ("events --workflow task-wak", "did you mean `task-wake`"),
        ("events --unit t-0000", "there is no unit"),
        ("plan --workflow task-wak", "did you mean `task-wake`"),
        ("plan --unit t-0000", "there is no unit"),
        ("plan --provider tsk", "possible values"),
        ("units --provider tsk", "possible values"),
        ("turns --unit t-0000", "there is no unit"),
        ("workflows facts --provider tsk", "possible values"),
        ("workflows test task-wak", "did you mean `task-wake`"),
        ("cost nightly", "no run is named"),
        ("cost --by week", "possible values: day, run, node, model"),
        ("pause t-0000", "there is no unit"),
    ] {
        sandbox.sluice(&words.split(' ').collect::<Vec<_>>()).exits(2).says(says);
    }
}

#[test]
fn the_events_of_a_deleted_workflow_can_still_be_asked_for() {
    let sandbox = Sandbox::new();
    let manifest = sandbox.home.join("profile/workflows/take-up/workflow.toml");
    sandbox.write(
        &manifest,
        "summary = 'x'\nprovider = 'task'\nwhen = 'true'\nstep = [{ use = 'task.verb', verb = 'next' }]",
    );
    sandbox.sluice(&["events", "--workflow", "take-up"]).exits(0).says("No events.");
    sandbox.sluice(&["task", "new", "--title", "Renew"]).exits(0);
    sandbox.sluice(&["sweep"]).exits(0);
    std::fs::remove_dir_all(manifest.parent().unwrap()).unwrap();
    sandbox.sluice(&["events", "--workflow", "take-up"]).exits(0).says("workflow_step_ran");
}

#[test]
fn a_chat_cannot_start_a_run_with_an_argument_that_would_be_misread() {
    let sandbox = Sandbox::new();
    sandbox.write("p/pipeline.toml", "params.topics = { default = [] }\nnode = [{ id = 'a', run = 'touch ran' }]");
    let hello = json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": { "name": "test", "version": "1" } });
    let mut server = Background::start(sandbox.command(&["mcp"]).stdin(Stdio::piped()));
    let mut replies = BufReader::new(server.child.stdout.take().unwrap()).lines();
    let mut ask = |method: &str, params| {
        let request = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        writeln!(server.child.stdin.as_ref().unwrap(), "{request}").unwrap();
        replies.next().unwrap().unwrap()
    };
    ask("initialize", hello);
    for (tool, arguments, says) in [
        ("run", json!({ "pipeline": "p", "dryRun": true }), "unknown field `dryRun`"),
        ("rerun", json!({ "pipeline": "p", "nodes": ["a"], "dryRun": true }), "unknown field `dryRun`"),
        ("run", json!({ "pipeline": "p", "params": { "topics": ["a,b"] } }), "has a comma"),
    ] {
        let reply = ask("tools/call", json!({ "name": tool, "arguments": arguments }));
        assert!(reply.contains(says), "{reply}");
    }
    assert!(!sandbox.project.join("ran").exists());
}
