//! Bundled workflows and intents at work. Their conditions are in their own `tests.toml`.

use serde_json::json;
use sluice_fakes::github::ME;

use crate::github;
use crate::units::Desk;

#[test]
fn an_overdue_task_is_starred_until_it_is_not_and_a_persons_choice_stands() {
    let desk = Desk::new();
    let task = desk.task("One", &["--prop", "due=2001-01-01"]);
    let star = || desk.sweep().sweep().fact(&task, "[task.prop.focus, task.prop.autostar]");
    assert_eq!(star(), json!(["on", "on"]));
    desk.set(&task, "due", "+9d");
    assert_eq!(star(), json!(["", ""]));
    desk.set(&task, "due", "2001-01-01");
    assert_eq!(star()[0], "on");
    desk.verb(&["focus", &task]);
    assert_eq!(star()[0], "off");
    assert!(desk.list(&["plan"]).is_empty());
}

#[test]
fn a_wait_gets_a_date_once() {
    let desk = Desk::new();
    let task = desk.task("One", &[]);
    assert_eq!(desk.verb(&["hand-to", &task, "--on", "slack:U1"]).sweep().fact(&task, "task.check_on > now"), true);
    assert_eq!(desk.set(&task, "check_on", "").sweep().fact(&task, "task.check_on > timestamp(0)"), false);
}

#[test]
fn plain_tasks_and_a_checkout_are_left_alone_however_long_they_sit() {
    let desk = Desk::new();
    desk.repository();
    desk.task("One", &[]);
    assert_eq!(desk.sweep().list(&["plan", "--at", "+400d"]), [json!(null); 0]);
}

#[test]
fn a_silent_pull_request_is_nudged_only_after_two_approvals() {
    let desk = github::desk::Desk::new();
    desk.github.backdate(31 * 24 * 60);
    let pr = desk.open("demo-author");
    pr.request(ME).review(ME, "CHANGES_REQUESTED", "The total is wrong.");
    desk.github.backdate(0);
    desk.agent_does("", "drafts: [{ text: '@{github:demo-author}, any news?', effects: [pr.nudged] }]");
    desk.sluice(&["take-over", &pr.slug()]).exits(0);
    desk.sluice(&["take-over", &pr.slug(), "--undo"]).exits(0);
    let [gate] = desk.sweep().list(&["gates"]).try_into().unwrap();
    assert!(gate["ask"] == "acme/api#1 has gone silent. Write a nudge?" && desk.turns().is_empty(), "{gate}");
    desk.sluice(&["gates", "resolve", &gate["id"].to_string(), "run_now"]).exits(0);
    let draft = desk.sweep().draft();
    assert!((desk.prompt)().contains("It waits on @{github:demo-author}"), "{}", (desk.prompt)());
    assert_eq!(desk.approve(&draft)["text"], "@demo-author, any news?");
    assert!(desk.sweep().list(&["plan"]).is_empty());
}
