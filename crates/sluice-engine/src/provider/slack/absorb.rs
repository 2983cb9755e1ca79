//! Stores a complete read of one list: its messages in their units, an event for each that is news, and the position.

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::Connection;
use sluice_core::draft::text;
use sluice_core::slack::{BREAK, Conversation, Message, Reading, Thread, Ts, Watch};
use sluice_core::workflow::step::Delivery;

use crate::store::events::{self, NewEvent};
use crate::store::slack::{self, Account, User};
use crate::store::{drafts, items};
use crate::world::Scene;

/// Notes that a list has a message. `new` is its watch if it has none yet.
pub fn hear(db: &Connection, new: Watch, ts: Ts) -> Result<()> {
    let past = new.past;
    let mut watch = slack::get(db, &new.key())?.unwrap_or(new);
    // Another search may find where the thread came to concern the user earlier.
    if watch.read_at.is_none() {
        watch.past = watch.past.min(past);
    }
    watch.hear(ts);
    slack::put(db, &watch.key(), &watch)
}

/// Says of each message whether a bot wrote it, and whether sluice did. The user's name alone proves neither.
///
/// `root` is that of their thread, if it is in a channel and so a unit by itself.
pub fn attribute(db: &Connection, me: &str, channel: &str, root: Option<Ts>, messages: &mut [Message]) -> Result<()> {
    let mut posted = match root {
        _ if messages.iter().all(|message| message.user != me) => Vec::new(),
        Some(root) => drafts::posted_on(db, &format!("slack:{channel}/{root}"))?,
        None => drafts::posted_in_slack(db, channel)?,
    };
    posted.retain(|draft| draft.post.delivery == Delivery::Message);
    let (sent, doubtful): (Vec<_>, Vec<_>) = posted.iter().partition(|draft| draft.progress.receipt.is_some());
    let receipts: std::collections::HashSet<_> =
        sent.iter().flat_map(|draft| &draft.progress.receipt).map(|r| &r.id).collect();
    for message in messages {
        if message.user != me {
            message.bot = slack::get::<User>(db, &message.user)?.map_or(message.bot, |user| user.bot);
            continue;
        }
        let is_in_doubt = doubtful.iter().any(|draft| {
            let since = draft.progress.doubt_since.unwrap_or_default();
            message.may_be(&text::for_slack(&draft.post.text), since)
        });
        message.own =
            message.marker.is_some() || receipts.contains(&format!("{channel}/{}", message.ts)) || is_in_doubt;
    }
    Ok(())
}

/// True if a unit changed.
pub fn absorb(
    scene: Scene,
    account: &Account,
    mut watch: Watch,
    mut reading: Reading,
    read_at: Timestamp,
) -> Result<bool> {
    let (db, before) = (scene.db, scene.db.total_changes());
    let root = watch.parent.filter(|_| watch.conversation == Conversation::Channel);
    attribute(db, &account.me, &watch.channel, root, &mut reading.messages)?;
    let Reading { oldest, whole, messages, .. } = reading;
    let newest = messages.last().map(|message| message.ts).unwrap_or_default();
    let hanging: Vec<_> = messages.iter().filter_map(|message| Some((message.ts, message.latest_reply?))).collect();
    let list = List { scene, account, watch: &watch };
    let unit = match watch.parent {
        Some(parent) => {
            let home = slack::thread_at(db, &watch.channel, parent)?;
            let home = home.filter(|thread| thread.root == parent || thread.message(parent).is_some());
            let is_early = |own: Watch| own.position < parent && own.wanted;
            if home.is_none() && slack::get(db, &watch.channel)?.is_some_and(is_early) {
                // Its parent has yet to be read, and decides which unit it belongs to.
                return Ok(false);
            }
            let covers = |message: &Message| whole && (message.ts == parent || message.parent == Some(parent));
            match home {
                None if messages.is_empty() => None,
                home => Some(list.fill(home.map_or_else(|| list.begin(parent), Ok)?, messages, covers)?),
            }
        }
        None => list.spread(messages, |message| whole && message.parent.is_none() && message.ts > oldest)?,
    };
    let changed = db.total_changes() != before;
    for (parent, latest) in hanging.into_iter().filter(|_| watch.parent.is_none()) {
        let Watch { channel, conversation, name, past, .. } = watch.clone();
        hear(db, Watch { channel, parent: Some(parent), conversation, name, past, ..Watch::default() }, latest)?;
    }
    if let Some(thread) = &unit {
        let own = thread.messages.iter().filter(|message| message.parent == watch.parent);
        (watch.unit, watch.size) = (Some(thread.unit()), own.count());
    }
    (watch.position, watch.wanted, watch.read_at) = (watch.position.max(newest), false, Some(read_at));
    watch.failures = 0;
    watch.read_whole_at = whole.then_some(read_at).or(watch.read_whole_at);
    slack::put(db, &watch.key(), &watch)?;
    Ok(changed)
}

struct List<'a> {
    scene: Scene<'a>,
    account: &'a Account,
    watch: &'a Watch,
}

impl List<'_> {
    /// Deals a direct conversation's own messages out to its units, and returns the last of those.
    fn spread(&self, mut messages: Vec<Message>, covers: impl Fn(&Message) -> bool) -> Result<Option<Thread>> {
        let (db, position) = (self.scene.db, self.watch.position);
        // A reply that was also sent to the conversation is read with its thread.
        messages.retain(|message| message.parent.is_none());
        let new = messages.split_off(messages.partition_point(|message| message.ts <= position));
        let last = self.watch.unit.as_ref().map(|unit| slack::thread(db, unit)).transpose()?.flatten();
        let mut last = last.map(|thread| self.fill(thread, messages, covers)).transpose()?;
        for stretch in new.chunk_by(|one, next| next.ts.minus(BREAK) < one.ts) {
            let first = stretch[0].ts;
            let thread = match last {
                Some(thread) if !thread.ends_before(first, &items::of_unit(db, &thread.unit())?) => thread,
                _ => self.begin(first)?,
            };
            last = Some(self.fill(thread, stretch.to_vec(), |_| false)?);
        }
        Ok(last)
    }

    fn begin(&self, root: Ts) -> Result<Thread> {
        let Watch { channel, conversation, name, .. } = self.watch;
        let new = Thread { channel: channel.clone(), root, conversation: *conversation, ..Thread::default() };
        let other = (*conversation == Conversation::Dm).then(|| format!("slack:{name}"));
        Ok(slack::thread(self.scene.db, &new.unit())?.unwrap_or(Thread { other, ..new }))
    }

    fn fill(&self, mut thread: Thread, read: Vec<Message>, covers: impl Fn(&Message) -> bool) -> Result<Thread> {
        let (Self { scene, account, watch }, unit) = (self, &thread.unit());
        thread.label = match watch.conversation {
            Conversation::Channel => format!("#{}", watch.name),
            Conversation::Dm => format!("@{}", super::name(scene.db, &watch.name)),
            // Slack names a group `mpdm-a--b--c-1`.
            Conversation::Group => watch.name.trim_start_matches("mpdm-").trim_end_matches("-1").replace("--", ", "),
        };
        for message in thread.absorb(read, covers, watch.past, &account.me, &items::of_unit(scene.db, unit)?) {
            let (key, data) = (&message.ts.to_string(), &message.plain(|user| super::name(scene.db, user)));
            events::record(scene.db, NewEvent { kind: "message", unit, key, data, chain: &[] }, scene.now)?;
        }
        super::report(*scene, &thread, None)?;
        Ok(thread)
    }
}
