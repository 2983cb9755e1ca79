//! `sluice mcp`, through a client that speaks the protocol by hand.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{ChildStdout, Stdio};

use super::*;
use crate::background::Background;

struct Client {
    server: Background,
    replies: Lines<BufReader<ChildStdout>>,
    /// What the person says to each form. With none left, they decline.
    person: Vec<Value>,
    asked: Vec<String>,
}

impl Client {
    fn connect(sandbox: &Sandbox, capabilities: Value) -> Self {
        let mut server = Background::start(sandbox.command(&["mcp"]).stdin(Stdio::piped()));
        let replies = BufReader::new(server.child.stdout.take().unwrap()).lines();
        let mut client = Self { server, replies, person: Vec::new(), asked: Vec::new() };
        let hello = json!({ "protocolVersion": "2025-11-25", "capabilities": capabilities, "clientInfo": { "name": "test", "version": "1" } });
        client.send(json!({ "id": "call", "method": "initialize", "params": hello }));
        client.next(|message| message["id"] == "call");
        client.send(json!({ "method": "notifications/initialized" }));
        client
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        writeln!(self.server.child.stdin.as_ref().unwrap(), "{message}").unwrap();
    }

    fn next(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            let message: Value = serde_json::from_str(&self.replies.next().unwrap().unwrap()).unwrap();
            if message["method"] == "elicitation/create" {
                self.asked.push(message["params"]["message"].as_str().unwrap().to_owned());
                let said = self
                    .person
                    .pop()
                    .map_or(json!({ "action": "decline" }), |it| json!({ "action": "accept", "content": it }));
                self.send(json!({ "id": message["id"], "result": said }));
            } else if wanted(&message) {
                return message;
            }
        }
    }

    fn begin(&mut self, tool: &str, arguments: Value) {
        let params = json!({ "name": tool, "arguments": arguments, "_meta": { "progressToken": 1 } });
        self.send(json!({ "id": "call", "method": "tools/call", "params": params }));
    }

    /// The text of the answer. That of an error begins with `!`.
    fn call(&mut self, tool: &str, arguments: Value) -> String {
        self.begin(tool, arguments);
        let result = self.next(|message| message["id"] == "call")["result"].take();
        format!(
            "{}{}",
            if result["isError"] == true { "!" } else { "" },
            result["content"][0]["text"].as_str().unwrap()
        )
    }

    #[track_caller]
    fn hears(&mut self, tool: &str, arguments: Value, expected: &str) {
        let text = self.call(tool, arguments);
        assert!(text.contains(expected), "no {expected:?} in\n{text}");
    }
}

#[test]
fn every_tool_answers() {
    let sandbox = project("{ id = 'a', prompt = 'echo hello; leave 100 \"n: $(date +%N)$$\"', outputs = ['a.md'] }");
    let (mut chat, p) = (Client::connect(&sandbox, json!({})), json!({ "pipeline": "p" }));
    chat.hears("list", json!({}), "feature (required)");
    chat.hears("check", json!({ "pipeline": "feature", "params": { "platforms": ["web"] } }), "8 nodes");
    chat.hears("run", json!({ "pipeline": "featur" }), "!error: no pipeline is named `featur`");
    chat.hears("run", json!({ "pipeline": "p", "dry_run": true }), "would run  a");
    chat.hears("run", p.clone(), "p success");
    chat.hears("run", p, "nothing ran");
    chat.hears("rerun", json!({ "pipeline": "p", "nodes": ["b"] }), "!no node is named `b`");
    chat.hears("rerun", json!({ "pipeline": "p", "nodes": ["a"], "note": "--shorter" }), "changed  a.md");
    chat.hears("status", json!({}), "p success (1 success); pipeline \"p\"");
    chat.hears("logs", json!({ "run": "p", "node": "a" }), ">>>hello<<<");
    chat.hears("stop", json!({ "run": "p" }), "is not running");
    chat.hears("gates", json!({}), "Nothing waits");
    sandbox.sluice(&["logs", "p", "a", "--prompt"]).says("--shorter");
}

#[test]
fn a_run_reports_progress_and_outlives_its_chat() {
    let sandbox = project("{ id = 'a', run = 'cat latch' }, { id = 'b', run = 'touch done', depends_on = ['a'] }");
    let (latch, mut chat) = (sandbox.latch("latch"), Client::connect(&sandbox, json!({})));
    chat.begin("run", json!({ "pipeline": "p" }));
    let held = latch.reached();
    chat.next(|message| message["method"] == "notifications/progress");
    drop((chat, held));
    Client::connect(&sandbox, json!({})).hears("status", json!({ "run": "p", "wait": true }), "p success · 2 success");
}

#[test]
fn the_summary_of_a_large_troubled_graph_fits_in_two_kilobytes() {
    let node = |n| {
        format!(
            "{{ id = '{n}{}', run = 'touch $SLUICE_OUTPUT', outputs = ['{n}{0}'], verify = 'seq 1000; false' }},",
            "é".repeat(90)
        )
    };
    let text = Client::connect(&project(&(0..100).map(node).collect::<String>()), json!({}))
        .call("run", json!({ "pipeline": "p" }));
    assert!(text.len() <= 2000 && text.contains("100 failed") && text.contains(" more"), "{}\n{text}", text.len());
}

const COSTLY: &str = r#"{ id = 'a', approval = 'Spend?', prompt = '''echo '{"usage": {"cost": 1}}'; leave 100''' },
    { id = 'b', prompt = 'leave 100', depends_on = ['a'] }"#;

#[test]
fn the_model_can_neither_approve_nor_raise_a_budget() {
    let sandbox = project(COSTLY);
    sandbox.run_p(&["--max-cost", "0"]).exits(3);
    let mut chat = Client::connect(&sandbox, json!({}));
    chat.hears("gates", json!({ "id": 1, "intent": "approve" }), "waits on the person: Spend?");
    sandbox.sluice(&["gates", "resolve", "1", "approve"]).exits(0);
    chat.hears("run", json!({ "pipeline": "p", "max_cost": 9 }), "unknown field `max_cost`");
    chat.hears("run", json!({ "pipeline": "p" }), "the budget of $0.00 is spent");
    chat.hears("run", json!({ "pipeline": "p", "name": "fresh" }), "!no run is named `fresh`");
}

#[test]
fn the_person_is_asked_directly_where_the_client_can() {
    let sandbox = project(COSTLY);
    sandbox.run_p(&["--max-cost", "0"]).exits(3);
    let mut chat = Client::connect(&sandbox, json!({ "elicitation": { "form": {} } }));
    chat.hears("gates", json!({}), "waits on the person");
    chat.person = vec![json!({ "approve": true }); 3];
    chat.hears("run", json!({ "pipeline": "p" }), "p success");
    assert!(
        chat.asked[1].ends_with("p a: Spend?") && chat.asked.last().unwrap().ends_with("up to $2.00?"),
        "{:?}",
        chat.asked
    );
}
