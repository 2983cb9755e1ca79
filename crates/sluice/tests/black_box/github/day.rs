//! The example day, played to its end by someone who approves everything.

use std::path::Path;

use serde_json::Value;
use sluice_fakes::day::Day;
use sluice_fakes::github::State;

#[test]
fn the_example_day_plays_out() {
    let folder = tempfile::tempdir().unwrap();
    let mut day = Day::begin(folder.path(), Path::new(env!("CARGO_BIN_EXE_sluice")));
    let mut approved = Vec::new();
    for _ in 0..2 {
        for draft in serde_json::from_str::<Vec<Value>>(&day.run(&["outbox", "--json"])).unwrap() {
            day.run(&["outbox", "approve", &draft["id"].to_string(), "--yes"]);
            approved.push(super::desk::text(&draft["delivery"]));
        }
        day.go_on();
        day.run(&["sweep"]);
    }
    approved.sort();
    assert_eq!(approved, ["comment", "message", "message", "push", "push", "push", "review", "review"]);
    assert_eq!(day.github.pull("acme/shop#3").get().state, State::Merged);
    assert!(!day.run(&["task", "list"]).contains("coupons"));
}
