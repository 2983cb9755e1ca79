//! Whole stories, from something happening on GitHub to what is posted there. They hold for any agent, so the tests
//! with real programs tell them too.

use sluice_fakes::github::{Kind, ME, State};

use super::desk::{Desk, text};

const REVIEW: &str = "summary: One fault.
drafts:
  - verdict: request_changes
    text: The total is wrong.
    comments:
      - { path: src/cart.rs, line: 2, text: This drops a paid item. }
      - { path: README.md, line: 1, text: Say what is free. }";

pub fn review(desk: &Desk) {
    desk.sweep().agent_does("grep -q 'skip(1)' src/cart.rs; git diff --quiet origin/main...HEAD README.md", REVIEW);
    let pr = desk.open("demo-author");
    pr.request(ME);
    let draft = desk.sweep().draft();
    assert_eq!(desk.turns(), ["review done first"]);
    assert!((desk.prompt)().contains("The first item is a gift."));
    assert_eq!(draft["text"], "The total is wrong.\n\n`README.md:1`\n\nSay what is free.");
    assert!(desk.github.posts().is_empty());

    let edited = "The total is wrong when nothing is free.  \nSee <b>line 2</b>, @demo-author: é 🛒";
    desk.sluice(&["outbox", "edit", &draft["id"].to_string(), "--text", edited]).exits(0);
    assert_eq!(desk.approve(&draft)["status"], "sent");
    desk.sweep().sweep();
    let (posts, commit) = (desk.github.posts(), pr.get().head());
    assert_eq!(posts.iter().map(|post| post.text()).collect::<Vec<_>>(), [edited, "This drops a paid item."]);
    assert_eq!(posts[0].kind, Kind::Review { state: "CHANGES_REQUESTED".into(), commit });
    assert!(matches!(&posts[1].kind, Kind::Line { path, line: 2, .. } if path == "src/cart.rs"));
    assert_eq!(desk.turns().len(), 1);

    desk.agent_does("grep -q is_gift src/cart.rs", "summary: Mended.\ndrafts: [{ verdict: approve, text: Thanks. }]");
    pr.push("Skip only gifts", &[("src/cart.rs", "fn is_gift() {}\n")]);
    let draft = desk.sweep().draft();
    assert_eq!(desk.turns(), ["review done first", "review done follow-up"]);
    assert!((desk.prompt)().contains("This drops a paid item."));
    desk.approve(&draft);
    assert_eq!(desk.github.posts()[2].kind, Kind::Review { state: "APPROVED".into(), commit: pr.get().head() });

    merging_ends_it_all(desk, &pr.slug());
    assert_eq!(desk.github.posts().len(), 3);
}

pub fn address(desk: &Desk) {
    let fix = "echo '// mended' >> src/cart.rs; git commit -qam 'Count every item'; ! git push origin HEAD:main";
    desk.sweep().agent_does(fix, "summary: Mended.\ndrafts: [{ text: The tests should pass now. }]");
    let pr = desk.open(ME);
    let (main, first_head) = (desk.at_origin(&["rev-parse", "main"]), pr.get().head());
    pr.check("test", "FAILURE", "total_of_two: left 3, right 5").check("lint", "", "");
    assert!(desk.sweep().turns().is_empty());

    pr.check("lint", "SUCCESS", "");
    assert_eq!(desk.sweep().turns(), ["address done"]);
    let prompt = (desk.prompt)();
    assert!(prompt.contains("These checks failed") && prompt.contains("\ntotal_of_two: left 3, right 5\n"), "{prompt}");
    pr.check("test", "FAILURE", "It was run again.");
    assert_eq!(desk.sweep().turns().len(), 1);
    assert_eq!(pr.get().head(), first_head);

    let drafts = desk.list(&["outbox"]);
    assert_eq!(desk.lines(&["outbox"], &["delivery"]), ["push", "comment"]);
    assert!(text(&drafts[0]["push"]["diff"]).contains("+// mended"));
    assert_eq!(desk.approve(&drafts[0])["status"], "sent");
    assert_eq!(desk.approve(&drafts[1])["status"], "sent");
    assert_eq!(pr.get().head(), drafts[0]["push"]["commit"]);
    assert_eq!(
        desk.at_origin(&["rev-parse", "main", &format!("{}~", pr.get().branch)]),
        format!("{main}\n{first_head}")
    );
    assert_eq!(desk.github.posts().len(), 1);
    assert_eq!(desk.sweep().turns().len(), 1);

    desk.agent_does("grep -q mended src/cart.rs", "summary: The runner was down.");
    pr.check("test", "FAILURE", "no space left on device");
    assert_eq!(desk.sweep().sweep().turns(), ["address done", "address settled"]);
}

pub fn start(desk: &Desk) {
    desk.sweep().sandbox.write("brief.md", format!("Name the tax rate.\n{}", desk.cue));
    let new = ["task", "new", "--title", "Add tax", "--brief-file", "brief.md", "--repo", "acme/api"];
    let task = desk.sluice(&new).exits(0).stdout.trim().to_owned();
    desk.agent_does("echo 20 > tax; git add tax; git commit -qm 'Name the tax rate'", "summary: It is 20%.");
    desk.sluice(&["start", &task]).exits(0);
    assert_eq!(desk.at_origin(&["branch", "--format=%(refname:short)"]), "main");

    let sent = desk.approve(&desk.draft());
    let pr = desk.github.pull("acme/api#1");
    let pull = pr.get();
    assert_eq!((text(&sent["status"]), text(&sent["url"])), ("sent".to_owned(), pr.url()));
    assert!(pull.draft && pull.title == "Name the tax rate" && pull.body.starts_with("It is 20%."), "{pull:?}");
    assert_eq!(desk.at_origin(&["show", &format!("{}:tax", pull.branch)]), "20");
    assert_eq!(desk.sweep().lines(&["task", "list"], &["title"]), ["Add tax"]);

    merging_ends_it_all(desk, &pr.slug());
}

pub fn deliveries(desk: &Desk) {
    let pr = desk.open("demo-author");
    let (comment, thread) = (pr.comment("demo-author", "Ready."), pr.thread("demo-author", "src/cart.rs", 2, "Odd?"));
    let reply = pr.reply(thread, "demo-author", "Or not?");

    desk.post(&pr, "{ verdict: comment, text: A review. }");
    desk.post(&pr, "{ delivery: edit, text: A better review. }");
    desk.post(&pr, "{ delivery: message, text: A comment. }");
    desk.post(&pr, "{ delivery: edit, text: A better comment. }");
    desk.post(&pr, &format!("{{ text: A reply., reply_to: line/{reply} }}"));
    assert_eq!(desk.texts(), ["A better review.", "A better comment.", "A reply."]);
    assert!(matches!(desk.github.posts()[2].kind, Kind::Line { parent, .. } if parent == Some(thread)));
    desk.post(&pr, "{ delivery: edit, text: A better reply. }");
    assert_eq!(desk.texts()[2], "A better reply.");
    desk.post(&pr, "{ delivery: delete }");
    desk.post(&pr, "{ delivery: delete }");
    assert_eq!(desk.texts(), ["A better review."]);

    desk.post(&pr, &format!("{{ reaction: tada, reply_to: comment/{comment} }}"));
    desk.post(&pr, &format!("{{ reaction: eyes, reply_to: line/{reply} }}"));
    assert_eq!(pr.get().reactions, [(comment, "hooray".into()), (reply, "eyes".into())].into());
    // With no comment that asks anything, it goes on the pull request itself.
    let quiet = desk.open("demo-author");
    desk.post(&quiet, "{ reaction: rocket }");
    assert_eq!(quiet.get().reactions, [(0, "rocket".into())].into());
}

pub fn long_lists(desk: &Desk) {
    desk.github.hub().page_size = 2;
    desk.github.backdate(10);
    for _ in 0..3 {
        desk.github.open_hollow("acme/api", ME, "Mine").check("test", "", "");
        desk.github.open_hollow("acme/api", "demo-author", "Requested").request("acme/all");
        desk.github.open_hollow("acme/api", "demo-author", "Reviewed").review(ME, "APPROVED", "");
    }
    assert_eq!(desk.configure("address_reviews = false").sweep().list(&["units", "--provider", "github"]).len(), 9);

    desk.github.backdate(0);
    let long = desk.open(ME);
    for round in 0..5 {
        let thread = long.thread("demo-reviewer", "src/cart.rs", 2, "Why?");
        (0..4).for_each(|_| _ = long.reply(thread, "linter[bot]", "And?"));
        long.comment("demo-reviewer", "Well?");
        long.request(&format!("acme/team-{round}")).check(&format!("test-{round}"), "SUCCESS", "");
        long.set(|pull| pull.checks[round].status = round % 2 == 0).set(|pull| pull.labels.push(round.to_string()));
    }
    let events = desk.sweep().events(&long.slug());
    let count = |kind| events.iter().filter(|event| *event == kind).count();
    assert_eq!(["comment", "review", "review_requested", "check"].map(count), [30, 5, 5, 5]);
    desk.sluice(&["workflows", "eval", "size(pr.labels)", "--unit", &long.slug()]).says("5");
}

fn merging_ends_it_all(desk: &Desk, slug: &str) {
    let sessions = || desk.list(&["units", "--provider", "session"]);
    assert!(!sessions().is_empty());
    desk.github.pull(slug).turn(State::Merged);
    desk.sweep().sweep();
    assert!(sessions().is_empty(), "{:#?}", desk.list(&["plan"]));
    assert_eq!(desk.lines(&["task", "list", "--all"], &["state"]), ["done"]);
    assert!(desk.list(&["gates"]).is_empty());
}
