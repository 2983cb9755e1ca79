//! Starts runs inside the daemon, for the pages and the API alike.

use std::path::PathBuf;
use std::sync::PoisonError;

use anyhow::{Context, Result};
use sluice_core::diagnostic::Diagnostic;
use sluice_engine::run::{self, Invocation, Request, Rerun, Run};
use sluice_engine::world::World;
use tokio_util::sync::CancellationToken;

use super::app::App;
use super::pages::run::find;
use super::reply::Failure;

pub struct Order {
    pub project: PathBuf,
    pub invocation: Invocation,
    pub rerun: Option<Rerun>,
}

impl Order {
    fn open(self, world: &World, dry: bool) -> Result<Run> {
        let Self { project, invocation, rerun } = self;
        if invocation.limits.cost.is_some_and(|limit| !(limit.is_finite() && limit >= 0.0)) {
            return Err(Failure::refused("a cost limit is a number of dollars, 0 or more").into());
        }
        let unusable =
            || Failure::refused(format!("the project `{}` is not the absolute path of a folder", project.display()));
        let folder = project.canonicalize().ok().filter(|folder| project.is_absolute() && folder.is_dir());
        let request = Request::load(&world.home, &world.config, &folder.ok_or_else(unusable)?, invocation)?;
        Run::open(&world.home, Request { rerun, dry, ..request })
    }
}

impl App {
    /// Returns the run's id as soon as it is under way. Whatever refuses a `sluice run` is an error here.
    pub async fn launch(&self, order: Order) -> Result<i64, Failure> {
        let (app, (started, opened)) = (self.clone(), tokio::sync::oneshot::channel());
        // Opened in the task too, so that a browser that goes away cannot leave a run taken and never driven.
        self.keep(async move {
            match app.work(|world, _| order.open(world, false)).await {
                Err(failure) => drop(started.send(Err(failure))),
                Ok(mut run) => {
                    let _ = started.send(Ok(run.id()));
                    if let Err(error) = run.execute(&(app.world)().agents, app.stop.child_token(), &mut ()).await {
                        let problem = Diagnostic::new(format!("the run `{}` ended early: {error:#}", run.name()));
                        crate::terminal::print_problems(&problem.into());
                    }
                }
            }
        });
        Ok(opened.await.context("the run did not start")??.context("the run has no id")?)
    }

    fn keep(&self, run: impl Future<Output = ()> + Send + 'static) {
        let mut runs = self.runs.lock().unwrap_or_else(PoisonError::into_inner);
        while runs.try_join_next().is_some() {}
        // A run blocks on the store and on files, so it gets a thread of its own.
        runs.spawn_blocking(|| tokio::runtime::Handle::current().block_on(run));
    }

    /// Interrupts the runs, which leaves them so that they can be continued.
    pub async fn stop_runs(&self) {
        self.stop.cancel();
        let runs = std::mem::take(&mut *self.runs.lock().unwrap_or_else(PoisonError::into_inner));
        runs.join_all().await;
    }

    /// Returns once the run has stopped, wherever it was started, and says whether it was live.
    pub async fn interrupt(&self, id: i64) -> Result<bool, Failure> {
        self.see_through(async move |_, store| run::stop(store, &find(store.read(), id)?).await).await
    }

    /// The nodes that would start, and why.
    pub async fn preview(&self, order: Order) -> Result<Vec<(String, String)>, Failure> {
        self.see_through(async |world, _| {
            let mut run = order.open(world, true)?;
            run.execute(&world.agents, CancellationToken::new(), &mut ()).await?;
            Ok(run.would_run().into_iter().map(|(node, why)| (node.to_owned(), why)).collect())
        })
        .await
    }
}
