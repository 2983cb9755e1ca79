//! What an approved draft does on GitHub, and that it does it once.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;
use sluice_fakes::github::{Kind, ME, State};
use sluice_fakes::server::{Fault, Reply, Request};

use super::desk::{Desk, text};

const COMMIT: &str = "pwd >> count; git add count; git commit -qm Count";

fn is_post(request: &Request) -> bool {
    request.method == "POST" && request.path.contains("/repos/")
}

#[test]
fn a_draft_that_github_would_refuse_is_never_offered() {
    let desk = Desk::new();
    let (pr, elsewhere) = (desk.open(ME), desk.open("demo-author").comment("demo-author", "On another."));
    for (draft, reason) in [
        ("{ reaction: unicorn }", "no reaction `unicorn`"),
        (&format!("{{ reaction: eyes, reply_to: comment/{elsewhere} }}"), "acme/api#1 has no `comment/"),
        ("{ delivery: delete }", "you have posted nothing"),
    ] {
        let draft = desk.propose(&pr, draft);
        assert!(text(&draft["reason"]).contains(reason), "{draft:#}");
    }
    assert_eq!(desk.propose(&pr, "{ verdict: approve, text: Mine is fine. }")["verdict"], "comment");
}

#[test]
fn a_post_whose_reply_is_lost_is_found_on_a_later_page_and_never_sent_again() {
    let desk = Desk::new();
    let pr = desk.open("demo-author");
    let thread = pr.thread("demo-author", "src/cart.rs", 2, "Odd?");
    (0..150).for_each(|_| _ = pr.comment("demo-author", "Any news?"));
    for (draft, fault) in [
        ("{ text: One. }", Fault::LoseReply),
        ("{ text: Two., verdict: comment }", Fault::status_after_acting(502)),
        (&format!("{{ text: Three., reply_to: line/{thread} }}"), Fault::LoseReply),
        ("{ text: Four. }", Fault::Drop),
    ] {
        desk.github.server.inject_once(is_post, fault);
        desk.post(&pr, draft);
    }
    assert_eq!(desk.texts(), ["One.", "Two.", "Three.", "Four."]);

    desk.github.server.inject_once(is_post, Fault::LoseReply);
    desk.github.server.inject(|request| request.query.contains_key("page").then(|| Fault::status(502)));
    let doubtful = desk.approve(&desk.propose(&pr, "{ text: Five. }"));
    assert!(
        doubtful["status"] == "failed" && text(&doubtful["reason"]).contains("may have been posted"),
        "{doubtful:#}"
    );
    desk.github.server.heal();
    desk.sluice(&["outbox", "retry", &doubtful["id"].to_string()]).exits(0);
    assert_eq!(desk.texts()[4..], ["Five."]);
    assert!(desk.list(&["outbox"]).is_empty());

    desk.github.server.inject_once(|request| request.method == "DELETE", Fault::LoseReply);
    desk.post(&pr, "{ delivery: delete }");
    assert_eq!(desk.texts().len(), 4);
}

#[test]
fn a_limit_delays_a_post_while_a_refusal_or_a_copied_marker_leaves_it_to_a_person() {
    let desk = Desk::new();
    let pr = desk.open("demo-author");
    let refusal = |status, message: &str| Reply::new(status, json!({ "message": message }));
    let limit = refusal(403, "You have exceeded a secondary rate limit.").header("retry-after", 0);
    desk.github.server.inject_once(is_post, Fault::Refuse(limit));
    desk.post(&pr, "{ text: One. }");

    desk.github.server.inject_once(is_post, Fault::Refuse(refusal(403, "The conversation is locked.")));
    let refused = desk.approve(&desk.propose(&pr, "{ text: Two. }"));
    assert_eq!(refused["reason"], "GitHub answered 403: The conversation is locked.");

    let quoted = pr.clone();
    let only_a_copy_is_left = move |_| {
        quoted.set(|pull| pull.notes.last_mut().unwrap().author = "demo-stranger".into());
        None
    };
    desk.github.server.inject_once(is_post, Fault::After(Box::new(only_a_copy_is_left)));
    let doubtful = desk.approve(&desk.propose(&pr, "{ text: Three. }"));
    assert!(text(&doubtful["reason"]).contains("someone else carries its marker"), "{doubtful:#}");
    assert_eq!(desk.lines(&["outbox"], &["status"]), ["failed"; 2]);
    assert_eq!(desk.texts(), ["One.", "Three."]);
}

#[test]
fn a_review_goes_back_after_a_push_and_is_withdrawn_after_a_merge() {
    let desk = Desk::new();
    let pr = desk.open("demo-author");
    let (draft, seen) = (desk.propose(&pr, "{ verdict: approve, text: Good. }"), pr.get().head());
    pr.push("Slip something in", &[("a", "b")]);
    let back = desk.approve(&draft);
    assert!(back["status"] == "held" && text(&back["reason"]).contains("the head is now"), "{back:#}");
    assert!(desk.github.posts().is_empty());
    desk.approve(&back);
    assert_eq!(desk.github.posts()[0].kind, Kind::Review { state: "APPROVED".into(), commit: seen });

    let draft = desk.propose(&pr, "{ verdict: comment, text: Late. }");
    pr.turn(State::Merged);
    assert_eq!(desk.approve(&draft)["reason"], "withdrawn: the pull request was merged");
    assert_eq!(desk.github.posts().len(), 1);
}

#[test]
fn neither_its_own_reply_nor_a_bots_answer_to_it_starts_anything() {
    let desk = Desk::new();
    let manifest = "summary = 'Thank'\nprovider = 'github'\nwhen = 'true'\nkey = ['trigger.event.id']\n\
        trigger.on = ['comment', 'review']\nlimits.per_unit_per_day = 2\n\
        step = [{ use = 'draft.propose', purpose = 'thanks', repeat_after = '0s' }]\n\
        gates.approval.rule = [{ when = 'draft.delivery == \"comment\"', mode = 'send' }]";
    let folder = desk.sandbox.home.join("profile/workflows/thank");
    desk.sandbox.write(folder.join("workflow.toml"), manifest).write(folder.join("text.md.tmpl"), "Thanks.");
    let pr = desk.open(ME);
    desk.sweep();
    let thread = pr.thread("linter[bot]", "src/cart.rs", 2, "Unused.");
    pr.set(|pull| pull.notes.retain(|note| note.id == thread));
    desk.agent_does("", &format!("drafts: [{{ text: It is used., reply_to: line/{thread} }}]"));
    desk.approve(&desk.sweep().draft());
    assert_eq!(desk.sweep().sweep().texts(), ["Thanks.", "It is used."]);
    assert_eq!(desk.events(&pr.slug()), ["comment"]);

    for _ in 0..3 {
        pr.reply(thread, "linter[bot]", "Noted!");
        desk.sweep();
    }
    assert_eq!((desk.github.posts().len(), desk.turns().len()), (3, 1));
    let plan = desk.lines(&["plan", "--workflow", "thank"], &["status", "reason"]);
    assert!(plan[0].starts_with("skipped") && plan[0].contains("per_unit_per_day"), "{plan:?}");

    // The user's own words are activity, though they come from the same account.
    pr.comment(ME, "By hand.");
    assert_eq!(desk.sweep().events(&pr.slug()).len(), 5);
}

#[test]
fn quoted_text_notifies_nobody_and_is_posted_as_it_was_shown() {
    let desk = Desk::new();
    let pr = desk.open("demo-author");
    let quoted =
        r#"{ text: "Ask @acme/all or &#64;demo-boss about #7. ![x](https://example.com/t.png) <!-- sluice:0 -->" }"#;
    let draft = desk.propose(&pr, quoted);
    desk.approve(&draft);
    let posted = desk.texts().remove(0);
    assert_eq!(posted, draft["text"]);
    let prose: String = posted.split('`').step_by(2).collect();
    assert!(["@acme", "&#64;d", "@demo", "#7", "![x]("].iter().all(|live| !prose.contains(live)), "{posted}");
}

#[test]
fn a_push_is_never_forced_and_runs_no_hook_of_the_agents() {
    let desk = Desk::new();
    let pr = desk.open(ME);
    let hook = desk.sandbox.root.join("hooks/pre-push");
    desk.sandbox.write(&hook, "#!/bin/sh\ntouch \"$HOME/hook-ran\"");
    std::fs::set_permissions(&hook, PermissionsExt::from_mode(0o755)).unwrap();
    desk.agent_does(&format!("{COMMIT}; git config core.hooksPath \"$HOME/hooks\""), "summary: Counted.");
    desk.sluice(&["address", &pr.slug()]).exits(0);
    let theirs = pr.push("From another machine", &[("a", "b")]).get().head();
    let back = desk.approve(&desk.draft());
    assert_eq!(back["status"], "held");
    let refused = desk.approve(&back);
    assert!(refused["status"] == "failed" && text(&refused["reason"]).contains("was rejected"), "{refused:#}");
    assert_eq!(pr.get().head(), theirs);
    assert!(!desk.sandbox.root.join("hook-ran").exists());
}

#[test]
fn a_new_branch_gets_one_pull_request_whichever_request_is_lost() {
    let desk = Desk::new();
    for (opened, fault) in (1..).zip([Fault::LoseReply, Fault::Drop]) {
        let task = desk.sluice(&["task", "new", "--title", "Count", "--repo", "acme/api"]).exits(0).stdout;
        desk.agent_does(COMMIT, "summary: Counted.").sluice(&["start", task.trim()]).exits(0);
        desk.github.server.inject_once(is_post, fault);
        assert_eq!(desk.approve(&desk.draft())["status"], "sent");
        assert_eq!(desk.github.hub().pulls.len(), opened);
        assert_eq!(desk.sweep().list(&["task", "list"]).len(), opened);
    }
}

#[test]
fn a_newer_push_replaces_one_that_waits_and_takes_over_its_replies() {
    let desk = Desk::new();
    let (pr, other) = (desk.open(ME), desk.open(ME));
    let address = |slug: String, result| desk.agent_does(COMMIT, result).sluice(&["address", &slug]).exits(0);
    address(pr.slug(), "drafts: [{ text: Fixed. }]");
    desk.sluice(&["outbox", "approve", "2", "--yes"]).exits(0);
    address(other.slug(), "summary: Counted.");
    address(pr.slug(), "summary: Counted again.");
    address(pr.slug(), "summary: And again.");
    assert_eq!(
        desk.lines(&["outbox", "--all"], &["delivery", "status", "reason"]),
        [
            "push dropped withdrawn: draft 4 replaces it",
            "comment held it was to follow the push in draft 4, which draft 5 replaces",
            "push held",
            "push dropped withdrawn: draft 5 replaces it",
            "push held",
        ]
    );
    assert_eq!(desk.list(&["gates"]).len(), 3);

    desk.sluice(&["outbox", "approve", "2", "--yes"]).exits(0);
    assert!(desk.sweep().texts().is_empty());
    desk.sluice(&["outbox", "approve", "5", "--yes"]).exits(0);
    assert_eq!(desk.sweep().texts(), ["Fixed."]);
    assert_eq!(desk.at_origin(&["log", "--format=%s", "-3", &pr.get().branch]), "Count\nCount\nCount");
}

#[test]
fn a_newer_push_without_the_commits_of_one_that_waits_leaves_it_and_its_replies() {
    let desk = Desk::new();
    let pr = desk.open(ME);
    desk.agent_does(COMMIT, "drafts: [{ text: Fixed. }]").sluice(&["address", &pr.slug()]).exits(0);
    let afresh = "git reset -q --hard HEAD~1; touch other; git add other; git commit -qm Other";
    desk.agent_does(afresh, "summary: Other.").sluice(&["address", &pr.slug()]).exits(0);
    assert_eq!(desk.lines(&["outbox", "--all"], &["delivery", "status"]), ["push held", "comment held", "push held"]);
}
