//! The built binary against the fake Slack, with a script for a model.

mod clock;
mod drafts;
mod exactly_once;
pub mod office;
mod posting;
mod questions;
mod reading;

use sluice_fakes::slack::ME;

use self::office::{ADA, OPS, OUTSIDER, Office};

#[test]
fn an_ask_becomes_a_task_and_then_a_nudge_that_a_reply_withdraws() {
    let office = Office::new();
    let ts = office.asks(ADA);
    assert_eq!(office.tasks(), ["Rotate the keys | inbox"]);
    assert_eq!(
        office.drafts(&["workflow", "status", "text"]),
        ["slack-stalled-nudge | held | @{slack:U0ADA}, any news on this?\n• Rotate the keys"]
    );

    office.slack.reply(OPS, &ts, ADA, "Done just now.");
    office.model_finds(&[(&ts, "Rotate the keys", &[], "done")]).sweep();
    assert_eq!(office.tasks(), ["Rotate the keys | done"]);
    assert_eq!(
        office.drafts(&["workflow", "status", "reason"]),
        ["slack-stalled-nudge | dropped | withdrawn: its task ended", "slack-closure | held | "]
    );
    assert_eq!(office.posted(), [""; 0]);

    office.approve("2").says("draft 2 is sent");
    assert_eq!(office.posted(), ["Thanks, that settles it. For the record:\n• Rotate the keys (done)"]);
    assert_eq!(office.sweep().threads(&["slack.ended", "slack.closure_posted"]), ["true | true"]);
}

#[test]
fn a_question_back_withdraws_the_nudge_although_the_task_goes_on() {
    let office = Office::new();
    let ts = office.asks(ADA);
    office.slack.reply(OPS, &ts, ADA, "Which keys?");
    office.model_finds(&[(&ts, "Rotate the keys", &["me"], "open")]).sweep();
    assert_eq!(office.drafts(&["status", "reason"]), ["dropped | withdrawn: moot"]);
    assert_eq!(office.lines(&["gates"], &["kind"]), [""; 0]);
}

#[test]
fn nobody_is_nudged_while_their_reply_waits_to_be_read() {
    let office = Office::new();
    let ts = office.configure("workflows.slack-stalled-nudge.enabled = false").asks(ADA);
    office.slack.reply(OPS, &ts, ADA, "Done.");
    office.configure("plugins.slack.extraction.per_day = 0").sluice(&["sweep"]).exits(1);
    office.sluice(&["plan", "--workflow", "slack-stalled-nudge"]).says("new messages have yet to be read");
    assert_eq!(office.drafts(&["id"]).len(), 0);
}

#[test]
fn a_nudge_is_posted_once_in_its_thread_and_is_not_news() {
    let office = Office::new();
    let ts = office.asks(ADA);
    office.approve("1").exits(0).says("https://example-workspace.slack.com/archives/C0OPS/p");
    office.sweep().sweep();
    let [post] = &office.slack.posts()[..] else { panic!("{:?}", office.posted()) };
    assert_eq!(
        (&*post.text, post.thread.as_ref(), &*post.user),
        ("<@U0ADA>, any news on this?\n• Rotate the keys", Some(&ts), ME)
    );
    assert_eq!((office.drafts(&["status"]), office.news().len(), office.calls().len()), (vec!["sent".into()], 1, 1));
    assert!(office.lines(&["task", "list"], &["props"])[0].contains("last_nudge"));
}

#[test]
fn someone_outside_the_channel_gets_a_direct_message_unless_they_join() {
    let office = Office::new();
    office.slack.workspace().drops_metadata = true;
    office.asks(OUTSIDER);
    office.asks(OUTSIDER);
    assert_eq!(office.drafts(&["workflow", "target"]), ["slack-stalled-nudge-dm | @cy"; 2]);
    office.approve("1").exits(0);
    assert_eq!(office.slack.posts().iter().map(|post| &*post.channel).collect::<Vec<_>>(), ["D0CY"]);

    office.slack.workspace().channels.get_mut(OPS).unwrap().members.push(OUTSIDER.to_owned());
    assert_eq!(office.sweep().drafts(&["status", "reason"])[..2], ["sent | ", "dropped | withdrawn: joined"]);
    assert_eq!(office.news().len(), 2);
}

#[test]
fn acknowledging_an_ask_drafts_a_reaction_on_the_message_that_made_it() {
    let office = Office::new();
    let ts = office.asked("Approve the budget");
    office.slack.reply(OPS, &ts, ADA, "No hurry.");
    let task = office.sweep().lines(&["task", "list"], &["id"]).remove(0);
    office.sluice(&["task", "acknowledge", &task]).exits(0);
    office.sweep().approve("1").exits(0);
    assert_eq!(office.slack.workspace().message(OPS, &ts).unwrap().reactions, [("eyes".to_owned(), ME.to_owned())]);
}
