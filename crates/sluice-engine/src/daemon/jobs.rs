//! The work that goes on beside the sweeps, each piece on a thread of its own so that none holds up another.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures::StreamExt;
use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use jiff::Timestamp;
use sluice_core::workflow::facts::Provider;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::{Notice, Voice, overdue};
use crate::store::Store;
use crate::sweep::polling;
use crate::world::{Scene, World};
use crate::{brief, outbox, run, turn, upkeep};

/// The least time between two starts of one job, so that one that stays due cannot spin.
const REST: Duration = Duration::from_millis(250);
const REST_AFTER_A_FAULT: Duration = Duration::from_secs(15);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Job {
    Poll(Provider),
    Inspect,
    Forget,
    Brief,
    Post,
    Turn(i64),
    Run(i64),
}

/// The jobs that the store calls for now, and when it next calls for one.
pub fn due(scene: Scene) -> Result<(Vec<Job>, Option<Timestamp>)> {
    let mut jobs: Vec<Job> = run::resumable(scene.db)?.into_iter().map(Job::Run).collect();
    jobs.extend(turn::due(scene)?.into_iter().map(Job::Turn));
    jobs.extend(brief::due(scene)?.first().map(|_| Job::Brief));
    let mut post = outbox::next_due(scene.db)?;
    jobs.extend(post.take_if(|time| *time <= scene.now).map(|_| Job::Post));
    Ok((jobs, post))
}

impl Job {
    /// Starts it, and resolves to what went wrong.
    pub fn apart(self, world: World, stop: CancellationToken) -> BoxFuture<'static, Vec<String>> {
        let runtime = Handle::current();
        let thread = tokio::task::spawn_blocking(move || runtime.block_on(self.work(&world, stop)));
        Box::pin(async move {
            thread.await.unwrap_or_else(|error| Err(error.into())).unwrap_or_else(|error| vec![format!("{error:#}")])
        })
    }

    async fn work(self, world: &World, stop: CancellationToken) -> Result<Vec<String>> {
        let store = &mut Store::open(&world.home)?;
        let mut faults = Vec::new();
        match self {
            Self::Poll(name) => {
                for (_, service) in polling::services(world).filter(|(provider, _)| *provider == name) {
                    let polled = stop.run_until_cancelled(polling::poll(world, store, name, service)).await;
                    faults.extend(polled.transpose()?.flatten());
                }
            }
            Self::Inspect => {
                faults =
                    stop.run_until_cancelled(polling::inspect(world, store)).await.transpose()?.unwrap_or_default();
            }
            Self::Forget => _ = upkeep::forget(store, world.now(), world.config.workflows.history_keep, false)?,
            Self::Brief => _ = stop.run_until_cancelled(brief::refresh(world, store)).await.transpose()?,
            Self::Post => tokio::select! {
                posted = outbox::deliver(world, store) => posted.map(drop)?,
                () = overdue(&stop) => {}
            },
            Self::Turn(id) => _ = turn::drive(world.clone(), id, stop).await.with_context(|| format!("turn {id}"))?,
            Self::Run(id) => {
                run::resume(&world.home, id, &world.agents, stop).await.context("a waiting run could not go on")?;
            }
        }
        Ok(faults.into_iter().map(|fault| fault.message).collect())
    }
}

/// The daemon's jobs. One that is asked for while it runs or rests is not started.
pub struct Jobs {
    running: FuturesUnordered<BoxFuture<'static, (Job, Vec<String>)>>,
    /// Each job that may not start, and until when; with no time, it is running.
    busy: HashMap<Job, Option<Instant>>,
    /// What each job last complained of.
    faults: HashMap<Job, Vec<String>>,
    stop: CancellationToken,
    say: Voice,
}

impl Jobs {
    pub fn new(stop: CancellationToken, say: Voice) -> Self {
        Self { running: FuturesUnordered::new(), busy: HashMap::new(), faults: HashMap::new(), stop, say }
    }

    pub fn start(&mut self, job: Job, world: &World) {
        if self.busy.get(&job).is_none_or(|until| until.is_some_and(|until| until <= Instant::now())) {
            self.busy.insert(job, None);
            let ended = job.apart(world.clone(), self.stop.clone());
            self.running.push(Box::pin(async move { (job, ended.await) }));
        }
    }

    /// The time until the next rest ends. One that has just ended is reported once, so that its job is looked at.
    pub fn sleep(&mut self) -> Duration {
        let now = Instant::now();
        let sleep = self.busy.values().flatten().map(|until| until.saturating_duration_since(now)).min();
        self.busy.retain(|_, until| until.is_none_or(|until| until > now));
        sleep.unwrap_or(Duration::MAX)
    }

    /// It is safe to cancel.
    pub async fn one_ended(&mut self) {
        let Some((job, faults)) = self.running.next().await else { return std::future::pending().await };
        let known = self.faults.remove(&job).unwrap_or_default();
        faults.iter().filter(|fault| !known.contains(fault)).for_each(|it| (self.say)(Notice::Fault(it.clone())));
        let rest = match job {
            // The clock starts these, so they cannot spin.
            Job::Poll(_) | Job::Inspect => Duration::ZERO,
            Job::Forget => Duration::from_hours(24),
            Job::Brief | Job::Post | Job::Turn(_) | Job::Run(_) if faults.is_empty() => REST,
            Job::Brief | Job::Post | Job::Turn(_) | Job::Run(_) => REST_AFTER_A_FAULT,
        };
        self.busy.insert(job, Some(Instant::now() + rest));
        self.faults.extend((!faults.is_empty()).then_some((job, faults)));
    }

    pub async fn finish(&mut self) {
        while !self.running.is_empty() {
            self.one_ended().await;
        }
    }
}
