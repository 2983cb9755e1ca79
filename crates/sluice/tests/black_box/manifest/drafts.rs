//! `draft.propose` and the keys about drafts, on pull requests of the fake GitHub.

use serde_json::Value;
use sluice_fakes::github::{ME, Pr};

use crate::github::desk::Desk;

const SENDS: &str =
    "gates.approval.rule = [{ when = 'draft.delivery == \"comment\" && draft.purpose == \"thanks\"', mode = 'send' }]";

impl Desk {
    /// Writes the workflow `w`, which matches the user's own pull requests.
    fn on_mine(&self, rest: &str) -> &Self {
        let manifest = format!("summary = 'Thank'\nprovider = 'github'\nwhen = 'pr.mine'\n{rest}");
        self.sandbox.write(self.sandbox.home.join("profile/workflows/w/workflow.toml"), manifest);
        self
    }
}

/// The workflow `w` drafts a comment for each head of the user's one pull request.
fn drafting(keys: &str, arguments: &str) -> (Desk, Pr) {
    let desk = Desk::new();
    let step = format!("[[step]]\nuse = 'draft.propose'\npurpose = 'thanks'\n{arguments}");
    desk.on_mine(&format!("key = ['pr.head']\n{keys}\n{step}"));
    desk.sandbox.write(desk.sandbox.home.join("profile/workflows/w/text.md.tmpl"), "Thanks!\n");
    let pr = desk.sweep().open(ME);
    (desk, pr)
}

fn all(desk: &Desk, fields: &[&str]) -> Vec<String> {
    desk.lines(&["outbox", "--all"], fields)
}

fn status_at(desk: &Desk, at: &str) -> Vec<String> {
    desk.lines(&["plan", "--workflow", "w", "--at", at], &["status"])
}

#[test]
fn a_draft_waits_by_default_under_its_workflows_heading() {
    let (desk, _) = drafting("", "");
    assert_eq!(
        all(desk.sweep().sweep(), &["status", "delivery", "text", "why", "group"]),
        ["held comment Thanks!  Thank"]
    );

    let (desk, _) = drafting("outbox = { title = 'Thanks', about = 'For each push' }", "");
    desk.sandbox.write(desk.sandbox.home.join("profile/workflows/w/why.md.tmpl"), "{{.Unit}} moved");
    assert_eq!(all(desk.sweep(), &["why", "group", "about"]), ["acme/api#1 moved Thanks For each push"]);
}

#[test]
fn only_a_rule_that_names_the_delivery_posts_it() {
    for (keys, posts) in [
        (SENDS, 1),
        (&SENDS.replace("'send'", "'delay', window = '1ms'"), 1),
        (&SENDS.replace("'send'", "'delay', window = '1h'"), 0),
        (&SENDS.replace("thanks", "nudge"), 0),
        (&SENDS.replace("comment", "message"), 0),
        (&format!("{SENDS}\ngates.drafts_wait = true"), 0),
        ("gates.approval.mode = 'send'", 0),
    ] {
        let (desk, _) = drafting(keys, "");
        assert_eq!(all(desk.sweep().sweep(), &["status"]), [["held", "sent"][posts]], "{keys}");
        assert_eq!(desk.github.posts().len(), posts, "{keys}");
    }
}

#[test]
fn a_dry_run_is_stored_and_can_never_be_sent() {
    let (desk, _) = drafting("gates.approval.mode = 'dry_run'", "");
    assert_eq!(all(desk.sweep(), &["text", "dry_run"]), ["Thanks! true"]);
    assert!(desk.list(&["gates"]).is_empty());
    desk.sluice(&["outbox", "approve", "1", "--yes"]).says("nothing was posted");
    assert!(desk.sweep().github.posts().is_empty());
}

#[test]
fn a_held_draft_is_withdrawn_by_the_first_rule_that_holds() {
    let withdraws = "drafts.withdraw = { when = 'size(pr.labels) > 0', rule = [{ when = '\"taken\" in pr.labels', reason = 'assigned' }] }";
    for (label, reason) in [("taken", "assigned"), ("other", "moot")] {
        let (desk, pr) = drafting(withdraws, "");
        desk.sweep().draft();
        pr.set(|pull| pull.labels = vec![label.into()]).comment("demo-reviewer", "Labelled.");
        let [draft] = all(desk.sweep(), &["status", "reason"]).try_into().unwrap();
        assert!(draft.starts_with("dropped") && draft.contains(reason), "{draft}");
    }
}

#[test]
fn the_next_draft_waits_for_the_last_to_settle_and_then_for_its_spacing() {
    for (arguments, settle, free_from) in [
        ("repeat_after = '2d'", "discard", Some("+49h")),
        ("repeat_after = 'config.drafts.repeat_after'", "approve", Some("+169h")),
        ("repeat_after = '2d'\nrepeat_after_sent = '4d'", "approve", Some("+97h")),
        ("repeat_after = '2d'\nrepeat_after_sent = 'forever'", "approve", None),
    ] {
        let (desk, pr) = drafting("", arguments);
        let draft = desk.sweep().draft();
        match settle {
            "approve" => assert_eq!(desk.approve(&draft)["status"], "sent"),
            _ => _ = desk.sluice(&["outbox", settle, "1"]).exits(0),
        }
        pr.push("More", &[("a", "b")]);
        let hours: i64 = free_from.map_or(9_999, |at| at[1..at.len() - 1].parse().unwrap());
        assert_eq!(status_at(desk.sweep(), &format!("+{}h", hours - 2)), ["blocked"], "{arguments}");
        free_from.inspect(|at| assert_eq!(status_at(&desk, at), ["run"], "{arguments}"));
    }
}

#[test]
fn an_effect_applies_when_the_draft_is_sent() {
    let (desk, pr) = drafting("", "effects = ['pr.nudged', 'task.nudged']");
    let nudges =
        || desk.lines(&["events", "--unit", &pr.slug()], &["kind"]).iter().filter(|kind| *kind == "nudged").count();
    let draft = desk.sweep().draft();
    assert_eq!(nudges(), 0);
    desk.approve(&draft);
    assert_eq!(nudges(), 1);
    assert!(desk.list(&["task", "list"])[0]["props"]["last_nudge"].is_string());
}

#[test]
fn a_turns_draft_has_no_purpose_for_a_rule_whatever_its_agent_says() {
    for (purpose, status) in [("thanks", "held"), ("", "sent")] {
        let desk = Desk::new();
        desk.on_mine(&format!(
            "key = ['pr.head']\n{}\n[[step]]\nuse = 'turn.start'\nintent = 'act'",
            SENDS.replace("thanks", purpose)
        ));
        desk.agent_does("", "drafts: [{ text: Thanks!, purpose: thanks }]").sweep().open(ME);
        assert_eq!(all(desk.sweep().sweep(), &["status"]), [status]);
    }
}

#[test]
fn a_round_waits_a_minute_and_starting_it_by_hand_drops_its_item() {
    let desk = Desk::new();
    desk.sandbox.write(desk.sandbox.home.join("config.toml"), format!("{}{}", desk.agent, desk.github.config()));
    let pr = desk.sweep().open("demo-author");
    pr.request(ME);
    let first = |at| desk.lines(&["plan", "--workflow", "review-first-round", "--at", at], &["status"]);
    let gate: Value = desk.sweep().list(&["plan"]).remove(0);
    assert!(gate["reason"].as_str().unwrap().contains("after 1m") && first("+61s") == ["run"], "{gate}");
    desk.sluice(&["review", &pr.slug()]).exits(0);
    assert!(desk.sweep().list(&["gates"]).is_empty() && first("+61s").is_empty());
    assert!(!desk.lines(&["events"], &["kind"]).contains(&"workflow_dismissed".to_owned()));
}

#[test]
fn an_open_question_holds_a_round_unless_the_step_replaces_it_on_a_new_head() {
    for (policy, turns) in [("hold", &["review asked"][..]), ("replace_if_moved", &["review replaced", "review asked"])]
    {
        let desk = Desk::new();
        let step = format!("[[step]]\nuse = 'turn.start'\nintent = 'review'\nopen_question = '{policy}'");
        desk.on_mine(&step);
        let pr = desk.agent_does("", "question: Is the gift meant?").sweep().open(ME);
        desk.configure("address_reviews = false").sweep();
        pr.comment("demo-reviewer", "Any news?");
        assert_eq!(desk.sweep().turns(), ["review asked"]);
        pr.push("More", &[("a", "b")]);
        assert_eq!(desk.sweep().turns(), turns);
        assert_eq!(desk.list(&["gates"]).len(), 1);
        assert_eq!((desk.prompt)().contains("Is the gift meant?"), policy != "hold");
    }
}
