//! A gate is one decision that waits on a person. Pipelines and workflows open the same kind of thing.

use serde::{Deserialize, Serialize};

words! {
    pub enum GateKind {
        /// A pipeline node's `approval`.
        Approval,
        Question,
        Plan,
        Draft,
        Proposal,
        Step,
        Post,
        Trust,
    }

    /// A gate is open, then settles once.
    pub enum GateStatus { Open, Approved, Rejected, Answered, Dismissed, Superseded }
}

/// One way to settle a gate.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct GateIntent {
    pub name: String,
    pub label: String,
    pub status: GateStatus,
    /// It takes text.
    pub answer: bool,
}

impl GateIntent {
    pub fn new(name: &str, label: &str, status: GateStatus) -> Self {
        Self { name: name.to_owned(), label: label.to_owned(), status, answer: status == GateStatus::Answered }
    }
}
