//! Drives agent runtimes. Each is one module behind `Runtime`; what they share (a lost session, the checks before a
//! run, a question with a schema) is here.

mod ask;
mod command;
mod launcher;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use serde_json::Value;
use sluice_core::agent::permission::Permissions;
use sluice_core::agent::{AgentConfig, AgentKind, Ending};
use sluice_core::budget::Usage;
use sluice_core::config::Config;
use sluice_core::diagnostic::Diagnostic;
use sluice_core::digest::Digest;

pub use self::ask::AskError;
use self::launcher::Launcher;
use crate::attempt::{AgentJob, Job, Monitor};
use crate::home::Home;
use crate::secrets;

const LONGEST_ANSWER: usize = 1 << 20;

#[async_trait]
trait Runtime: Send + Sync {
    /// Sends one prompt and reports to `monitor` until the agent's turn ends or the monitor halts it.
    async fn run(&self, call: &mut Call<'_>, monitor: &Monitor<'_>) -> Result<(), Ending>;

    /// Whether a node can use this model and persona. It spends nothing.
    async fn check(&self, _needs: Needs<'_>) -> Result<(), Diagnostic> {
        Ok(())
    }

    /// Stops what it keeps running between calls.
    async fn shutdown(&self) {}
}

/// One prompt to an agent.
pub struct Call<'a> {
    job: &'a Job,
    prompt: &'a str,
    /// The session to continue, and its total so far.
    session: Option<&'a str>,
    spent: Usage,
    pub model: Option<&'a str>,
    pub persona: Option<&'a str>,
    pub permissions: Permissions,
    pub also_writable: Option<&'a Path>,
    pub dispatch: Digest,
    /// Present for a question, whose reply the runtime leaves in `answer`.
    schema: Option<&'a Value>,
    answer: String,
}

impl<'a> Call<'a> {
    fn new(job: &'a Job, prompt: &'a str, permissions: Permissions, dispatch: Digest) -> Self {
        Self {
            job,
            prompt,
            session: None,
            spent: Usage::default(),
            model: None,
            persona: None,
            permissions,
            also_writable: None,
            dispatch,
            schema: None,
            answer: String::new(),
        }
    }

    fn extend_answer(&mut self, text: &str) {
        if self.schema.is_some() && self.answer.len() < LONGEST_ANSWER {
            self.answer.extend([text, "\n"]);
        }
    }

    fn has_json_answer(&self) -> bool {
        ask::json_in(&self.answer).is_some_and(|answer| answer.get("error").is_none())
    }
}

#[derive(Clone, Copy)]
pub struct Needs<'a> {
    pub model: Option<&'a str>,
    pub persona: Option<&'a str>,
    pub project: &'a Path,
    /// The user set a cost limit, which means nothing unless the cost is known.
    pub price: bool,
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
        let runtime: Arc<dyn Runtime> = Arc::new(command::AnyProgram(launcher));
        runtimes.push((config, runtime.clone()));
        runtime
    }

    /// Refuses, before anything starts, what could only fail or overspend.
    pub async fn check(
        &self,
        config: &AgentConfig,
        model: Option<&str>,
        persona: Option<&str>,
        project: &Path,
        needs_price: bool,
    ) -> Result<(), Diagnostic> {
        let about = |problem: Diagnostic| Diagnostic {
            message: format!("agent `{}`: {}", config.name, problem.message),
            ..problem
        };
        if config.url.is_none() {
            let help = "install it, or give its path in the agent's `command`";
            Launcher::new(Arc::new(config.clone()))
                .locate(project)
                .map_err(|why| about(Diagnostic::new(why).help(help)))?;
        }
        let price = needs_price && config.price(model).is_none();
        self.runtime(config).check(Needs { model, persona, project, price }).await.map_err(about)
    }

    pub async fn shutdown(&self) {
        let runtimes = std::mem::take(&mut *self.0.runtimes.lock().unwrap_or_else(PoisonError::into_inner));
        for (_, runtime) in runtimes {
            runtime.shutdown().await;
        }
    }

    pub(crate) async fn run(&self, job: &Job, agent: &AgentJob, monitor: &Monitor<'_>) -> Ending {
        let (config, runtime) = (&agent.config, self.runtime(&agent.config));
        let permissions = match config.bypass_permissions {
            true => Permissions::Bypass,
            false => Permissions::Project([&config.commands[..], &agent.commands].concat()),
        };
        let mut call = Call {
            model: agent.model.as_deref(),
            persona: agent.persona.as_deref(),
            also_writable: agent.also_writable.as_deref(),
            ..Call::new(job, &agent.prompt, permissions, agent.dispatch)
        };
        match &agent.resume {
            None => {}
            Some(resume) if config.kind == AgentKind::Command => call.spent = resume.spent,
            Some(resume) => {
                (call.session, call.prompt, call.spent) = (Some(&*resume.session), &resume.prompt, resume.spent);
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
