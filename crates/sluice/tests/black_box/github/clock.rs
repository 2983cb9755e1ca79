//! A clock that is wrong or was set back, and a machine that slept.

use jiff::{SignedDuration, Timestamp};
use rusqlite::Connection;
use serde_json::Value;
use sluice_fakes::github::{ME, State};
use sluice_fakes::server::{Fault, Reply};

use super::desk::Desk;

const TWO_DAYS: SignedDuration = SignedDuration::from_hours(48);

#[test]
fn what_is_news_goes_by_githubs_clock() {
    for skew in [-TWO_DAYS, TWO_DAYS] {
        let desk = Desk::new();
        desk.github.hub().skew = skew;
        desk.github.backdate(10);
        let old = desk.open("demo-author");
        old.request(ME);
        desk.sweep().github.backdate(0);
        let new = desk.open("demo-author");
        new.request(ME);
        assert_eq!(desk.sweep().events(&new.slug()), ["opened", "review_requested"], "{skew}");
        assert_eq!(desk.events(&old.slug()), [""; 0], "{skew}");
        assert_eq!(desk.lines(&["turns"], &["unit"]), [format!("github:{}", new.slug())], "{skew}");
    }
}

#[test]
fn a_pull_request_that_began_and_ended_between_two_polls_has_its_events() {
    let desk = Desk::new();
    desk.github.hub().page_size = 1;
    desk.github.backdate(10);
    let old = desk.open(ME);
    old.turn(State::Merged);
    desk.sweep().github.backdate(0);
    let brief = desk.open(ME);
    brief.turn(State::Closed);
    desk.github.backdate(-1);
    old.comment("demo-author", "Thanks for this.");
    assert_eq!(desk.sweep().sweep().events(&brief.slug()), ["opened", "closed"]);
    brief.turn(State::Open).turn(State::Merged);
    assert_eq!(desk.sweep().events(&brief.slug()), ["opened", "closed", "merged"]);
    assert_eq!(desk.lines(&["units", "--provider", "github"], &["ref"]), [brief.slug()]);
    assert!(desk.list(&["task", "list"]).is_empty());
}

#[test]
fn no_wait_outlasts_a_clock_that_is_set_back() {
    let desk = Desk::new();
    desk.github.backdate(10);
    let (first, second) = (desk.open(ME), desk.open(ME));
    desk.sweep().propose(&first, "{ text: One. }");
    desk.propose(&second, "{ text: Two. }");
    desk.github.server.inject(|_| Some(Fault::Refuse(Reply::new(429, Value::Null).header("retry-after", 600))));
    desk.sluice(&["outbox", "approve", "1", "--yes"]);
    desk.sluice(&["sweep"]).exits(1).says("rate limit");
    desk.sandbox
        .finish(&mut desk.sandbox.command(&["outbox", "approve", "2", "--yes"]))
        .says("cannot be posted from here");
    desk.github.server.heal();
    first.set(|pull| pull.association = "OWNER".into());

    // The store as it is when all of that happened under a clock two days ahead.
    let ahead = Timestamp::now() + TWO_DAYS;
    let moved = format!(
        "UPDATE polls SET health = json_set(health, '$.not_before', '{ahead}');
         UPDATE drafts SET progress = json_set(progress, '$.not_before', '{ahead}') WHERE id = 1;
         UPDATE drafts SET created_at = {0};
         UPDATE pulls SET read_at = {0};",
        ahead.as_millisecond()
    );
    Connection::open(desk.sandbox.home.join("state/sluice.db")).unwrap().execute_batch(&moved).unwrap();
    assert_eq!(desk.sweep().texts(), ["One.", "Two."]);
    assert_eq!(desk.fact(&first.slug(), "pr.association"), "OWNER");
}
