//! The arguments and the bundled workflows that need a thread's items, on the fake Slack.

use serde_json::json;
use sluice_fakes::slack::ME;

use crate::slack::office::{ADA, BO, OPS, Office};

fn only_task(office: &Office) -> String {
    let [task] = office.lines(&["task", "list", "--all"], &["id"]).try_into().unwrap();
    task
}

fn drafts_of(office: &Office, workflow: &str, fields: &[&str]) -> Vec<String> {
    let lines = office.drafts(&[&["workflow"], fields].concat());
    lines.iter().filter_map(|line| Some(line.strip_prefix(workflow)?.strip_prefix(" | ")?.to_owned())).collect()
}

#[test]
fn items_chooses_what_a_draft_lists_and_target_where_it_goes() {
    let office = Office::new();
    let choices = [
        ("all", "", &["Owed Done Free"][..]),
        ("owed", "", &["Owed"]),
        ("resolved", "", &["Done"]),
        ("unowned", "", &["Free"]),
        ("unowned_aged", "", &[]),
        ("all", "target = 'item'", &["Owed", "Done", "Free"]),
    ];
    for (number, (items, more, _)) in choices.iter().enumerate() {
        let step = format!("[[step]]\nuse = 'draft.propose'\npurpose = 'p'\nitems = '{items}'\n{more}");
        let text = [("text.md.tmpl", "{{range .Items}}{{.Ask}} {{end}}")];
        office.workflow(
            &format!("w{number}"),
            &format!("provider = 'slack'\nwhen = 'slack.items_open > 0'\n{step}"),
            &text,
        );
    }
    let first = office.slack.say(OPS, ME, &format!("<@{ADA}> three things"));
    let [second, third] = ["second", "third"].map(|text| office.slack.reply(OPS, &first, ME, text));
    office.model_finds(&[
        (&first, "Owed", &["slack:U0ADA"], "open"),
        (&second, "Done", &[], "done"),
        (&third, "Free", &[], "open"),
    ]);
    office.sweep();
    for (number, (items, more, expected)) in choices.iter().enumerate() {
        assert_eq!(drafts_of(&office, &format!("w{number}"), &["text"]), *expected, "{items} {more}");
    }
}

#[test]
fn a_draft_withdrawn_as_its_task_ended_holds_the_next_unless_the_step_repeats() {
    for (ended, drafts) in [("hold", &["dropped"][..]), ("repeat", &["dropped", "held"])] {
        let office = Office::new();
        let step = format!("[[step]]\nuse = 'draft.propose'\npurpose = 'p'\nended = '{ended}'");
        office.workflow("w", &format!("provider = 'slack'\nwhen = 'true'\n{step}"), &[("text.md.tmpl", "Hi")]);
        let thread = office.asked("Approve the budget");
        office.sluice(&["task", "dismiss", &only_task(&office)]).exits(0);
        office.sweep().slack.reply(OPS, &thread, BO, "Noted.");
        assert_eq!(drafts_of(office.sweep(), "w", &["status"]), drafts, "{ended}");
    }
}

#[test]
fn a_classifier_with_tasks_asks_again_only_when_what_it_reads_of_them_changes() {
    let office = Office::new();
    let manifest = "provider = 'task'\nwhen = 'true'\nkey = ['trigger.event.id']\ntrigger.on = ['verb_focus']\n\
                    [[step]]\nuse = 'classify'\nwith = 'task.prop.contexts'";
    let prompt =
        "{{.Task.Title}} or {{range .Tasks}}{{.ID}} {{.Title}} {{.Notes}}{{end}} {{index .Facts \"task.prop.area\"}}";
    office
        .workflow("w", manifest, &[("prompt.md", prompt), ("schema.json", "{ \"type\": \"object\" }")])
        .model_says(&json!({}));
    office.write("notes.md", "Some notes");
    let [one, two, three] = ["One", "Two", "Three"].map(|title| {
        let made = office.sluice(&["task", "new", "--title", title, "--brief-file", "notes.md"]).exits(0);
        made.stdout.trim().replace("task:", "")
    });
    let calls_after = |prop: &str, value: &str| {
        office.sluice(&["task", "set", &one, prop, value]).exits(0);
        office.sluice(&["task", "focus", &one]).exits(0);
        office.sweep().calls().len()
    };
    assert_eq!(calls_after("area", "first"), 0, "an empty list runs nothing");
    assert_eq!(calls_after("contexts", &two), 1);
    let call = office.calls().remove(0);
    let nonce = &call.split_once("<<<BEGIN-").unwrap().1[..32];
    for text in ["One", "Two", "Some notes"] {
        assert!(call.contains(&format!("<<<BEGIN-{nonce}>>>{text}<<<END-{nonce}>>>")), "{text} in {call}");
    }
    assert_eq!(calls_after("area", "second"), 1, "facts are no part of the key");
    assert_eq!(calls_after("contexts", &three), 2);
    office.workflow("w", manifest, &[("schema.json", "{ \"type\": \"object\", \"title\": \"Edited\" }")]);
    assert_eq!(calls_after("area", "third"), 3);
}

#[test]
fn a_classifiers_answer_is_read_only_by_a_reader_that_names_it() {
    let office = Office::new();
    let schema = ("schema.json", r#"{ "type": "object", "properties": { "same": { "type": "boolean" } } }"#);
    for (name, event) in [("asked", "verb_focus"), ("unasked", "verb_done")] {
        let classifier = format!(
            "provider = 'task'\nwhen = 'true'\ntrigger.on = ['{event}']\nstep = [{{ use = 'classify', with = 'task.prop.contexts' }}]"
        );
        let reader = format!(
            "provider = 'task'\nwhen = 'classify.{name}.same'\nobserve = true\nstep = [{{ use = 'notify.self' }}]"
        );
        office.workflow(name, &classifier, &[("prompt.md", "{{.Begin}} {{.Nonce}} {{.End}}"), schema]);
        office.workflow(&format!("reads-{name}"), &reader, &[("text.md.tmpl", "The same")]);
    }
    let [one, two] =
        ["One", "Two"].map(|title| office.sluice(&["task", "new", "--title", title]).stdout.trim().to_owned());
    office.sluice(&["task", "set", &one, "contexts", &two]).exits(0);
    office.sluice(&["task", "focus", &one]).exits(0);
    let shown = || office.sluice(&["task", "show", &one, "--json"]).exits(0).json();
    let before = shown();
    let [call] = office.model_says(&json!({ "same": true })).sweep().calls().try_into().unwrap();
    let nonce = &call.split_once("<<<BEGIN-").unwrap().1[..32];
    assert!(call.contains(&format!("<<<BEGIN-{nonce}>>> {nonce} <<<END-{nonce}>>>")), "{call}");
    assert_eq!(office.lines(&["plan"], &["workflow", "unit"]), [format!("reads-asked | {one}")]);
    assert_eq!(shown(), before);
}

#[test]
fn a_classifier_on_a_thread_asks_again_when_the_thread_moves() {
    let office = Office::new();
    let manifest = "provider = 'slack'\nwhen = 'true'\ntrigger.on = ['message']\nstep = [{ use = 'classify' }]";
    office.workflow("w", manifest, &[("prompt.md", "Is it urgent?"), ("schema.json", "{ \"type\": \"object\" }")]);
    let asked = || office.sweep().calls().iter().filter(|call| call.contains("Is it urgent?")).count();
    let thread = office.asked("Approve the budget");
    assert_eq!(asked(), 1);
    office.slack.reply(OPS, &thread, ADA, "Today, please.");
    assert_eq!(asked(), 2);
}

#[test]
fn a_promise_and_a_refusal_are_drafted_to_the_asker() {
    for (verb, workflow, text) in [
        (&["acknowledge", "--by", "2099-05-18"][..], "task-acknowledge-reply", "by Monday 18 May, 18:00 UTC."),
        (&["not-mine"], "task-not-mine", "not the right person"),
    ] {
        let office = Office::new();
        let thread = office.configure("workflows.task-not-mine.enabled = true").asked("Approve the budget");
        office.sluice(&[&["task", verb[0], &only_task(&office)], &verb[1..]].concat()).exits(0);
        assert_eq!(office.sweep().sweep().drafts(&["workflow", "status"]), [format!("{workflow} | held")]);
        office.approve("1").exits(0);
        let [post] = office.slack.posts().try_into().unwrap();
        assert!(post.text.contains(text) && post.thread == Some(thread), "{}", post.text);
    }
}

#[test]
fn a_thread_that_looks_done_is_finished_only_when_the_user_agrees() {
    let office = Office::new();
    let thread = office.asked("Approve the budget");
    let pending = |at| office.lines(&["plan", "--at", at], &["workflow", "status"]);
    assert_eq!(pending("+8d"), ["slack-done-quiet | pending"]);
    let reply = office.slack.reply(OPS, &thread, ME, "Approved.");
    assert!(office.sweep().lines(&["gates"], &["id"]).is_empty());
    assert_eq!(pending("+4d"), ["slack-done-replied | pending"]);
    office.slack.react(OPS, &reply, ADA, "white_check_mark");
    let [gate] = office.sweep().lines(&["gates"], &["id"]).try_into().unwrap();
    assert_eq!(office.tasks(), ["Approve the budget | inbox"]);
    office.sluice(&["gates", "resolve", &gate, "run_now"]).exits(0);
    assert_eq!(office.sweep().tasks(), ["Approve the budget | done"]);
}

#[test]
fn an_ask_that_nobody_takes_gets_a_request_for_an_owner_after_a_working_day() {
    let office = Office::new();
    let thread = office.slack.say(OPS, ME, &format!("<@{ADA}> <@{BO}> someone should rotate the keys"));
    assert!(office.model_finds(&[(&thread, "Rotate the keys", &[], "open")]).sweep().drafts(&["id"]).is_empty());
    assert_eq!(office.lines(&["plan", "--at", "+4d"], &["workflow", "status"]), ["slack-ask-owner | run"]);
}
