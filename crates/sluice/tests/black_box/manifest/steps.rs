//! How steps run, and the arguments of those that need no service.

use serde_json::json;

use super::NOTIFY;
use crate::units::Desk;

fn verb(arguments: &str) -> String {
    format!("[[step]]\nuse = 'task.verb'\n{arguments}\n")
}

#[test]
fn a_refused_step_keeps_its_item_and_its_place_until_the_guard_passes() {
    let desk = Desk::new();
    let task =
        desk.rule("w", &format!("key = ['task.id']\n{NOTIFY}\n{}{NOTIFY}", verb("verb = 'wake'"))).task("One", &[]);
    assert_eq!(desk.sweep().sweep().plan("w"), ["blocked: `wake` does not apply to a task in `inbox`"]);
    desk.sluice(&["plan", "apply", desk.item("w")["id"].as_str().unwrap()]).exits(1);
    assert_eq!(desk.notified().len(), 1);
    assert_eq!(desk.verb(&["someday", &task]).sweep().notified().len(), 2);
    assert_eq!(desk.fact(&task, "task.state"), "next");
}

#[test]
fn a_failed_step_is_tried_again_later_and_leaves_no_mark() {
    let desk = Desk::new();
    desk.configure("notify.command = 'cat >> \"$HOME/tries\"; test -e \"$HOME/mended\"'");
    let task = desk.rule("w", "marks.id = 'task.id'").task("One", &[]);
    desk.sweep().sweep();
    assert_eq!(desk.read(desk.root.join("tries")), "w One\n");
    assert_eq!([desk.statuses("w", "+0s"), desk.statuses("w", "+3m")], [["skipped"], ["run"]]);
    assert_eq!(desk.fact(&task, "handled('w/id', task.id)"), false);
    desk.write(desk.root.join("mended"), "");
    assert_eq!(desk.by_hand("apply", "w").fact(&task, "handled('w/id', task.id)"), true);
}

#[test]
fn a_verb_gets_the_arguments_of_its_handler() {
    let allowed =
        ["context", "area", "acknowledge"].map(|verb| format!("verbs.{verb}.by.workflow = 'true'\n")).concat();
    for (steps, facts, expected) in [
        (
            verb("verb = 'schedule'\nuntil = '2099-05-17'"),
            "[task.state, string(task.wake_until)]",
            json!(["scheduled", "2099-05-17T00:00:00Z"]),
        ),
        (verb("verb = 'schedule'\non_activity = 'true'"), "task.wake_when", json!("activity")),
        (
            verb("verb = 'waiting'\non = 'slack:U1, slack:U2'\nresurface = '2099-05-17T09:00:00+02:00'"),
            "[task.prop.owner, string(task.check_on)]",
            json!(["slack:U1", "2099-05-17T07:00:00Z"]),
        ),
        (verb("verb = 'context'\nset = '@calls, @desk'"), "task.prop.contexts", json!(["@calls", "@desk"])),
        (verb("verb = 'area'\nset = 'billing'"), "[task.prop.area, task.prop_by.area]", json!(["billing", "workflow"])),
        (verb("verb = 'acknowledge'\nby = '2099-05-17'"), "task.promised", json!("2099-05-17T18:00:00Z")),
        (verb("verb = 'acknowledge'\nby = '16:30'"), "int(task.promised) % 86400", json!(59_400)),
        (
            verb("verb = 'acknowledge'\nby = '16:30'") + &verb("verb = 'acknowledge'\nby = ''"),
            "task.promised > timestamp(0)",
            json!(false),
        ),
    ] {
        let desk = Desk::new();
        let task = desk.profile("tasks.toml", &allowed).rule("w", &steps).task("One", &[]);
        assert_eq!(desk.sweep().fact(&task, facts), expected, "{steps}");
    }
}

#[test]
fn a_verb_that_a_predicate_permits_waits_for_it() {
    let desk = Desk::new();
    desk.profile("tasks.toml", "verbs.done.by.workflow = 'task.prop.risk == \"low\"'");
    let task = desk.rule("w", &verb("verb = 'done'")).task("One", &[]);
    assert_eq!(desk.sweep().statuses("w", "+0s"), ["blocked"]);
    assert_eq!(desk.set(&task, "risk", "low").sweep().fact(&task, "task.state"), "done");
}

#[test]
fn a_pair_verb_takes_the_first_task_of_a_list_or_with_each_opens_a_gate_for_every_one() {
    for (each, gates) in [("", 1), ("each = 'true'", 2)] {
        let desk = Desk::new();
        let step = verb(&format!("verb = 'relate'\ntask = 'task.prop.contexts'\n{each}"));
        let task = desk.rule("w", &format!("when = 'task.title == \"One\"'\n{step}")).task("One", &[]);
        assert_eq!(desk.plan("w"), ["blocked: `task.prop.contexts` names no task"]);
        let others = ["Two", "Three"].map(|title| desk.task(title, &[]).replace("task:", ""));
        let asks = desk.set(&task, "contexts", &others.join(",")).sweep().column(&["gates"], "ask");
        assert!(asks.len() == gates && asks[0].contains("Two"), "{asks:?}");
    }
}

#[test]
fn a_value_is_read_as_its_propertys_type() {
    let desk = Desk::new();
    desk.profile(
        "tasks.toml",
        "[props]\nsize.writers = ['workflow']\ncontexts.writers = ['workflow']\ndue.writers = ['workflow']",
    );
    let values = [("focus", "on"), ("size", "90m"), ("contexts", "a, b"), ("due", "2099-05-17"), ("check_on", "+2d")];
    let steps = values.map(|(prop, value)| format!("[[step]]\nuse = 'task.set'\nprop = '{prop}'\nvalue = '{value}'\n"));
    let task = desk.rule("w", &steps.concat()).task("One", &[]);
    let all = "task.prop.focus == 'on' && task.prop.size == duration('1h30m') && task.prop.contexts == ['a', 'b'] \
               && task.prop.due == timestamp('2099-05-17T00:00:00Z') \
               && task.check_on - now > duration('47h') && task.check_on - now <= duration('48h')";
    assert_eq!(desk.sweep().fact(&task, all), true);
    assert!(desk.plan("w").is_empty(), "its own writes do not plan it again");
}

fn turn(arguments: &str) -> String {
    format!("limits.per_day = 9\n[[step]]\nuse = 'turn.start'\nintent = 'work'\n{arguments}")
}

#[test]
fn a_turn_gets_the_steps_stage_and_runner_and_the_guidance_of_its_gate() {
    for (runner, sessions) in [("", 1), ("runner = 'headless'", 2)] {
        let desk = Desk::new();
        let task = desk.intent("runners = ['session', 'headless']", "[{{.Stage}}] {{.Guidance}}").task("One", &[]);
        desk.line(&["work", &task]);
        desk.rule("w", &turn(&format!("stage = 'follow-up'\n{runner}\n[gates.approval]\nmode = 'wait'")));
        desk.sweep().decide(&["guide", "--text", "Be brief."]).sweep();
        assert!(desk.prompt().starts_with("[follow-up] Be brief."), "{}", desk.prompt());
        assert_eq!(desk.list(&["units", "--provider", "session"]).len(), sessions);
    }
}

#[test]
fn a_turn_is_refused_while_its_intent_is_open_on_the_unit_or_needs_an_input() {
    let desk = Desk::new();
    let task = desk.intent("", "Go.").agent("report 'question: Which?'").rule("w", &turn("")).task("One", &[]);
    desk.sluice(&["work", &task]).exits(3);
    assert_eq!(desk.plan("w"), ["blocked: the turn work/1 waits for your answer"]);
    desk.decide(&["dismiss"]).intent("workspace.repo_input = 'repo'", "Go.");
    assert!(desk.sweep().plan("w")[0].contains("blocked: `work` takes its repository from the input"));
    assert_eq!(desk.calls().len(), 1);
}
