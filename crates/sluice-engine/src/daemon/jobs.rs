//! The work that goes on beside the sweeps, each piece on a thread of its own so that none holds up another.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures::StreamExt;
use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use jiff::Timestamp;
use sluice_core::workflow::facts::Provider;
use sluice_core::workflow::unit::reference;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::{Notice, Voice, overdue};
use crate::process::ProcessId;
use crate::store::{Store, runs, turns};
use crate::sweep::{Fault, polling};
use crate::world::{Scene, World};
use crate::{brief, outbox, run, turn, upkeep};

/// The least time between two starts of one job, so that one that stays due cannot spin.
const REST: Duration = Duration::from_millis(250);
const REST_AFTER_A_FAULT: Duration = Duration::from_secs(15);
/// How many runs work at once. Each takes a dozen descriptors, and launchd gives a service 256.
const MOST_RUNS: usize = 16;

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
    let mut post = outbox::next_due(scene)?;
    jobs.extend(post.take_if(|time| *time <= scene.now).map(|_| Job::Post));
    Ok((jobs, post))
}

/// How some jobs went.
#[derive(Debug, Default)]
pub struct Report {
    /// A line for each run and turn that got as far as it could.
    pub endings: Vec<String>,
    pub faults: Vec<Fault>,
}

impl Job {
    /// Starts it at once, whether or not the future is polled.
    pub fn apart(self, world: World, stop: CancellationToken) -> BoxFuture<'static, Report> {
        let runtime = Handle::current();
        let thread = tokio::task::spawn_blocking(move || runtime.block_on(self.work(&world, stop)));
        let failed = |error| Report { faults: vec![Fault::new(format!("{error:#}"))], ..Report::default() };
        Box::pin(async move { thread.await.unwrap_or_else(|error| Err(error.into())).unwrap_or_else(failed) })
    }

    async fn work(self, world: &World, stop: CancellationToken) -> Result<Report> {
        let (open, mut report) = (|| Store::open(&world.home), Report::default());
        match self {
            Self::Poll(name) => {
                let store = &mut open()?;
                for (_, service) in polling::services(world).filter(|(provider, _)| *provider == name) {
                    let polled = stop.run_until_cancelled(polling::poll(world, store, name, service)).await;
                    report.faults.extend(polled.transpose()?.flatten());
                }
            }
            Self::Inspect => {
                let inspected = stop.run_until_cancelled(polling::inspect(world, &mut open()?)).await;
                report.faults = inspected.transpose()?.unwrap_or_default();
            }
            Self::Forget => _ = upkeep::forget(&mut open()?, world.now(), world.config.workflows.history_keep, false)?,
            Self::Brief => _ = stop.run_until_cancelled(brief::refresh(world, &mut open()?)).await.transpose()?,
            Self::Post => {
                let store = &mut open()?;
                tokio::select! {
                    posted = outbox::deliver(world, store) => posted?,
                    () = overdue(&stop) => {}
                }
            }
            Self::Turn(id) => {
                let turn = turn::drive(world.clone(), id, stop).await.with_context(|| format!("turn {id}"))?;
                let line =
                    format!("turn {} on {}: {}. {}", turn.key(), reference(&turn.unit), turn.state, turn.outcome);
                report.endings.extend((!turn.state.is_running()).then(|| line.trim_end().to_owned()));
            }
            Self::Run(id) => {
                let name = runs::get(open()?.read(), id)?.map(|run| run.name).unwrap_or_default();
                let resumed = run::resume(&world.home, id, &world.agents, stop).await;
                let summary = resumed.with_context(|| format!("the run {name} could not go on"))?;
                report.endings.push(format!("run {name}: {}", summary.status));
            }
        }
        Ok(report)
    }

    /// Gives up the turn and the run that it still holds. Work that ended on a full disk could not record that it let
    /// go, and would be held for as long as the daemon lives.
    fn let_go(self, Scene { db, now, .. }: Scene) -> Result<()> {
        let me = ProcessId::current();
        let run = match self {
            Self::Turn(id) => turns::disown(db, id, me).and_then(|()| turns::get(db, id))?.and_then(|turn| turn.run),
            Self::Run(id) => Some(id),
            Self::Poll(_) | Self::Inspect | Self::Forget | Self::Brief | Self::Post => None,
        };
        let held = run.map(|id| runs::get(db, id)).transpose()?.flatten().filter(|run| run.owner == Some(me));
        held.map_or(Ok(()), |run| runs::abandon(db, run.id, now))
    }
}

/// The daemon's jobs. One that is asked for while it runs or rests, or has no room, is not started.
pub struct Jobs {
    running: FuturesUnordered<BoxFuture<'static, (Job, Report)>>,
    /// Each job that may not start, and until when; with no time, it is running.
    busy: HashMap<Job, Option<Instant>>,
    /// What each job last complained of.
    faults: HashMap<Job, Vec<Fault>>,
    /// Those that have ended, and may still hold something.
    ended: Vec<Job>,
    /// How many of the runs only wait for an agent's quota, which can take hours and so takes no room.
    paused_runs: usize,
    stop: CancellationToken,
    say: Voice,
}

impl Jobs {
    pub fn new(stop: CancellationToken, say: Voice) -> Self {
        let (running, busy, faults, ended) = Default::default();
        Self { running, busy, faults, ended, paused_runs: 0, stop, say }
    }

    /// Call it before starting any: what a job holds once it has started again is rightly its own.
    pub fn clear_up(&mut self, world: &World, store: &mut Store) -> Result<()> {
        if !self.ended.is_empty() {
            world.write(store, |scene| self.ended.iter().try_for_each(|job| job.let_go(scene)))?;
            self.ended.clear();
        }
        let runs = self.runs().map(|id| runs::get(store.read(), id)).collect::<Result<Vec<_>>>()?;
        self.paused_runs = runs.iter().flatten().filter(|run| run.summary.is_paused()).count();
        Ok(())
    }

    fn runs(&self) -> impl Iterator<Item = i64> {
        self.busy.iter().filter_map(|busy| if let (Job::Run(id), None) = busy { Some(*id) } else { None })
    }

    pub fn start(&mut self, job: Job, world: &World) {
        let has_room = !matches!(job, Job::Run(_)) || self.runs().count() < MOST_RUNS + self.paused_runs;
        if has_room && self.busy.get(&job).is_none_or(|until| until.is_some_and(|until| until <= Instant::now())) {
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
        let Some((job, Report { endings, faults })) = self.running.next().await else {
            return std::future::pending().await;
        };
        endings.into_iter().for_each(|ending| (self.say)(Notice::Ended(ending)));
        self.ended.extend(matches!(job, Job::Turn(_) | Job::Run(_)).then_some(job));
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
