//! Posts what is approved. `sluice_core::draft::delivery` decides each move; this makes the requests.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow};
use jiff::{SignedDuration, Timestamp};
use rusqlite::Connection;
use sluice_core::draft::Draft;
use sluice_core::draft::delivery::{Dropped, Next, Sent, Status};
use sluice_core::workflow::facts::Provider;
use tokio::time::Instant;

use super::outlet::{self, Courier, Inspection};
use super::{approval, effects};
use crate::lock::Lock;
use crate::provider::{NotBefore, clock};
use crate::store::{Store, drafts};
use crate::world::{Scene, World};

/// When [`deliver`] next has something to do.
pub fn next_due(Scene { world, db, now }: Scene) -> Result<Option<Timestamp>> {
    let pause = world.config.workflows.drafts_confirm_after;
    Ok(drafts::in_line(db)?.iter().map(|draft| draft.progress.waits_until(now, pause).unwrap_or(now)).min())
}

/// Moves every draft that is due as far as it can go.
pub async fn deliver(world: &World, store: &mut Store) -> Result<()> {
    take_routes(world, store, HashMap::new(), None).await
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
    let (start, pause) = (world.now(), world.config.workflows.drafts_confirm_after);
    let due = |store: &Store| -> Result<Vec<Draft>> {
        let (mut drafts, now) = (drafts::in_line(store.read())?, world.now());
        drafts.retain(|draft| only.is_none() || draft.post.service() == only);
        drafts.retain(|draft| draft.progress.waits_until(now, pause).is_none_or(|time| time <= start.min(now)));
        Ok(drafts)
    };
    if due(store)?.is_empty() {
        return Ok(());
    }
    // One process posts at a time, so a draft that is `sending` when it starts has no request under way.
    let _alone = Lock::take(world.home.state().join("outbox.lock")).await?;
    while let drafts @ [_, ..] = &due(store)?[..] {
        for draft in drafts {
            let service = draft.post.service().context("an approved draft has nowhere to go")?;
            Errand { world, store, service, draft: draft.clone() }.run(routes.entry(service).or_default()).await?;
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

impl Route {
    /// Connects once, so that a missing token costs one try and not one for each draft.
    async fn connect(&mut self, world: &World, service: Provider) -> Result<&mut dyn Courier> {
        let connected = match self.courier.take() {
            Some(connected) => connected,
            None => match connect(world, service).await {
                Err(error) if error.is::<NotBefore>() => return Err(error),
                connected => connected.map_err(|error| format!("{error:#}")),
            },
        };
        match self.courier.insert(connected) {
            Ok(courier) => Ok(&mut **courier),
            Err(error) => Err(anyhow!("{error}")),
        }
    }
}

/// One move of one draft.
struct Errand<'a> {
    world: &'a World,
    store: &'a mut Store,
    service: Provider,
    draft: Draft,
}

enum Setback {
    /// It ends the delivery.
    Store(anyhow::Error),
    /// A failed read, which is noted on the draft.
    Service(anyhow::Error),
}

impl From<anyhow::Error> for Setback {
    fn from(error: anyhow::Error) -> Self {
        Self::Store(error)
    }
}

impl Errand<'_> {
    async fn run(mut self, route: &mut Route) -> Result<()> {
        if let Some((reason, until)) = &route.limit
            && clock::limit_holds(*until, self.world.now())
        {
            return self.change(|draft, _, _| draft.progress.postpone(reason, *until)).map(drop);
        }
        let moved = match self.draft.progress.next() {
            Next::Nothing => Ok(()),
            Next::Look(since) => self.look(route, since).await,
            Next::Send => self.send(route).await,
        };
        let error = match moved {
            Ok(()) => return Ok(()),
            Err(Setback::Store(error)) => return Err(error),
            Err(Setback::Service(error)) => error,
        };
        match error.downcast::<NotBefore>() {
            Ok(NotBefore { reason, time }) => {
                let time = time.max(self.world.now() + SignedDuration::from_millis(100));
                self.change(|draft, _, _| draft.progress.postpone(&reason, time))?;
                route.limit = Some((reason, time));
            }
            Err(error) => {
                self.change(|draft, now, pause| draft.progress.could_not_read(&format!("{error:#}"), now, pause))?;
            }
        }
        Ok(())
    }

    async fn look(&mut self, route: &mut Route, since: Timestamp) -> Result<(), Setback> {
        let courier = route.connect(self.world, self.service).await.map_err(Setback::Service)?;
        if self.draft.post.is_safe_to_repeat() {
            self.change(|draft, now, pause| draft.progress.repeat(now, pause))?;
        } else {
            let sighting = courier.find(&self.draft.post, &self.draft.marker, since).await.map_err(Setback::Service)?;
            self.change(|draft, now, pause| draft.progress.looked(sighting, now, pause))?;
        }
        Ok(())
    }

    async fn send(&mut self, route: &mut Route) -> Result<(), Setback> {
        if let Some(time) = route.next_post {
            tokio::time::sleep_until(time).await;
        }
        let courier = route.connect(self.world, self.service).await.map_err(Setback::Service)?;
        let after = self.draft.progress.after.map(|push| drafts::get(self.store.read(), push)).transpose()?;
        if let Some(stopped) = recheck(courier, &self.draft, after.flatten()).await.map_err(Setback::Service)? {
            self.change(|draft, _, _| *draft = stopped)?;
        } else if self.change(|draft, _, _| draft.progress.start(courier.now()))? {
            let sent = courier.send(&self.draft.post, &self.draft.marker).await;
            let (settings, limited) = (&self.world.config.workflows, matches!(sent, Sent::Later { .. }));
            route.next_post = Instant::now().checked_add(settings.drafts_pace.unsigned_abs());
            self.change(|draft, now, pause| draft.progress.answered(sent, now, pause))?;
            let until = self.draft.progress.waits_until(self.world.now(), settings.drafts_confirm_after);
            route.limit = until.filter(|_| limited).map(|until| (self.draft.progress.reason.clone(), until));
        }
        Ok(())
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
            let scene = Scene { world, db, now };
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
        Inspection::Gone(reason) => progress.discard(Dropped::Withdrawn, &format!("withdrawn: {reason}")),
        Inspection::Present { head: Some(head) } if post.is_behind(&head) => {
            progress.hold(&match post.service() {
                Some(Provider::Slack) => "the conversation has gone on since it was written".to_owned(),
                _ => format!(
                    "it was written for {:.8}, and the head is now {head:.8}",
                    post.head.as_deref().unwrap_or_default()
                ),
            });
            post.moved_to = Some(head);
        }
        Inspection::Present { .. } if post.comments.is_empty() => return Ok(None),
        Inspection::Present { .. } => {
            let patches = courier.patches(post).await?;
            match post.keep_comments_within(&patches) {
                0 => return Ok(None),
                _ => progress.hold("line comments outside the diff have moved into its text"),
            }
        }
    }
    Ok(Some(stopped))
}
