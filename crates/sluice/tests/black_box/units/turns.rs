//! Turns, by hand and from workflows: where they run, what they come to, and how they survive a stop.

use std::path::Path;

use rustix::process::Signal;
use serde_json::json;

use super::Desk;
use crate::background::is_running;

const EVERY_TASK: &str =
    "when = 'task.turns == 0'\n[limits]\nper_day = 9\n[[step]]\nuse = 'turn.start'\nintent = 'work'";
const ASKS_ONCE: &str =
    "if grep -q 'You asked' ~/prompt; then report 'summary: Chosen.'; else report 'question: Which?'; fi";

fn states(desk: &Desk) -> Vec<String> {
    desk.column(&["turns"], "state")
}

fn with_pipeline(desk: &Desk, pipeline: &str) {
    desk.profile("intents/work/intent.toml", "summary = 'x'\nprovider = 'any'\npipeline = 'mine'");
    desk.profile("pipelines/mine/pipeline.toml", pipeline);
}

#[test]
fn a_turn_by_hand_runs_the_prompt_and_records_its_summary() {
    let desk = Desk::new();
    desk.intent("", "Do {{.Unit}}. {{.Guidance}}").agent("ls -A > ~/listing; report 'summary: Did it.'");
    let task = desk.task("Fix {{.Outputs}} and $(this)", &[]);
    desk.sluice(&["work", &task, "Be brief."]).exits(0).says("settled\nDid it.");
    assert!(desk.prompt().starts_with("Do Fix {{.Outputs}} and $(this). Be brief.\n"), "{}", desk.prompt());
    assert_eq!(desk.read(desk.root.join("listing")), "");
    assert_eq!(desk.events(&task, "turn_"), ["turn_sent", "turn_started", "turn_done"]);
    let done = desk.list(&["events", "--unit", &task]).pop().unwrap();
    assert_eq!([&done["key"], &done["data"]], ["work/1", "Did it."]);
    desk.sluice(&["status", "1"]).exits(0).says("success");
    desk.sluice(&["logs", "work/1", "turn", "--prompt"]).exits(0).says("front matter");
}

#[test]
fn a_turn_that_cannot_start_says_why_and_records_nothing() {
    let desk = Desk::new();
    let task = desk.intent("workspace = { repo_input = 'repo' }", "Go.").task("One", &[]);
    for (args, message) in [
        (&["wrok", &task][..], "did you mean `work`"),
        (&["stauts"], "did you mean `status`"),
        (&["work", "t-ffffffff"], "there is no unit"),
        (&["work", &task], "give it with --repo"),
        (&["review", &task], "`review` does not serve"),
        (&["brief", &task], "no intent that starts a turn"),
    ] {
        desk.sluice(args).exits(2).says(message);
    }
    desk.intent("", "{{.Nope}}").sluice(&["work", &task]).exits(2).says("prompt.md.tmpl:1:");
    assert_eq!(states(&desk).len(), 0);
}

#[test]
fn an_agent_that_writes_nothing_fails_its_turn() {
    let desk = Desk::new();
    let task = desk.intent("", "Go.").agent("echo DONE").task("One", &[]);
    desk.sluice(&["work", &task]).exits(1).says("failed").says("turn.md");
    assert_eq!(desk.events(&task, "turn_").pop().unwrap(), "turn_failed");
}

#[test]
fn a_later_turn_goes_on_in_the_last_session_unless_it_is_headless() {
    let desk = Desk::new();
    desk.intent("runners = ['session', 'headless']", "{{range .History}}Before: {{.State}}.{{end}} Go.");
    let task = desk.agent(r#"echo '{"usage":{"tokens":100,"cost":0.5}}'; report"#).task("One", &[]);
    for flags in [&[][..], &[], &["--headless"]] {
        desk.sluice(&[&["work", &task], flags].concat()).exits(0);
    }
    let [first, second, third] = &desk.calls()[..] else { panic!("{:?}", desk.calls()) };
    assert!(first[1..] == second[1..] && first[1] != third[1] && first[2] != third[2], "{:?}", desk.calls());
    assert!(desk.prompt().contains("Before: settled.Before: settled. Go."));
    assert_eq!(desk.list(&["units", "--provider", "session"]).len(), 2);
    desk.sluice(&["cost"]).exits(0).says("1.50");
}

#[test]
fn a_question_is_a_gate_whose_answer_resumes_the_turn() {
    let desk = Desk::new();
    let task = desk.intent("", "Go.").agent(ASKS_ONCE).workflow("auto", "task", EVERY_TASK).task("One", &[]);
    desk.sweep().sweep();
    assert_eq!((states(&desk), desk.column(&["gates"], "ask")), (vec!["asked".into()], vec!["Which?".into()]));
    desk.decide(&["answer", "--text", "The blue one."]);
    assert_eq!(desk.fact("session:1", "session.unread_gates"), 1);
    desk.sweep();
    assert!(desk.prompt().contains("Answer: The blue one."), "{}", desk.prompt());
    assert_eq!(desk.calls()[0], desk.calls()[1]);
    assert_eq!(desk.events(&task, "turn_"), ["turn_sent", "turn_started", "turn_asked", "turn_started", "turn_done"]);
    assert_eq!(desk.fact("session:1", "session.unread_gates"), 0);
}

#[test]
fn a_question_can_be_passed_over_dismissed_or_replaced() {
    let desk = Desk::new();
    let task = desk.intent("", "Go.").agent(ASKS_ONCE).task("One", &[]);
    desk.sluice(&["work", &task]).exits(3).says("sluice gates resolve 1 answer");
    desk.decide(&["continue"]).sluice(&["work", &task]).exits(0).says("Chosen.");
    desk.sluice(&["work", &task]).exits(3);
    desk.sluice(&["work", &task, "Blue."]).exits(3);
    desk.decide(&["dismiss"]).sweep();
    assert_eq!((states(&desk), desk.calls().len()), (["settled", "replaced", "dismissed"].map(String::from).into(), 4));
}

#[test]
fn a_rule_waves_only_a_turns_first_question_on() {
    let desk = Desk::new();
    desk.intent("", "Go.").agent("report 'question: Which?'").task("One", &[]);
    desk.workflow("auto", "task", &format!("{EVERY_TASK}\n[gates.approval]\nmode = 'run'")).sweep().sweep().sweep();
    assert_eq!((desk.calls().len(), desk.list(&["gates"]).len()), (2, 1));
}

#[test]
fn an_agent_gets_one_chance_to_correct_its_result() {
    let desk = Desk::new();
    desk.intent("", "Go.").agent(
        "if grep -q 'must be a list' ~/prompt; then report 'drafts: [{text: Hi}]'; else report 'drafts: Hi'; fi",
    );
    desk.sluice(&["work", &desk.task("One", &[])]).exits(0).says("done");
    assert_eq!(desk.column(&["outbox", "list"], "text"), ["Hi"]);
    desk.agent("report 'drafts: Hi'")
        .sluice(&["work", &desk.task("Two", &[])])
        .exits(1)
        .says("`drafts` must be a list");
    assert_eq!(desk.calls().len(), 4);
}

#[test]
fn a_pipeline_gets_the_parameters_it_declares_and_waits_at_its_own_gates() {
    let desk = Desk::new();
    let main = desk.repository();
    with_pipeline(
        &desk,
        r#"params = { unit = {}, repo = {}, guidance = { default = "none" } }
           [[node]]
           id = "first"
           prompt = "Go."
           [[node]]
           id = "last"
           depends_on = ["first"]
           approval = "Ship it?"
           report = true
           run = 'printf "%s\n" --- "summary: $unit $repo $guidance" --- > "$SLUICE_OUTPUT"'"#,
    );
    desk.write(".sluice/pipelines/mine/pipeline.toml", "[[node]]\nid = 'a'\nrun = 'false'");
    desk.agent("report 'summary: Not the last.'").sluice(&["work", &main]).exits(3).says("Ship it?");
    desk.decide(&["approve"]).sweep();
    assert_eq!(desk.column(&["turns"], "outcome"), [format!("{main} acme/api none")]);
    assert_eq!((desk.calls().len(), Path::new(&desk.calls()[0][2])), (1, &*desk.project));
    assert!(!desk.project.join(".sluice/runs").exists());
}

#[test]
fn a_turn_adopts_no_artifact_of_an_earlier_one() {
    let desk = Desk::new();
    let main = desk.repository();
    with_pipeline(&desk, "[[node]]\nid = 'a'\nprompt = 'Go.'\noutputs = ['notes.md']");
    for _ in 0..2 {
        desk.sluice(&["work", &main]).exits(0);
    }
    assert_eq!(desk.calls().len(), 2);
}

#[test]
fn an_agents_push_fails_and_its_commits_become_a_draft() {
    let desk = Desk::new();
    desk.repository();
    desk.sh(&desk.project, "git remote add other ~/origin.git; git remote set-url --push other ~/origin.git/");
    desk.agent(
        r#"echo two > file; git commit -qam 'Say two'
           for to in origin other ~/origin.git; do git push --no-verify $to HEAD:refs/heads/leak; done
           git fetch origin && report 'summary: Changed it.'"#,
    );
    let task = desk.task("Change it", &["--repo", "acme/api"]);
    desk.sluice(&["start", &task]).exits(0).says("sluice outbox");
    assert_eq!(desk.sh(&desk.root, "git -C origin.git for-each-ref --format='%(refname)'"), "refs/heads/main");
    assert_eq!((desk.read("file"), desk.sh(&desk.project, "git status --porcelain")), ("one\n".into(), String::new()));
    assert_eq!(desk.column(&["outbox", "list"], "delivery"), ["push"]);
    desk.sluice(&["outbox", "show", "1"]).exits(0).says("Say two").says("+two");

    desk.agent("report").sluice(&["start", &task]).exits(0).says("settled");
    assert_eq!((desk.list(&["outbox", "list"]).len(), &desk.calls()[0][2]), (1, &desk.calls()[1][2]));
}

#[test]
fn changes_are_committed_for_an_agent_that_gives_a_message() {
    let desk = Desk::new();
    desk.repository();
    desk.sh(&desk.project, "git config core.hooksPath hooks");
    let hook = "mkdir hooks; echo 'touch ~/hooked' > hooks/pre-commit; chmod +x hooks/*";
    desk.agent(&format!("{hook}; echo new > added; report 'commit: Add a file'"));
    desk.sluice(&["start", &desk.task("Add it", &["--repo", "acme/api"])]).exits(0);
    desk.sluice(&["outbox", "show", "1"]).exits(0).says("Add a file").says("+new");
    assert!(!desk.root.join("hooked").exists());
}

#[test]
fn an_isolated_pipelines_work_becomes_the_turns_push() {
    let desk = Desk::new();
    desk.repository();
    with_pipeline(&desk, "isolation = 'worktree'\n[[node]]\nid = 'a'\nprompt = 'Go.'\nedits = ['file']");
    desk.profile(
        "intents/work/intent.toml",
        "summary = 'x'\nprovider = 'task'\npipeline = 'mine'\nworkspace = 'author'",
    );
    desk.agent("echo two > file; report 'summary: Say two'");
    desk.sluice(&["work", &desk.task("Change it", &["--repo", "acme/api"])]).exits(0);
    desk.sluice(&["outbox", "show", "1"]).exits(0).says("Say two").says("+two");
}

#[test]
fn a_turn_that_was_killed_is_taken_up_again_as_the_same_turn() {
    let desk = Desk::new();
    let task = desk.intent("", "Go.").agent("hang").workflow("auto", "task", EVERY_TASK).task("One", &[]);
    let (mut sweep, agent) = desk.hanging(&["sweep"]);
    desk.sluice(&["work", &task]).exits(2).says("the turn work/1 is at work");
    sweep.signal(Signal::KILL);
    desk.agent("report").sluice(&["pause"]).exits(0);
    assert_eq!(states(desk.sweep()), ["started"]);
    desk.sluice(&["resume"]).exits(0);
    desk.sweep();
    assert!(!is_running(&agent));
    assert_eq!(desk.events(&task, "turn_"), ["turn_sent", "turn_started", "turn_done"]);
}

#[test]
fn a_turn_that_a_person_stops_is_not_taken_up_again() {
    let desk = Desk::new();
    let task = desk.intent("", "Go.").agent("hang").task("One", &[]);
    let (mut turn, interrupted) = desk.hanging(&["work", &task]);
    turn.signal(Signal::INT).exits(130);

    let (mut turn, dismissed) = desk.hanging(&["work", &task]);
    desk.sluice(&["turns", "dismiss", "work/2"]).exits(0);
    turn.wait().exits(1);

    let (mut turn, stopped) = desk.hanging(&["work", &task]);
    desk.sluice(&["stop", "3"]).exits(0);
    turn.wait();

    let (mut turn, orphaned) = desk.hanging(&["work", &task]);
    turn.signal(Signal::KILL);
    desk.sluice(&["turns", "dismiss", "4"]).exits(0);

    assert_eq!(states(desk.sweep()), ["dismissed"; 4]);
    assert_eq!([interrupted, dismissed, stopped, orphaned].map(|agent| is_running(&agent)), [false; 4]);
}

#[test]
fn a_second_turn_in_one_checkout_waits_for_the_first() {
    let desk = Desk::new();
    desk.repository();
    let tasks = ["One", "Two", "Three", "Four"].map(|title| desk.task(title, &["--repo", "acme/api"]));
    let latch = desk.intent("", "Go.").agent("[ $SLUICE_TURN != work/1 ] || cat latch; report").latch("latch");
    let (mut first, at_work) = (desk.spawn(&["work", &tasks[0]]), latch.reached());
    let [mut second, mut dismissed, mut interrupted] = [1, 2, 3].map(|number| {
        let mut turn = desk.spawn(&["work", &tasks[number]]);
        turn.says("waits: another turn is at work in");
        turn
    });
    assert!(desk.column(&["turns"], "outcome")[1].starts_with("waits: another turn"));
    desk.sluice(&["turns", "dismiss", "3"]).exits(0);
    dismissed.wait().exits(1);
    interrupted.signal(Signal::INT).exits(130);
    assert_eq!(desk.calls().len(), 1);

    drop(at_work);
    first.wait().exits(0);
    second.wait().exits(0);
    assert_eq!(states(&desk), ["settled", "settled", "dismissed", "dismissed"]);
    assert_eq!(desk.calls().iter().map(|call| Path::new(&call[2])).collect::<Vec<_>>(), [&desk.project; 2]);
}

#[test]
fn a_turn_that_waits_for_a_checkout_heeds_a_pause_and_ends_what_a_killed_turn_left_there() {
    let desk = Desk::new();
    desk.repository();
    let task = desk.intent("", "Go.").agent("hang").task("One", &["--repo", "acme/api"]);
    let (mut first, agent) = desk.hanging(&["work", &task]);
    let other = desk.workflow("auto", "task", EVERY_TASK).task("Two", &["--repo", "acme/api"]);
    let mut sweep = desk.spawn(&["sweep"]);
    sweep.until("it waits", || desk.column(&["turns"], "outcome").concat().starts_with("waits:"));
    desk.sluice(&["pause"]).exits(0);
    sweep.wait().exits(0);
    assert_eq!((states(&desk), desk.calls().len()), (vec!["started".into(); 2], 1));

    let mut by_hand = desk.spawn(&["work", &other]);
    by_hand.says("waits:");
    desk.agent("report");
    first.signal(Signal::KILL);
    by_hand.wait().exits(0);
    assert!(!is_running(&agent));
}

#[test]
fn one_sweep_takes_all_its_turns_through_one_checkout() {
    let desk = Desk::new();
    desk.repository();
    desk.intent("", "Go.").workflow("auto", "task", EVERY_TASK);
    desk.agent("mkdir busy || echo $SLUICE_TURN >> ~/clashes; git status; report; rmdir busy");
    for title in ["One", "Two", "Three"] {
        desk.task(title, &["--repo", "acme/api"]);
    }
    assert_eq!(states(desk.sweep()), ["settled"; 3]);
    assert!(!desk.root.join("clashes").exists());
}

#[test]
fn workflows_stop_at_the_days_turns_and_a_person_does_not() {
    let desk = Desk::new();
    desk.intent("", "Go.").workflow("auto", "task", EVERY_TASK).configure("turns.per_day = 2");
    let tasks = ["One", "Two", "Three"].map(|title| desk.task(title, &[]));
    assert_eq!(desk.sweep().plan("auto"), ["blocked: workflows have started today's 2 turns (turns.per_day)"]);
    let left = tasks.iter().find(|task| desk.fact(task, "task.turns") == 0).unwrap();
    desk.sluice(&["work", left]).exits(0);
}

#[test]
fn a_turn_stops_at_the_days_budget_and_goes_on_when_there_is_more() {
    let desk = Desk::new();
    desk.intent("", "Go.").agent(r#"echo '{"usage":{"tokens":1,"cost":1.0}}'; exec sleep 600"#);
    desk.workflow("auto", "task", EVERY_TASK).configure("budget.per_day_usd = 1.0").task("One", &[]);
    desk.sweep().task("Two", &[]);
    assert_eq!(desk.sweep().plan("auto"), ["blocked: workflows have spent today's $1.00 (budget.per_day_usd)"]);
    assert_eq!((states(&desk), desk.calls().len()), (vec!["started".into()], 1));
    assert!(desk.column(&["turns"], "outcome")[0].starts_with("waits: workflows have spent"));

    desk.settings.take();
    desk.configure("budget.per_day_usd = 9.0").agent("report").sweep();
    assert_eq!(states(&desk), ["settled"; 2]);
}

#[test]
fn a_turn_fails_at_its_own_budget() {
    let desk = Desk::new();
    desk.intent("", "Go.").agent(r#"echo '{"usage":{"tokens":500}}'; exec sleep 600"#).configure("budget.tokens = 100");
    desk.sluice(&["work", &desk.task("One", &[])])
        .exits(1)
        .says("the budget of 100 tokens is spent; raise it under [budget]");
}

#[test]
fn a_turns_end_carries_the_workflow_that_started_it() {
    let desk = Desk::new();
    let again = "when = 'true'\nkey = ['trigger.event.id']\n[trigger]\non = ['task_created', 'turn_done']";
    desk.intent("", "Go.").workflow("auto", "task", &EVERY_TASK.replace("when = 'task.turns == 0'", again));
    desk.workflow(
        "close",
        "task",
        "when = 'true'\n[trigger]\non = ['turn_done']\n[[step]]\nuse = 'task.verb'\nverb = 'done'",
    );
    let task = desk.task("One", &[]);
    desk.sweep().sweep().sweep();
    assert_eq!((desk.fact(&task, "task.state"), desk.calls().len()), (json!("done"), 1));
}
