//! The Web API methods that sluice calls. Like Slack, it answers most errors with HTTP 200 and `ok: false`.

use std::collections::BTreeMap;
use std::time::Instant;

use serde_json::{Value, json};

use super::{Channel, ME, Message, TOKEN, Workspace};
use crate::server::{Reply, Request};

const SITE: &str = "https://example-workspace.slack.com/";

type Answer = Result<Value, &'static str>;

struct Arguments(BTreeMap<String, String>);

impl Arguments {
    fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    fn number(&self, name: &str, default: usize) -> usize {
        self.get(name).parse().unwrap_or(default)
    }
}

pub(super) fn answer(workspace: &mut Workspace, request: &Request) -> Reply {
    let method = request.path.rsplit('/').next().unwrap_or_default();
    let mut arguments = request.query.clone();
    match request.json() {
        Value::Object(fields) => arguments.extend(
            fields.into_iter().map(|(name, value)| (name, value.as_str().map_or(value.to_string(), Into::into))),
        ),
        _ => arguments.extend(request.form()),
    }
    let arguments = &Arguments(arguments);
    if let Some(period) =
        workspace.low_limit.filter(|_| matches!(method, "conversations.history" | "conversations.replies"))
    {
        if workspace.last_call.get(method).is_some_and(|last| last.elapsed() < period) {
            return Reply::new(429, json!({ "ok": false, "error": "ratelimited" }))
                .header("retry-after", period.as_secs());
        }
        workspace.last_call.insert(method.to_owned(), Instant::now());
    }
    let answer = match method {
        _ if request.bearer() != Some(TOKEN) => Err("invalid_auth"),
        "auth.test" => Ok(json!({ "url": SITE, "team_id": "T0TEAM", "user": "me", "user_id": ME })),
        "users.info" => Ok(workspace.user(arguments.get("user"))),
        "users.conversations" => Ok(workspace.direct_conversations(arguments)),
        "search.messages" => Ok(workspace.search(arguments)),
        "conversations.history" => workspace.history(arguments),
        "conversations.replies" => workspace.replies(arguments),
        "conversations.members" => workspace.members(arguments),
        "conversations.open" => Ok(workspace.open(arguments.get("users"))),
        "chat.postMessage" => workspace.post(arguments),
        "chat.update" => workspace.update(arguments),
        "chat.delete" => workspace.delete(arguments),
        "reactions.add" => workspace.react(arguments),
        _ => Err("unknown_method"),
    };
    let mut body = answer.unwrap_or_else(|error| json!({ "error": error }));
    body["ok"] = body.get("error").is_none().into();
    Reply::new(200, body)
}

/// One page of a list, under `field`. A cursor is the number of entries passed.
fn page(field: &str, all: Vec<Value>, arguments: &Arguments, most: usize) -> Value {
    let (from, size) = (arguments.number("cursor", 0), arguments.number("limit", 100).min(most));
    let more = from + size < all.len();
    let next_cursor = if more { (from + size).to_string() } else { String::new() };
    let entries: Vec<_> = all.into_iter().skip(from).take(size).collect();
    json!({ field: entries, "has_more": more, "response_metadata": { "next_cursor": next_cursor } })
}

impl Workspace {
    fn channel(&mut self, arguments: &Arguments) -> Result<&mut Channel, &'static str> {
        self.channels.get_mut(arguments.get("channel")).ok_or("channel_not_found")
    }

    fn user(&self, id: &str) -> Value {
        let name = id.strip_prefix("U0").unwrap_or(id).to_lowercase();
        let profile = json!({ "display_name": name, "real_name": name });
        json!({ "user": { "id": id, "name": name, "is_bot": self.bots.contains(id), "profile": profile } })
    }

    fn direct_conversations(&self, arguments: &Arguments) -> Value {
        let listed = self.channels.iter().filter_map(|(id, channel)| match &id[..1] {
            "D" => Some(json!({ "id": id, "is_im": true, "user": channel.members.last() })),
            "G" => Some(json!({ "id": id, "is_im": false, "is_mpim": true, "name": channel.name })),
            _ => None,
        });
        page("channels", listed.collect(), arguments, self.page_size.unwrap_or(999))
    }

    fn search(&self, arguments: &Arguments) -> Value {
        let query = arguments.get("query");
        let matches = |message: &&Message| match query.strip_prefix("from:<@") {
            _ if self.search_lags => false,
            Some(user) => user.strip_suffix('>') == Some(&message.user),
            None if query == "is:dm" => !message.channel.starts_with('C'),
            None => message.text.contains(query),
        };
        let mut found: Vec<_> =
            self.channels.values().flat_map(|channel| channel.messages.values()).filter(matches).collect();
        found.sort_by(|one, other| other.ts.cmp(&one.ts));
        let (count, number, total) = (arguments.number("count", 20).min(100), arguments.number("page", 1), found.len());
        let shown = found.into_iter().skip((number - 1) * count).take(count).map(|message| {
            let Message { channel: id, ts, user, text, .. } = message;
            let thread =
                message.thread.as_ref().map(|thread| format!("?thread_ts={thread}&cid={id}")).unwrap_or_default();
            let (name, is_im, is_mpim) = (&self.channels[id].name, id.starts_with('D'), id.starts_with('G'));
            json!({
                "type": "message", "ts": ts, "user": user, "text": text,
                "channel": { "id": id, "name": name, "is_im": is_im, "is_mpim": is_mpim },
                "permalink": format!("{SITE}archives/{id}/p{}{thread}", ts.replace('.', "")),
            })
        });
        let paging = json!({ "count": count, "total": total, "page": number, "pages": total.div_ceil(count) });
        json!({ "messages": { "matches": shown.collect::<Vec<_>>(), "total": total, "paging": paging } })
    }

    fn history(&self, arguments: &Arguments) -> Answer {
        let channel = self.channels.get(arguments.get("channel")).ok_or("channel_not_found")?;
        let newest_first = channel.messages.values().rev().filter(|message| message.thread.is_none());
        Ok(self.listing(channel, newest_first.filter(|message| *message.ts > *arguments.get("oldest")), arguments))
    }

    fn replies(&self, arguments: &Arguments) -> Answer {
        let channel = self.channels.get(arguments.get("channel")).ok_or("channel_not_found")?;
        let parent = channel.messages.get(arguments.get("ts")).ok_or("thread_not_found")?;
        let replies = channel.messages.values().filter(|message| message.thread.as_ref() == Some(&parent.ts));
        let replies = replies.filter(|message| *message.ts > *arguments.get("oldest"));
        Ok(self.listing(channel, [parent].into_iter().chain(replies), arguments))
    }

    fn listing<'a>(
        &self,
        channel: &Channel,
        messages: impl Iterator<Item = &'a Message>,
        arguments: &Arguments,
    ) -> Value {
        let shown = messages.map(|message| {
            let mut shown = json!({ "type": "message", "ts": message.ts, "user": message.user, "text": message.text });
            if let Some(thread) = &message.thread {
                shown["thread_ts"] = json!(thread);
            } else if let Some(last) =
                channel.messages.values().rfind(|reply| reply.thread.as_ref() == Some(&message.ts))
            {
                (shown["thread_ts"], shown["latest_reply"]) = (json!(message.ts), json!(last.ts));
            }
            if message.posted || self.bots.contains(&message.user) {
                shown["bot_id"] = json!("B0APP");
            }
            if !message.metadata.is_null() && arguments.get("include_all_metadata") == "true" {
                shown["metadata"] = message.metadata.clone();
            }
            if !message.reactions.is_empty() {
                let reactions = message.reactions.iter();
                shown["reactions"] =
                    reactions.map(|(name, user)| json!({ "name": name, "users": [user], "count": 1 })).collect();
            }
            shown
        });
        page("messages", shown.collect(), arguments, self.low_limit.map(|_| 15).or(self.page_size).unwrap_or(999))
    }

    fn members(&mut self, arguments: &Arguments) -> Answer {
        let members = self.channel(arguments)?.members.iter().map(|member| json!(member)).collect();
        Ok(page("members", members, arguments, self.page_size.unwrap_or(999)))
    }

    fn open(&mut self, user: &str) -> Value {
        let members = vec![ME.to_owned(), user.to_owned()];
        let known = self.channels.iter().find(|(id, channel)| id.starts_with('D') && channel.members == members);
        let id = known.map_or_else(|| user.replacen('U', "D", 1), |(id, _)| id.clone());
        self.channels.entry(id.clone()).or_insert(Channel { members, ..Channel::default() });
        json!({ "channel": { "id": id } })
    }

    fn post(&mut self, arguments: &Arguments) -> Answer {
        let channel = self.channel(arguments)?;
        if channel.archived {
            return Err("is_archived");
        }
        if arguments.get("text").is_empty() {
            return Err("no_text");
        }
        let link = |word: &str| if word.starts_with("https://") { format!("<{word}>") } else { word.to_owned() };
        let message = Message {
            channel: arguments.get("channel").to_owned(),
            // A reply to a message that is gone lands in the channel itself.
            thread: channel.messages.get(arguments.get("thread_ts")).map(|parent| parent.ts.clone()),
            user: ME.to_owned(),
            text: arguments.get("text").split(' ').map(link).collect::<Vec<_>>().join(" "),
            metadata: serde_json::from_str(arguments.get("metadata"))
                .ok()
                .filter(|_| !self.drops_metadata)
                .unwrap_or_default(),
            posted: true,
            ..Message::default()
        };
        Ok(json!({ "channel": arguments.get("channel"), "ts": self.add(message, self.now()) }))
    }

    fn update(&mut self, arguments: &Arguments) -> Answer {
        let message = self.channel(arguments)?.messages.get_mut(arguments.get("ts")).ok_or("message_not_found")?;
        if message.user != ME {
            return Err("cant_update_message");
        }
        message.text = arguments.get("text").to_owned();
        Ok(json!({ "channel": message.channel, "ts": message.ts }))
    }

    fn delete(&mut self, arguments: &Arguments) -> Answer {
        let (messages, ts) = (&mut self.channel(arguments)?.messages, arguments.get("ts"));
        if messages.get(ts).ok_or("message_not_found")?.user != ME {
            return Err("cant_delete_message");
        }
        messages.remove(ts);
        Ok(json!({ "channel": arguments.get("channel"), "ts": ts }))
    }

    fn react(&mut self, arguments: &Arguments) -> Answer {
        let message =
            self.channel(arguments)?.messages.get_mut(arguments.get("timestamp")).ok_or("message_not_found")?;
        let reaction = (arguments.get("name").to_owned(), ME.to_owned());
        if message.reactions.contains(&reaction) {
            return Err("already_reacted");
        }
        message.reactions.push(reaction);
        Ok(json!({}))
    }
}
