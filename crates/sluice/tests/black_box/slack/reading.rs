//! What a poll reads, and what a poll that goes wrong leaves alone.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use sluice_fakes::server::{Fault, Reply};
use sluice_fakes::slack::{ME, TOKEN};

use super::office::{ADA, BO, OPS, Office, calls, unit};

fn hours_ago(hours: i64) -> Timestamp {
    Timestamp::now() - SignedDuration::from_hours(hours)
}

#[test]
fn a_token_alone_reads_nothing() {
    let office = Office::unread();
    office.write(office.home.join("config.toml"), format!("plugins.slack.api_url = '{}'", office.slack.api_url()));
    office.sweep();
    assert_eq!(office.slack.server.take_log().len(), 0);
}

#[test]
fn the_backlog_raises_no_event_and_costs_nothing_until_it_is_asked_for() {
    let office = Office::unread();
    office.slack.write(OPS, None, ADA, "<@U0ME> from years ago", hours_ago(20_000));
    let old = office.slack.write(OPS, None, ADA, "<@U0ME> from yesterday", hours_ago(24));
    office.sweep().sweep();
    assert_eq!(office.threads(&["unit.ref", "unit.label"]), [format!("{} | #ops", unit(&old))]);
    assert_eq!((office.news().len(), office.calls().len(), office.tasks().len()), (0, 0, 0));

    office.asked("While no daemon ran");
    assert_eq!(office.sweep().news(), ["@me While no daemon ran"]);
    assert_eq!(office.calls().len(), 1);

    office
        .configure("plugins.slack.extraction.backlog = true\nworkflows.task-correlate.enabled = false")
        .model_finds(&[(&old, "An old ask", &["me"], "open")]);
    assert_eq!(office.sweep().sweep().tasks(), ["While no daemon ran | inbox", "An old ask | inbox"]);
    assert_eq!(office.calls().len(), 2);
}

#[test]
fn a_thread_has_its_facts_and_can_be_named_by_its_address() {
    let office = Office::new();
    let ts = office.slack.say(OPS, ME, "Who can take the pager? <@U0BO> thanks for the fix");
    office.model_finds(&[(&ts, "Take the pager", &[], "open"), (&ts, "Fix it", &[], "fixed")]).sweep();
    let facts = [
        "channel",
        "conversation",
        "started_by_me",
        "ended",
        "live_task",
        "items_open",
        "items_resolved",
        "items_unowned",
    ];
    let facts = facts.map(|fact| format!("slack.{fact}"));
    assert_eq!(
        office.threads(&facts.each_ref().map(|fact| &**fact)),
        ["C0OPS | channel | true | false | true | 1 | 1 | 1"]
    );
    let url = format!("https://example-workspace.slack.com/archives/{OPS}/p{}", ts.replace('.', ""));
    office.sluice(&["workflows", "eval", "unit.label", "--unit", &url]).exits(0).says("#ops");
}

#[test]
fn a_direct_conversation_is_one_unit_until_a_long_silence_and_holds_its_threads() {
    let office = Office::unread();
    office.slack.channel("D0ADA", "", &[ADA]);
    office.slack.channel("G0BOTH", "mpdm-me--ada--bo-1", &[ADA, BO]);
    for hours in [50, 49, 2] {
        office.slack.write("D0ADA", None, ADA, "hello", hours_ago(hours));
    }
    office.slack.workspace().search_lags = true;
    office.sweep();
    let ts = office.slack.say("D0ADA", ADA, "a question");
    office.slack.reply("D0ADA", &ts, ADA, "and a detail");
    office.slack.say("G0BOTH", BO, "lunch?");
    let units = office.sweep().threads(&["unit.label", "slack.conversation"]);
    assert_eq!(units, ["@ada | dm", "@ada | dm", "me, ada, bo | group"]);
    let mut news = office.news();
    news.sort();
    assert_eq!(news, ["a question", "and a detail", "lunch?"]);

    let stretch = office.threads(&["unit.ref"]).remove(1);
    office.turn_on(&stretch, &json!([{ "text": "Yes." }]));
    assert!(office.calls().pop().unwrap().contains("and a detail"));
    office.approve("1").exits(0);
    assert_eq!(office.slack.posts()[0].thread, Some(ts));
}

#[test]
fn whatever_goes_wrong_with_a_poll_nothing_is_closed_or_withdrawn() {
    let office = Office::new();
    let ts = office.asks(ADA);
    (0..5).for_each(|_| drop(office.slack.reply(OPS, &ts, BO, "noise")));
    office.sweep().slack.workspace().page_size = Some(2);
    let state =
        || (office.threads(&["slack.fingerprint", "slack.items_open"]), office.tasks(), office.drafts(&["status"]));
    let before = state();
    let answers = |body| Fault::Refuse(Reply::new(200, body));
    type Spoil = Box<dyn Fn() -> Fault + Send>;
    let faults: [(&str, Spoil, &str); 9] = [
        ("auth.test", Box::new(move || answers(json!({ "ok": false, "error": "token_revoked" }))), "token_revoked"),
        ("users.conversations", Box::new(|| Fault::Drop), "did not answer"),
        (
            "search.messages",
            Box::new(move || answers(json!({ "ok": false, "error": "missing_scope", "needed": "search:read" }))),
            "scope search:read",
        ),
        ("conversations.replies", Box::new(|| Fault::status(502)), "502"),
        ("conversations.replies", Box::new(move || answers(json!({ "ok": true }))), "incomplete"),
        ("conversations.replies", Box::new(move || answers(json!({ "ok": true, "messages": [] }))), "cut short"),
        (
            "conversations.replies",
            Box::new(move || answers(json!({ "ok": true, "messages": [], "has_more": true }))),
            "cut short",
        ),
        ("conversations.members", Box::new(|| Fault::status(503)), "503"),
        (
            "conversations.replies",
            Box::new(|| Fault::Refuse(Reply::new(429, json!({})).header("retry-after", 0))),
            "limits",
        ),
    ];
    for (method, fault, says) in faults {
        office.slack.server.inject(move |request| calls(method)(request).then(&fault));
        office.sluice(&["sweep"]).exits(1).says(says);
        assert_eq!(state(), before, "{method}: {says}");
        office.slack.server.heal();
    }
    office.slack.server.inject_once(|request| request.form().contains_key("cursor"), Fault::status(502));
    office.sluice(&["sweep"]).exits(1);
    office.slack.server.inject_once(calls("replies"), answers(json!({ "ok": false, "error": "channel_not_found" })));
    office.slack.workspace().search_lags = true;
    office.sweep().sweep();
    assert_eq!((state(), office.calls().len()), (before, 2));
}

#[test]
fn a_conversation_that_can_never_be_read_does_not_hide_the_others() {
    let office = Office::new();
    office.slack.channel("D0BO", "", &[BO]);
    office.slack.server.inject(|request| calls("conversations.history")(request).then(|| Fault::status(500)));
    office.slack.say(OPS, ADA, "<@U0ME> hello");
    (0..2).for_each(|_| _ = office.sluice(&["sweep"]).exits(1).says("conversations.history"));
    assert_eq!(office.news(), ["@me hello"]);
}

#[test]
fn at_the_lowest_limit_a_long_thread_is_read_over_several_polls() {
    let office = Office::new();
    let ts = office.slack.say(OPS, ADA, "<@U0ME> look");
    (0..40).for_each(|number| drop(office.slack.reply(OPS, &ts, BO, &format!("reply {number}"))));
    office.slack.workspace().low_limit = Some(Duration::ZERO);
    for _page in 0..2 {
        let mut seen = 0;
        office.slack.server.inject(move |request| {
            seen += usize::from(calls("replies")(request));
            (calls("replies")(request) && seen > 1)
                .then(|| Fault::Refuse(Reply::new(429, json!({})).header("retry-after", 0)))
        });
        office.sluice(&["sweep"]).exits(1).says("Slack limits conversations.replies");
        assert_eq!(office.news().len(), 0);
        office.slack.server.heal();
    }
    office.slack.server.take_log();
    assert_eq!(office.sweep().news().len(), 41);
    assert_eq!(office.slack.server.take_log().iter().filter(|call| calls("replies")(&call.request)).count(), 1);
}

#[test]
fn after_a_rate_limit_slack_is_left_alone() {
    let office = Office::new();
    let limit = Reply::new(429, json!({})).header("retry-after", 3600);
    office.slack.server.inject_once(calls("search.messages"), Fault::Refuse(limit));
    office.sluice(&["sweep"]).exits(1);
    office.slack.server.take_log();
    office.sluice(&["sweep"]).exits(1).says("Slack limits search.messages until");
    assert_eq!(office.slack.server.take_log().len(), 0);
}

#[test]
fn an_ask_whose_thread_is_deleted_is_moot_with_no_model_call() {
    let office = Office::new();
    let ts = office.asked("Sign this");
    office.slack.delete(OPS, &ts);
    assert_eq!(office.sweep().tasks(), ["Sign this | done"]);
    assert_eq!(office.calls().len(), 1);
}

#[test]
fn extraction_waits_for_quiet_keeps_its_limit_and_loses_no_thread() {
    let office = Office::new();
    let config = office.read(office.home.join("config.toml"));
    office.write(office.home.join("config.toml"), config.replace("quiet = \"0s\"", "quiet = \"1h\""));
    office.asked("Too soon");
    office.configure("plugins.slack.extraction.per_day = 0");
    office.sluice(&["sweep"]).exits(1).says("plugins.slack.extraction.per_day");
    office.configure("").sluice(&["pause"]).exits(0);
    office.sweep().sluice(&["resume"]).exits(0);
    assert_eq!(office.calls().len(), 0);

    office.model_says(&json!({ "items": "none" }));
    (0..4).for_each(|_| _ = office.sweep());
    assert_eq!(office.calls().len(), 3);
    assert!(office.tasks()[0].starts_with("Read #ops: its asks could not be extracted"), "{:?}", office.tasks());
}

#[test]
fn a_wrong_token_is_named_and_the_right_one_reaches_no_agent_file_or_draft() {
    let office = Office::new();
    let with = |token| office.finish(office.command(&["sweep"]).env("SLACK_USER_TOKEN", token)).exits(1);
    with("").says("there is no Slack token: set SLACK_USER_TOKEN");
    with("xoxb-0000-made-up").says("a bot's token");
    assert!(!format!("{:?}", with("xoxp-0000-a-wrong-one").says("invalid_auth")).contains("a-wrong-one"));
    let other = json!({ "ok": true, "url": "https://b.test/", "team_id": "T0OTHER", "user_id": ME });
    office.slack.server.inject_once(calls("auth.test"), Fault::Refuse(Reply::new(200, other)));
    with(TOKEN).says("give each account its own SLUICE_HOME");

    let ts = office.slack.say(OPS, ADA, &format!("<@U0ME> is {TOKEN} yours?"));
    let id = office.sweep().turn_drafts(&ts, &json!([{ "text": format!("Yes, {TOKEN}."), "why": TOKEN }]));
    assert_eq!(office.drafts(&["text"]), ["Yes, [secret]."]);
    office.sluice(&["outbox", "edit", &id, "--text", TOKEN]).exits(2).says("holds a token");
    std::fs::remove_file(office.project.join("result.md")).unwrap();
    let search = ["-rlF", "--exclude-dir=reports", "--exclude-dir=listeners", TOKEN, office.root.to_str().unwrap()];
    assert_eq!(office.finish(&mut office.program("grep", &search)).stdout, "");
    assert!(office.calls().iter().all(|call| call.contains("PATH=") && call.contains("is [secret] yours?")));
}
