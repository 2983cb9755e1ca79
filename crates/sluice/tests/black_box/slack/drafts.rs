//! `draft.propose` and the `outbox` commands.

use std::fs::File;

use serde_json::json;

use super::office::{ADA, BO, OPS, Office, extraction};

const PROPOSE: &str =
    "provider = 'slack'\nwhen = 'slack.items_open > 0'\n[[step]]\nuse = 'draft.propose'\npurpose = 'test'\n";
const SEND: &str = "[[gates.approval.rule]]\nwhen = 'draft.delivery == \"message\"'\n";

#[test]
fn a_draft_is_shown_asked_about_and_posted_as_it_was_edited() {
    let office = Office::new();
    office.asks(ADA);
    let mut settings = insta::Settings::clone_current();
    settings.add_filter(r"since \w+ \d+ \w+", "since [day]");
    let shown = office.sluice(&["outbox"]).stdout + &office.sluice(&["outbox", "show", "1"]).stdout;
    settings.bind(|| {
        insta::assert_snapshot!(shown, @r"
        ID  STATUS  DELIVERY  ON    ABOUT
        1   held    message   #ops  @{slack:U0ADA}, any news on this?
        draft 1 is held
        Posts     message on #ops
        From      Nudges in threads
        Why       ada has not answered, and it has been time to check since [day].
        Mentions  ada as @{slack:U0ADA}
        Effects   task.nudged

        Text
        │ @{slack:U0ADA}, any news on this?
        │ • Rotate the keys
        ");
    });
    let answering = |answer: &str, args: &[&str]| {
        office.write("typed", answer);
        office.finish(office.command(args).stdin(File::open(office.project.join("typed")).unwrap()))
    };
    office.sluice(&["outbox", "approve", "1"]).exits(2).says("--yes");
    answering("n\n", &["outbox", "approve", "1", "--text", "Other"]).exits(1).says("│ Other");
    office.sluice(&["outbox", "approve", "1", "--yes", "--text", " "]).exits(2).says("it has no text");
    office.sluice(&["outbox", "edit", "1", "--text", &"é".repeat(4001)]).exits(2).says("the limit is 4000");
    assert!(office.drafts(&["status", "text"])[0].starts_with("held | @{slack:U0ADA}, any news"));

    office.write("my editor", "printf '\\357\\273\\277  Olá  *você*,\\r\\n\\t@{slack:U0BO}?\\r\\n' > \"$1\"");
    office.finish(office.command(&["outbox", "edit", "1"]).env("EDITOR", "sh 'my editor'")).exits(0);
    answering("y\n", &["outbox", "approve", "1"]).exits(0).says("draft 1 is sent");
    office.approve("1").exits(2).says("draft 1 is sent, so it cannot be approved");
    office.approve("9").exits(2).says("there is no draft 9");
    assert_eq!(office.posted(), ["  Olá  *você*,\n\t<@U0BO>?"]);
    assert_eq!(office.lines(&["outbox"], &["id"]).len(), 0);
}

#[test]
fn a_draft_s_gate_decides_it_and_an_agent_cannot() {
    let office = Office::new();
    let ts = office.asked("Well?");
    office.turn_drafts(&ts, &json!([{ "text": "One" }, { "text": "Two" }]));
    let tries = ["approve 1 --yes", "edit 1 --text x", "discard 1"].map(|args| format!("\"$BINARY\" outbox {args}"));
    let pipeline = format!("[[node]]\nid = 'a'\nrun = '''{} 2> refusal'''", tries.join(" || "));
    office.write("pipeline.toml", pipeline);
    office.finish(office.command(&["run", "pipeline.toml"]).env("BINARY", env!("CARGO_BIN_EXE_sluice"))).exits(1);
    assert!(office.read("refusal").contains("a process that sluice started cannot decide a draft"));

    let gates = office.drafts(&["gate"]);
    office.sluice(&["gates", "resolve", &gates[0], "approve", "--text", "Uno"]).exits(0);
    office.sluice(&["gates", "resolve", &gates[1], "discard"]).exits(0);
    assert_eq!(office.sweep().drafts(&["status"]), ["sent", "dropped"]);
    assert_eq!(office.posted(), ["Uno"]);
}

#[test]
fn each_mode_does_what_it_says() {
    let office = Office::new();
    for (name, approval) in [
        ("a-send", format!("{SEND}mode = 'send'")),
        ("b-delay", format!("{SEND}mode = 'delay'\nwindow = '1ms'")),
        ("c-long-delay", format!("{SEND}mode = 'delay'\nwindow = '1h'")),
        ("d-dry", "[gates.approval]\nmode = 'dry_run'".to_owned()),
        ("e-mode-alone", "[gates.approval]\nmode = 'send'".to_owned()),
        ("f-always-waits", format!("[gates]\ndrafts_wait = true\n{SEND}mode = 'send'")),
    ] {
        office.workflow(name, &format!("{PROPOSE}{approval}"), &[("text.md.tmpl", "{{.Workflow}}")]);
    }
    office.asked("Go");
    assert_eq!(office.sweep().drafts(&["status"]), ["sent", "sent", "held", "held", "held", "held"]);
    office.sluice(&["outbox", "show", "3"]).says("unless you act");
    office.approve("4").says("draft 4 is dropped: nothing was posted: it is a dry run");
    assert_eq!(office.sweep().posted(), ["a-send", "b-delay"]);
}

#[test]
fn drafts_are_spaced_for_each_person_and_written_in_the_thread_s_language() {
    let office = Office::new();
    let manifest = format!("{PROPOSE}items = 'owed'\nper = 'person'\nrepeat_after_sent = 'forever'");
    let english = ("text.md.tmpl", "{{.Person.Name}}?");
    office.workflow("ask", &manifest, &[english, ("why.md.tmpl", "{{len .Items}} owed")]);
    let portuguese = "E aí, @{ {{- .Person.Key -}} }?{{range .Items}} {{.Ask}}{{end}}";
    office.write(office.home.join("profile/locales/pt/workflows/ask/text.md.tmpl"), portuguese);
    let ts = office.slack.say(OPS, ADA, "<@U0ME> <@U0BO> alguém?");
    let mut answer = extraction(&[(&ts, "Ver @{slack:U0BO}", &["me", "slack:U0ADA", "slack:U0BO"], "open")]);
    answer["language"] = json!("pt-BR");
    assert_eq!(
        office.model_says(&answer).sweep().drafts(&["text", "why"]),
        ["E aí, @{slack:U0ADA}? Ver @ {slack:U0BO} | 1 owed", "E aí, @{slack:U0BO}? Ver @ {slack:U0BO} | 1 owed"]
    );
    office.approve("1").exits(0);
    office.slack.reply(OPS, &ts, BO, "hm");
    assert_eq!(
        office.sweep().lines(&["plan", "--workflow", "ask"], &["status", "reason"]),
        ["blocked | draft 2 is still held"]
    );
    office.sluice(&["outbox", "discard", "2"]).exits(0);
    assert_eq!(office.sweep().drafts(&["status", "mentions/0/name"]), ["sent | ada", "dropped | bo", "held | bo"]);
}

#[test]
fn a_draft_that_would_be_withdrawn_at_once_is_never_made_and_one_too_long_is_never_released() {
    let office = Office::new();
    office.workflow(
        "moot",
        &format!("{PROPOSE}[drafts.withdraw]\nwhen = 'draft.unit_open'"),
        &[("text.md.tmpl", "Hi")],
    );
    office.workflow("wordy", &format!("{PROPOSE}{SEND}mode = 'send'"), &[("text.md.tmpl", &"x".repeat(5000))]);
    office.asked("Go");
    assert_eq!(
        office.drafts(&["workflow", "status", "reason"]),
        ["wordy | held | it has 5000 characters, and the limit is 4000: edit it"]
    );
    office.approve("1").exits(2);
    office.sluice(&["outbox", "approve", "1", "--yes", "--text", "Short"]).exits(0);
    assert_eq!(office.posted(), ["Short"]);
}

#[test]
fn a_task_with_nowhere_to_post_holds_its_draft_until_it_is_approved_or_the_task_ends() {
    let office = Office::new();
    let manifest = "provider = 'task'\nwhen = 'true'\nstep = [{ use = 'draft.propose', purpose = 'test' }]";
    office.workflow("tell", manifest, &[("text.md.tmpl", "About {{.Unit}}")]);
    let tasks = ["One", "Two"].map(|title| office.sluice(&["task", "new", "--title", title]).stdout.trim().to_owned());
    assert_eq!(office.sweep().drafts(&["status", "text"]), ["held | About One", "held | About Two"]);
    office.approve("1").says("draft 1 is dropped: nothing was posted: there is no pull request or thread");
    office.sluice(&["task", "done", &tasks[1]]).exits(0);
    assert_eq!(office.sweep().drafts(&["reason"])[1], "withdrawn: its task ended");
}
