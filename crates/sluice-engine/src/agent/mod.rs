//! Drives agent runtimes. Each is one module behind `Runtime`; what they share, such as a lost session, is here.

mod acp;
mod ask;
mod call;
mod claude;
mod codex;
mod command;
mod conversation;
mod examine;
#[cfg(test)]
mod fuzz;
mod launcher;
mod lenient;
mod opencode;
mod tail;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use sluice_core::agent::{AgentConfig, AgentKind, Ending};
use sluice_core::budget::Usage;
use sluice_core::config::Config;
use sluice_core::diagnostic::Diagnostic;

pub use self::ask::AskError;
use self::call::Call;
pub use self::examine::{Health, LogIn};
use self::launcher::Launcher;
use crate::attempt::{AgentJob, Job, Monitor};
use crate::home::Home;
use crate::secrets;

#[async_trait]
trait Runtime: Send + Sync {
    /// Sends one prompt and reports to `monitor` until the agent's turn ends or the monitor halts it.
    async fn run(&self, call: &mut Call<'_>, monitor: &Monitor<'_>) -> Result<(), Ending>;

    /// Whether it has the call's model and persona and, if that is needed, knows the price. It spends nothing.
    async fn check(&self, call: &Call<'_>, monitor: &Monitor<'_>, needs_price: bool) -> Result<(), Diagnostic>;

    /// Its version, and whether it can reach a model. It spends nothing.
    async fn examine(&self, call: &Call<'_>, monitor: &Monitor<'_>) -> Result<Health, Ending>;

    /// Stops what it keeps running between calls.
    async fn shutdown(&self) {}
}

/// The runtimes of one sluice process. Each is set up when it is first used.
#[derive(Clone)]
pub struct Agents(Arc<Shared>);

type InUse = (Arc<AgentConfig>, Arc<dyn Runtime>);

struct Shared {
    state: PathBuf,
    runtimes: Mutex<Vec<InUse>>,
}

impl Agents {
    pub fn new(home: &Home, config: &Config) -> Self {
        config.agents.values().filter_map(|agent| agent.password_env.as_deref()).for_each(secrets::withhold);
        Self(Arc::new(Shared { state: home.state().to_owned(), runtimes: Mutex::default() }))
    }

    fn runtime(&self, config: &AgentConfig) -> Arc<dyn Runtime> {
        let mut runtimes = self.0.runtimes.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, runtime)) = runtimes.iter().find(|(known, _)| **known == *config) {
            return runtime.clone();
        }
        let config = Arc::new(config.clone());
        let launcher = Launcher::new(config.clone());
        let runtime: Arc<dyn Runtime> = match config.kind {
            AgentKind::Opencode => Arc::new(opencode::OpenCode::new(launcher, &self.0.state)),
            AgentKind::Claude => Arc::new(claude::ClaudeCode(launcher)),
            AgentKind::Codex => Arc::new(codex::Codex(launcher)),
            AgentKind::Acp => Arc::new(acp::Acp(launcher)),
            AgentKind::Command => Arc::new(command::AnyProgram(launcher)),
        };
        runtimes.push((config, runtime.clone()));
        runtime
    }

    pub async fn shutdown(&self) {
        let runtimes = std::mem::take(&mut *self.0.runtimes.lock().unwrap_or_else(PoisonError::into_inner));
        for (_, runtime) in runtimes {
            runtime.shutdown().await;
        }
    }

    pub(crate) async fn run(&self, job: &Job, agent: &AgentJob, monitor: &Monitor<'_>) -> Ending {
        let (runtime, mut call) = (self.runtime(&agent.config), Call::for_node(job, agent));
        match &agent.resume {
            None => {}
            Some(resume) if agent.config.kind == AgentKind::Command => call.spent = resume.spent,
            Some(resume) => {
                (call.session, call.spent) = (Some(&*resume.session), resume.spent);
                // A session that has spent nothing may have been stopped before it got its prompt.
                if !resume.spent.is_zero() {
                    call.prompt = &resume.prompt;
                }
                match runtime.run(&mut call, monitor).await {
                    // Whether the session is gone or has outgrown the model's context, it dies before any output.
                    Err(Ending::Failed(reason)) if !monitor.has_output() && !monitor.is_halted() => {
                        monitor.note(&format!("the session cannot be resumed ({reason}); starting a new one"));
                    }
                    result => return result.err().unwrap_or(Ending::Finished),
                }
                (call.session, call.prompt, call.spent) = (None, &agent.prompt, Usage::default());
            }
        }
        runtime.run(&mut call, monitor).await.err().unwrap_or(Ending::Finished)
    }
}
