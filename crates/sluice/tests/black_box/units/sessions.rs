//! Agent sessions as units, and the steps that end them.

use rustix::process::Signal;
use serde_json::json;

use super::Desk;
use crate::background::is_running;

const PIPELINE: &str = "[[node]]\nid = 'a'\nprompt = 'Go.'";

fn step(desk: &Desk, name: &str) {
    desk.workflow("act", "session", &format!("when = 'true'\n[[step]]\nuse = '{name}'"));
}

#[test]
fn a_session_is_not_closed_under_a_running_attempt() {
    let desk = Desk::new();
    desk.agent("hang").write("pipeline.toml", PIPELINE);
    let (mut run, _) = desk.hanging(&["run", "."]);
    assert_eq!(desk.fact("session:1", "[session.state, session.agent_state]"), json!(["active", "working"]));
    assert_eq!(
        desk.fact("session:1", "session.idle_since > timestamp(0) || session.idle_for != duration('0s')"),
        false
    );
    step(&desk, "session.close");
    assert_eq!(desk.sweep().plan("act"), ["blocked: an attempt runs in it"]);
    run.signal(Signal::INT);
    assert_eq!(desk.sweep().fact("session:1", "session.state == 'closed' && !session.managed"), true);
    assert_eq!(desk.events("session:1", "session_"), ["session_started", "session_idle", "session_closed"]);
}

#[test]
fn an_agent_waits_while_its_node_needs_permission_to_run_again() {
    let desk = Desk::new();
    let state = || desk.fact("session:1", "session.agent_state");
    desk.write("pipeline.toml", format!("{PIPELINE}\ninputs = ['spec']\napproval = 'May I?'")).write("spec", "One");
    desk.sluice(&["run", "."]).exits(3);
    desk.decide(&["approve"]).sluice(&["run", "."]).exits(0);
    assert_eq!(state(), "done");
    desk.write("spec", "Two").sluice(&["run", "."]).exits(3);
    assert_eq!(state(), "waiting");
    desk.decide(&["reject"]);
    assert_eq!(state(), "done");
}

#[test]
fn an_orphan_is_marked_dormant_and_lives_until_its_session_is_closed() {
    let desk = Desk::new();
    desk.agent("hang").write("pipeline.toml", PIPELINE);
    let (mut run, agent) = desk.hanging(&["run", "."]);
    step(&desk, "session.mark_dormant");
    assert_eq!(desk.plan("act"), ["blocked: its process is neither gone nor orphaned"]);
    run.signal(Signal::KILL);
    assert_eq!(desk.fact("session:1", "session.process_orphaned && !session.orphan_durable"), true);
    step(&desk, "session.close_orphan");
    assert_eq!(desk.plan("act"), ["blocked: it has not been a silent orphan for 2 hours"]);

    step(&desk, "session.mark_dormant");
    assert_eq!(desk.sweep().fact("session:1", "session.state"), "dormant");
    assert!(is_running(&agent));
    desk.workflow("end", "session", "when = 'true'\n[[step]]\nuse = 'session.close'").sweep();
    assert!(!is_running(&agent));
}

#[test]
fn a_session_whose_intent_says_so_closes_when_its_turn_is_done() {
    let desk = Desk::new();
    let task = desk.intent("session.close_when_done = true", "Go.").task("One", &[]);
    desk.sluice(&["work", &task]).exits(0);
    assert_eq!(desk.fact("session:1", "session.managed && session.newest_state == 'settled'"), true);
    assert_eq!(desk.sweep().fact("session:1", "session.state"), "closed");
    desk.sluice(&["work", &task]).exits(0);
    assert_ne!(desk.calls()[0][1], desk.calls()[1][1]);
}

#[test]
fn a_workflow_dismisses_the_turn_that_waits_in_a_session() {
    let desk = Desk::new();
    let task = desk.intent("", "Go.").agent("report 'question: Which?'").task("One", &[]);
    desk.sluice(&["work", &task]).exits(3);
    desk.workflow("drop", "session", "when = 'true'\n[[step]]\nuse = 'turn.dismiss'\nreason = 'Too late.'").sweep();
    let turn = desk.list(&["turns"]).remove(0);
    assert_eq!([&turn["state"], &turn["outcome"]], ["dismissed", "Too late."]);
    assert_eq!(desk.list(&["gates"]).len(), 0);
}
