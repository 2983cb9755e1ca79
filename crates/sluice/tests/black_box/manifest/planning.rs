//! `when`, `order`, `key`, marks, limits, and the switches.

use crate::units::Desk;

#[test]
fn items_go_by_order_and_show_the_summary() {
    let desk = Desk::new();
    desk.rule("b", "").rule("a", "").rule("c", "order = 99").task("One", &[]);
    assert_eq!(desk.column(&["plan"], "workflow"), ["c", "a", "b"]);
    assert_eq!(desk.plan("a"), ["run: x"]);
    assert_eq!(desk.sweep().notified(), ["c One", "a One", "b One"]);
}

#[test]
fn a_key_runs_once_and_the_default_one_moves_with_the_unit() {
    let desk = Desk::new();
    let task = desk.rule("any", "").rule("area", "key = ['task.prop.area']").task("One", &[]);
    assert_eq!(desk.sweep().sweep().notified(), ["any One", "area One"]);
    assert_eq!(desk.set(&task, "risk", "low").sweep().notified()[2..], ["any One"]);
    assert_eq!(desk.set(&task, "area", "billing").sweep().notified()[3..], ["any One", "area One"]);
    assert_eq!(desk.set(&task, "area", "").sweep().notified()[5..], ["any One"]);
}

#[test]
fn dismissing_or_skipping_is_final_for_the_key_and_pausing_is_not() {
    let desk = Desk::new();
    let waits = "marks.id = 'task.id'\n[gates.approval]\nmode = 'wait'";
    let task = desk.rule("w", waits).task("One", &[]);
    desk.sweep().line(&["pause"]);
    assert!(desk.sweep().list(&["gates"]).is_empty());
    assert_eq!(desk.fact(&task, "handled('w/id', task.id)"), false);
    desk.line(&["resume"]);
    assert!(desk.sweep().decide(&["skip"]).sweep().plan("w").is_empty());
    assert_eq!(desk.fact(&task, "handled('w/id', task.id)"), true);
    assert!(desk.set(&task, "risk", "low").by_hand("dismiss", "w").sweep().plan("w").is_empty());
    assert!(desk.notified().is_empty());
}

#[test]
fn a_string_mark_is_a_version_that_other_workflows_can_read() {
    let desk = Desk::new();
    desk.rule("w", "when = '!handled(\"w/area\", task.prop.area)'\nmarks.area = 'task.prop.area'");
    desk.rule("reader", "when = 'task.prop.area == \"b\" && handled(\"w/area\", task.prop.area)'");
    let task = desk.task("One", &[]);
    assert!(desk.sweep().notified().is_empty(), "an empty fact counts as handled");
    desk.set(&task, "area", "a").sweep().set(&task, "risk", "low").sweep();
    assert_eq!(desk.notified(), ["w One"]);
    desk.set(&task, "area", "b").sweep().sweep().set(&task, "area", "a").sweep();
    assert_eq!(desk.notified(), ["w One", "w One", "reader One", "w One"]);
}

#[test]
fn a_time_or_an_int_mark_is_a_watermark_that_never_moves_back() {
    let desk = Desk::new();
    desk.profile("tasks.toml", "props.n.type = 'int'")
        .rule("w", "marks = { n = 'task.prop.n', due = 'task.prop.due' }");
    let task = desk.task("One", &["--prop", "n=5", "--prop", "due=2099-01-05"]);
    let handled = || desk.fact(&task, "[handled('w/n', task.prop.n), handled('w/due', task.prop.due)]").to_string();
    assert_eq!(handled(), "[false,false]");
    desk.sweep().set(&task, "n", "2").set(&task, "due", "2099-01-02").sweep();
    assert_eq!(desk.notified().len(), 2);
    desk.set(&task, "n", "5").set(&task, "due", "2099-01-04");
    assert_eq!(handled(), "[true,true]");
    desk.set(&task, "n", "6").set(&task, "due", "2099-01-06");
    assert_eq!(handled(), "[false,false]");
    desk.set(&task, "due", "");
    assert_eq!(handled(), "[false,true]");
}

#[test]
fn a_mark_takes_its_value_when_the_item_is_planned() {
    let desk = Desk::new();
    desk.rule("w", "key = ['task.id']\nmarks.area = 'task.prop.area'\nobserve = true");
    let task = desk.task("One", &["--prop", "area=first"]);
    desk.sweep().set(&task, "area", "second").sweep().by_hand("apply", "w");
    assert_eq!(desk.fact(&task, "handled('w/area', task.prop.area)"), false);
    assert_eq!(desk.set(&task, "area", "first").fact(&task, "handled('w/area', task.prop.area)"), true);
}

#[test]
fn an_observed_item_runs_only_when_it_is_applied() {
    let desk = Desk::new();
    desk.rule("w", "observe = true\n[gates.approval]\nmode = 'run'").task("One", &[]);
    assert_eq!(desk.sweep().sweep().statuses("w", "+9d"), ["pending"]);
    assert!(desk.notified().is_empty());
    assert_eq!(desk.by_hand("apply", "w").sweep().notified(), ["w One"]);
}

#[test]
fn the_configuration_turns_a_workflow_on_and_narrows_it() {
    let desk = Desk::new();
    desk.rule("w", "enabled = false\nobserve = true").task("One", &[]);
    desk.task("Two", &[]);
    assert!(desk.plan("w").is_empty());
    assert_eq!(desk.configure("workflows.w.enabled = true").statuses("w", "+0s"), ["pending", "pending"]);
    desk.configure("workflows.w.observe = false\nworkflows.w.only_when = 'task.title == \"Two\"'");
    assert_eq!(desk.sweep().notified(), ["w Two"]);
}

#[test]
fn when_reads_the_configuration() {
    let desk = Desk::new();
    desk.rule("w", "when = 'task.since_movement > config.cleanup.idle'").task("One", &[]);
    assert_eq!([desk.statuses("w", "+1h").len(), desk.statuses("w", "+3h").len()], [0, 1]);
    assert!(desk.configure("cleanup.idle = '4h'").statuses("w", "+3h").is_empty());
}

#[test]
fn subtracting_an_absent_time_is_an_error_that_matches_nothing() {
    let desk = Desk::new();
    desk.rule("w", "when = 'now - task.prop.last_nudge > duration(\"1d\")'").task("One", &[]);
    assert!(
        desk.sluice(&["plan", "--json"])
            .exits(0)
            .says("the `when` of w cannot be evaluated")
            .json()
            .as_array()
            .unwrap()
            .is_empty()
    );
}

/// A zone in which it is about noon, so that no test of a day's limit meets midnight.
fn at_noon(desk: &Desk, args: &[&str]) -> String {
    let hour = jiff::Timestamp::now().as_second() / 3600 % 24;
    desk.finish(desk.command(args).env("TZ", format!("NOON{}", hour - 12))).exits(0).stdout
}

#[test]
fn each_limit_holds_runs_back_until_its_time_is_up() {
    for (limit, after_sweeps, freed_at) in [
        ("per_run = 1", [1, 2, 3], "+0s"),
        ("per_day = 1", [1, 1, 1], "+1d"),
        ("per_unit_per_day = 1", [2, 2, 2], "+1d"),
        ("cooldown = '2h'", [2, 2, 2], "+3h"),
    ] {
        let desk = Desk::new();
        let task = desk.rule("w", &format!("limits.{limit}")).task("One", &[]);
        desk.task("Two", &[]);
        let sweep = || (at_noon(&desk, &["sweep"]), desk.notified().len()).1;
        let runs = [sweep(), sweep(), (desk.set(&task, "risk", "low"), sweep()).1];
        assert_eq!(runs, after_sweeps, "{limit}");
        desk.set(&task, "risk", "high");
        let runs_at = |at| at_noon(&desk, &["plan", "--json", "--at", at]).contains("\"status\": \"run\"");
        assert!(runs_at(freed_at) && runs_at("+1h") == (freed_at == "+0s"), "{limit}");
    }
}

#[test]
fn a_broken_workflow_stops_no_other_and_is_named() {
    let desk = Desk::new();
    desk.rule("good", "").rule("bad", "when = 'task.titel == \"\"'").rule("overlaid", "").task("One", &[]);
    desk.configure("workflows.overlaid.gates.approval.mode = 'delay'");
    assert_eq!(desk.sweep().notified(), ["good One"]);
    desk.sluice(&["plan", "--workflow", "bad"]).exits(2).says("did you mean `task.title`?");
    for command in [&["profile", "check"][..], &["doctor"]] {
        desk.sluice(command).exits(1).says("task.titel").says("needs a `window`");
    }
}
