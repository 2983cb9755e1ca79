//! GitHub's stories with a real agent, and sluice's requests against descriptions of GitHub that it did not write.

#[path = "../black_box/github/desk.rs"]
mod desk;
#[path = "../black_box/github/stories.rs"]
mod stories;

use std::process::Command;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use sluice_core::agent::AgentKind;
use sluice_fakes::github::{Kind, ME, Note, TOKEN};
use sluice_fakes::server::Fault;

use self::desk::{Desk, text};
use crate::emulate::Emulate;
use crate::rig::Rig;
use crate::tools::{in_repository, installed};

/// The pull request or the task tells the scripted model to run the story's script with OpenCode's shell tool.
fn with_opencode() -> Desk {
    let (rig, mut desk) = (Rig::new(AgentKind::Opencode), Desk::new());
    let program = rig.program("sh", &[]);
    let needed = program.get_envs().filter(|(name, _)| *name != "HOME" && *name != "SLUICE_HOME");
    desk.env = needed.filter_map(|(name, value)| Some((name.to_owned(), value?.to_owned()))).collect();
    desk.agent =
        "agent = 'it'\nagents.it = { kind = 'opencode', models.low = 'fake/small', commands = ['sh *'] }\n".into();
    desk.cue = format!("@shell sh {}/act.sh\n@say Done.\n", desk.sandbox.root.display());
    desk.prompt = Box::new(move || text(rig.answers().pop().unwrap()["prompts"].as_array().unwrap().last().unwrap()));
    desk.configure("");
    desk
}

#[test]
fn opencode_reviews_and_follows_up() {
    stories::review(&with_opencode());
}

#[test]
fn opencode_mends_a_failing_check() {
    stories::address(&with_opencode());
}

#[test]
fn opencode_takes_a_task_to_a_draft_pull_request() {
    stories::start(&with_opencode());
}

#[test]
fn every_request_and_every_reply_of_the_fake_fits_what_github_publishes() {
    let exchanges = Arc::new(Mutex::new(Vec::new()));
    for story in [stories::review, stories::address, stories::start, stories::deliveries, stories::long_lists] {
        let (desk, exchanges) = (Desk::new(), exchanges.clone());
        // No post is answered, so that each is also looked for.
        desk.github.server.inject(move |request| {
            let (request, exchanges) = (request.clone(), exchanges.clone());
            Some(Fault::After(Box::new(move |reply| {
                exchanges.lock().unwrap().push(json!({
                    "method": request.method, "path": request.path, "query": request.query, "body": request.json(),
                    "status": reply.status, "reply": reply.body,
                }));
                let creates = request.method == "POST" && request.path.contains("/repos/");
                (!creates || request.path.ends_with("/reactions")).then_some(reply)
            })))
        });
        story(&desk);
    }
    let check = |exchanges: &[Value]| {
        let file = tempfile::NamedTempFile::new().unwrap();
        serde_json::to_writer(std::io::BufWriter::new(&file), exchanges).unwrap();
        let mut check = Command::new(installed("octokit/bin/python"));
        check.arg(in_repository("scripts/check_github.py")).arg(installed("octokit/node_modules/@octokit"));
        let output = check.arg(file.path()).output().unwrap();
        [output.stdout, output.stderr].map(|printed| String::from_utf8(printed).unwrap())
    };
    let exchanges = exchanges.lock().unwrap();
    let [operations, problems] = check(&exchanges);
    assert_eq!(problems, "");
    let expected = "Discover Find Glance More Read actions/download-job-logs-for-workflow-run \
        issues/create-comment issues/delete-comment issues/list-comments \
        issues/update-comment pulls/create pulls/create-reply-for-review-comment pulls/create-review \
        pulls/delete-review-comment pulls/get pulls/list pulls/list-files pulls/list-review-comments pulls/list-reviews \
        pulls/update-review pulls/update-review-comment reactions/create-for-issue reactions/create-for-issue-comment \
        reactions/create-for-pull-request-review-comment users/get-authenticated";
    assert_eq!(operations.trim().replace('\n', " "), expected);

    // The check can fail.
    let spoiled = |from: &str, to: &str| {
        let found = exchanges.iter().map(Value::to_string).find(|exchange| exchange.contains(from)).unwrap();
        serde_json::from_str::<Value>(&found.replace(from, to)).unwrap()
    };
    let faults =
        [("headRefName", "headName"), ("\"MERGEABLE\"", "\"FINE\""), ("REQUEST_CHANGES", "NO"), ("blob_url", "x")];
    let [_, problems] = check(&faults.map(|(from, to)| spoiled(from, to)));
    assert!(["headName", "FINE", "'NO'", "blob_url"].iter().all(|fault| problems.contains(fault)), "{problems}");
}

/// It has no GraphQL, so reads stay with the fake. Nor has it replies, reactions, or comments placed by `line`.
#[test]
fn posts_arrive_once_on_the_emulate_package() {
    let desk = Desk::new();
    let seed = json!({
        "tokens": { TOKEN: { "login": ME, "scopes": ["repo"] } },
        "github": { "users": [{ "login": ME }], "repos": [{ "owner": ME, "name": "api", "auto_init": true }] },
    });
    let emulate = Arc::new(Emulate::start(&desk.sandbox.root, "github", &seed));
    let call = |method, path: &str, body| emulate.call(TOKEN, method, &format!("/repos/{ME}/api/{path}"), &body).body;
    let theirs =
        text(&call("POST", "pulls", json!({ "title": "A change", "head": "change", "base": "main" }))["head"]["sha"]);
    (0..120).for_each(|_| _ = call("POST", "issues/1/comments", json!({ "body": "Any news?" })));
    desk.github.repo(&format!("{ME}/api"), &[("a", "1")]);
    let pr = desk.github.open(&format!("{ME}/api"), ME, "A change", &[("a", "2")]);

    let (behind, ours, api) = (emulate.clone(), pr.get().head(), format!("{}/api/v3", desk.github.server.url()));
    desk.github.server.inject(move |request| {
        let query: Vec<_> = request.query.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let path = format!("{}?{}", request.path.strip_prefix("/api/v3")?, query.join("&"));
        let mut reply = behind.call(request.bearer()?, &request.method, &path, &request.json());
        reply.body = serde_json::from_str(&reply.body.to_string().replace(&theirs, &ours)).unwrap();
        reply.headers.iter_mut().for_each(|(_, link)| *link = link.replace(&behind.url, &api));
        Some(if request.method == "POST" && reply.status < 300 { Fault::Drop } else { Fault::Refuse(reply) })
    });
    let bodies = |path| {
        call("GET", path, Value::Null).as_array().unwrap().iter().map(|post| text(&post["body"])).collect::<Vec<_>>()
    };
    let late_comments = || bodies("issues/1/comments?per_page=100&page=2").split_off(20);

    desk.post(&pr, "{ verdict: comment, text: A review. }");
    assert!(matches!(&bodies("pulls/1/reviews")[..], [only] if only.starts_with("A review.\n")));
    assert_eq!(call("GET", "pulls/1/reviews", Value::Null)[0]["state"], "COMMENTED");
    desk.post(&pr, "{ text: A comment. }");
    assert!(matches!(&late_comments()[..], [only] if only.starts_with("A comment.\n")));

    let id = call("GET", "issues/1/comments?per_page=100&page=2", Value::Null)[20]["id"].as_u64().unwrap();
    let (author, body, at) = (ME.to_owned(), late_comments().remove(0), jiff::Timestamp::now());
    pr.set(|pull| pull.notes.push(Note { id, kind: Kind::Comment, author, body, at, posted: false }));
    desk.post(&pr, "{ delivery: edit, text: A better comment. }");
    assert!(matches!(&late_comments()[..], [only] if only.starts_with("A better comment.\n")));
    desk.post(&pr, "{ delivery: delete }");
    assert!(late_comments().is_empty());

    let task = desk.sluice(&["task", "new", "--title", "Count", "--repo", &format!("{ME}/api")]).exits(0).stdout;
    desk.agent_does("echo 3 > a; git commit -qam Count", "summary: Counted.").sluice(&["start", task.trim()]).exits(0);
    assert_eq!(desk.approve(&desk.draft())["status"], "sent");
    assert_eq!((bodies("pulls").len(), &call("GET", "pulls/2", Value::Null)["draft"]), (2, &json!(true)));
}
