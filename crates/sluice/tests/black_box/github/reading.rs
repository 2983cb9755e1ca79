//! What sluice learns from GitHub, what that costs, and what it does when GitHub fails.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};
use sluice_fakes::github::{ME, State, TOKEN};
use sluice_fakes::server::{Fault, Reply, Request, Server};

use super::desk::{Desk, text};

impl Desk {
    pub fn fact(&self, slug: &str, name: &str) -> Value {
        self.sluice(&["workflows", "eval", name, "--unit", slug]).exits(0).json()
    }

    fn slugs(&self) -> Vec<String> {
        self.lines(&["units", "--provider", "github"], &["ref"])
    }

    /// The requests that a sweep makes, and the points that they cost.
    fn cost_of_a_sweep(&self) -> (usize, u64) {
        self.github.server.take_log();
        self.github.hub().points_used = 0;
        self.sweep();
        (self.github.server.take_log().len(), self.github.hub().points_used)
    }
}

fn is_query(request: &Request, name: &str) -> bool {
    request.body.contains(&format!("query {name}("))
}

#[test]
fn a_token_alone_reads_nothing() {
    let desk = Desk::new();
    let pr = desk.open(ME);
    desk.sandbox.write(desk.sandbox.home.join("config.toml"), desk.github.config().replace("enabled = true", ""));
    assert!(desk.sweep().slugs().is_empty());
    desk.sluice(&["review", &pr.url()]).exits(2).says("GitHub is turned off").says("enabled = true");
    assert!(desk.github.server.take_log().is_empty());
}

#[test]
fn a_pull_request_becomes_facts_events_and_a_task() {
    let desk = Desk::new();
    desk.configure("ignore_checks = ['Flaky']\naddress_reviews = false").sweep();
    let pr = desk.open(ME);
    pr.set(|pull| pull.labels = vec!["bug".into()]).request("demo-reviewer").request("acme/payments");
    pr.check("test", "SUCCESS", "").check("docs", "SKIPPED", "").check("flaky", "FAILURE", "").check("deploy", "", "");
    pr.set(|pull| pull.checks[3].status = true).comment("", "From an account that is gone.");
    let facts = &desk.sweep().list(&["units", "--provider", "github"])[0]["facts"];
    let shown = "slug visibility author association mine state base labels changed_files checks requested_teams \
        review_requested_me waits_on_user nudge.who stale";
    let shown: Vec<_> = shown.split(' ').map(|name| text(&facts[format!("pr.{name}")])).collect();
    assert_eq!(
        shown.join(" "),
        r#"acme/api#1 private demo-you MEMBER true OPEN main ["bug"] 1 pending ["acme-payments"] false true ["demo-reviewer"] false"#
    );
    assert_eq!(facts["pr.head"], pr.get().head());
    assert_eq!(desk.lines(&["task", "list"], &["title"]), ["Skip the free sample"]);
    let opened = ["opened", "review_requested", "review_requested", "comment", "check", "check", "check"];
    assert_eq!(desk.events(&pr.url()), opened);

    pr.review("demo-reviewer", "APPROVED", "");
    pr.push("More", &[("a", "b")]).turn(State::Closed);
    assert_eq!(desk.sweep().sweep().events(&pr.slug())[opened.len()..], ["push", "review", "closed"]);
    assert!(desk.list(&["task", "list"]).is_empty());
    pr.turn(State::Open);
    assert_eq!(desk.sweep().events(&pr.slug())[opened.len() + 3..], ["opened"]);
    assert_eq!(desk.list(&["task", "list"]).len(), 1);
}

#[test]
fn whatever_goes_wrong_with_a_poll_the_units_keep_their_facts() {
    let desk = Desk::new();
    desk.github.backdate(10);
    let pr = desk.open("demo-author");
    pr.request(ME).check("test", "SUCCESS", "");
    desk.sweep().agent_does("", "drafts: [{ verdict: comment, text: Fine. }]").sluice(&["review", &pr.slug()]).exits(0);
    let state = || {
        let facts = desk.list(&["units", "--provider", "github"]).remove(0)["facts"].take();
        let facts =
            ["pr.state", "pr.checks", "pr.review_requested_me", "pr.fingerprint"].map(|name| facts[name].clone());
        (facts, desk.events(&pr.slug()), desk.list(&["task", "list"]), desk.draft())
    };
    desk.sweep();
    let before = state();

    let errors =
        |data| json!({ "data": data, "errors": [{ "type": "INTERNAL", "path": ["nodes"], "message": "It broke." }] });
    let replies = [
        (Reply::new(502, Value::Null), "502"),
        (Reply::new(401, json!({ "message": "Bad credentials" })), "has expired"),
        (Reply::new(200, json!("<html>Sign in</html>")), "api_url"),
        (Reply::new(200, errors(Value::Null)), "It broke."),
        (Reply::new(200, errors(json!({ "viewer": { "login": ME }, "nodes": [] }))), "It broke."),
    ];
    for (reply, reason) in replies {
        desk.github.server.inject(move |_| Some(Fault::Refuse(reply.clone())));
        desk.sluice(&["sweep"]).exits(1).says("github is failing").says(reason);
        desk.github.server.heal();
    }
    desk.github.server.inject(|request| (!is_query(request, "Discover")).then_some(Fault::Drop));
    desk.sluice(&["sweep"]).exits(1).says("no answer from");
    desk.github.server.heal();
    pr.set(|pull| pull.hidden = true);
    desk.sluice(&["sweep"]).exits(1).says("cannot find acme/api#1");
    pr.set(|pull| (pull.hidden, pull.broken) = (false, Some(("statusCheckRollup", "INTERNAL"))));
    desk.sluice(&["sweep"]).exits(1).says("cannot read acme/api#1");
    assert_eq!(state(), before);

    // Neither a token that may not see checks nor a search that lags is a failure.
    pr.set(|pull| pull.broken = Some(("statusCheckRollup", "FORBIDDEN")));
    desk.github.hub().search_lags = true;
    desk.sweep();
    assert_eq!(state(), before);
}

#[test]
fn a_pull_request_with_a_page_missing_is_not_read_and_does_not_hide_the_others() {
    let desk = Desk::new();
    desk.github.hub().page_size = 1;
    let pulls = [(); 3].map(|()| desk.github.open_hollow("acme/api", ME, "A change"));
    pulls[1].set(|pull| pull.labels = vec!["one".into(), "two".into()]);
    desk.github.server.inject_once(|request| is_query(request, "More"), Fault::status(502));
    desk.sluice(&["sweep"]).exits(1).says("502");
    assert_eq!(desk.slugs(), ["acme/api#1", "acme/api#3"]);
    assert_eq!(desk.sweep().fact("acme/api#2", "pr.labels"), json!(["one", "two"]));
}

#[test]
fn after_a_rate_limit_github_is_left_alone() {
    let secondary = json!({ "message": "You have exceeded a secondary rate limit." });
    let refusals = [Reply::new(403, secondary), Reply::new(429, Value::Null).header("retry-after", 600)];
    for refusal in refusals.map(Some).into_iter().chain([None]) {
        let desk = Desk::new();
        match refusal {
            Some(reply) => desk.github.server.inject_once(|_| true, Fault::Refuse(reply)),
            None => desk.github.hub().points_used = 5000,
        }
        desk.sluice(&["sweep"]).exits(1).says("rate limit");
        desk.github.hub().points_used = 0;
        desk.sluice(&["sweep"]).exits(1).says("rate limit");
        assert_eq!(desk.github.server.take_log().len(), 1);
    }
}

#[test]
fn two_hundred_pull_requests_cost_few_requests_and_under_a_tenth_of_the_quota() {
    let desk = Desk::new();
    desk.github.backdate(60);
    let pulls: Vec<_> = (0..200).map(|_| desk.github.open_hollow("acme/api", ME, "A change")).collect();
    for pr in &pulls {
        pr.check("test", "", "").thread("demo-reviewer", "a.rs", 1, "Why?");
    }
    let (full, quiet) = (desk.cost_of_a_sweep(), desk.cost_of_a_sweep());
    assert_eq!(desk.slugs().len(), 200);
    assert_eq!((full, quiet), ((12, 92), (3, 5)));
    // Within any hour: one full read, and a poll every two minutes.
    assert!(full.1 + 30 * quiet.1 < 5000 / 10);

    // A push to the base makes GitHub forget whether any of them conflicts.
    pulls.iter().for_each(|pr| _ = pr.set(|pull| pull.mergeable = "UNKNOWN"));
    assert_eq!(desk.cost_of_a_sweep(), quiet);

    // Neither of these moves `updatedAt`.
    pulls[7].check("test", "SUCCESS", "");
    pulls[8].set(|pull| _ = pull.resolved.insert(pull.notes[1].id));
    assert_eq!(desk.cost_of_a_sweep(), (4, 6));
    assert_eq!(desk.fact("acme/api#8", "pr.checks"), "success");
    assert_eq!(desk.fact("acme/api#9", "pr.address.due"), false);
}

#[test]
fn a_token_that_cannot_read_checks_still_reads_the_rest_and_as_cheaply() {
    let desk = Desk::new();
    desk.github.backdate(10);
    desk.github.hub().checks_hidden = true;
    desk.github.open_hollow("acme/api", ME, "A change").check("test", "FAILURE", "");
    assert_eq!([desk.cost_of_a_sweep().0, desk.cost_of_a_sweep().0], [2, 2]);
    assert_eq!(desk.fact("acme/api#1", "pr.state + pr.checks"), "OPEN");
}

#[test]
fn only_the_latest_run_of_a_job_counts_and_a_new_word_is_no_error() {
    let desk = Desk::new();
    let pr = desk.github.open_hollow("acme/api", ME, "A change");
    desk.github.backdate(10);
    let replaced = pr.check("test", "FAILURE", "").get().checks.remove(0);
    desk.github.backdate(0);
    pr.check("test", "SUCCESS", "").set(|pull| pull.checks.push(replaced));
    assert_eq!(desk.sweep().fact("acme/api#1", "pr.checks"), "success");
    pr.check("scan", "QUARANTINED", "").set(|pull| pull.mergeable = "ENTANGLED").review("demo-reviewer", "ADMIRED", "");
    assert_eq!(desk.sweep().fact("acme/api#1", r#"pr.checks == "error" && !pr.address.due"#), true);
}

#[test]
fn what_a_glance_misses_is_seen_by_the_next_full_read() {
    let desk = Desk::new();
    desk.github.backdate(10);
    let pr = desk.github.open_hollow("acme/api", ME, "A change");
    desk.sweep();
    pr.set(|pull| pull.association = "NONE".into());
    assert_eq!(desk.sweep().fact("acme/api#1", "pr.association"), "MEMBER");
    assert_eq!(desk.configure("[sweep]\nslow = '1ms'").sweep().fact("acme/api#1", "pr.association"), "NONE");
}

#[test]
fn a_batch_that_times_out_is_halved() {
    let desk = Desk::new();
    (0..20).for_each(|_| _ = desk.github.open_hollow("acme/api", ME, "A change"));
    desk.github.hub().slowest_query = 3;
    // The list, two that time out, and four of five.
    assert_eq!(desk.cost_of_a_sweep().0, 7);
    assert_eq!(desk.slugs().len(), 20);
}

#[test]
fn not_knowing_whether_it_conflicts_changes_nothing() {
    let desk = Desk::new();
    desk.github.backdate(10);
    let pr = desk.open(ME);
    let conflict = |mergeable| {
        pr.set(|pull| pull.mergeable = mergeable);
        desk.sweep().fact(&pr.slug(), r#"pr.conflicting_for > duration("0s") ? string(now - pr.conflicting_for) : """#)
    };
    assert_eq!(conflict("MERGEABLE"), "");
    let since = conflict("CONFLICTING");
    assert_ne!(since, "");
    assert_eq!([conflict("UNKNOWN"), conflict("CONFLICTING")], [since.clone(), since]);
    assert!(desk.events(&pr.slug()).is_empty() && desk.turns().is_empty());

    assert_eq!(pr.check("test", "SUCCESS", "").push("Merge", &[("a", "b")]).get().checks.len(), 0);
    assert_eq!(conflict("MERGEABLE"), "");
    assert_eq!(desk.fact(&pr.slug(), "pr.checks"), "");
}

#[test]
fn a_pull_request_stays_one_unit_when_its_repository_is_renamed() {
    let desk = Desk::new();
    desk.github.backdate(10);
    let pr = desk.github.open_hollow("acme/api", ME, "The first");
    desk.sweep();
    pr.set(|pull| pull.repo = "acme/shop".into());
    assert_eq!(desk.sweep().slugs(), ["acme/shop#1"]);
    desk.github.open_hollow("acme/api", ME, "Another with its old name");
    assert_eq!(desk.sweep().slugs(), ["acme/api#1", "acme/shop#1"]);
    assert_eq!(desk.fact("acme/api#1", "pr.repo"), "acme/api");
    assert_eq!(desk.list(&["task", "list", "--all"]).len(), 2);
}

#[test]
fn only_the_scope_is_read_and_widening_it_starts_nothing() {
    let desk = Desk::new();
    desk.configure("owners = ['ACME']").sweep();
    desk.github.open_hollow("acme/api", ME, "At work");
    desk.github.open_hollow("hobby/game", "demo-author", "At home").request(ME);
    assert_eq!(desk.sweep().slugs(), ["acme/api#1"]);
    assert_eq!(desk.configure("").sweep().slugs(), ["acme/api#1", "hobby/game#1"]);
    assert!(desk.turns().is_empty());
    assert_eq!(desk.configure("scope.repos = ['hobby/game']").sweep().slugs(), ["hobby/game#1"]);
}

#[test]
fn the_token_of_the_host_comes_from_where_gh_keeps_it() {
    let desk = Desk::new();
    let config = desk.github.config().replace("token_env = \"GITHUB_TOKEN\"", "");
    let gh = desk.sandbox.root.join("bin/gh");
    desk.sandbox.write(desk.sandbox.home.join("config.toml"), config).write(&gh, "#!/bin/sh\nexit 1");
    std::fs::set_permissions(&gh, PermissionsExt::from_mode(0o755)).unwrap();
    let sweep = |variables: &[(&str, &str)]| {
        let mut command = desk.command(&["sweep"]);
        desk.sandbox.finish(command.env("PATH", gh.parent().unwrap()).envs(variables.iter().copied()))
    };
    // `GITHUB_TOKEN` is set, and belongs to github.com.
    sweep(&[]).exits(1).says("set GH_ENTERPRISE_TOKEN, or run `gh auth login --hostname 127.0.0.1:");
    assert!(desk.github.server.take_log().is_empty());
    sweep(&[("GH_ENTERPRISE_TOKEN", &format!("{TOKEN}\r\n"))]).exits(0);

    let renewed =
        format!("#!/bin/sh\nif [ -e asked ]; then echo {TOKEN}; else echo \"$*\" > asked; echo expired-token; fi");
    desk.sandbox.write(&gh, renewed);
    sweep(&[]).exits(0);
    assert!(desk.sandbox.read("asked").starts_with("auth token --hostname 127.0.0.1:"));
}

#[test]
fn the_token_follows_no_redirect_to_another_host() {
    let (desk, other) = (Desk::new(), Server::start(|_| Reply::new(200, json!({}))));
    let moved =
        |url: &str| Fault::Refuse(Reply::new(307, Value::Null).header("location", format!("{url}/api/graphql")));
    desk.github.server.inject_once(|_| true, moved(other.url()));
    desk.sluice(&["sweep"]).exits(1).says("pointed to another host");
    assert!(other.take_log().is_empty());
    desk.github.server.inject_once(|_| true, moved(desk.github.server.url()));
    desk.sweep();
}
