//! Slack's story with a real agent, and sluice's posts against a Slack that it did not write.

#[path = "../black_box/slack/office.rs"]
pub mod office;

use std::sync::Arc;

use serde_json::{Value, json};
use sluice_core::agent::AgentKind;
use sluice_fakes::server::{Fault, Reply};
use sluice_fakes::slack::{ME, TOKEN};

use self::office::{ADA, OPS, Office, extraction};
use crate::background::Background;
use crate::emulate::Emulate;
use crate::rig::Rig;
use crate::tools::in_repository;

#[test]
fn with_opencode_an_ask_becomes_a_task_and_then_a_nudge_that_a_reply_withdraws() {
    let (office, rig) = (Office::new(), Rig::new(AgentKind::Opencode));
    let agent = format!("agents.it = {{ kind = 'opencode', models.low = '{}' }}", rig.low());
    let config = office.configure(&agent).read(office.home.join("config.toml"));
    office.write(office.home.join("config.toml"), config.replace("agent = \"script\"", "agent = 'it'"));
    let sweep_finding = |ask| {
        let answer = extraction(&[ask]);
        office.write(&rig.model.script, format!("@tool StructuredOutput {answer}\n@say {answer}\n"));
        let mut sweep = rig.program(env!("CARGO_BIN_EXE_sluice"), &["sweep"]);
        sweep.env("SLUICE_HOME", &office.home).env("SLACK_USER_TOKEN", TOKEN);
        Background::start(&mut sweep).wait().exits(0);
    };

    let ts = office.slack.say(OPS, ME, "<@U0ADA> can you rotate the keys?");
    sweep_finding((&ts, "Rotate the keys", &["slack:U0ADA"], "open"));
    assert_eq!(office.tasks(), ["Rotate the keys | inbox"]);
    assert_eq!(office.drafts(&["workflow", "status"]), ["slack-stalled-nudge | held"]);
    office.slack.reply(OPS, &ts, ADA, "Which keys?");
    sweep_finding((&ts, "Rotate the keys", &["me"], "open"));
    assert_eq!(office.drafts(&["status", "reason"]), ["dropped | withdrawn: moot"]);

    let mut calls = rig.answers();
    calls.retain(|call| call["prompts"].to_string().contains("List the asks"));
    assert!(calls.iter().any(|call| call["prompts"].to_string().contains("Which keys?")));
    for call in calls {
        assert_eq!(call["model"], "small");
        assert!(call["tools"].as_array().unwrap().iter().all(|tool| tool == "StructuredOutput"), "{call}");
    }
}

/// It has no search and no list of a user's conversations, so those two are answered here. The token has exactly the
/// scopes of the app manifest, which the package enforces.
#[test]
fn posts_arrive_once_on_the_emulate_package() {
    const CHANNEL: &str = "C000000001";
    const ADAS: &str = "xoxp-0000-made-up-for-ada";
    let office = Office::unread();
    let manifest: Value = serde_json::from_str(&office.read(in_repository("docs/slack-app.json"))).unwrap();
    let tokens = json!([
        { "token": TOKEN, "type": "user", "user": "admin", "scopes": manifest["oauth_config"]["scopes"]["user"] },
        { "token": ADAS, "type": "user", "user": "ada" },
    ]);
    let seed = json!({ "slack": { "users": [{ "name": "ada" }], "tokens": tokens, "strict_scopes": true } });
    let emulate = Arc::new(Emulate::start(&office.root, "slack", &seed));
    let call = |token, method: &str, body| emulate.call(token, "POST", &format!("/api/{method}"), &body).body;
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let ada = text(&call(ADAS, "auth.test", json!({}))["user_id"]);
    let ask = json!({ "channel": CHANNEL, "text": format!("<@{ada}> can you rotate the keys?") });
    let ts = text(&call(TOKEN, "chat.postMessage", ask)["ts"]);

    let found = json!([{ "ts": ts, "channel": { "id": CHANNEL, "name": "general" } }]);
    let behind = emulate.clone();
    office.slack.server.inject(move |request| {
        let reply = match request.path.trim_start_matches("/api/") {
            "search.messages" => {
                Reply::new(200, json!({ "ok": true, "messages": { "matches": found, "paging": { "pages": 1 } } }))
            }
            "users.conversations" => Reply::new(200, json!({ "ok": true, "channels": [] })),
            _ => behind.post_form(request.bearer()?, &request.path, &request.form()),
        };
        // No message is answered, so that each is also looked for.
        let is_lost = request.path.ends_with("chat.postMessage") && reply.body["ok"] == true;
        Some(if is_lost { Fault::Drop } else { Fault::Refuse(reply) })
    });
    office.configure("plugins.slack.extraction.backlog = true");
    office.model_finds(&[(&ts, "Rotate the keys", &[&format!("slack:{ada}")], "open")]).sweep();

    assert_eq!(office.drafts(&["workflow", "target"]), ["slack-stalled-nudge-dm | @ada"]);
    office.approve("1").says("draft 1 is sent");
    let direct = call(TOKEN, "conversations.open", json!({ "users": ada }))["channel"]["id"].clone();
    let history = call(TOKEN, "conversations.history", json!({ "channel": direct }));
    assert!(
        matches!(&history["messages"].as_array().unwrap()[..], [only] if text(&only["text"]).contains("Rotate the keys"))
    );

    let post = |draft: Value| {
        let id = office.sweep().turn_on(&format!("slack:{CHANNEL}/{ts}"), &json!([draft]));
        office.approve(&id).says("is sent");
        call(TOKEN, "conversations.replies", json!({ "channel": CHANNEL, "ts": ts }))["messages"]
            .as_array()
            .unwrap()
            .clone()
    };
    let thread = post(json!({ "text": format!("@{{slack:{ada}}} a < b & c") }));
    assert_eq!((thread.len(), text(&thread[1]["text"])), (2, format!("<@{ada}> a &lt; b &amp; c")));
    assert_eq!(thread[1]["metadata"]["event_type"], "sluice_draft");
    assert_eq!(post(json!({ "delivery": "edit", "text": "Better" }))[1]["text"], "Better");
    for _twice in 0..2 {
        assert_eq!(post(json!({ "reaction": "eyes" }))[0]["reactions"][0]["count"], 1);
    }
    assert_eq!(post(json!({ "delivery": "delete" })).len(), 1);
}
