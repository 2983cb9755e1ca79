//! A run's graph as it is stored, for the faces to draw and for other runs to keep clear of.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;
use rusqlite::Connection;
use serde::{Deserialize, Serialize};
use sluice_core::diagnostic::{Diagnostic, Problems};
use sluice_core::pipeline::definition::{NodeId, Work};
use sluice_core::pipeline::record::Record;
use sluice_core::pipeline::run::Run as Machine;

use crate::store::runs;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Shape {
    pub id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phase: Option<String>,
    /// The nodes that one `[[node]]` table gave, by `matrix` or `for_each`, have the same number.
    pub family: u32,
    /// Places in the same list.
    pub upstream: Vec<u32>,
    /// Its artifacts come first.
    pub outputs: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
}

impl Shape {
    /// What stands for its record while the store has none.
    pub(super) fn fresh_record(&self) -> Record {
        Record::fresh(!self.upstream.is_empty())
    }

    /// Every node that is shown, in the order of the file.
    pub(super) fn all(machine: &Machine, phases: &[String]) -> Vec<Self> {
        let shown: Vec<NodeId> = machine.shown().collect();
        let mut places = vec![0; shown.iter().map(|id| id.index() + 1).max().unwrap_or(0)];
        shown.iter().zip(0..).for_each(|(id, place)| places[id.index()] = place);
        let (mut family, mut last_rules) = (0, None);
        let shape = |id: &NodeId| {
            let node = machine.node(*id);
            family += u32::from(
                last_rules.replace(&node.rules).is_some_and(|last| !std::sync::Arc::ptr_eq(last, &node.rules)),
            );
            let outputs = |artifact| node.outputs.iter().filter(move |output| output.artifact == artifact);
            Self {
                id: node.id.clone(),
                phase: node.rules.phase.map(|phase| phases[phase].clone()),
                family,
                upstream: machine.upstream(*id).filter_map(|up| places.get(up.index()).copied()).collect(),
                outputs: outputs(true).chain(outputs(false)).map(|output| output.path.clone()).collect(),
                agent: if let Work::Agent(work) = &node.work { Some(work.agent.name.clone()) } else { None },
            }
        };
        shown.iter().map(shape).collect()
    }
}

/// Two live runs that wrote one file would each be judged by the other's work.
pub(super) fn refuse_shared_outputs(db: &Connection, project: &Path, name: &str, ours: &[Shape]) -> Result<()> {
    for other in runs::owned_in(db, project)?.into_iter().filter(|other| other.name != name && other.is_live()) {
        let theirs: HashSet<String> = runs::graph(db, other.id)?.into_iter().flat_map(|shape| shape.outputs).collect();
        if let Some(shared) = ours.iter().flat_map(|shape| &shape.outputs).find(|path| theirs.contains(*path)) {
            let problem = Diagnostic::new(format!("the run `{}` is live, and also writes {shared}", other.name));
            return Err(Problems::from(problem.help(format!("wait for it, or `sluice stop {}`", other.name))).into());
        }
    }
    Ok(())
}
