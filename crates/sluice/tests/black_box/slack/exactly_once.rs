//! A thousand posts to both services while requests fail, replies are lost and sluice is killed.

use std::collections::BTreeMap;
use std::io::Read;
use std::process::{Child, Stdio};
use std::sync::{Arc, Mutex};

use serde_json::json;
use sluice_fakes::github::{self, Github};
use sluice_fakes::server::{Fault, Reply, Request};

use super::office::{ADA, OPS, Office};

const UNITS: usize = 25;
const STEPS: usize = 20;

struct Storm {
    random: fastrand::Rng,
    sluice: Option<Child>,
    /// It dies at its next request, which is just after the last post.
    doomed: bool,
    tally: BTreeMap<&'static str, usize>,
}

impl Storm {
    fn kill(&mut self) {
        self.sluice.iter_mut().for_each(|sluice| sluice.kill().unwrap());
    }
}

fn strike(shared: &Arc<Mutex<Storm>>, request: &Request) -> Option<Fault> {
    let mut storm = shared.lock().unwrap();
    if std::mem::take(&mut storm.doomed) {
        storm.kill();
        return Some(Fault::Drop);
    }
    let (roll, path) = (storm.random.u8(..100), &request.path);
    let is_post = request.method == "POST" && (path.ends_with("/comments") || path.ends_with("chat.postMessage"));
    let (name, fault) = match roll {
        0..2 if !is_post && (path.ends_with("/comments") || path.ends_with("replies")) => {
            ("failed read", Some(Fault::status(502)))
        }
        _ if !is_post => return None,
        0 => {
            storm.kill();
            ("killed before", Some(Fault::Drop))
        }
        1 => {
            let shared = shared.clone();
            let kill = move |_| {
                shared.lock().unwrap().kill();
                None
            };
            ("killed during", Some(Fault::After(Box::new(kill))))
        }
        2 => {
            storm.doomed = true;
            ("killed after", None)
        }
        3 => ("429", Some(Fault::Refuse(Reply::new(429, json!({})).header("retry-after", 0)))),
        4..9 => ("reply lost", Some(Fault::LoseReply)),
        9..13 => ("5xx, stored", Some(Fault::status_after_acting(502))),
        13..16 => ("5xx", Some(Fault::status(503))),
        16..18 => ("request lost", Some(Fault::Drop)),
        _ => return None,
    };
    *storm.tally.entry(name).or_default() += 1;
    fault
}

#[test]
fn a_thousand_posts_under_faults_are_each_sent_once_or_wait_with_the_reason() {
    let office = Office::new();
    let hub = Github::start(&office.root.join("hub"));
    hub.repo("acme/api", &[("a", "a")]);
    office.configure(&format!("plugins.slack.extraction.per_day = 0\n{}", hub.config()));
    for (provider, delivery) in [("slack", "message"), ("github", "comment")] {
        let step =
            |n| format!("{{ use = 'draft.propose', purpose = 'p{n}', text = '{n}', repeat_after_sent = 'forever' }}");
        let manifest = format!(
            "provider = '{provider}'\nwhen = 'true'\nkey = ['unit.ref']\nstep = [{}]\n\
             gates.approval.rule = [{{ when = 'draft.delivery == \"{delivery}\"', mode = 'send' }}]",
            (0..STEPS).map(step).collect::<Vec<_>>().join(", ")
        );
        for n in 0..STEPS {
            let text = format!("Post {n} on {{{{index .Facts \"unit.ref\"}}}}");
            office.workflow(&format!("flood-{provider}"), &manifest, &[(&n.to_string(), &text)]);
        }
    }
    for _ in 0..UNITS {
        office.slack.say(OPS, ADA, "<@U0ME> hello");
        hub.open_hollow("acme/api", github::ME, "A change");
    }

    let storm = Storm { random: fastrand::Rng::with_seed(5), sluice: None, doomed: false, tally: BTreeMap::new() };
    let storm = Arc::new(Mutex::new(storm));
    for server in [&office.slack.server, &hub.server] {
        let storm = storm.clone();
        server.inject(move |request| strike(&storm, request));
    }
    let is_over = || {
        let left = office.lines(&["outbox"], &["status"]);
        left.iter().all(|status| status == "failed") && office.drafts(&["id"]).len() == 2 * UNITS * STEPS
    };
    for round in 1.. {
        let mut command = office.command(&["sweep"]);
        command.env("GITHUB_TOKEN", github::TOKEN).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut output = storm.lock().unwrap().sluice.insert(command.spawn().unwrap()).stdout.take().unwrap();
        output.read_to_end(&mut Vec::new()).unwrap();
        let ended = storm.lock().unwrap().sluice.take().unwrap().wait().unwrap();
        if ended.code().is_some() && round % 5 == 0 && is_over() {
            break;
        }
        assert!(round < 1_000, "{:#?}", office.lines(&["outbox"], &["status", "reason"]));
    }

    let mut times = BTreeMap::<String, usize>::new();
    let on_github = hub.posts().into_iter().map(|post| post.text().to_owned());
    office.posted().into_iter().chain(on_github).for_each(|text| *times.entry(text).or_default() += 1);
    let drafts = office.sluice(&["outbox", "--all", "--json"]).json();
    let mut sent = 0;
    for draft in drafts.as_array().unwrap() {
        match (draft["status"].as_str().unwrap(), times.remove(draft["text"].as_str().unwrap())) {
            ("sent", Some(1)) => sent += 1,
            ("failed", None | Some(1)) if draft["reason"] != "" && draft["gate"].is_i64() => {}
            (status, times) => panic!("{status}, and posted {times:?} times: {draft}"),
        }
    }
    let tally = &storm.lock().unwrap().tally;
    println!("{sent} sent under {tally:?}");
    assert!(times.is_empty() && sent >= 990 && tally.len() == 9, "{sent} sent; {times:?} unasked; {tally:?}");
}
