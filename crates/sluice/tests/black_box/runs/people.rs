//! Approvals, questions and `--wait`.

use super::*;

const APPROVED: &str = "{ id = 'ship', run = 'touch shipped', approval = 'Ship it?' }";

#[test]
fn an_approval_waits_and_the_next_run_continues() {
    let sandbox = project(APPROVED);
    sandbox.sluice(&["run", "p"]).exits(3).says("sluice gates resolve 1 approve");
    sandbox.run_p(&[]).exits(3);
    sandbox.sluice(&["gates"]).says("approval  p ship");
    let gates = sandbox.sluice(&["gates", "--json"]).json();
    assert_eq!(
        json!([gates[0]["kind"], gates[0]["ask"], gates[0]["intents"], gates[1]]),
        json!(["approval", "Ship it?", ["approve", "reject"], null])
    );
    sandbox.sluice(&["gates", "resolve", "1", "approve"]).exits(0);
    assert!(!sandbox.run_p(&[]).exits(0).started(&["ship"]).stderr.contains("gated"));
}

#[test]
fn a_rejection_fails_the_node_and_a_node_that_goes_takes_its_gate_along() {
    let sandbox = project(APPROVED);
    sandbox.run_p(&[]).exits(3);
    sandbox.sluice(&["gates", "resolve", "1", "reject"]).exits(0);
    sandbox.run_p(&[]).exits(1).started(&[]).says("rejected");
    sandbox.run_p(&[]).exits(3);
    sandbox.nodes("{ id = 'other', run = 'true' }").run_p(&[]).exits(0);
    assert_eq!(sandbox.sluice(&["gates", "--json"]).json(), json!([]));
}

#[test]
fn a_node_cannot_approve_a_gate() {
    let sandbox = project(APPROVED);
    sandbox.run_p(&[]).exits(3);
    let cheat = format!("{{ id = 'cheat', run = '\"{}\" gates resolve 1 approve' }}", env!("CARGO_BIN_EXE_sluice"));
    sandbox.nodes(&format!("{APPROVED}, {cheat}")).run_p(&[]).exits(1).started(&["cheat"]);
}

#[test]
fn a_waiting_run_takes_an_answer_and_goes_on() {
    let sandbox = project(
        r#"{ id = 'a', prompt = 'case $prompt in *[A]nswer:?Teal*) leave 100;; *) leave 90 "blocking_gaps: [Which colour?]";; esac', threshold = 90 }"#,
    );
    let state = sandbox.run_p(&[]).exits(3).node("a");
    assert_eq!(
        json!([state["status"], state["verdict"], state["reason"]]),
        json!(["partial", "NEEDS_CLARIFICATION", "1 blocking gap"])
    );
    let mut run = sandbox.spawn(&["run", "p", "--wait"]);
    run.says("waiting for a decision");
    sandbox.sluice(&["status", "p"]).says("p waiting").says("- Which colour?");
    sandbox.sluice(&["gates", "resolve", "1", "answer", "--text", "Teal"]).exits(0);
    run.wait().exits(0);
}

#[test]
fn a_waiting_run_sees_an_input_appear_and_its_gate_opens() {
    let sandbox = project(
        "{ id = 'a', prompt = 'leave 100 \"ok: $(cat design/new/ok || echo false)\"', inputs = ['design/new/**'], outputs = ['a.md'] },
         { id = 'b', run = 'true', gates = [{ node = 'a', when = 'front.ok' }] }",
    );
    let mut run = sandbox.spawn(&["run", "p", "--wait"]);
    run.says("waiting for a decision");
    sandbox.write("design/new/ok", "true");
    run.wait().exits(0).says("success  b");
}

#[test]
fn a_mistyped_node_phase_or_run_gets_a_near_name_and_starts_nothing() {
    let sandbox = project("{ id = 'steward', phase = 'spec', run = 'true' }");
    sandbox.sluice(&["rerun", "p", "stewart"]).exits(2).says("`steward`");
    sandbox.run_p(&["--phase", "spek"]).exits(2).says("`spec`");
    sandbox.run_p(&["--name", "nightly"]).exits(0);
    sandbox.sluice(&["status", "nightl"]).exits(2).says("`nightly`");
    sandbox.sluice(&["logs", "nightly", "stewart"]).exits(2).says("`steward`");
}
