//! When a gate or a draft that waits on a person has lost its point. What cannot be evaluated withdraws nothing.

use super::Workflow;
use super::manifest::WithdrawReason;
use crate::predicate::{Env, EvalError};

/// Why a gate that the workflow's `gate.open` opened no longer stands, given its unit's facts.
pub fn gate<'a>(workflow: &'a Workflow, unit: &dyn Env) -> Result<Option<&'a str>, EvalError> {
    let Some(withdrawal) = &workflow.gate_withdrawal else { return Ok(None) };
    Ok(withdrawal.when.holds(unit)?.then_some(&withdrawal.reason))
}

/// Why a draft that the workflow proposed is withdrawn, given its own facts over its unit's.
pub fn draft(workflow: &Workflow, facts: &dyn Env) -> Option<WithdrawReason> {
    for withdrawal in &workflow.draft_withdrawals {
        if withdrawal.when.holds(facts).ok()? {
            return Some(withdrawal.reason);
        }
    }
    None
}
