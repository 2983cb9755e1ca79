//! sluice started from a chat: by real OpenCode through a slash command, and by the official MCP SDK's client.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};
use sluice_core::agent::AgentKind;

use crate::background::{Background, until};
use crate::rig::Rig;
use crate::tools::{in_repository, installed};

#[test]
fn opencode_starts_a_run_through_the_slash_command_and_gets_its_summary() {
    let rig = Rig::new(AgentKind::Opencode);
    rig.sluice(&["init", "--chat", "opencode"]).exits(0);
    rig.sandbox.write("design/login/brief.md", "Log in.").write("design/login/web/form.md", "A form.");
    let params = json!({ "feature": "login", "platforms": ["web"] });
    let arguments = json!({ "pipeline": "feature", "phase": "spec", "agent": "stand-in", "params": params });
    fs::write(&rig.model.script, format!("@tool sluice_run {arguments}")).unwrap();

    let mut chat = rig.program("opencode", &["run", "--command", "sluice.spec", "login on the web"]);
    Background::start(&mut chat).wait().exits(0);
    let last = rig.answers().into_iter().rfind(|call| call["tools"].to_string().contains("sluice_run")).unwrap();
    let (prompt, conversation) = (last["prompts"].to_string(), last["conversation"].as_str().unwrap());
    assert!(prompt.contains("Run the `spec` phase") && prompt.contains("login on the web"), "{prompt}");
    assert!(conversation.contains("specs/login/web/ui-spec.md"), "the model never saw the summary");
    assert!(rig.has("specs/login/web/ui-spec.md"));
    until("everything had exited", || rig.processes().is_empty());
}

#[test]
fn the_official_client_lists_and_calls_every_tool() {
    let rig = Rig::new(AgentKind::Command);
    let nodes = "node = [{ id = 'a', run = 'echo hello from a; sleep 2' },
                         { id = 'b', run = 'true', depends_on = ['a'], approval = 'Ship it?' }]";
    rig.sandbox.write(".sluice/pipelines/ship/pipeline.toml", nodes);
    // Node looks for packages in the folders above the script.
    let client = rig.sandbox.root.join("client.mjs");
    fs::copy(in_repository("crates/sluice/tests/real_parts/mcp_client.mjs"), &client).unwrap();
    std::os::unix::fs::symlink(installed("agents/node_modules"), rig.sandbox.root.join("node_modules")).unwrap();

    let calls = [
        ("list", json!({}), "ship"),
        ("check", json!({ "pipeline": "ship" }), "2 nodes"),
        ("run", json!({ "pipeline": "ship" }), "Ship it?"),
        ("status", json!({ "run": "ship" }), "waiting"),
        ("logs", json!({ "run": "ship", "node": "a" }), "hello from a"),
        ("rerun", json!({ "pipeline": "ship", "nodes": ["a"] }), "Ship it?"),
        ("gates", json!({}), "Ship it?"),
        ("stop", json!({ "run": "ship" }), "not running"),
    ];
    let script = json!(calls.iter().map(|(tool, arguments, _)| json!([tool, arguments])).collect::<Vec<_>>());
    let mut node = rig.program("node", &[client.to_str().unwrap(), &script.to_string()]);
    let seen = Background::start(&mut node).wait().exits(0).json();

    let listed: BTreeSet<&str> = seen["tools"].as_array().unwrap().iter().flat_map(Value::as_str).collect();
    assert_eq!(listed, calls.iter().map(|(tool, ..)| *tool).collect());
    for ((.., expected), result) in calls.iter().zip(seen["results"].as_array().unwrap()) {
        assert!(result["failed"] == false && result["text"].as_str().unwrap().contains(expected), "{result}");
    }
    assert!(seen["results"][2]["progress"].as_u64() > Some(0), "{seen}");
    assert!(seen["asked"].to_string().contains("Ship it?"), "{seen}");
}
