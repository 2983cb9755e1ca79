//! Capturing tasks, their verbs and properties, and the steps that workflows take on them.

use serde_json::json;

use super::Desk;

fn id(unit: &str) -> &str {
    unit.strip_prefix("task:").unwrap()
}

#[test]
fn a_task_is_captured_moved_and_listed() {
    let desk = Desk::new();
    desk.write("notes.md", "\u{feff}Use keyset paging.\r\n");
    let task = desk.task("Add\npaging", &["--prop", "priority=HIGH", "--repo", "acme/api", "--brief-file", "notes.md"]);
    let row = |state| json!({"id": id(&task), "title": "Add paging", "state": state, "props": {"kind": "capture", "priority": "high"}});
    assert_eq!(desk.list(&["task", "list"]), [row("inbox")]);
    desk.sluice(&["task", "show", &id(&task)[..8]]).exits(0).says("Use keyset paging.").says("acme/api");

    desk.sluice(&["task", "done", id(&task)]).exits(0);
    assert_eq!((desk.list(&["task", "list"]), desk.list(&["task", "list", "--all"])), (vec![], vec![row("done")]));
    desk.sluice(&["task", "next", &task]).exits(2).says("`next` does not apply to a task in `done`");
    let events = desk.list(&["events", "--unit", &task]);
    assert_eq!([&events[1]["kind"], &events[1]["key"], &events[1]["data"]], ["verb_done", "person", "inbox"]);
}

#[test]
fn a_mistake_is_named_and_changes_nothing() {
    let desk = Desk::new();
    let task = desk.task("One", &[]);
    let before = desk.list(&["task", "list"]);
    for (args, message) in [
        (&["new", "--title", " "][..], "a task needs a title"),
        (&["new", "--title", "x", "--prop", "priorty=high"], "did you mean `priority`"),
        (&["new", "--title", "x", "--repo", "../x"], "OWNER/REPO"),
        (&["set", &task, "due", "31/12/2031"], "write YYYY-MM-DD"),
        (&["set", &task, "effort", "s"], "a person may not write the property `effort`"),
        (&["dnoe", &task], "did you mean `done`"),
        (&["done", "t-ffffffff"], "does not name one task"),
        (&["schedule", &task], "needs `until` or `on_activity`"),
        (&["done", &task, "--until", "+1d"], "takes no `until`"),
        (&["merge", &task, "--task", &task], "two different tasks"),
    ] {
        desk.sluice(&[&["task"], args].concat()).exits(2).says(message);
    }
    assert_eq!(desk.list(&["task", "list"]), before);
}

#[test]
fn an_import_makes_every_task_or_none() {
    let desk = Desk::new();
    let good = "\u{feff}{\"title\": \"Één\", \"props\": {\"contexts\": [\"@a\"], \"size\": \"90m\"}}\r\n\r\n{\"title\": \"Two\", \"props\": null}";
    desk.write("bad.jsonl", format!("{good}\n{{\"title\": \"x\", \"props\": {{\"due\": \"soon\"}}}}\nnot json\n"));
    desk.sluice(&["task", "import", "bad.jsonl"]).exits(2).says("bad.jsonl:4:1").says("bad.jsonl:5:1");
    assert_eq!(desk.list(&["task", "list"]).len(), 0);
    desk.write("good.jsonl", good).sluice(&["task", "import", "good.jsonl"]).exits(0);
    assert_eq!(desk.column(&["task", "list"], "title"), ["Één", "Two"]);
    assert_eq!(
        desk.list(&["task", "list"])[0]["props"],
        json!({"contexts": ["@a"], "kind": "capture", "size": "1h30m"})
    );
}

#[test]
fn an_import_as_other_tools_save_it_is_read_or_refused_for_its_cause() {
    let desk = Desk::new();
    let import = |text: &str| desk.write("tasks.jsonl", text).sluice(&["task", "import", "tasks.jsonl"]);
    import("[\n  {\"title\": \"One\"}\n]\n").exits(2).says("tasks.jsonl is one JSON list");
    import(r#"{"title": null}"#).exits(2).says("a task needs a title");
    import("{\"title\": \"One\"}\r{\"title\": \"Two\"}\r").exits(0);
    import(&"\u{feff}{\"title\": \"Joined\"}\r\n".repeat(2)).exits(0);
    assert_eq!(desk.column(&["task", "list"], "title"), ["One", "Two", "Joined", "Joined"]);
}

#[test]
fn a_scheduled_task_wakes_once_when_its_date_has_come() {
    let desk = Desk::new();
    let [due, later] = ["2001-01-01", "+2d"].map(|until| {
        let task = desk.task(until, &[]);
        desk.sluice(&["task", "schedule", &task, "--until", until]).exits(0);
        task
    });
    desk.sweep().sweep();
    assert_eq!(desk.column(&["task", "list"], "state"), ["next", "scheduled"]);
    assert_eq!((desk.events(&due, "task.woke").len(), desk.events(&later, "task.woke").len()), (1, 0));
}

#[test]
fn a_workflow_writes_a_property_and_runs_a_verb_once_in_its_own_name() {
    let desk = Desk::new();
    let steps = "[[step]]\nuse = 'task.set'\nprop = 'check_on'\nvalue = '2031-01-02'\n[[step]]\nuse = 'task.verb'\nverb = 'focus'";
    let task = desk.workflow("star", "task", &format!("when = 'true'\n{steps}")).task("One", &[]);
    desk.sweep().sweep();
    assert_eq!(desk.fact(&task, "[task.prop.focus, task.prop_by.focus]"), json!(["on", "workflow"]));
    assert_eq!(desk.fact(&task, "task.check_on == timestamp('2031-01-02T00:00:00Z') && !task.clarified"), true);
    let verbs: Vec<_> = desk.list(&["events"]).into_iter().filter(|event| event["kind"] == "verb_focus").collect();
    assert_eq!((verbs.len(), &verbs[0]["key"]), (1, &json!("workflow:star")));
}

#[test]
fn a_step_that_does_not_apply_is_blocked_with_the_reason() {
    let desk = Desk::new();
    desk.workflow("rouse", "task", "when = 'true'\n[[step]]\nuse = 'task.verb'\nverb = 'wake'");
    desk.workflow("settle", "task", "when = 'true'\n[[step]]\nuse = 'items.resolve'").task("One", &[]);
    assert_eq!(desk.sweep().plan("rouse"), ["blocked: `wake` does not apply to a task in `inbox`"]);
    assert!(desk.plan("settle")[0].starts_with("blocked: you captured this task"));
}

#[test]
fn a_merge_moves_what_a_task_holds_and_a_split_gives_it_back() {
    let desk = Desk::new();
    let [older, clarified] = [desk.task("Older", &[]), desk.task("Clarified", &["--prop", "area=ops"])];
    let before = desk.list(&["task", "list"]);
    desk.sluice(&["task", "merge", &older, "--task", &clarified]).exits(0).says(&format!("merged into {clarified}"));
    assert_eq!(desk.column(&["task", "list"], "title"), ["Clarified"]);
    desk.sluice(&["task", "split", &clarified]).exits(0);
    assert_eq!(desk.list(&["task", "list"]), before);
    assert_eq!(desk.fact(&older, "task.undone"), json!([id(&clarified)]));
}

/// Two tasks of one owner, and a workflow that proposes a verb on each pair of candidates.
fn proposing(verb: &str) -> (Desk, [String; 2]) {
    let desk = Desk::new();
    let step = format!("[[step]]\nuse = 'task.verb'\nverb = '{verb}'\ntask = 'task.candidates'");
    desk.workflow("join", "task", &format!("when = 'size(task.candidates) > 0'\n{step}"));
    desk.configure("workflows.task-correlate.enabled = false");
    let tasks = ["One", "Two"].map(|title| desk.task(title, &["--prop", "owner=github:owner-1"]));
    desk.sweep();
    (desk, tasks)
}

#[test]
fn a_workflows_merge_waits_at_one_gate_for_both_tasks() {
    let (desk, _) = proposing("merge");
    assert_eq!(desk.column(&["gates"], "kind"), ["proposal"]);
    assert_eq!(desk.list(&["task", "list"]).len(), 2);
    assert_eq!(desk.decide(&["approve"]).column(&["task", "list"], "title"), ["One"]);
}

#[test]
fn a_rejected_proposal_keeps_the_tasks_apart() {
    let (desk, [one, two]) = proposing("relate");
    desk.decide(&["reject"]).sluice(&["task", "next", &one]).exits(0);
    assert_eq!(desk.sweep().list(&["gates"]).len(), 0);
    assert_eq!(desk.fact(&one, "task.refused_pairs + task.candidates"), json!([id(&two)]));
}

#[test]
fn a_proposal_goes_when_one_of_its_tasks_ends() {
    let (desk, [_, two]) = proposing("merge");
    desk.sluice(&["task", "done", &two]).exits(0);
    assert_eq!(desk.sweep().list(&["gates"]).len(), 0);
}

#[test]
fn an_agent_writes_only_what_tasks_toml_lets_an_agent_write() {
    let desk = Desk::new();
    let sluice = env!("CARGO_BIN_EXE_sluice");
    desk.intent("", "Go.").agent(&format!(
        "{sluice} task set $SLUICE_UNIT effort s; {sluice} task done $SLUICE_UNIT 2> ~/said; {sluice} work $SLUICE_UNIT 2>> ~/said; report"
    ));
    let task = desk.task("One", &[]);
    desk.sluice(&["work", &task]).exits(0);
    assert_eq!(desk.fact(&task, "[task.prop.effort, task.prop_by.effort, task.state]"), json!(["s", "agent", "inbox"]));
    let said = desk.read(desk.root.join("said"));
    assert!(said.contains("does not let an agent run `done`") && said.contains("cannot start a turn"), "{said}");
}

#[test]
fn a_workflow_on_an_event_sees_a_tasks_candidates() {
    let desk = Desk::new();
    let rest = "when = 'size(task.candidates) == 1'\n[trigger]\non = ['task_created']\n[[step]]\nuse = 'task.verb'\nverb = 'next'";
    desk.workflow("near", "task", rest);
    for owner in ["owner=slack:U1", "owner=slack:U1", "owner=slack:U2"] {
        desk.task("One", &["--prop", owner]);
    }
    assert_eq!(desk.sweep().column(&["task", "list"], "state"), ["next", "next", "inbox"]);
}
