//! From an approval to Slack.

use rustix::process::Signal;
use serde_json::json;
use sluice_fakes::server::{Fault, Reply};
use sluice_fakes::slack::ME;

use super::office::{ADA, BO, OPS, Office, calls};
use crate::background::Background;

#[test]
fn a_post_whose_reply_is_lost_is_found_on_a_later_page_with_or_without_its_marker() {
    for drops_metadata in [false, true] {
        let office = Office::new();
        office.slack.workspace().drops_metadata = drops_metadata;
        let ts = office.asked("Where are the logs?");
        (0..150).for_each(|_| drop(office.slack.reply(OPS, &ts, BO, "noise")));
        office.slack.workspace().page_size = Some(100);
        let same = json!({ "text": "At https://a.test/logs & <here>." });
        office.sweep().turn_drafts(&ts, &json!([same, same]));
        office.slack.server.inject_once(calls("chat.postMessage"), Fault::LoseReply);
        office.approve("1").says("draft 1 is sent");

        // The first draft's post must not be taken for the second's.
        office.slack.server.inject_once(calls("chat.postMessage"), Fault::Drop);
        office.approve("2").says("draft 2 is sending");
        assert_eq!(office.sweep().drafts(&["status"]), ["sent", "sent"]);
        assert_eq!(office.posted(), ["At <https://a.test/logs> &amp; &lt;here&gt;."; 2]);
    }
}

#[test]
fn a_post_that_cannot_be_told_from_another_waits_for_a_person() {
    let office = Office::new();
    let ts = office.asked("Is it deployed?");
    office.slack.reply(OPS, &ts, ME, "It is deployed to staging now");
    office.sweep().turn_drafts(&ts, &json!([{ "text": "It is deployed to staging today" }]));
    office.slack.server.inject_once(calls("chat.postMessage"), Fault::status(504));
    office.approve("1").exits(1).says("it may have been posted: a message of yours is much like it");
    assert_eq!(office.sweep().lines(&["gates"], &["kind"]), ["draft"]);
    office.sluice(&["outbox", "edit", "1", "--text", "Other words"]).exits(2).says("may have been posted as it is");
    assert_eq!(office.posted().len(), 0);
    office.sluice(&["outbox", "retry", "1"]).exits(0);
    assert_eq!(office.posted(), ["It is deployed to staging today"]);
}

#[test]
fn a_refusal_fails_one_draft_and_an_outage_or_a_limit_only_delays_it() {
    let office = Office::new();
    office.turn_drafts(&office.asked("Well?"), &json!([{ "text": "One" }, { "text": "Two" }]));
    let archive = |archived| office.slack.workspace().channels.get_mut(OPS).unwrap().archived = archived;
    archive(true);
    office.approve("1").exits(1).says("draft 1 is failed: Slack refused chat.postMessage: is_archived");
    archive(false);
    office.slack.server.inject_once(calls("conversations.replies"), Fault::status(502));
    office.approve("2").exits(0).says("draft 2 is queued: Slack did not answer");
    assert_eq!(office.sweep().posted(), ["Two"]);

    let limit = Reply::new(429, json!({})).header("retry-after", 3600);
    office.slack.server.inject_once(calls("chat.postMessage"), Fault::Refuse(limit));
    office.sluice(&["outbox", "retry", "1"]).says("draft 1 is queued: Slack limits chat.postMessage");
    assert_eq!(office.sweep().posted(), ["Two"]);
}

#[test]
fn the_daemon_posts_what_a_shell_with_no_token_approved() {
    let office = Office::new();
    office.turn_drafts(&office.asked("Well?"), &json!([{ "text": "Yes" }]));
    let (arrived, post) = std::sync::mpsc::channel();
    let tell = move |reply| arrived.send(()).ok().map(|()| reply);
    office.slack.server.inject_once(calls("chat.postMessage"), Fault::After(Box::new(tell)));
    let mut daemon = Background::start(&mut office.command(&["serve", "--listen", "127.0.0.1:0"]));
    let mut approve = office.command(&["outbox", "approve", "1", "--yes"]);
    office.finish(approve.env_remove("SLACK_USER_TOKEN")).exits(0).says("there is no Slack token");
    post.recv().unwrap();
    daemon.signal(Signal::TERM);
    assert_eq!((office.drafts(&["status"]), office.posted()), (vec!["sent".into()], vec!["Yes".into()]));
}

#[test]
fn a_draft_comes_back_if_someone_has_written_since_and_goes_if_its_thread_has() {
    let office = Office::new();
    let ts = office.asked("Ship it?");
    office.turn_drafts(&ts, &json!([{ "text": "Yes" }, { "text": "Shipped" }]));
    office.slack.reply(OPS, &ts, ADA, "Wait!");
    office.approve("1").says("draft 1 is held: the conversation has gone on");
    assert_eq!(office.posted().len(), 0);
    office.approve("1").says("draft 1 is sent");
    office.slack.delete(OPS, &ts);
    office.approve("2").says("draft 2 is dropped: withdrawn: the thread was deleted");
    assert_eq!(office.posted(), ["Yes"]);
}

#[test]
fn an_edit_a_deletion_and_a_reaction_act_once_even_if_their_replies_are_lost() {
    let office = Office::new();
    let ts = office.asked("When?");
    let (first, last) = (office.slack.reply(OPS, &ts, ME, "Soon"), office.slack.reply(OPS, &ts, ME, "Monday"));
    let drafts = json!([{ "delivery": "edit", "text": "Tuesday" }, { "reaction": "+1" }, { "delivery": "delete" }]);
    office.sweep().turn_drafts(&ts, &drafts);
    assert_eq!(office.drafts(&["action", "text"]), ["edit | Tuesday", "reaction :+1: | ", "delete | Monday"]);
    let texts = || [&first, &last].map(|ts| office.slack.workspace().message(OPS, ts).map(|said| said.text.clone()));
    for (id, method, left) in
        [("1", "chat.update", Some("Tuesday")), ("2", "reactions.add", Some("Tuesday")), ("3", "chat.delete", None)]
    {
        office.slack.server.inject_once(calls(method), Fault::LoseReply);
        office.approve(id).exits(0);
        office.sweep();
        assert_eq!(texts(), [Some("Soon".to_owned()), left.map(str::to_owned)]);
    }
    assert_eq!(office.drafts(&["status"]), ["sent"; 3]);
    assert_eq!(office.slack.workspace().message(OPS, &ts).unwrap().reactions.len(), 1);
}

#[test]
fn quoted_text_notifies_nobody_and_unfurls_nothing() {
    let office = Office::new();
    let text = "@{slack:U0ADA} @{slack:U0BO} <!channel> <@U0BO> <https://a.test|b.test>";
    office.turn_drafts(&office.asked("Hm?"), &json!([{ "text": text }]));
    office.slack.server.take_log();
    office.approve("1").exits(0);
    let sent = office.slack.server.take_log().pop().unwrap().request.form();
    assert_eq!(sent["text"], "<@U0ADA> @ {slack:U0BO} &lt;!channel&gt; &lt;@U0BO&gt; &lt;https://a.test|b.test&gt;");
    assert_eq!(
        sent.keys().collect::<Vec<_>>(),
        ["channel", "metadata", "text", "thread_ts", "unfurl_links", "unfurl_media"]
    );
}

#[test]
fn the_allowlist_holds_when_a_draft_is_made_and_again_when_it_is_sent() {
    let office = Office::new();
    let (ts, hello) = (office.asked("Hello?"), json!([{ "text": "Hello" }]));
    office.turn_drafts(&ts, &hello);
    office.configure("plugins.slack.post_allowlist = ['C0OTHER']").turn_drafts(&ts, &hello);
    office.approve("1").exits(1).says("C0OPS is not in plugins.slack.post_allowlist");
    office.approve("2").says("draft 2 is dropped: nothing was posted: C0OPS is not in");
    assert_eq!(office.posted().len(), 0);
}

#[test]
fn an_exchange_with_a_bot_ends_and_the_plan_says_why() {
    let office = Office::new();
    let manifest = "provider = 'slack'\nwhen = 'true'\ntrigger.on = ['message']\n\
        step = [{ use = 'draft.propose', purpose = 'echo' }]\n\
        gates.approval.rule = [{ when = 'draft.delivery == \"message\"', mode = 'send' }]";
    office.workflow("echo", manifest, &[("text.md.tmpl", "Noted.")]).slack.workspace().bots.insert("U0BOT".into());
    let ts = office.asked("Ping");
    assert_eq!(office.sweep().posted().len(), 1);
    for _ in 0..3 {
        office.slack.reply(OPS, &ts, "U0BOT", "Thanks for your message!");
        office.sweep();
    }
    assert_eq!(office.posted().len(), 2);
    office.sluice(&["plan"]).says("only bots answered the last 2 posts");
}
