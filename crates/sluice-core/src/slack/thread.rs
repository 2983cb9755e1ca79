//! The unit of the `slack` provider. In a channel it is a thread. People answer a direct message with the next one, so
//! there it is a stretch of the conversation, with the threads that hang from it.

use std::collections::BTreeMap;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use super::message::{Message, Ts, key_of};
use crate::digest::Digest;
use crate::task::item::{Ask, Item, ME};
use crate::task::link::{Link, LinkKind, Signal};
use crate::workflow::facts::{Facts, slack, unit};
use crate::working_time;

/// The silence after which a direct conversation with nothing open starts a new unit.
pub const BREAK: SignedDuration = SignedDuration::from_hours(12);
const REPLIED_LONG_AGO: SignedDuration = SignedDuration::from_hours(3 * 24);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Conversation {
    #[default]
    Channel,
    Dm,
    Group,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Thread {
    pub channel: String,
    /// Its first message.
    pub root: Ts,
    pub conversation: Conversation,
    /// The conversation for people: `#ops`, `@name`.
    pub label: String,
    /// In a direct conversation, the key of the other person.
    pub other: Option<String>,
    /// Oldest first.
    pub messages: Vec<Message>,
    pub closed_at: Option<Timestamp>,
    pub language: Option<String>,
    /// Something was written since its items were extracted.
    pub unread: bool,
    /// They have been, at least once.
    pub extracted: bool,
    pub failed_extractions: u32,
}

/// The conversation and the first message in a unit's id or key, `slack:C0123/1700000000.000100`.
pub fn place(unit: &str) -> Option<(&str, Ts)> {
    let (channel, root) = unit.strip_prefix("slack:").unwrap_or(unit).split_once('/')?;
    Some((channel, root.parse().ok()?))
}

impl Thread {
    pub fn unit(&self) -> String {
        format!("slack:{}/{}", self.channel, self.root)
    }

    /// The last message that sluice did not post.
    pub fn last(&self) -> Ts {
        self.messages.iter().rfind(|message| !message.own).map_or(self.root, |message| message.ts)
    }

    pub fn message(&self, ts: Ts) -> Option<&Message> {
        self.messages.binary_search_by_key(&ts, |message| message.ts).ok().map(|index| &self.messages[index])
    }

    /// The `thread_ts` of an answer to a message.
    pub fn parent_for(&self, message: &Message) -> Option<Ts> {
        if self.conversation == Conversation::Channel { Some(self.root) } else { message.parent }
    }

    /// Whether a direct message belongs to the next unit.
    pub fn ends_before(&self, ts: Ts, items: &[Item]) -> bool {
        let settled = !self.unread && items.iter().all(|item| !item.ask.is_open());
        settled && ts > self.last() && (self.closed_at.is_some() || ts.minus(BREAK) >= self.last())
    }

    /// Takes in a complete read of the messages that `covers` accepts; one that is missing from it was deleted.
    /// Returns the news: the messages after `past` that were not known and that sluice did not post.
    pub fn absorb(
        &mut self,
        read: Vec<Message>,
        covers: impl Fn(&Message) -> bool,
        past: Ts,
        me: &str,
        items: &[Item],
    ) -> Vec<Message> {
        let mut known: BTreeMap<_, _> = self.messages.drain(..).map(|message| (message.ts, message)).collect();
        let mut news = Vec::new();
        // What sluice posts can settle an ask of the user, but it makes none. A bot's message matters if it is to them.
        let owes = items.iter().any(|item| item.ask.waits_on(ME));
        let matters = |message: &Message| match message.own {
            true => owes,
            false => !message.bot || message.users().any(|user| user == me),
        };
        for mut message in read {
            let before = known.remove(&message.ts);
            message.own |= before.as_ref().is_some_and(|before| before.own);
            let changed = before.as_ref().map_or(message.ts > past, |before| before.text != message.text);
            self.unread |= changed && matters(&message);
            if changed && before.is_none() && !message.own {
                news.push(message.clone());
            }
            self.messages.push(message);
        }
        let (deleted, kept): (Vec<_>, Vec<_>) = known.into_values().partition(covers);
        self.unread |= !deleted.is_empty() && items.iter().any(|item| item.ask.is_open());
        self.messages.extend(kept);
        self.messages.sort_by_key(|message| message.ts);
        news
    }

    /// How many posts of sluice's only bots have answered since a person last wrote.
    pub fn rounds_with_bots(&self) -> usize {
        let since = self.messages.rsplit(Message::is_by_a_person).next().unwrap_or_default();
        since.windows(2).filter(|pair| pair[0].own && !pair[1].own).count()
    }

    fn started_by(&self, me: &str) -> bool {
        self.message(self.root).is_some_and(|first| first.user == me)
    }

    pub fn ends_at(&self, ended_after: SignedDuration) -> Timestamp {
        self.closed_at.unwrap_or(self.last().time().checked_add(ended_after).unwrap_or(Timestamp::MAX))
    }

    /// All that its facts need: its first and its last message, without their words.
    pub fn outline(&self) -> Self {
        let ends = self.messages.iter().filter(|message| message.ts == self.root || message.ts == self.last());
        let bare = |message: &Message| Message { ts: message.ts, user: message.user.clone(), ..Message::default() };
        Self { messages: ends.map(bare).collect(), ..self.clone() }
    }

    /// All but those that depend on tasks and drafts.
    pub fn facts(
        &self,
        items: &[Item],
        me: &str,
        ended_after: SignedDuration,
        zone: &TimeZone,
        now: Timestamp,
    ) -> Facts {
        let asks = || items.iter().map(|item| &item.ask);
        let (open, unowned) = (asks().filter(|ask| ask.is_open()).count(), asks().filter(|ask| ask.is_unowned()));
        let unowned_since = unowned.clone().map(|ask| ask.asked_at).min();
        let mut facts = Facts::default();
        facts
            .set(unit::REF, self.unit())
            .set(unit::LABEL, &self.label)
            .set(slack::CHANNEL, &self.channel)
            .set(slack::CONVERSATION, <&str>::from(self.conversation))
            .set(slack::STARTED_BY_ME, self.started_by(me))
            .set(slack::CLOSURE_POSTED, self.closed_at.is_some())
            .set(slack::ENDED, self.ends_at(ended_after) <= now)
            .set(slack::ITEMS_OPEN, open as i64)
            .set(slack::ITEMS_RESOLVED, (items.len() - open) as i64)
            .set(slack::ITEMS_UNOWNED, unowned.count() as i64)
            .set_some(
                slack::ITEMS_UNOWNED_AGE_DAYS,
                unowned_since.map(|since| working_time::whole_days(since, now, zone)),
            )
            .set(slack::FINGERPRINT, self.fingerprint(items));
        facts
    }

    pub fn fingerprint(&self, items: &[Item]) -> String {
        let changed = items.iter().map(|item| item.changed_at).max().unwrap_or_default();
        Digest::of_fields([self.unit(), self.last().to_string(), changed.to_string()]).to_string()
    }

    /// A message's address, under the workspace's own, `https://acme.slack.com/`.
    pub fn permalink(site: &str, channel: &str, ts: Ts, parent: Option<Ts>) -> String {
        let thread = parent.map(|parent| format!("?thread_ts={parent}")).unwrap_or_default();
        format!("{}/archives/{channel}/p{}{thread}", site.trim_end_matches('/'), ts.to_string().replace('.', ""))
    }

    pub fn link(&self, asks: &[Ask], me: &str, site: &str, ended_after: SignedDuration) -> Link {
        let open: Vec<_> = asks.iter().filter(|ask| ask.is_open()).collect();
        let reacted =
            (!open.is_empty() && open.iter().all(|ask| self.checked_off(ask, me))).then_some(self.root.time());
        Link {
            unit: self.unit(),
            kind: LinkKind::Thread,
            url: Self::permalink(site, &self.channel, self.root, None),
            ends_at: Some(self.ends_at(ended_after)),
            started_by_me: self.started_by(me),
            closure_posted: self.closed_at.is_some(),
            signals: [(Signal::AskedReacted, reacted), (Signal::RepliedLast, self.replied_last(&open, me))].into(),
            ..Link::default()
        }
    }

    /// Whether the ask's other party put a check mark on a later message.
    fn checked_off(&self, ask: &Ask, me: &str) -> bool {
        let parties = if ask.waits_on(ME) { std::slice::from_ref(&ask.requester) } else { &ask.waits_on };
        let later = self.messages.iter().filter(|message| message.ts.time() > ask.asked_at);
        later.flat_map(|message| &message.checked_by).any(|user| user != me && parties.contains(&key_of(user, me)))
    }

    /// From when the user's having had the last word counts as the end of it.
    fn replied_last(&self, open: &[&Ask], me: &str) -> Option<Timestamp> {
        let said = || self.messages.iter().filter(|message| !message.bot);
        let last = said().next_back().filter(|message| message.user == me)?.ts.time();
        let answered = |ask: &Ask| said().any(|message| message.user != me && message.ts.time() > ask.asked_at);
        let over = open.iter().all(|ask| ask.asked_at < last && (ask.requester != ME || answered(ask)));
        last.checked_add(REPLIED_LONG_AGO).ok().filter(|_| over && !open.is_empty())
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    pub fn ts(second: i64) -> Ts {
        Ts::at(Timestamp::from_second(second).unwrap())
    }

    pub fn said(second: i64, user: &str, text: &str) -> Message {
        let (bot, own) = (user == "BOT", user == "SLUICE");
        let user = if own { "UME" } else { user };
        Message { ts: ts(second), user: user.into(), text: text.into(), bot, own, ..Message::default() }
    }

    pub fn thread(messages: Vec<Message>) -> Thread {
        Thread { channel: "C1".into(), root: ts(1), messages, ..Thread::default() }
    }

    #[test]
    fn neither_the_past_nor_a_post_of_sluice_s_is_news() {
        let mut read = thread(Vec::new());
        assert_eq!(read.absorb(vec![said(1, "U1", "old")], |_| true, ts(5), "UME", &[]), []);
        let before = read.fingerprint(&[]);
        assert_eq!(read.absorb(vec![said(6, "SLUICE", "nudge")], |_| false, ts(5), "UME", &[]), []);
        assert_eq!((read.unread, read.fingerprint(&[])), (false, before.clone()));
        let typed = said(7, "UME", "typed by hand");
        assert_eq!(read.absorb(vec![typed.clone()], |_| false, ts(5), "UME", &[]), [typed]);
        assert!(read.unread && read.fingerprint(&[]) != before);
    }

    #[test]
    fn a_whole_read_shows_edits_and_deletions_and_raises_no_news() {
        let mut read = thread(vec![said(1, "U1", "a"), said(2, "U1", "b")]);
        assert_eq!(read.absorb(vec![said(1, "U1", "edited")], |_| true, ts(0), "UME", &[]), []);
        assert_eq!((read.unread, read.messages), (true, vec![said(1, "U1", "edited")]));
    }

    #[test]
    fn only_a_person_ends_an_exchange_with_a_bot() {
        let rounds = |users: &[&str]| thread(users.iter().map(|user| said(1, user, "")).collect()).rounds_with_bots();
        assert_eq!(rounds(&["U1", "SLUICE", "BOT", "BOT", "SLUICE", "BOT", "SLUICE"]), 2);
        assert_eq!(rounds(&["SLUICE", "BOT", "U1", "SLUICE", "SLUICE"]), 0);
    }

    #[test]
    fn a_thread_looks_done_by_a_check_mark_or_by_the_user_s_last_word() {
        let signals = |requester: &str, waits_on: &str, messages| {
            let ask = Ask {
                requester: requester.into(),
                waits_on: vec![waits_on.into()],
                asked_at: ts(1).time(),
                ..Ask::default()
            };
            let link = thread(messages).link(&[ask], "UME", "", BREAK);
            [Signal::AskedReacted, Signal::RepliedLast].map(|signal| link.signals(signal, ts(2 + 3 * 86_400).time()))
        };
        let checked = |message, user: &str| Message { checked_by: vec![user.into()], ..message };
        let ask = said(1, "U1", "ask");
        assert_eq!(signals("slack:U1", ME, vec![checked(ask.clone(), "U1"), said(2, "UME", "done")]), [false, true]);
        assert_eq!(signals("slack:U1", ME, vec![ask.clone(), checked(said(3, "UME", "done"), "U1")]), [true, false]);
        assert_eq!(signals("slack:U1", ME, vec![ask, checked(said(2, "U2", "hm"), "U2")]), [false, false]);
        assert_eq!(signals(ME, "slack:U1", vec![said(1, "UME", "ask"), said(2, "UME", "well?")]), [false, false]);
    }
}
