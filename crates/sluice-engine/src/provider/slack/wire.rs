//! The parts of Slack's replies that sluice reads. A list that is missing is an error, never an empty one.

use serde::Deserialize;
use serde_json::Value;
use sluice_core::slack::{self, Conversation, Ts};

use crate::secrets;

/// The `event_type` of the metadata that carries a draft's marker.
pub const MARKER_EVENT: &str = "sluice_draft";

#[derive(Deserialize)]
pub struct Identity {
    pub url: String,
    pub team_id: String,
    pub user_id: String,
}

#[derive(Deserialize)]
pub struct Page<T> {
    #[serde(alias = "messages", alias = "channels", alias = "members")]
    pub entries: Vec<T>,
    #[serde(default)]
    has_more: bool,
    response_metadata: Option<Next>,
}

#[derive(Deserialize)]
struct Next {
    next_cursor: Option<String>,
}

impl<T> Page<T> {
    /// Empty on the last page. `None` if there is more, and no way to ask for it.
    pub fn cursor(&self) -> Option<String> {
        let cursor = self.response_metadata.as_ref().and_then(|next| next.next_cursor.clone()).unwrap_or_default();
        (!cursor.is_empty() || !self.has_more).then_some(cursor)
    }
}

#[derive(Deserialize)]
pub struct Message {
    ts: Ts,
    thread_ts: Option<Ts>,
    latest_reply: Option<Ts>,
    user: Option<String>,
    text: Option<String>,
    subtype: Option<String>,
    bot_id: Option<String>,
    #[serde(default)]
    metadata: Value,
    #[serde(default)]
    reactions: Vec<Reaction>,
}

#[derive(Deserialize)]
struct Reaction {
    name: String,
    #[serde(default)]
    users: Vec<String>,
}

impl Message {
    /// `None` for a join, a change of topic, the stub of a deleted message and the like. `bot` is a guess until its
    /// author is looked up: a person who posts through an app has a `bot_id` too.
    pub fn said(self, me: &str) -> Option<slack::Message> {
        let is_bot_message = match self.subtype.as_deref() {
            None | Some("thread_broadcast" | "file_share" | "me_message") => false,
            Some("bot_message") => true,
            Some(_) => return None,
        };
        let user = self.user.unwrap_or_default();
        let marker =
            self.metadata["event_payload"]["marker"].as_str().filter(|_| self.metadata["event_type"] == MARKER_EVENT);
        let is_check = |reaction: &Reaction| {
            matches!(&*reaction.name, "white_check_mark" | "heavy_check_mark" | "ballot_box_with_check")
        };
        Some(slack::Message {
            ts: self.ts,
            parent: self.thread_ts.filter(|parent| *parent != self.ts),
            latest_reply: self.latest_reply,
            text: secrets::mask(&self.text.unwrap_or_default()).into_owned(),
            bot: user != me && (is_bot_message || user.is_empty() || self.bot_id.is_some()),
            marker: marker.map(str::to_owned),
            own: false,
            checked_by: self.reactions.into_iter().filter(is_check).flat_map(|reaction| reaction.users).collect(),
            user,
        })
    }
}

#[derive(Deserialize)]
pub struct Channel {
    pub id: String,
    name: Option<String>,
    user: Option<String>,
    #[serde(default)]
    is_im: bool,
    #[serde(default)]
    is_mpim: bool,
}

impl Channel {
    pub fn conversation(&self) -> Conversation {
        match () {
            () if self.is_im || self.id.starts_with('D') => Conversation::Dm,
            () if self.is_mpim => Conversation::Group,
            () => Conversation::Channel,
        }
    }

    /// A channel's name, or the id of the other person in a direct conversation.
    pub fn name(&self) -> &str {
        self.user.as_ref().or(self.name.as_ref()).unwrap_or(&self.id)
    }
}

#[derive(Deserialize)]
pub struct Search {
    pub messages: Matches,
}

#[derive(Deserialize)]
pub struct Matches {
    pub matches: Vec<Match>,
    pub paging: Paging,
}

#[derive(Deserialize)]
pub struct Paging {
    pub pages: u32,
}

#[derive(Deserialize)]
pub struct Match {
    pub ts: Ts,
    pub channel: Channel,
    #[serde(default)]
    permalink: String,
}

impl Match {
    /// A match tells its thread only through its address.
    pub fn parent(&self) -> Option<Ts> {
        slack::linked(&self.permalink)?.2
    }
}

#[derive(Deserialize)]
pub struct UserInfo {
    pub user: User,
}

#[derive(Deserialize)]
pub struct User {
    name: String,
    #[serde(default)]
    pub is_bot: bool,
    #[serde(default)]
    profile: Value,
}

impl User {
    pub fn name(&self) -> &str {
        let chosen = ["display_name", "real_name"].into_iter().filter_map(|field| self.profile[field].as_str());
        chosen.into_iter().find(|name| !name.is_empty()).unwrap_or(&self.name)
    }
}

#[derive(Deserialize)]
pub struct Opened {
    pub channel: Channel,
}

#[derive(Deserialize)]
pub struct Posted {
    pub ts: Ts,
}
