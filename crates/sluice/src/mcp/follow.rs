//! Starts a run for a chat and follows it for a while, with progress notifications.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use rmcp::RoleServer;
use rmcp::model::ProgressNotificationParam;
use rmcp::service::RequestContext;
use sluice_core::pipeline::record::Status;
use sluice_engine::agent::Agents;
use sluice_engine::run::view::{self, RunView};
use sluice_engine::run::{Invocation, Request, Rerun, Run, RunStatus, detached};
use sluice_engine::store::{Store, runs};
use tokio::task::JoinHandle;
use tokio::time::Instant;

use super::arguments::RunArguments;
use super::{Server, reports};
use crate::terminal::{figures, summary};

/// Clients commonly give up on a call after a minute.
const PATIENCE: Duration = Duration::from_secs(45);

/// One call of a tool.
pub struct Chat<'a> {
    pub server: &'a Server,
    pub call: RequestContext<RoleServer>,
    deadline: Instant,
    reported: (f64, String),
}

impl<'a> Chat<'a> {
    pub fn new(server: &'a Server, call: RequestContext<RoleServer>) -> Self {
        Self { server, call, deadline: Instant::now() + PATIENCE, reported: Default::default() }
    }

    pub async fn run(mut self, arguments: RunArguments, rerun: Option<Rerun>) -> Result<String> {
        let (Server { home, project }, config) = (self.server, self.server.home.config()?);
        let RunArguments { pipeline, params, phase, agent, name, dry_run } = arguments;
        let mut invocation =
            Invocation { pipeline, params: params.arguments()?, phase, agent, name, ..Invocation::default() };
        let request = Request::load(home, &config, project, invocation.clone())?;
        let name = request.pipeline.run_name.clone();
        if dry_run {
            let mut run = Run::open(home, Request { dry: true, rerun, ..request })?;
            let summary = run.execute(&Agents::new(home, &config), self.call.ct.clone(), &mut ()).await?;
            let text = anstream::adapter::strip_str(&summary::dry_run(&run.would_run(), &summary)).to_string();
            return Ok(reports::head(&text, reports::LONGEST_SUMMARY));
        }
        let earlier = runs::named(Store::open(home)?.read(), project, &name)?;
        match &earlier {
            // The limits that a person gave a run hold until a person gives others.
            Some(earlier) => {
                let Invocation { limits, jobs, agent, workers, local, .. } = earlier.invocation.clone();
                invocation =
                    Invocation { limits, jobs, workers, local, agent: invocation.agent.or(agent), ..invocation };
            }
            None if invocation.name.is_some() => bail!("no run is named `{name}`; leave `name` out to start one"),
            None => {}
        }
        let joins = rerun.is_none() && earlier.is_some_and(|earlier| earlier.is_live());
        let process = (!joins).then(|| detached::start(project, &invocation, rerun.as_ref())).transpose()?;
        self.see_through(&name, process).await
    }

    pub async fn status(mut self, name: &str, wait: bool) -> Result<String> {
        let run = view::find(Store::open(&self.server.home)?.read(), &self.server.project, name)?;
        if wait && run.project == self.server.project {
            self.see_through(name, None).await
        } else {
            self.server.summary(&run)
        }
    }

    /// Follows a run, and continues it for as long as the person settles what it waits for.
    async fn see_through(&mut self, name: &str, mut process: Option<JoinHandle<String>>) -> Result<String> {
        loop {
            let run = self.follow(name, process).await?;
            let Some(invocation) = self.ask_about(&run).await? else { return self.server.summary(&run) };
            process = self.proceed(&run, &invocation)?;
        }
    }

    /// Continues a run, unless a process that stays for its gates, or the daemon, has done so.
    pub fn proceed(&self, run: &RunView, invocation: &Invocation) -> Result<Option<JoinHandle<String>>> {
        let live = view::get(Store::open(&self.server.home)?.read(), run.id)?.is_some_and(|run| run.live);
        (!live).then(|| detached::start(&run.project, invocation, None)).transpose()
    }

    async fn follow(&mut self, name: &str, mut process: Option<JoinHandle<String>>) -> Result<RunView> {
        let store = Store::open(&self.server.home)?;
        let mut bell = store.bell().listen()?;
        loop {
            let run = runs::named(store.read(), &self.server.project, name)?.map(RunView::from);
            let running = run.as_ref().filter(|run| run.status == RunStatus::Running);
            let given_up = Instant::now() >= self.deadline || self.call.ct.is_cancelled();
            if (process.is_none() && running.is_none()) || (given_up && running.is_some()) {
                return run.with_context(|| format!("the run `{name}` did not start"));
            }
            if let Some(run) = running {
                self.report(run).await;
            }
            tokio::select! {
                Some(exited) = futures::future::OptionFuture::from(process.as_mut()) => {
                    process = None;
                    match exited? {
                        complaint if complaint.is_empty() => {}
                        complaint => bail!("{}", complaint.trim_start_matches("error: ")),
                    }
                }
                () = view::news(&mut bell) => {}
            }
        }
    }

    async fn report(&mut self, run: &RunView) {
        let (counts, (progress, message)) = (&run.summary.counts, &mut self.reported);
        let now = format!("{} is running. {}", run.name, figures::counts(counts));
        let Some(token) = self.call.meta.get_progress_token().filter(|_| now != *message) else { return };
        // The protocol wants each notification to be further on than the last.
        *progress = (*progress + 0.001).max(counts.get(&Status::Success).copied().unwrap_or(0) as f64);
        *message = now;
        let mut notice = ProgressNotificationParam::new(token, *progress).with_message(message.trim_end());
        notice.total = Some(counts.values().sum::<usize>() as f64).filter(|total| total >= progress);
        let _ = self.call.peer.notify_progress(notice).await;
    }
}
