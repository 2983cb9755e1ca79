//! The built binary against the fake GitHub, with real git and a script for an agent.

mod clock;
mod day;
pub mod desk;
mod posting;
mod reading;
mod rounds;
mod stories;

use self::desk::Desk;

#[test]
fn a_review_request_ends_in_one_posted_review_and_a_push_starts_a_follow_up() {
    stories::review(&Desk::new());
}

#[test]
fn a_failing_check_gets_one_round_a_head_and_its_fix_is_pushed_once_approved() {
    stories::address(&Desk::new());
}

#[test]
fn a_task_ends_in_a_draft_pull_request_whose_merge_ends_the_task() {
    stories::start(&Desk::new());
}

#[test]
fn every_delivery_does_its_own_thing() {
    stories::deliveries(&Desk::new());
}

#[test]
fn every_list_is_read_to_its_end() {
    stories::long_lists(&Desk::new());
}
