//! Refuses, before a run's first attempt, what could only fail or overspend.

use std::collections::{HashMap, HashSet};

use sluice_core::diagnostic::Problems;
use sluice_core::pipeline::definition::Work;

use super::job::Workshop;
use super::{Machine, Request};

/// Checks each agent and model that a wanted node needs, and the workers if it has any.
pub(super) async fn check(shop: &Workshop, machine: &Machine, request: &Request) -> Result<(), Problems> {
    let (mut needs, mut remote) = (HashMap::new(), None);
    for node in machine.shown().filter(|id| machine.is_wanted(*id)).map(|id| machine.node(id)) {
        // A worker checks its own agents.
        if let Some(workers) = shop.remote_for(node) {
            remote = Some(workers);
            continue;
        }
        let work = if let Work::ForEach(fan) = &node.work { &fan.work } else { &node.work };
        let Work::Agent(work) = work else { continue };
        for model in [&work.model].into_iter().chain(&work.high) {
            needs.entry((&work.agent.name, model, &work.persona)).or_insert(&work.agent);
        }
    }
    let (mut problems, mut said) = (Vec::new(), HashSet::new());
    for ((_, model, persona), agent) in needs {
        let checked =
            shop.agents.check(agent, model.as_deref(), persona.as_deref(), &request.project, request.needs_prices);
        problems.extend(checked.await.err().filter(|problem| said.insert(problem.message.clone())));
    }
    if let Some(remote) = remote {
        problems.extend(remote.check().await.err());
    }
    if problems.is_empty() { Ok(()) } else { Err(Problems(problems)) }
}
