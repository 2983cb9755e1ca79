//! One poll: find where something was said, read those lists, and learn who is who. Each part is stored with its
//! position, so a poll that is cut short loses nothing and repeats nothing. Its times are by Slack's clock.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use jiff::SignedDuration;
use rusqlite::Connection;
use sluice_core::slack::{Conversation, Message, Reading, Ts, Watch};
use sluice_core::task::item::ME;

use super::client::{Client, Failure};
use super::wire::{Channel, Search, UserInfo};
use super::{absorb, extract, lists};
use crate::lock::Lock;
use crate::store::slack::{self, Members, User};
use crate::store::{Store, items};
use crate::world::World;

/// Slack allows 20 searches a minute, and 50 calls of each method that reads messages.
const MOST_SEARCH_PAGES: u32 = 15;
const MOST_READS: usize = 40;
/// How far each search reaches back before the last, since the index can lag by hours.
const OVERLAP: SignedDuration = SignedDuration::from_hours(1);
const FULL_OVERLAP: SignedDuration = SignedDuration::from_hours(24);

pub async fn poll(world: &World, store: &mut Store, full: bool) -> Result<()> {
    // An older read that was stored after a newer one would look like a deletion.
    let _alone = Lock::take(world.home.state().join("slack.lock")).await?;
    let account = slack::account(store.read())?;
    let mut client = Client::connect(world, account).await?;
    if client.account.baseline == Ts::default() {
        client.account.baseline = Ts::at(client.clock.now());
    }
    let mut poll = Poll { world, store, client, full, trouble: None, stopped: false };
    poll.save(|_| Ok(()))?;
    poll.discover().await?;
    poll.read_lists().await?;
    let extracted = extract::due(world, poll.store, Ts::at(poll.client.clock.now())).await;
    poll.read_members().await?;
    poll.save(|_| Ok(()))?;
    poll.trouble.map_or(extracted, |failure| Err(failure.into_error()))
}

struct Poll<'a> {
    world: &'a World,
    store: &'a mut Store,
    client: Client,
    /// Searches reach further back. Each list has its own time for a whole read.
    full: bool,
    trouble: Option<Failure>,
    /// Slack may be down, so no more is asked of it.
    stopped: bool,
}

impl Poll<'_> {
    /// After a rate limit, which is for one method, the others go on.
    fn keep<T>(&mut self, result: Result<T, Failure>) -> Option<T> {
        match result {
            Ok(value) => return Some(value),
            Err(_) if self.stopped => {}
            Err(failure) => (self.stopped, self.trouble) = (!matches!(failure, Failure::Limited { .. }), Some(failure)),
        }
        None
    }

    /// Nothing that a sweep reads changes here, so nobody is woken.
    fn save(&mut self, change: impl FnOnce(&Connection) -> Result<()>) -> Result<()> {
        self.store.write_quietly(|db| change(db).and_then(|()| slack::put(db, "", &self.client.account)))
    }

    /// How far back the first poll looks.
    fn horizon(&self) -> Ts {
        let ended_after = self.world.config.workflows.slack.ended_after;
        self.client.account.baseline.minus(ended_after.min(SignedDuration::from_hours(30 * 24)))
    }

    fn watch_on(&self, channel: &Channel, parent: Option<Ts>) -> Watch {
        Watch {
            channel: channel.id.clone(),
            parent,
            conversation: channel.conversation(),
            name: channel.name().to_owned(),
            past: self.client.account.baseline,
            position: if parent.is_none() { self.horizon() } else { Ts::default() },
            ..Watch::default()
        }
    }

    async fn discover(&mut self) -> Result<()> {
        let me = self.client.account.me.clone();
        let arguments = [("types", "im,mpim"), ("exclude_archived", "true")];
        let direct = self.client.list::<Channel>("users.conversations", &arguments).await;
        let direct = self.keep(direct).unwrap_or_default();
        let watches: Vec<_> = direct.iter().map(|channel| self.watch_on(channel, None)).collect();
        self.save(|db| {
            watches.into_iter().filter(|watch| watch.name != me).try_for_each(|watch| {
                let known = slack::get(db, &watch.key())?.unwrap_or(watch.clone());
                slack::put(db, &watch.key(), &Watch { name: watch.name, ..known })
            })
        })?;
        for query in [format!("<@{me}>"), format!("from:<@{me}>"), "is:dm".to_owned()] {
            if !self.stopped {
                self.search(query).await?;
            }
        }
        Ok(())
    }

    async fn search(&mut self, query: String) -> Result<()> {
        let (began, overlap) = (Ts::at(self.client.clock.now()), if self.full { FULL_OVERLAP } else { OVERLAP });
        let since = self.client.account.searched.get(&query).map_or(self.horizon(), |last| last.minus(overlap));
        let since = since.max(self.horizon());
        let mut heard = Vec::new();
        for page in 1..=MOST_SEARCH_PAGES {
            let arguments = [("query", &*query), ("sort", "timestamp"), ("count", "100"), ("page", &page.to_string())];
            let found = self.client.call::<Search>("search.messages", &arguments).await;
            let Some(Search { messages }) = self.keep(found) else { break };
            let is_last = page >= messages.paging.pages || messages.matches.iter().any(|found| found.ts < since);
            heard.extend(messages.matches.into_iter().filter(|found| found.ts >= since));
            if is_last || page == MOST_SEARCH_PAGES {
                self.client.account.searched.insert(query.clone(), began);
                break;
            }
        }
        let me = &self.client.account.me;
        let heard = heard.iter().rev().filter(|found| found.channel.name() != me).map(|found| {
            let in_channel = found.channel.conversation() == Conversation::Channel;
            let parent = found.parent().filter(|parent| *parent != found.ts).or(in_channel.then_some(found.ts));
            let mut watch = self.watch_on(&found.channel, parent);
            // What a thread said before it came to concern the user is not news.
            if in_channel {
                watch.past = watch.past.max(found.ts.just_before());
            }
            (watch, found.ts)
        });
        let heard: Vec<_> = heard.collect();
        self.save(|db| heard.into_iter().try_for_each(|(watch, ts)| absorb::hear(db, watch, ts)))
    }

    /// A conversation's own messages go first, since they say which threads hang from it.
    async fn read_lists(&mut self) -> Result<()> {
        let (settings, now) = (&self.world.config.workflows, self.client.clock.now());
        let slow = settings.sweep_slow;
        for threads in [false, true] {
            let mut due = Vec::new();
            for watch in
                slack::watches(self.store.read())?.into_iter().filter(|watch| watch.parent.is_some() == threads)
            {
                let items = watch.unit.as_ref().map(|unit| items::of_unit(self.store.read(), unit)).transpose()?;
                let open = items.iter().flatten().any(|item| item.ask.is_open());
                due.extend(
                    watch.urgency(open, now, slow, settings.slack.ended_after).map(|urgency| (urgency, open, watch)),
                );
            }
            due.sort_by_key(|(urgency, _, watch)| (*urgency, watch.read_at));
            for (_, open, watch) in due.into_iter().take(MOST_READS) {
                if self.stopped {
                    break;
                }
                let reading = watch.reading.clone().unwrap_or_else(|| watch.next_reading(open, now, slow));
                let method = lists::method_for(watch.parent);
                self.read_list(watch, reading).await?;
                if self.client.account.limits.contains_key(method) {
                    break;
                }
            }
        }
        Ok(())
    }

    async fn read_list(&mut self, mut watch: Watch, mut reading: Reading) -> Result<()> {
        watch.reading = None;
        let began = self.client.clock.now();
        match self.client.read(&watch.channel, watch.parent, &mut reading).await {
            Ok(()) => {}
            Err(failure) if failure.is(&["thread_not_found"]) => {
                reading = Reading { whole: true, ..Reading::default() }
            }
            Err(failure) => {
                // The user may have left it, which says nothing about what was asked there.
                if failure.is(&["channel_not_found", "not_in_channel", "access_denied", "invalid_cursor"]) {
                    watch.wanted &= failure.is(&["invalid_cursor"]);
                    watch.read_at = Some(began);
                } else {
                    let is_limit = matches!(failure, Failure::Limited { .. });
                    watch.reading = (is_limit && !reading.cursor.is_empty()).then_some(reading);
                    watch.failures = watch.failures.saturating_add((!is_limit).into());
                    self.keep::<()>(Err(failure));
                    self.stopped &= !watch.keeps_failing();
                }
                return self.save(|db| slack::put(db, &watch.key(), &watch));
            }
        }
        let other = (watch.conversation == Conversation::Dm && !reading.messages.is_empty()).then_some(&*watch.name);
        self.learn_names(reading.messages.iter().flat_map(Message::users).chain(other).collect()).await?;
        let (world, account) = (self.world, &self.client.account);
        if self.store.write_quietly(|db| absorb::absorb(world.scene(db), account, watch, reading, began))? {
            self.store.bell().ring();
        }
        Ok(())
    }

    /// Someone whose name cannot be had is shown by their id.
    async fn learn_names(&mut self, users: BTreeSet<&str>) -> Result<()> {
        for id in users {
            if slack::get::<User>(self.store.read(), id)?.is_none() {
                match self.client.call::<UserInfo>("users.info", &[("user", id)]).await {
                    Ok(UserInfo { user }) => {
                        let user = User { name: user.name().to_owned(), bot: user.is_bot || id == "USLACKBOT" };
                        self.save(|db| slack::put(db, id, &user))?;
                    }
                    Err(failure) if failure.is(&["user_not_found", "user_not_visible"]) => {}
                    Err(_) => break,
                }
            }
        }
        Ok(())
    }

    /// Lists the members of each conversation in which an open item waits on someone else.
    async fn read_members(&mut self) -> Result<()> {
        let (settings, now, db) = (&self.world.config.workflows, self.client.clock.now(), self.store.read());
        let mut stale = BTreeMap::new();
        for thread in slack::outlines_since(db, Ts::at(now).minus(settings.slack.ended_after).time())? {
            let items = items::of_unit(db, &thread.unit())?;
            let is_owed = items.iter().any(|item| item.ask.is_open() && item.ask.waits_on.iter().any(|who| who != ME));
            if is_owed && thread.conversation != Conversation::Dm {
                let read_at = slack::get::<Members>(db, &thread.channel)?.map(|members| members.read_at);
                // A mention often brings its reader into the channel.
                let is_fresh = |at| now.duration_since(at) < settings.sweep_slow && at > thread.last().time();
                stale.extend((!read_at.is_some_and(is_fresh)).then_some((thread.channel, read_at)));
            }
        }
        let mut stale: Vec<_> = stale.into_iter().collect();
        stale.sort_by_key(|(_, read_at)| *read_at);
        for (channel, _) in stale.into_iter().take(MOST_READS) {
            if self.stopped {
                break;
            }
            let listed = self.client.list::<String>("conversations.members", &[("channel", &channel)]).await;
            let users = match listed {
                Err(failure) if failure.is(&["channel_not_found", "access_denied", "fetch_members_failed"]) => None,
                listed => self.keep(listed).map(BTreeSet::from_iter),
            };
            // After a passing failure it is asked again at the next poll.
            let read_at = if users.is_none() && self.trouble.is_some() { Default::default() } else { now };
            self.store.write(|db| slack::put(db, &channel, &Members { read_at, users }))?;
        }
        Ok(())
    }
}
