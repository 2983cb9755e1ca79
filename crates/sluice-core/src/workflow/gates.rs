//! `gates.toml`: the gates that workflows open, their intents, and the approval of last resort.

use super::rules::Approval;
use crate::gate::{GateIntent, GateKind, GateStatus};

#[derive(Debug, Clone, Default)]
pub struct Gates {
    /// Always has `plan`, `draft`, `question`, `merge` and `relate`.
    pub definitions: Vec<GateDefinition>,
    pub approval: Approval,
}

impl Gates {
    pub fn get(&self, name: &str) -> Option<&GateDefinition> {
        self.definitions.iter().find(|gate| gate.name == name)
    }
}

#[derive(Debug, Clone)]
pub struct GateDefinition {
    pub name: String,
    pub kind: GateKind,
    pub label: String,
    /// Never empty.
    pub intents: Vec<GateIntent>,
}

impl GateDefinition {
    /// The intent that a releasing mode picks.
    pub fn releasing_intent(&self) -> Option<&GateIntent> {
        self.intents.iter().find(|intent| intent.status == GateStatus::Approved)
    }
}
