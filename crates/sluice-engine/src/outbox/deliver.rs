//! Posts what is approved. `sluice_core::draft::delivery` decides each move; this makes the requests.

use std::collections::HashMap;

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};
use rusqlite::Connection;
use sluice_core::draft::Draft;
use sluice_core::draft::delivery::{Dropped, Next, Sent, Status};
use sluice_core::workflow::facts::Provider;
use tokio::time::Instant;

use super::outlet::{self, Courier, Subject};
use super::{approval, effects};
use crate::lock::Lock;
use crate::provider::NotBefore;
use crate::store::{Store, drafts};
use crate::world::World;

/// When [`deliver`] next has something to do.
pub fn next_due(db: &Connection) -> Result<Option<Timestamp>> {
    Ok(drafts::in_line(db)?.iter().map(|draft| draft.progress.not_before.unwrap_or(draft.created_at)).min())
}

/// Moves every draft that is due as far as it can go, and returns when to call again.
pub async fn deliver(world: &World, store: &mut Store) -> Result<Option<Timestamp>> {
    take_routes(world, store, HashMap::new(), None).await?;
    next_due(store.read())
}

/// The same for one service, on a person's word. Their shell may lack the token that the daemon has, so a failure to
/// connect is returned, and delays no draft.
pub async fn deliver_to(world: &World, store: &mut Store, service: Provider) -> Result<Result<()>> {
    let route = match connect(world, service).await {
        Ok(courier) => Route { courier: Some(Ok(courier)), ..Route::default() },
        Err(error) => return Ok(Err(error)),
    };
    take_routes(world, store, [(service, route)].into(), Some(service)).await.map(Ok)
}

async fn connect(world: &World, service: Provider) -> Result<Box<dyn Courier>> {
    outlet::of(service).with_context(|| format!("{service} takes no posts"))?.connect(world).await
}

async fn take_routes(
    world: &World,
    store: &mut Store,
    mut routes: HashMap<Provider, Route>,
    only: Option<Provider>,
) -> Result<()> {
    // What falls due later is the next call's, so this one ends even while a service is down.
    let start = world.now();
    let due = |store: &Store| -> Result<Vec<Draft>> {
        let is_due = |draft: &Draft| {
            !matches!(draft.progress.next(start), Next::Wait(_)) && (only.is_none() || draft.post.service() == only)
        };
        Ok(drafts::in_line(store.read())?.into_iter().filter(is_due).collect())
    };
    if due(store)?.is_empty() {
        return Ok(());
    }
    // One process posts at a time, so a draft that is `sending` when it starts has no request under way.
    let _alone = Lock::take(world.home.state().join("outbox.lock")).await?;
    while let drafts @ [_, ..] = &due(store)?[..] {
        for draft in drafts {
            let service = draft.post.service().context("an approved draft has nowhere to go")?;
            Errand { world, store, draft: draft.clone() }.run(service, routes.entry(service).or_default()).await?;
        }
    }
    Ok(())
}

/// The way to one service, for one call of [`deliver`].
#[derive(Default)]
struct Route {
    courier: Option<Result<Box<dyn Courier>, String>>,
    /// Why the service asked to be left alone, and until when.
    limit: Option<(String, Timestamp)>,
    next_post: Option<Instant>,
}

struct Errand<'a> {
    world: &'a World,
    store: &'a mut Store,
    draft: Draft,
}

impl Errand<'_> {
    async fn run(mut self, service: Provider, route: &mut Route) -> Result<()> {
        if let Some((reason, until)) = &route.limit {
            return self.change(|draft, _, _| draft.progress.postpone(reason, *until)).map(drop);
        }
        let Err(error) = self.advance(service, route).await? else { return Ok(()) };
        match error.downcast::<NotBefore>() {
            Ok(NotBefore { reason, time }) => {
                let time = time.max(self.world.now() + SignedDuration::from_millis(100));
                route.limit = Some((reason.clone(), time));
                self.change(|draft, _, _| draft.progress.postpone(&reason, time))
            }
            Err(error) => {
                self.change(|draft, now, pause| draft.progress.could_not_read(&format!("{error:#}"), now, pause))
            }
        }
        .map(drop)
    }

    /// The outer error is the store's, and the inner one the service's.
    async fn advance(&mut self, service: Provider, route: &mut Route) -> Result<Result<()>> {
        if route.courier.is_none() {
            route.courier = Some(match connect(self.world, service).await {
                Err(error) if error.is::<NotBefore>() => return Ok(Err(error)),
                connected => connected.map_err(|error| format!("{error:#}")),
            });
        }
        let courier = match route.courier.as_mut().context("no connection")? {
            Ok(courier) => &mut **courier,
            Err(error) => return Ok(Err(anyhow::anyhow!("{error}"))),
        };
        let (post, marker) = (self.draft.post.clone(), self.draft.marker.clone());
        match self.draft.progress.next(Timestamp::MAX) {
            Next::Nothing | Next::Wait(_) => {}
            Next::Look(_) if post.is_safe_to_repeat() => {
                self.change(|draft, now, pause| draft.progress.repeat(now, pause))?;
            }
            Next::Look(since) => match courier.find(&post, &marker, since).await {
                Ok(sighting) => drop(self.change(|draft, now, pause| draft.progress.looked(sighting, now, pause))?),
                Err(error) => return Ok(Err(error)),
            },
            Next::Send => {
                if let Some(time) = route.next_post {
                    tokio::time::sleep_until(time).await;
                }
                let after = self.draft.progress.after.map(|push| drafts::get(self.store.read(), push)).transpose()?;
                match recheck(courier, &self.draft, after.flatten()).await {
                    Ok(None) => {}
                    Ok(Some(stopped)) => return self.change(|draft, _, _| *draft = stopped).map(|_| Ok(())),
                    Err(error) => return Ok(Err(error)),
                }
                if self.change(|draft, now, _| draft.progress.start(now))? {
                    let sent = courier.send(&post, &marker).await;
                    route.next_post =
                        Instant::now().checked_add(self.world.config.workflows.drafts_pace.unsigned_abs());
                    let limited = matches!(sent, Sent::Later { .. });
                    self.change(|draft, now, pause| draft.progress.answered(sent, now, pause))?;
                    let progress = &self.draft.progress;
                    route.limit = progress.not_before.filter(|_| limited).map(|until| (progress.reason.clone(), until));
                }
            }
        }
        Ok(Ok(()))
    }

    /// Stores a change, unless a person has edited or discarded the draft meanwhile. True if it was stored.
    fn change(&mut self, change: impl FnOnce(&mut Draft, Timestamp, SignedDuration)) -> Result<bool> {
        let (world, mut changed) = (self.world, self.draft.clone());
        let now = world.now();
        change(&mut changed, now, world.config.workflows.drafts_confirm_after);
        let must_last = changed.progress.status == Status::Sending && self.draft.progress.status == Status::Queued;
        let write = |db: &Connection| {
            let stored = drafts::get(db, changed.id)?;
            if stored.is_none_or(|stored| stored.post != self.draft.post || stored.progress != self.draft.progress) {
                return Ok(false);
            }
            let scene = crate::world::Scene { world, db, now };
            approval::save(scene, &mut changed)?;
            if changed.progress.status == Status::Sent {
                effects::apply(scene, &changed)?;
            }
            Ok(true)
        };
        let stored = if must_last { self.store.write_synced(write)? } else { self.store.write(write)? };
        self.draft = changed;
        Ok(stored)
    }
}

/// Reads the unit once more. If what was approved no longer fits it, returns the draft withdrawn or handed back.
async fn recheck(courier: &mut dyn Courier, draft: &Draft, after: Option<Draft>) -> Result<Option<Draft>> {
    let mut stopped = draft.clone();
    let Draft { post, progress, .. } = &mut stopped;
    if let Some(push) = after.filter(|push| push.progress.status != Status::Sent) {
        progress.after = None;
        progress.hold(&format!("it was to follow the push in draft {}, which was not sent", push.id));
        return Ok(Some(stopped));
    }
    match courier.inspect(post).await? {
        Subject::Gone(reason) => progress.discard(Dropped::Withdrawn, &format!("withdrawn: {reason}")),
        Subject::Present { head: Some(head) } if post.is_behind(&head) => {
            progress.hold(&match post.service() {
                Some(Provider::Slack) => "the conversation has gone on since it was written".to_owned(),
                _ => format!(
                    "it was written for {:.8}, and the head is now {head:.8}",
                    post.head.as_deref().unwrap_or_default()
                ),
            });
            post.moved_to = Some(head);
        }
        Subject::Present { .. } if post.comments.is_empty() => return Ok(None),
        Subject::Present { .. } => {
            let patches = courier.patches(post).await?;
            match post.keep_comments_within(&patches) {
                0 => return Ok(None),
                _ => progress.hold("line comments outside the diff have moved into its text"),
            }
        }
    }
    Ok(Some(stopped))
}
