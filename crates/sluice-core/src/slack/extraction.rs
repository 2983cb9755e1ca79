//! Finds the asks in a thread. A model reads it; what it answers is checked against the messages, so it can word an
//! ask but cannot invent a person, a link or a message.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::{Value, json};
use strum::VariantNames;

use super::message::{Message, Ts, key_of};
use super::thread::Thread;
use crate::fence::Fence;
use crate::question::{cut, object};
use crate::task::item::{Ask, ME, Resolution};

/// How much of a thread a model is shown: its first message and its last ones, each cut to a length.
const MOST_MESSAGES: usize = 80;
const LONGEST_MESSAGE: usize = 2_000;
const LONGEST_SUMMARY: usize = 200;

const INSTRUCTIONS: &str = "List the asks in this Slack conversation. An ask is a request or a question that needs \
somebody to act or to answer. News, opinions, greetings and thanks are not asks, and a reminder of an ask is not a new one.

For each ask, whether open or settled, give:
- key: its key if it is a known ask, else \"\".
- message: the `ts` of the message that made it.
- summary: one short line in the conversation's language, such as \"Review the billing migration\".
- assignees: who was asked, or took it on. Empty if it was put to everybody and nobody has taken it.
- waits_on: whose move it is now. After a question back, that is whoever made the ask.
- targets: the URLs of the pull requests that it asks to have reviewed or merged.
- status: `open`, or how it ended. A promise to do it leaves it open.

Write a person as their key: `me`, or `slack:` and an id. Set `closed` only if a message says that the whole matter is \
finished. `language` is the conversation's, as a tag such as `en` or `pt-BR`.";

pub fn schema() -> Value {
    let strings = json!({ "type": "array", "items": { "type": "string" } });
    let text = json!({ "type": "string" });
    let statuses: Vec<_> = ["open"].iter().chain(Resolution::VARIANTS).collect();
    let item = object(json!({
        "key": text, "message": text, "summary": text, "assignees": strings, "waits_on": strings, "targets": strings,
        "status": { "type": "string", "enum": statuses },
    }));
    object(json!({ "items": { "type": "array", "items": item }, "closed": { "type": "boolean" }, "language": text }))
}

/// The thread for a model, a JSON object to a line, so that no message can pass for another's.
pub fn transcript(thread: &Thread, me: &str, name: impl Fn(&str) -> String) -> String {
    let skipped = thread.messages.len().saturating_sub(MOST_MESSAGES);
    let mut lines = String::new();
    for (_, message) in thread.messages.iter().enumerate().filter(|(index, _)| *index == 0 || *index > skipped) {
        let text = cut(&message.plain(|user| format!("{} ({})", name(user), key_of(user, me))), LONGEST_MESSAGE);
        let (from, time) = (key_of(&message.user, me), format!("{:.0}", message.ts.time()));
        let line = json!({ "ts": message.ts, "time": time, "from": from, "name": name(&message.user), "text": text });
        let _ = writeln!(lines, "{line}");
    }
    lines
}

pub fn prompt(transcript: &str, known: &[Ask], fence: &Fence) -> String {
    let known = known.iter().map(|ask| {
        let status = ask.resolution.map_or("open".to_owned(), |resolution| resolution.to_string());
        format!("{}\n", json!({ "key": ask.key, "summary": ask.summary, "waits_on": ask.waits_on, "status": status }))
    });
    let (known, transcript) = (fence.wrap(&known.collect::<String>()), fence.wrap(transcript));
    format!("{INSTRUCTIONS}\n\n{}\n\nKnown asks:\n{known}\n\nMessages:\n{transcript}", fence.notice())
}

#[derive(Default, Deserialize)]
pub struct Answer {
    items: Vec<Found>,
    closed: bool,
    language: String,
}

#[derive(Deserialize)]
struct Found {
    key: String,
    message: String,
    summary: String,
    assignees: Vec<String>,
    waits_on: Vec<String>,
    targets: Vec<String>,
    status: String,
}

/// The message that made the ask with this key.
pub fn message_of(key: &str) -> Option<Ts> {
    key.split('#').next()?.parse().ok()
}

/// All the thread's asks after an answer. A known one that the answer leaves out stays as it was, unless its message
/// has been deleted.
pub fn apply(answer: Answer, thread: &mut Thread, known: &[Ask], me: &str, site: &str) -> Vec<Ask> {
    let people: BTreeSet<_> =
        thread.messages.iter().flat_map(Message::users).chain([me]).map(|user| key_of(user, me)).collect();
    let among = |keys: Vec<String>| {
        let keys = keys.iter().map(|key| key.strip_prefix("slack:").map_or(key.clone(), |user| key_of(user, me)));
        // In a direct conversation, the other person may have yet to write.
        keys.filter(|key| people.contains(key) || Some(key) == thread.other.as_ref())
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect()
    };
    let links: BTreeSet<_> =
        thread.messages.iter().flat_map(Message::links).filter_map(|url| pull_request(&url)).collect();
    let named: BTreeSet<_> = answer.items.iter().map(|found| found.key.clone()).collect();
    let (mut asks, mut seen) = (known.to_vec(), BTreeSet::new());
    for found in answer.items {
        let written = found.message.parse().ok();
        // A model that forgets a key means the ask that the message is known for.
        let same = |ask: &Ask| ask.key == found.key || (message_of(&ask.key) == written && !named.contains(&ask.key));
        let index = known.iter().position(|ask| same(ask) && !seen.contains(&ask.key));
        let ts = index.map_or(written, |index| message_of(&known[index].key));
        let Some(message) = ts.and_then(|ts| thread.message(ts)).filter(|message| index.is_some() || !message.own)
        else {
            continue;
        };
        let ask = Ask {
            // The wording of a known ask is kept, since a change to it would count as news.
            summary: index.map_or_else(|| cut(&found.summary, LONGEST_SUMMARY), |index| known[index].summary.clone()),
            assignees: among(found.assignees),
            waits_on: among(found.waits_on),
            targets: found
                .targets
                .iter()
                .filter_map(|url| pull_request(url))
                .filter(|unit| links.contains(unit))
                .collect(),
            resolution: found.status.parse().ok(),
            ..new_ask(thread, message, &asks, me, site)
        };
        match index {
            Some(index) => {
                seen.insert(known[index].key.clone());
                asks[index] = Ask { key: known[index].key.clone(), ..ask };
            }
            None => asks.push(ask),
        }
    }
    for ask in asks.iter_mut().filter(|ask| message_of(&ask.key).and_then(|ts| thread.message(ts)).is_none()) {
        ask.resolution.get_or_insert(Resolution::Moot);
    }
    let asked_anew = asks[known.len()..].iter().any(Ask::is_open);
    let closed = answer.closed && asks.iter().all(|ask| !ask.is_open());
    thread.closed_at = thread.closed_at.filter(|_| !asked_anew).or(closed.then_some(thread.last().time()));
    thread.language = Some(cut(&answer.language, 16)).filter(|tag| !tag.is_empty());
    asks
}

/// The asks of a thread that no model could read: it goes to the user, so that nothing in it is lost.
pub fn unreadable(thread: &mut Thread, known: &[Ask], why: &str, me: &str, site: &str) -> Vec<Ask> {
    let mut asks = known.to_vec();
    if let Some(message) = thread.message(thread.last()).filter(|_| !known.iter().any(|ask| ask.waits_on(ME))) {
        let summary = cut(&format!("Read {}: its asks could not be extracted ({why})", thread.label), LONGEST_SUMMARY);
        asks.push(Ask {
            summary,
            requester: String::new(),
            waits_on: vec![ME.into()],
            ..new_ask(thread, message, known, me, site)
        });
        thread.closed_at = None;
    }
    asks
}

fn new_ask(thread: &Thread, message: &Message, others: &[Ask], me: &str, site: &str) -> Ask {
    let number = 1 + others.iter().filter(|ask| message_of(&ask.key) == Some(message.ts)).count();
    Ask {
        key: format!("{}#{number}", message.ts),
        url: Thread::permalink(site, &thread.channel, message.ts, message.parent),
        requester: if message.user.is_empty() { String::new() } else { key_of(&message.user, me) },
        links: message.links().collect(),
        asked_at: message.ts.time(),
        ..Ask::default()
    }
}

/// The unit of a pull request's URL.
fn pull_request(url: &str) -> Option<String> {
    static URL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^https?://[^/]+/([A-Za-z0-9_.-]+/[A-Za-z0-9_.-]+)/pull/([0-9]+)").expect("the pattern is valid")
    });
    URL.captures(url).map(|found| format!("github:{}#{}", &found[1], &found[2]))
}

#[cfg(test)]
mod tests {
    use super::super::thread::tests::{said, thread};
    use super::*;

    fn extract(thread: &mut Thread, known: &[Ask], items: &[Value]) -> Vec<Ask> {
        let items = items.iter().map(|given| {
            let mut item = json!({ "key": "", "message": "1.000000", "summary": "Review it", "assignees": [],
                "waits_on": ["me"], "targets": [], "status": "open" });
            item.as_object_mut().unwrap().extend(given.as_object().unwrap().clone());
            item
        });
        let answer = json!({ "items": items.collect::<Vec<_>>(), "closed": false, "language": "en" });
        apply(serde_json::from_value(answer).unwrap(), thread, known, "UME", "https://a.test/")
    }

    #[test]
    fn a_model_cannot_invent_a_person_a_target_or_a_message() {
        let mut read = thread(vec![said(1, "U1", "<@U2> see <https://github.com/acme/api/pull/3/files>")]);
        let targets = ["https://github.com/acme/api/pull/3", "https://github.com/acme/api/pull/4"];
        let found = json!({ "waits_on": ["slack:U2", "slack:U9", "slack:UME"], "targets": targets });
        let asks = extract(&mut read, &[], &[found, json!({ "message": "9.000000" })]);
        let [ask] = &asks[..] else { panic!("{asks:?}") };
        assert_eq!((&*ask.requester, &*ask.url), ("slack:U1", "https://a.test/archives/C1/p1000000"));
        assert_eq!(ask.waits_on, ["me", "slack:U2"]);
        assert_eq!(ask.targets, ["github:acme/api#3"]);
    }

    #[test]
    fn a_known_ask_survives_an_answer_that_forgets_it_or_its_key() {
        let mut read = thread(vec![said(1, "U1", "ask")]);
        let known = extract(&mut read, &[], &[json!({})]);
        assert_eq!(extract(&mut read, &known, &[]), known);
        assert_eq!(extract(&mut read, &known, &[json!({ "summary": "In other words" })]), known);
        let second = extract(&mut read, &known, &[json!({ "summary": "Also this" }), json!({ "key": "1.000000#1" })]);
        assert_eq!(second.iter().map(|ask| &*ask.key).collect::<Vec<_>>(), ["1.000000#1", "1.000000#2"]);
    }

    #[test]
    fn an_ask_whose_message_was_deleted_is_moot() {
        let known = extract(&mut thread(vec![said(1, "U1", "ask")]), &[], &[json!({})]);
        assert_eq!(extract(&mut thread(Vec::new()), &known, &[json!({})])[0].resolution, Some(Resolution::Moot));
    }

    #[test]
    fn only_a_new_ask_reopens_a_thread_that_was_closed_out() {
        let mut read = thread(vec![said(1, "U1", "thanks")]);
        read.closed_at = Some(read.root.time());
        extract(&mut read, &[], &[]);
        assert!(read.closed_at.is_some());
        extract(&mut read, &[], &[json!({})]);
        assert_eq!(read.closed_at, None);
    }
}
