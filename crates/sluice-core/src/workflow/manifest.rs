//! A `workflow.toml` once it is checked, with the configuration's overlay applied. `load` makes these.

use std::fmt;

use croner::Cron;
use jiff::SignedDuration;

use super::facts::{Fact, FactSet, Provider};
use super::rules::Approval;
use super::step::Step;
use super::tasks::Actor;
use crate::predicate::{Env, EvalError, Predicate};
use crate::template::Template;

#[derive(Debug, Clone)]
pub struct Workflow {
    pub name: String,
    pub bundled: bool,
    pub summary: String,
    pub provider: Provider,
    pub when: Predicate,
    /// The configuration's condition, which must hold as well.
    pub only_when: Option<Predicate>,
    pub order: i64,
    /// Never empty, and never a fact that moves with the clock.
    pub key: Vec<Fact>,
    pub marks: Vec<Mark>,
    pub trigger: Trigger,
    pub observe: bool,
    pub enabled: bool,
    pub limits: RunLimits,
    /// Never empty.
    pub steps: Vec<Step>,
    /// What its plan gate asks, over `.Workflow`, `.Unit` and `.Facts`; absent, the summary.
    pub ask: Option<Template>,
    /// Read it through [`Profile::approvals`](super::profile::Profile::approvals).
    pub approval: Approval,
    /// Set when the manifest says nothing of drafts: the approval of each intent that it starts, under the
    /// configuration's overlay.
    pub turn_approvals: Vec<(String, Approval)>,
    pub drafts_wait: bool,
    pub gate_withdrawal: Option<GateWithdrawal>,
    /// In the order to try them: `drafts.withdraw.rule`, then `drafts.withdraw.when`.
    pub draft_withdrawals: Vec<DraftWithdrawal>,
    /// Every fact that planning it can read: in its predicates, key, marks, `ask`, step arguments and approval rules.
    pub reads: FactSet,
    pub outbox_title: String,
    pub outbox_about: Option<String>,
}

impl Workflow {
    /// Whether `when` and `only_when` both hold.
    #[inline]
    pub fn matches(&self, facts: &dyn Env) -> Result<bool, EvalError> {
        Ok(self.when.holds(facts)? && self.only_when.as_ref().map_or(Ok(true), |also| also.holds(facts))?)
    }

    /// Every predicate of its manifest and its overlay.
    pub fn predicates(&self) -> impl Iterator<Item = &Predicate> {
        let rules = self.approval.rules.iter().map(|rule| &rule.when);
        let gates = self.gate_withdrawal.iter().map(|withdrawal| &withdrawal.when);
        let drafts = self.draft_withdrawals.iter().map(|withdrawal| &withdrawal.when);
        [&self.when].into_iter().chain(&self.only_when).chain(rules).chain(gates).chain(drafts)
    }
}

/// A value that a finished or dismissed run leaves on its unit.
#[derive(Debug, Clone)]
pub struct Mark {
    /// As `handled()` names it: `<workflow>/<name>`.
    pub name: String,
    /// A string, a time or an int.
    pub fact: Fact,
}

#[derive(Debug, Clone)]
pub enum Trigger {
    Sweep,
    Events(EventTrigger),
    Schedule(Box<Schedule>),
}

impl fmt::Display for Trigger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sweep => f.write_str("every sweep"),
            Self::Events(events) => write!(f, "on {}", events.kinds.join(", ")),
            Self::Schedule(schedule) => write!(f, "schedule {}", schedule.text),
        }
    }
}

#[derive(Debug, Clone)]
pub struct EventTrigger {
    pub kinds: Vec<String>,
    /// Whose verb events count; absent, everyone's.
    pub actors: Option<Vec<Actor>>,
    pub depth: usize,
}

#[derive(Debug, Clone)]
pub struct Schedule {
    pub text: String,
    /// A fixed time fires once in an hour that the clock repeats.
    pub cron: Cron,
}

/// How often a workflow may run. An absent limit is none.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct RunLimits {
    pub per_run: Option<u32>,
    pub per_day: Option<u32>,
    pub per_unit_per_day: Option<u32>,
    pub cooldown: Option<SignedDuration>,
}

#[derive(Debug, Clone)]
pub struct GateWithdrawal {
    /// Reads no untrusted fact.
    pub when: Predicate,
    pub reason: String,
}

#[derive(Debug, Clone)]
pub struct DraftWithdrawal {
    pub when: Predicate,
    pub reason: WithdrawReason,
}

words! {
    pub enum WithdrawReason { Assigned, Moot, Outside, Joined }
}
