//! `ask`, `[gates.approval]` and `[gates.withdraw]`.

use crate::units::Desk;

const OPENS: &str = "key = ['task.id']\n[[step]]\nuse = 'gate.open'\nname = 'review-diff'\n";

#[test]
fn each_mode_of_a_plan_gate() {
    let desk = Desk::new();
    for mode in ["run", "send", "wait"] {
        desk.rule(mode, &format!("[gates.approval]\nmode = '{mode}'"));
    }
    desk.rule("delay", "[gates.approval]\nmode = 'delay'\nwindow = '1h'").task("One", &[]);
    assert_eq!(desk.sweep().sweep().notified(), ["run One", "send One"]);
    assert_eq!([desk.statuses("delay", "+30m"), desk.statuses("delay", "+61m")], [["pending"], ["run"]]);
    assert_eq!(desk.statuses("wait", "+99d"), ["pending"]);
    assert!(desk.by_hand("dismiss", "delay").statuses("delay", "+61m").is_empty());
    assert_eq!(desk.decide(&["run_now"]).sweep().notified()[2..], ["wait One"]);
}

#[test]
fn an_item_runs_by_itself_when_its_window_has_ended() {
    let desk = Desk::new();
    desk.rule("w", "[gates.approval]\nmode = 'delay'\nwindow = '1ms'").task("One", &[]);
    assert_eq!(desk.sweep().sweep().sweep().notified(), ["w One"]);
    assert!(desk.list(&["gates"]).is_empty());
}

#[test]
fn the_first_rule_that_holds_decides_and_one_that_fails_waits() {
    let desk = Desk::new();
    let rules = "gates.approval = { mode = 'wait', rule = [\n\
        { when = 'task.title == \"Held\"', mode = 'wait' },\n\
        { when = 'task.repo != \"\"', mode = 'run' },\n\
        { when = 'task.prop.promised > now', mode = 'run' }] }";
    desk.rule("w", rules).task("Held", &["--repo", "acme/api"]);
    desk.task("Free", &["--repo", "acme/api"]);
    desk.task("Undated", &[]);
    assert_eq!(desk.sweep().notified(), ["w Free"]);
    let reasons = desk.plan("w").join("\n");
    assert!(reasons.contains("since `task.title == \"Held\"`") && reasons.contains("> now` failed"), "{reasons}");
}

#[test]
fn gates_toml_decides_what_the_workflow_leaves_open() {
    let desk = Desk::new();
    desk.profile("gates.toml", "approval.rule = [{ when = 'gate.kind == \"plan\"', mode = 'wait' }]");
    desk.rule("silent", "").rule("own", "gates.approval.mode = 'run'").task("One", &[]);
    assert_eq!(desk.sweep().notified(), ["own One"]);
}

#[test]
fn a_plan_gate_asks_its_template_or_else_the_summary() {
    let desk = Desk::new();
    desk.rule("a", "ask = 'Start {{.Unit}} from {{index .Facts \"task.state\"}}?'\ngates.approval.mode = 'wait'");
    desk.rule("b", "gates.approval.mode = 'wait'").task("One", &[]);
    assert_eq!(desk.sweep().column(&["gates"], "ask"), ["Start One from inbox?", "x: One"]);
}

#[test]
fn a_gate_that_a_step_opens_waits_and_its_decision_is_an_event() {
    let desk = Desk::new();
    let reacts = "when = 'trigger.event.key.startsWith(\"review-diff/\") && trigger.event.data == \"approve\"'";
    desk.rule("w", OPENS).rule("after", &format!("{reacts}\ntrigger.on = ['gate_resolved']")).task("One", &[]);
    assert!(desk.sweep().sweep().notified().is_empty());
    assert_eq!(desk.decide(&["approve"]).sweep().notified(), ["after One"]);
}

#[test]
fn a_rule_pinned_to_steps_releases_that_gate_and_no_other() {
    let desk = Desk::new();
    let task = desk
        .rule(
            "w",
            &format!(
                "{OPENS}[gates.approval]\nmode = 'wait'\nrule = [{{ when = 'gate.kind == \"step\"', mode = 'run' }}]"
            ),
        )
        .task("One", &[]);
    assert_eq!(desk.sweep().column(&["gates"], "kind"), ["plan"]);
    assert!(desk.decide(&["run_now"]).sweep().list(&["gates"]).is_empty());
    assert_eq!(desk.events(&task, "gate_"), ["gate_resolved", "gate_resolved"]);
}

#[test]
fn a_gate_is_withdrawn_with_its_reason_on_the_task() {
    let desk = Desk::new();
    let task = desk
        .rule("w", &format!("{OPENS}[gates.withdraw]\nwhen = 'task.prop.area != \"\"'\nreason = 'It moved'"))
        .task("One", &[]);
    assert_eq!(desk.sweep().sweep().list(&["gates"]).len(), 1);
    assert!(desk.set(&task, "area", "billing").sweep().list(&["gates"]).is_empty());
    let last = desk.list(&["events", "--unit", &task]).pop().unwrap();
    assert_eq!([&last["kind"], &last["data"]], ["gate_withdrawn", "It moved"]);
}

#[test]
fn a_wait_rule_shows_why_a_worktree_is_kept() {
    let desk = Desk::new();
    desk.repository();
    let (path, _) = desk.worktree("spike");
    desk.write(path.join("notes.txt"), "Unsaved");
    desk.configure("cleanup.idle = '0s'\nworkflows.workspace-temporary.observe = false").sweep();
    let [item] = desk.plan("workspace-temporary").try_into().unwrap();
    assert!(item.starts_with("pending") && item.contains("notes.txt"), "{item}");
    std::fs::remove_file(path.join("notes.txt")).unwrap();
    desk.sweep();
    assert!(!path.exists() && desk.project.exists());
}
