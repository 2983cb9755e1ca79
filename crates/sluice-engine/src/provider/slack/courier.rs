//! Posts to Slack, and looks for a post whose reply was lost.

use anyhow::{Context, Result};
use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use serde::de::IgnoredAny;
use serde_json::json;
use sluice_core::draft::delivery::{Sent, Sighting};
use sluice_core::draft::{Post, Receipt, text};
use sluice_core::slack::{self as model, Conversation, Message, Reading, Thread, Ts};
use sluice_core::workflow::step::Delivery;

use super::client::{Client, Failure};
use super::wire::{MARKER_EVENT, Opened, Posted};
use super::{absorb, outlet};
use crate::outbox::outlet::{Courier, Inspection};
use crate::store::{Store, drafts, slack};
use crate::world::World;

/// How long before its first request a post is looked for, in case no reply gave Slack's clock.
const MARGIN: SignedDuration = SignedDuration::from_hours(24);

pub struct SlackCourier {
    world: World,
    store: Store,
    client: Client,
}

impl SlackCourier {
    pub async fn connect(world: &World) -> Result<Self> {
        let store = Store::open(&world.home)?;
        let account = slack::account(store.read())?;
        Ok(Self { client: Client::connect(world, account).await?, store, world: world.clone() })
    }

    /// The conversation that a post goes to, and the message that it hangs from or acts on.
    async fn address(&mut self, post: &Post) -> Result<(String, Option<Ts>), Failure> {
        let Some(person) = &post.direct else {
            let channel = model::place(&post.unit).map_or("", |(channel, _)| channel);
            return Ok((channel.to_owned(), post.message.as_ref().and_then(|ts| ts.parse().ok())));
        };
        let opened: Opened =
            self.client.call("conversations.open", &[("users", person.trim_start_matches("slack:"))]).await?;
        Ok((opened.channel.id, None))
    }

    /// Every message after `oldest`. Where Slack allows one page a minute, it waits for the next.
    async fn since(&mut self, channel: &str, parent: Option<Ts>, oldest: Ts) -> Result<Vec<Message>, Failure> {
        let mut reading = Reading { oldest, ..Reading::default() };
        loop {
            let before = reading.cursor.clone();
            match self.client.read(channel, parent, &mut reading).await {
                Ok(()) => return Ok(reading.messages),
                Err(Failure::Limited { until, .. }) if reading.cursor != before && self.is_soon(until) => {
                    tokio::time::sleep(self.world.now().duration_until(until).try_into().unwrap_or_default()).await;
                    self.client.account.limits.clear();
                }
                Err(failure) => return Err(failure),
            }
        }
    }

    fn is_soon(&self, time: Timestamp) -> bool {
        self.world.now().duration_until(time) <= SignedDuration::from_secs(90)
    }

    fn receipt(&self, channel: &str, ts: Ts, parent: Option<Ts>) -> Receipt {
        let url = Thread::permalink(&self.client.account.site, channel, ts, parent);
        Receipt { id: format!("{channel}/{ts}"), url, opened: None }
    }

    async fn request(&mut self, post: &Post, marker: &str) -> Result<Receipt, Failure> {
        let (channel, ts) = self.address(post).await.map_err(|failure| match failure {
            // Opening a conversation posts nothing, whatever became of it.
            Failure::Unknown { cause, .. } => Failure::Unreached(cause),
            failure => failure,
        })?;
        let (words, at) = (&text::for_slack(&post.text), &ts.map(String::from).unwrap_or_default());
        let (method, arguments, done_already): (_, &[(&str, &str)], &[&str]) = match post.delivery {
            Delivery::Reaction => {
                let name = post.reaction.as_deref().unwrap_or_default();
                ("reactions.add", &[("channel", &channel), ("timestamp", at), ("name", name)], &["already_reacted"])
            }
            // Unlike a new message, an edit is parsed for names unless it says otherwise.
            Delivery::Edit => {
                ("chat.update", &[("channel", &channel), ("ts", at), ("text", words), ("parse", "none")], &[])
            }
            Delivery::Delete => ("chat.delete", &[("channel", &channel), ("ts", at)], &["message_not_found"]),
            _ => {
                let metadata = json!({ "event_type": MARKER_EVENT, "event_payload": { "marker": marker } }).to_string();
                let arguments = [
                    ("channel", &*channel),
                    ("thread_ts", at),
                    ("text", words),
                    ("metadata", &metadata),
                    ("unfurl_links", "false"),
                    ("unfurl_media", "false"),
                ];
                let posted: Posted = self.client.call("chat.postMessage", &arguments).await?;
                return Ok(self.receipt(&channel, posted.ts, ts));
            }
        };
        match self.client.call::<IgnoredAny>(method, arguments).await {
            Err(failure) if !failure.is(done_already) => Err(failure),
            _ => Ok(self.receipt(&channel, ts.unwrap_or_default(), None)),
        }
    }
}

#[async_trait]
impl Courier for SlackCourier {
    fn now(&self) -> Timestamp {
        self.client.clock.now()
    }

    async fn inspect(&mut self, post: &Post) -> Result<Inspection> {
        let Some(head) = post.head.as_ref().and_then(|head| head.parse().ok()) else {
            return Ok(Inspection::Present { head: None });
        };
        let thread = slack::outline(self.store.read(), &post.unit)?.context("sluice has not read the thread")?;
        let root = (thread.conversation == Conversation::Channel).then_some(thread.root);
        let parent = root.or_else(|| post.message.as_ref()?.parse().ok());
        let mut later = match self.since(&thread.channel, parent, head).await {
            Err(failure) if failure.is(&["thread_not_found"]) => {
                return Ok(Inspection::Gone("the thread was deleted".into()));
            }
            // The request itself will be refused, and then the draft waits for a person.
            Err(failure) if failure.is(&["channel_not_found", "not_in_channel"]) => Vec::new(),
            read => read.map_err(Failure::into_error)?,
        };
        absorb::attribute(self.store.read(), &self.client.account.me, &thread.channel, root, &mut later)?;
        let newest = later.iter().rfind(|message| message.ts > head && message.is_by_a_person());
        Ok(Inspection::Present { head: newest.map(|message| message.ts.to_string()) })
    }

    async fn send(&mut self, post: &Post, marker: &str) -> Sent {
        if let Some(reason) = outlet::forbidden(&self.world.config.workflows.slack, post) {
            return Sent::Refused(reason);
        }
        let failure = match self.request(post, marker).await {
            Ok(receipt) => return Sent::Posted(receipt),
            Err(failure) => failure,
        };
        let reason = failure.to_string();
        match failure {
            Failure::Limited { until, .. } => Sent::Later { reason, until: Some(until) },
            Failure::Unreached(_) => Sent::Later { reason, until: None },
            Failure::Refused { .. } => Sent::Refused(reason),
            Failure::Unknown { .. } => Sent::Unknown(reason),
        }
    }

    async fn find(&mut self, post: &Post, marker: &str, since: Timestamp) -> Result<Sighting> {
        let (channel, parent) = self.address(post).await.map_err(Failure::into_error)?;
        let mut mine = match self.since(&channel, parent, Ts::at(since).minus(MARGIN)).await {
            Err(failure) if failure.is(&["thread_not_found"]) => {
                return Ok(Sighting::Unsure("its thread is gone".into()));
            }
            read => read.map_err(Failure::into_error)?,
        };
        // An earlier draft may have said the very same.
        let earlier = drafts::posted_in_slack(self.store.read(), &channel)?.into_iter();
        let earlier = earlier.filter(|draft| draft.post.delivery == Delivery::Message);
        let taken: std::collections::HashSet<_> =
            earlier.filter_map(|draft| Some(draft.progress.receipt?.id)).collect();
        let receipt = |ts| self.receipt(&channel, ts, parent);
        mine.retain(|message| message.user == self.client.account.me && !taken.contains(&receipt(message.ts).id));
        Ok(model::sighting(&mine, marker, &text::for_slack(&post.text), since, receipt))
    }
}
