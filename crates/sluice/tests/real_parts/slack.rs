//! Slack's story with a real agent, and sluice's posts against a Slack that it did not write.

#[path = "../black_box/slack/office.rs"]
pub mod office;

use std::sync::Arc;

use serde_json::{Value, json};
use sluice_fakes::server::{Fault, Reply};
use sluice_fakes::slack::TOKEN;

use self::office::Office;
use crate::emulate::Emulate;
use crate::tools::in_repository;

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
