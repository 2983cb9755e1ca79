//! `budget.per_day_usd`: one limit over everything that workflows start.

use anyhow::Result;

use crate::store::ledger;
use crate::world::Scene;

/// The US dollars that workflows may still spend today.
pub fn left(scene: Scene) -> Result<f64> {
    let spent = ledger::automatic_cost_since(scene.db, scene.today()?)?;
    let left = scene.world.config.workflows.budget_per_day_usd - spent;
    // Sums of cents are not exact, and a billionth of a dollar must not start an agent.
    Ok(if left < 1e-9 { 0.0 } else { left })
}

/// The guard of every step that spends.
pub fn refusal(scene: Scene) -> Result<Option<String>> {
    let limit = scene.world.config.workflows.budget_per_day_usd;
    Ok((left(scene)? == 0.0).then(|| format!("workflows have spent today's ${limit:.2} (budget.per_day_usd)")))
}
