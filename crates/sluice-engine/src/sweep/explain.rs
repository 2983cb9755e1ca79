//! What each workflow makes of one unit: its items, or all that keeps it from having one.

use anyhow::Result;
use serde::Serialize;
use sluice_core::workflow::Workflow;
use sluice_core::workflow::manifest::Trigger;
use sluice_core::workflow::plan::explain::{Condition, Inquiry, Miss};
use sluice_core::workflow::unit::{self, Unit};

use super::view::ItemView;
use crate::store::{events, marks, plan};
use crate::world::Scene;

#[derive(Debug, Clone, Serialize)]
pub struct Explanation {
    pub workflow: String,
    pub summary: String,
    pub bundled: bool,
    pub items: Vec<ItemView>,
    /// Empty when it has an item, or will at the next sweep.
    pub misses: Vec<Miss>,
    pub conditions: Vec<Condition>,
}

/// Holds the named workflow against a unit that has all its facts, or else every workflow of its provider, the
/// user's own first. `items` is a stored plan or a preview. It only reads.
pub fn explain(scene: Scene, unit: &Unit, items: &[ItemView], only: Option<&str>) -> Result<Vec<Explanation>> {
    let (profile, marks) = (&*scene.world.profile, &marks::of(scene.db, &unit.id)?);
    let provider = unit::split(&unit.id).map(|(provider, _)| provider);
    let explain = |workflow: &Workflow| {
        let event = match &workflow.trigger {
            Trigger::Events(trigger) => events::last_of_kinds(scene.db, &unit.id, &trigger.kinds)?,
            Trigger::Sweep | Trigger::Schedule(_) => None,
        };
        let (event, zone) = (event.as_ref(), &scene.world.zone);
        let inquiry = Inquiry { profile, workflow, unit, marks, event, now: scene.now, zone };
        let own = items.iter().filter(|item| item.workflow == workflow.name && item.unit == unit.id);
        let items: Vec<ItemView> = own.cloned().collect();
        let spent = plan::spent(scene.db, &unit.id, inquiry.id())?;
        Ok(Explanation {
            workflow: workflow.name.clone(),
            summary: workflow.summary.clone(),
            bundled: workflow.bundled,
            misses: if items.is_empty() { inquiry.misses(spent) } else { Vec::new() },
            conditions: if Some(workflow.provider) == provider { inquiry.conditions() } else { Vec::new() },
            items,
        })
    };
    let is_asked =
        |workflow: &&Workflow| only.map_or(Some(workflow.provider) == provider, |name| name == workflow.name);
    let workflows = profile.workflows.iter().map(AsRef::as_ref).filter(is_asked);
    let mut explanations = workflows.map(explain).collect::<Result<Vec<_>>>()?;
    explanations.sort_by_key(|explanation| explanation.bundled);
    Ok(explanations)
}
