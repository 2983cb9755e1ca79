//! The daemon: sweeps on time and on change, and keeps the slow work going beside the sweeps.
//!
//! It holds no state that matters. Everything is in the store, so killing it at any point loses nothing, and every
//! command works without it.

mod jobs;
mod pace;
mod profile;
pub mod service;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use jiff::tz::TimeZone;
use sluice_core::diagnostic::{Diagnostic, Problems};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

pub use self::jobs::Report;
use self::jobs::{Job, Jobs};
use self::pace::Pace;
use self::profile::ProfileWatch;
use crate::bell::Listener;
use crate::home::Home;
use crate::lock::Lock;
use crate::store::Store;
use crate::sweep::{self, Fault, Outcome, Reach, Swept, Verdict, polling, view};
use crate::world::World;
use crate::{brief, process};

/// How long a step or a post that is at work may go on after the daemon is told to stop.
const GRACE: Duration = Duration::from_secs(10);
/// This long after a sweep of everything, what has been freed goes back to the system, however busy the daemon is.
const MEMORY_KEPT: Duration = Duration::from_secs(1);

/// What the daemon has to say. A lasting fault is said once.
pub enum Notice {
    Started {
        workflows: usize,
    },
    Outcome(Outcome),
    /// A run or a turn got as far as it could.
    Ended(String),
    Fault(Fault),
    Reloaded,
    /// An edit broke `config.toml`, `gates.toml` or `tasks.toml`, and the last good profile stays in force.
    NotReloaded(anyhow::Error),
}

pub type Voice = Arc<dyn Fn(Notice) + Send + Sync>;

pub struct Daemon {
    _only: Lock,
    store: Store,
    bell: Listener,
    profile: ProfileWatch,
    world: watch::Sender<World>,
}

impl Daemon {
    /// Refuses if another is running on this home.
    pub fn start(home: &Home) -> Result<Self> {
        let store = Store::open(home)?;
        let only = Lock::try_take(&home.daemon_lock())?.ok_or_else(|| {
            let problem = Diagnostic::new(format!("`sluice serve` is already running on {}", home.state().display()));
            Problems::from(problem.help("one is enough: it picks up changes to the profile by itself"))
        })?;
        let (bell, profile) = (store.bell().listen()?, ProfileWatch::start(home));
        Ok(Self { _only: only, store, bell, profile, world: watch::Sender::new(World::load(home)?) })
    }

    /// The world as the daemon has it, through every reload.
    pub fn world(&self) -> watch::Receiver<World> {
        self.world.subscribe()
    }

    /// Works until `stop`, then leaves runs and turns so that the next start continues them. It blocks on the store,
    /// so give it a thread of its own on a runtime that has others.
    pub async fn run(mut self, stop: CancellationToken, say: Voice) {
        let (mut pace, mut jobs) = (Pace::new(), Jobs::new(stop.clone(), say.clone()));
        let (mut faults, mut return_memory_at) = (Vec::new(), None);
        say(Notice::Started { workflows: self.world.borrow().profile.enabled().count() });
        while !stop.is_cancelled() {
            let worked = tokio::select! {
                worked = self.work(&mut pace, &mut jobs, &stop, &say) => worked,
                () = overdue(&stop) => break,
            };
            let found = worked.unwrap_or_else(|error| {
                pace.stumbled();
                Some(vec![Fault::new(format!("{error:#}"))])
            });
            if let Some(found) = found {
                found.iter().filter(|fault| !faults.contains(*fault)).for_each(|it| say(Notice::Fault(it.clone())));
                faults = found;
                return_memory_at.get_or_insert(Instant::now() + MEMORY_KEPT);
            }
            let sleep = pace.sleep(self.world.borrow().now()).min(jobs.sleep());
            tokio::select! {
                () = stop.cancelled() => {}
                () = self.bell.rung() => {}
                () = self.profile.touched() => {}
                () = jobs.one_ended() => {}
                () = tokio::time::sleep(sleep) => {}
                () = tokio::time::sleep(MEMORY_KEPT), if return_memory_at.is_some() => {}
            }
            if return_memory_at.take_if(|time| *time <= Instant::now()).is_some() {
                process::return_memory();
            }
        }
        jobs.finish().await;
        let agents = self.world.borrow().agents.clone();
        agents.shutdown().await;
    }

    /// Does whatever is due. Returns the faults, if it swept everything.
    async fn work(
        &mut self,
        pace: &mut Pace,
        jobs: &mut Jobs,
        stop: &CancellationToken,
        say: &Voice,
    ) -> Result<Option<Vec<Fault>>> {
        // First, so that an event that follows an edit meets the edited profile.
        if self.profile.changed().await {
            self.reload(say);
            pace.restart();
        }
        // A laptop travels, and schedules and daily limits follow it.
        self.world.send_modify(|world| world.zone = TimeZone::system());
        let world = self.world.borrow().clone();
        jobs.clear_up(&world, &mut self.store)?;
        if pace.tick(world.now(), world.config.workflows.sweep_fast) {
            let polls = polling::services(&world).map(|(provider, _)| Job::Poll(provider));
            polls.chain([Job::Inspect, Job::Forget]).for_each(|job| jobs.start(job, &world));
        }
        pace.notice(self.store.version()?);

        let mut faults = None;
        if let Some(reach) = pace.next(world.now()) {
            let began = Instant::now();
            let swept = sweep::sweep(&world, &mut self.store, reach, stop).await?;
            pace.swept(reach, &swept, began.elapsed());
            let Swept { outcomes, faults: found, .. } = swept;
            let told = outcomes.into_iter().filter(|it| matches!(it.result, Verdict::Ran | Verdict::Failed));
            told.for_each(|outcome| say(Notice::Outcome(outcome)));
            faults = (reach != Reach::News).then(|| [view::broken(&world.profile), found].concat());
        }
        let (due, later) = world.read(&self.store, jobs::due)?;
        pace.expect(later);
        due.into_iter().filter(|_| !stop.is_cancelled()).for_each(|job| jobs.start(job, &world));
        Ok(faults)
    }

    fn reload(&mut self, say: &Voice) {
        let old = self.world.borrow().clone();
        match World::load(&old.home) {
            Ok(new) => {
                // The agents remember their quotas and own their servers, so they stay unless their settings moved.
                let agents = if self.profile.config_moved() { new.agents.clone() } else { old.agents };
                self.world.send_replace(World { agents, ..new });
                say(Notice::Reloaded);
                self.store.bell().ring();
            }
            Err(error) => say(Notice::NotReloaded(error)),
        }
    }
}

async fn overdue(stop: &CancellationToken) {
    stop.cancelled().await;
    tokio::time::sleep(GRACE).await;
}

/// Everything that the daemon does in one round, for `sluice sweep`. The report is of the turns and posts that followed.
pub async fn once(world: &World, store: &mut Store, stop: &CancellationToken) -> Result<(Swept, Report)> {
    let mut faults = view::broken(&world.profile);
    for (provider, service) in polling::services(world) {
        let polled = stop.run_until_cancelled(polling::poll(world, store, provider, service)).await;
        faults.extend(polled.transpose()?.flatten());
    }
    faults.extend(polling::inspect(world, store).await?);
    stop.run_until_cancelled(brief::refresh(world, store)).await.transpose()?;
    let mut swept = tokio::select! {
        swept = sweep::sweep(world, store, Reach::Thorough, stop) => swept?,
        () = overdue(stop) => Swept::default(),
    };
    faults.append(&mut swept.faults);
    Ok((Swept { faults, ..swept }, follow_through(world, store, stop).await?))
}

/// Does what steps have left for later, as the daemon would: turns, and then the posts that they may add.
pub async fn follow_through(world: &World, store: &mut Store, stop: &CancellationToken) -> Result<Report> {
    let (mut done, mut all) = (Vec::new(), Report::default());
    for _round in (0..2).take_while(|_| !stop.is_cancelled()) {
        let mut due = world.read(store, jobs::due)?.0;
        due.retain(|job| !matches!(job, Job::Run(_)) && (*job == Job::Post || !done.contains(job)));
        for report in futures::future::join_all(due.iter().map(|job| job.apart(world.clone(), stop.clone()))).await {
            all.endings.extend(report.endings);
            all.faults.extend(report.faults);
        }
        done.extend(due);
    }
    Ok(all)
}
