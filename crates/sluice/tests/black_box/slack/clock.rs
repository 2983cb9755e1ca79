//! A clock that is wrong or was set back, and a machine that slept.

use jiff::{SignedDuration, Timestamp};
use rusqlite::Connection;
use serde_json::json;
use sluice_fakes::server::Fault;
use sluice_fakes::slack::ME;

use super::office::{ADA, OPS, Office, calls};

const DAY: SignedDuration = SignedDuration::from_hours(24);

#[test]
fn what_is_news_and_where_a_lost_post_is_looked_for_go_by_slacks_clock() {
    for skew in [-2 * DAY, 2 * DAY] {
        let office = Office::unread();
        office.slack.workspace().skew = skew;
        office.slack.workspace().drops_metadata = true;
        office.slack.write(OPS, None, ADA, "<@U0ME> old", Timestamp::now() + skew - DAY / 24);
        let ts = office.sweep().slack.say(OPS, ADA, "<@U0ME> new");
        assert_eq!(office.sweep().news(), ["@me new"], "{skew}");

        let draft = office.turn_drafts(&ts, &json!([{ "text": "On it." }]));
        office.slack.server.inject_once(calls("chat.postMessage"), Fault::LoseReply);
        office.approve(&draft);
        assert_eq!(office.sweep().sweep().drafts(&["status"]), ["sent"], "{skew}");
        assert_eq!(office.posted(), ["On it."], "{skew}");
    }
}

#[test]
fn a_reply_is_read_although_its_thread_would_have_ended_during_a_sleep() {
    let office = Office::new();
    let ts = office.slack.say(OPS, ADA, "<@U0ME> hello");
    office.sweep().slack.reply(OPS, &ts, ADA, "one more thing");
    office.slack.workspace().skew = 8 * DAY;
    assert_eq!(office.sweep().news(), ["@me hello", "one more thing"]);

    office.slack.server.take_log();
    office.sweep();
    assert!(!office.slack.server.take_log().iter().any(|call| calls("replies")(&call.request)));
}

#[test]
fn a_thread_is_news_from_where_it_first_concerned_the_user() {
    let office = Office::new();
    let ts = office.slack.say(OPS, ADA, "anyone?");
    office.slack.reply(OPS, &ts, ME, "me");
    office.slack.reply(OPS, &ts, ADA, "thanks <@U0ME>");
    assert_eq!(office.sweep().news(), ["me", "thanks @me"]);
}

#[test]
fn no_rate_limit_outlasts_a_clock_that_is_set_back() {
    let office = Office::new();
    let limits = json!({ "search.messages": Timestamp::now() + 2 * DAY });
    let store = Connection::open(office.home.join("state/sluice.db")).unwrap();
    assert_eq!(store.execute("UPDATE slack_account SET value = json_set(value, '$.limits', json(?))", [limits]), Ok(1));
    office.slack.say(OPS, ADA, "<@U0ME> hello");
    assert_eq!(office.sweep().news(), ["@me hello"]);
}
