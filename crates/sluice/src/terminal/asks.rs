//! The gates at which a run's nodes stand. A record says that its node waits until the run has heard the decision, and
//! with no process at work on the run, that is at its next start.

use std::collections::HashMap;

use anyhow::Result;
use sluice_core::gate::GateStatus;
use sluice_engine::run::node_of;
use sluice_engine::store::gates::{self, Gate};
use sluice_engine::store::{Connection, runs};

/// By node.
#[derive(Default)]
pub struct Asks(HashMap<String, Gate>);

impl Asks {
    pub fn of(db: &Connection, run: i64) -> Result<Self> {
        let mut asks = HashMap::new();
        for gate in gates::of_run(db, run)? {
            let Some(node) = node_of(&gate.request) else { continue };
            let asked = runs::record(db, run, node)?.and_then(|record| record.asked);
            if asked.is_some_and(|version| version.to_string() == gate.request.version) {
                asks.insert(node.to_owned(), gate);
            }
        }
        Ok(Self(asks))
    }

    pub fn open(&self, node: &str) -> Option<&Gate> {
        self.0.get(node).filter(|gate| gate.status == GateStatus::Open)
    }

    /// What was decided, and what to say in place of the node's reason.
    pub fn decided(&self, node: &str) -> Option<(GateStatus, &'static str)> {
        let status = self.0.get(node)?.status;
        match status {
            GateStatus::Approved | GateStatus::Answered => Some((status, "it starts when the run is continued")),
            GateStatus::Rejected => Some((status, "it fails when the run is continued")),
            GateStatus::Open | GateStatus::Dismissed | GateStatus::Superseded => None,
        }
    }
}
