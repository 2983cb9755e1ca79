//! The provider `slack`: the threads that mention the user or that they wrote in, and their direct conversations.

mod absorb;
mod client;
mod courier;
mod extract;
mod lists;
mod outlet;
mod poll;
mod wire;

use anyhow::Result;
use async_trait::async_trait;
use jiff::Timestamp;
use rusqlite::Connection;
use sluice_core::slack::{self as model, Thread, Ts, extraction};
use sluice_core::task::item::Ask;
use sluice_core::workflow::facts::{self, FactSet, Facts};
use sluice_core::workflow::tasks::Category;
use sluice_core::workflow::unit::Unit;

use super::{Provider, Service};
use crate::store::{Store, drafts, items, slack, tasks};
use crate::task;
use crate::world::{Scene, World};

pub struct Slack;

impl Provider for Slack {
    fn units(&self, scene: Scene, wanted: &FactSet) -> Result<Vec<Unit>> {
        let threads = slack::outlines_since(scene.db, listed_since(scene))?;
        threads.iter().map(|thread| unit(scene, thread, wanted)).collect()
    }

    fn unit(&self, scene: Scene, key: &str, wanted: &FactSet) -> Result<Option<Unit>> {
        slack::outline(scene.db, &format!("slack:{key}"))?.map(|thread| unit(scene, &thread, wanted)).transpose()
    }

    fn recognise(&self, scene: Scene, typed: &str) -> Result<Option<String>> {
        let Some((channel, ts, parent)) = model::linked(typed) else { return Ok(None) };
        let ts = parent.unwrap_or(ts);
        let thread = slack::thread_at(scene.db, channel, ts)?.filter(|thread| thread.message(ts).is_some());
        Ok(thread.map(|thread| format!("{channel}/{}", thread.root)))
    }
}

#[async_trait]
impl Service for Slack {
    fn enabled(&self, world: &World) -> bool {
        world.config.workflows.slack.enabled
    }

    async fn poll(&self, world: &World, store: &mut Store, full: bool) -> Result<()> {
        poll::poll(world, store, full).await
    }
}

/// A thread that has ended stays a unit for as long again, so that workflows see it end.
fn listed_since(scene: Scene) -> Timestamp {
    Ts::at(scene.now).minus(scene.world.config.workflows.slack.ended_after.saturating_mul(2)).time()
}

fn unit(scene: Scene, thread: &Thread, wanted: &FactSet) -> Result<Unit> {
    let (Scene { world, db, now }, id) = (scene, thread.unit());
    let (me, ended_after) = (slack::account(db)?.me, world.config.workflows.slack.ended_after);
    let mut facts = thread.facts(&items::of_unit(db, &id)?, &me, ended_after, &world.zone, now);
    if wanted.contains(facts::slack::LIVE_TASK) {
        let is_live = |task: &sluice_core::task::Task| {
            !task.closed
                && world.profile.tasks.state(&task.state).is_none_or(|state| state.category != Category::Deferred)
        };
        facts.set(facts::slack::LIVE_TASK, tasks::holding(db, &id)?.iter().any(is_live));
    }
    let mut unit = Unit { closed: thread.last().time() < listed_since(scene), ..Unit::new(id, facts) };
    if wanted.contains(facts::slack::SETTLED_AT) {
        for (workflow, time) in drafts::last_settled(db, Some(&unit.id))?.into_values().flatten() {
            unit.seen_by.push((workflow, Facts::default().set(facts::slack::SETTLED_AT, time).clone()));
        }
    }
    Ok(unit)
}

/// Stores a thread, and tells its task. `asks` is all of them, or `None` to leave them as they are.
fn report(scene: Scene, thread: &Thread, asks: Option<&[Ask]>) -> Result<()> {
    slack::save_thread(scene.db, thread)?;
    let (account, stored) = (slack::account(scene.db)?, extract::asks(scene, &thread.unit())?);
    let ended_after = scene.world.config.workflows.slack.ended_after;
    let link = thread.link(asks.unwrap_or(&stored), &account.me, &account.site, ended_after);
    task::derive::report(scene.db, &link, asks, scene.now)
}

/// A thread's messages for a model, one JSON object to a line. The caller fences them.
pub fn context(scene: Scene, unit: &str) -> Result<Option<String>> {
    let me = slack::account(scene.db)?.me;
    Ok(slack::thread(scene.db, unit)?.map(|thread| extraction::transcript(&thread, &me, |user| name(scene.db, user))))
}

/// A thread's messages for a person: who, when and what.
pub fn messages(scene: Scene, unit: &str) -> Result<Vec<(String, Timestamp, String)>> {
    let name = |user: &str| name(scene.db, user);
    let messages = slack::thread(scene.db, unit)?.into_iter().flat_map(|thread| thread.messages);
    Ok(messages.map(|message| (name(&message.user), message.ts.time(), message.plain(name))).collect())
}

/// What a user is called, or their id.
fn name(db: &Connection, user: &str) -> String {
    slack::get::<slack::User>(db, user).ok().flatten().map_or_else(|| user.to_owned(), |known| known.name)
}
