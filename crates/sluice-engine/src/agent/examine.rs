//! Looks at an agent without spending: before a run, and for `sluice doctor`.

use std::path::Path;
use std::sync::Arc;

use jiff::SignedDuration;
use serde::Serialize;
use sluice_core::agent::watchdog::Watchdog;
use sluice_core::agent::{AgentConfig, Ending};
use sluice_core::diagnostic::Diagnostic;
use tokio_util::sync::CancellationToken;

use super::{Agents, Call, Launcher};
use crate::attempt::{Job, Monitor};
use crate::secrets::mask;

const PATIENCE: SignedDuration = SignedDuration::from_mins(2);

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Health {
    pub version: Option<String>,
    pub log_in: LogIn,
}

/// Whether it holds a credential. Only a paid call could tell that the provider still accepts it.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub enum LogIn {
    Present(String),
    /// With what to do about it.
    Missing(String),
    Unknown(String),
}

impl Agents {
    /// Refuses, before anything starts, what could only fail or overspend. `needs_price` says that the user set a
    /// cost limit, which means nothing unless the cost is known.
    pub async fn check(
        &self,
        config: &AgentConfig,
        model: Option<&str>,
        persona: Option<&str>,
        project: &Path,
        needs_price: bool,
    ) -> Result<(), Diagnostic> {
        let (job, runtime) = (errand(project), self.runtime(config));
        let (call, monitor) = (Call { model, persona, ..Call::new(config, &job, "") }, unwatched());
        let check = runtime.check(&call, &monitor, needs_price && call.price().is_none());
        look(config, project, check).await.map_err(|problem| Diagnostic {
            message: format!("agent `{}`: {}", config.name, problem.message),
            ..problem
        })
    }

    pub async fn examine(&self, config: &AgentConfig, project: &Path) -> Result<Health, Diagnostic> {
        let (job, runtime) = (errand(project), self.runtime(config));
        let (call, monitor) = (Call::new(config, &job, ""), unwatched());
        look(config, project, async { runtime.examine(&call, &monitor).await.map_err(problem) }).await
    }
}

fn errand(project: &Path) -> Job {
    Job::errand("A check by sluice".to_owned(), project.to_owned(), PATIENCE)
}

fn unwatched() -> Monitor<'static> {
    Monitor::new(Watchdog::new(PATIENCE, None), None, None, &|_| (), &CancellationToken::new())
}

async fn look<T>(
    config: &AgentConfig,
    project: &Path,
    work: impl Future<Output = Result<T, Diagnostic>>,
) -> Result<T, Diagnostic> {
    if config.url.is_none() {
        let help = "install it, or give its path in the agent's `command`";
        Launcher::new(Arc::new(config.clone())).locate(project).map_err(|why| Diagnostic::new(why).help(help))?;
    }
    let silent = |_| Diagnostic::new(format!("it gave no answer in {PATIENCE:#}"));
    tokio::time::timeout(PATIENCE.unsigned_abs(), work).await.map_err(silent)?
}

pub fn problem(ending: Ending) -> Diagnostic {
    Diagnostic::new(mask(ending.reason().unwrap_or("it was stopped")))
}

/// Refuses a model or a persona that is not among the runtime's own.
pub fn one_of<'k>(what: &str, name: &str, known: impl IntoIterator<Item = &'k str>) -> Result<(), Diagnostic> {
    let known: Vec<&str> = known.into_iter().collect();
    match known.contains(&name) {
        true => Ok(()),
        false => Err(Diagnostic::new(format!("it has no {what} named `{name}`")).suggest(name, known)),
    }
}

pub fn unknown_price(call: &Call) -> Diagnostic {
    let model = call.model.map_or("its default model".to_owned(), |model| format!("`{model}`"));
    Diagnostic::new(format!("a cost limit is set, but the price of {model} is not known")).help(format!(
        "under [agents.{}] in config.toml, add `prices.{:?} = {{ input = 1.25, output = 10 }}` with its dollars for a \
         million tokens; or limit tokens instead",
        call.config.name,
        call.model.unwrap_or("default"),
    ))
}
