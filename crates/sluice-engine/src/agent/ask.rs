//! One question to a model that has no tools, with the answer checked against a JSON Schema.

use std::sync::{Mutex, PoisonError};

use jiff::SignedDuration;
use serde_json::Value;
use sluice_core::agent::watchdog::Watchdog;
use sluice_core::agent::{AgentConfig, Ending, excerpt};
use sluice_core::budget::Usage;
use tokio_util::sync::CancellationToken;

use super::lenient::json_in;
use super::{Agents, Call};
use crate::attempt::{Job, Monitor, Signal};

const TIMEOUT: SignedDuration = SignedDuration::from_mins(5);

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum AskError {
    #[error("{0}")]
    Quota(String),
    /// A bad credential or a missing program.
    #[error("{0}")]
    Unusable(String),
    #[error("the call reached its limit of ${0}")]
    OverBudget(f64),
    #[error("the answer does not fit the schema: {0}")]
    Invalid(String),
    #[error("{0}")]
    Failed(String),
}

impl Agents {
    /// The usage is returned whatever the result, since a wrong answer is paid for too.
    pub async fn ask(
        &self,
        config: &AgentConfig,
        model: Option<&str>,
        prompt: &str,
        schema: &Value,
        max_cost: f64,
    ) -> (Result<Value, AskError>, Usage) {
        let (spent, over_budget) = (Mutex::new(Usage::default()), CancellationToken::new());
        let signals = |signal| {
            if let Signal::Spent(total) = signal {
                *spent.lock().unwrap_or_else(PoisonError::into_inner) = total;
                if total.cost > max_cost {
                    over_budget.cancel();
                }
            }
        };
        let answer = async {
            let validator =
                jsonschema::validator_for(schema).map_err(|e| AskError::Failed(format!("bad schema: {e}")))?;
            let job = self.question(config, model).map_err(|error| AskError::Failed(format!("{error:#}")))?;
            let prompt =
                format!("{prompt}\n\nAnswer with one JSON value and nothing else. Its JSON Schema:\n{schema}\n");
            let mut call = Call { model, schema: Some(schema), ..Call::new(config, &job, &prompt) };
            let monitor = Monitor::new(Watchdog::new(TIMEOUT, None), None, None, &signals, &over_budget);
            let runtime = self.runtime(config);
            let work = async { runtime.run(&mut call, &monitor).await.err().unwrap_or(Ending::Finished) };
            match monitor.supervise(work, || ()).await {
                Ending::Finished => {}
                Ending::Stopped => return Err(AskError::OverBudget(max_cost)),
                Ending::Failed(reason) => return Err(AskError::Failed(reason)),
                Ending::Unusable(reason) => return Err(AskError::Unusable(reason)),
                Ending::Quota { message, .. } => return Err(AskError::Quota(message)),
            }
            let not_json = || AskError::Invalid(format!("it is not JSON: {}", excerpt(&call.answer)));
            let value = json_in(&call.answer).ok_or_else(not_json)?;
            validator.validate(&value).map_err(|error| AskError::Invalid(excerpt(&error.to_string())))?;
            Ok(value)
        };
        let answer = answer.await;
        (answer, *spent.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// A question is asked in an empty folder, so that no project's instructions or files reach the model.
    fn question(&self, config: &AgentConfig, model: Option<&str>) -> anyhow::Result<Job> {
        let directory = self.0.state.join("ask");
        crate::home::create_private(&directory)?;
        let env = vec![("SLUICE_MODEL".to_owned(), model.unwrap_or_default().to_owned())];
        Ok(Job { env, ..Job::errand(format!("A question from sluice to {}", config.name), directory, TIMEOUT) })
    }
}
