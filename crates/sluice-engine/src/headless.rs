//! One call to the `low` model with no tools, within the day's limits.

use anyhow::Result;
use serde_json::Value;
use sluice_core::fence::Fence;
use sluice_core::pipeline::load::low_model;

use crate::agent::AskError;
use crate::step::budget;
use crate::store::ledger::{self, Charge};
use crate::store::{Store, answers};
use crate::world::{Scene, World};
use crate::{catalog, secrets};

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Purpose {
    Brief,
    Classify,
    Extraction,
}

#[derive(Debug, thiserror::Error)]
pub enum Unanswered {
    /// A limit, a quota or a missing agent. The question is not at fault, and may be asked later.
    #[error("{0}")]
    NotNow(String),
    #[error("{0}")]
    Failed(String),
}

/// For the outside text in one prompt.
pub fn fence() -> Fence {
    Fence::new(uuid::Uuid::new_v4().simple().to_string())
}

/// Why no such call may be made now.
pub fn refusal(scene: Scene, purpose: Purpose) -> Result<Option<String>> {
    let settings = &scene.world.config.workflows;
    let limit = match purpose {
        Purpose::Brief => None,
        Purpose::Classify => Some((settings.classify_per_day, "classify.per_day")),
        Purpose::Extraction => Some((settings.slack.extraction_per_day, "plugins.slack.extraction.per_day")),
    };
    if let Some((most, key)) = limit
        && answers::calls_since(scene.db, purpose.into(), scene.today()?)? >= most
    {
        return Ok(Some(format!("the limit of {most} a day is reached ({key})")));
    }
    if left(scene)? < 1e-9 {
        let limit = settings.headless_per_day_usd;
        return Ok(Some(format!("single model calls have spent today's ${limit:.2} (headless.per_day_usd)")));
    }
    budget::refusal(scene)
}

fn left(scene: Scene) -> Result<f64> {
    Ok(scene.world.config.workflows.headless_per_day_usd - ledger::single_calls_cost_since(scene.db, scene.today()?)?)
}

/// The call is counted before it is made, and charged whatever comes of it.
pub async fn ask(
    world: &World,
    store: &mut Store,
    purpose: Purpose,
    prompt: &str,
    schema: &Value,
) -> Result<Result<Value, Unanswered>> {
    let (agent, model) = match low_model(&world.config, catalog::installed_runtimes().next()) {
        Ok(chosen) => chosen,
        Err(problem) => return Ok(Err(Unanswered::NotNow(problem.message))),
    };
    let admitted = world.write(store, |scene| match refusal(scene, purpose)? {
        Some(reason) => Ok(Err(reason)),
        None => {
            let most = world.config.workflows.headless_per_call_usd.min(left(scene)?).min(budget::left(scene)?);
            Ok(Ok((answers::count_call(scene.db, purpose.into(), scene.now)?, most)))
        }
    })?;
    let (call, most) = match admitted {
        Ok(admitted) => admitted,
        Err(reason) => return Ok(Err(Unanswered::NotNow(reason))),
    };
    let (answer, usage) = world.agents.ask(&agent, model.as_deref(), &secrets::mask(prompt), schema, most).await;
    let answer = answer.map_err(|error| {
        let reason = secrets::mask(&format!("agent `{}`: {error}", agent.name)).into_owned();
        match error {
            AskError::Quota(_) | AskError::Unusable(_) => Unanswered::NotNow(reason),
            AskError::OverBudget(_) | AskError::Invalid(_) | AskError::Failed(_) => Unanswered::Failed(reason),
        }
    });
    world.write(store, |scene| {
        if matches!(answer, Err(Unanswered::NotNow(_))) {
            answers::uncount_call(scene.db, call)?;
        }
        let (node, model) = (<&str>::from(purpose).to_owned(), model.unwrap_or_default());
        let charge = Charge { run: None, node, model, usage, automatic: true };
        if usage.is_zero() { Ok(()) } else { ledger::charge(scene.db, &charge, scene.now) }
    })?;
    Ok(answer)
}
