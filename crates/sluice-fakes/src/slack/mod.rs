//! A fake Slack workspace, and the controls with which a test plays the other people in it.

mod api;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::server::Server;

/// The one token that the fake takes, and whose it is.
pub const TOKEN: &str = "xoxp-0000-made-up-for-the-fake";
pub const ME: &str = "U0ME";

pub struct Slack {
    pub server: Server,
    workspace: Arc<Mutex<Workspace>>,
}

#[derive(Default)]
pub struct Workspace {
    /// By id. An id that starts with `D` is a direct conversation, and one with `G` a group.
    pub channels: BTreeMap<String, Channel>,
    /// Users who are apps.
    pub bots: BTreeSet<String>,
    /// Reads give 15 messages, and each method may be called once in this time, as for a distributed app.
    pub low_limit: Option<Duration>,
    /// The most messages on a page, whatever was asked for.
    pub page_size: Option<usize>,
    /// Posts lose their metadata, as they may with a user token.
    pub drops_metadata: bool,
    /// Search finds nothing, as when its index lags.
    pub search_lags: bool,
    /// How far its clock is ahead of this machine's.
    pub skew: SignedDuration,
    last_call: BTreeMap<String, Instant>,
    taken: BTreeSet<i64>,
}

#[derive(Default)]
pub struct Channel {
    pub name: String,
    pub members: Vec<String>,
    pub archived: bool,
    /// By timestamp, replies included.
    pub messages: BTreeMap<String, Message>,
}

#[derive(Debug, Clone, Default)]
pub struct Message {
    pub channel: String,
    pub ts: String,
    /// The parent's timestamp, for a reply.
    pub thread: Option<String>,
    pub user: String,
    pub text: String,
    /// Each emoji's name and who put it there.
    pub reactions: Vec<(String, String)>,
    pub metadata: Value,
    /// It came through `chat.postMessage`.
    pub posted: bool,
}

impl Slack {
    pub fn start() -> Self {
        let workspace = Arc::new(Mutex::new(Workspace::default()));
        let served = workspace.clone();
        let server = Server::start(move |request| {
            let mut workspace = served.lock().unwrap();
            api::answer(&mut workspace, request).dated(workspace.now())
        });
        Self { server, workspace }
    }

    /// For `plugins.slack.api_url`.
    pub fn api_url(&self) -> String {
        format!("{}/api", self.server.url())
    }

    pub fn workspace(&self) -> MutexGuard<'_, Workspace> {
        self.workspace.lock().unwrap()
    }

    /// Adds a conversation of the user and these others.
    pub fn channel(&self, id: &str, name: &str, others: &[&str]) {
        let members = [ME].iter().chain(others).map(|user| (*user).to_owned()).collect();
        self.workspace()
            .channels
            .insert(id.to_owned(), Channel { name: name.to_owned(), members, ..Channel::default() });
    }

    /// Writes a message outside any thread, and returns its timestamp.
    pub fn say(&self, channel: &str, user: &str, text: &str) -> String {
        let now = self.workspace().now();
        self.write(channel, None, user, text, now)
    }

    pub fn reply(&self, channel: &str, thread: &str, user: &str, text: &str) -> String {
        let now = self.workspace().now();
        self.write(channel, Some(thread), user, text, now)
    }

    pub fn write(&self, channel: &str, thread: Option<&str>, user: &str, text: &str, at: Timestamp) -> String {
        let (channel, thread) = (channel.to_owned(), thread.map(str::to_owned));
        self.workspace()
            .add(Message { channel, thread, user: user.into(), text: text.into(), ..Message::default() }, at)
    }

    pub fn react(&self, channel: &str, ts: &str, user: &str, emoji: &str) {
        self.workspace().message(channel, ts).expect("a message").reactions.push((emoji.to_owned(), user.to_owned()));
    }

    pub fn delete(&self, channel: &str, ts: &str) {
        self.workspace().channels.get_mut(channel).expect("a channel").messages.remove(ts);
    }

    /// The messages that came through the API and are still there, oldest first.
    pub fn posts(&self) -> Vec<Message> {
        let workspace = self.workspace();
        let messages = workspace.channels.values().flat_map(|channel| channel.messages.values());
        let mut posts: Vec<_> = messages.filter(|message| message.posted).cloned().collect();
        posts.sort_by(|one, other| one.ts.cmp(&other.ts));
        posts
    }
}

impl Workspace {
    pub fn message(&mut self, channel: &str, ts: &str) -> Option<&mut Message> {
        self.channels.get_mut(channel)?.messages.get_mut(ts)
    }

    fn now(&self) -> Timestamp {
        Timestamp::now() + self.skew
    }

    fn add(&mut self, message: Message, at: Timestamp) -> String {
        let micros = (at.as_microsecond()..).find(|micros| self.taken.insert(*micros)).unwrap();
        let ts = format!("{}.{:06}", micros / 1_000_000, micros % 1_000_000);
        let channel = self.channels.get_mut(&message.channel).expect("a channel");
        channel.messages.insert(ts.clone(), Message { ts: ts.clone(), ..message });
        ts
    }
}
