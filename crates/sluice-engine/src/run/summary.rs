//! How a run stands, in a size that does not grow with its graph. Every face words the same summary.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sluice_core::budget::{Limits, Usage};
use sluice_core::pipeline::record::Status;
use sluice_core::pipeline::run::{Run as Machine, RunStatus};

use super::request::Invocation;

const LISTED: usize = 20;
const LONGEST_REASON: usize = 2000;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Summary {
    pub status: RunStatus,
    pub counts: BTreeMap<Status, usize>,
    pub used: Usage,
    pub limits: Limits,
    /// Its nodes work in worktrees, and their changes are on its branch.
    pub isolated: bool,
    /// How many nodes the latest invocation started, and how long it took.
    pub dispatched: usize,
    pub millis: u64,
    /// The outputs that it wrote anew.
    pub changed: Sample<String>,
    /// The nodes that failed or wait for a person, failures first.
    pub held: Sample<Held>,
    /// Nodes whose inputs changed while they ran.
    pub stale: Sample<String>,
    /// Phases that were not asked for, and have work to do.
    pub later_phases: Vec<String>,
    pub remarks: Vec<String>,
    /// The arguments that continue it, if anything is left.
    pub next: Option<Invocation>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Held {
    pub node: String,
    pub status: Status,
    pub reason: String,
}

/// The start of a list.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Sample<T> {
    pub first: Vec<T>,
    pub total: usize,
}

impl<T> Default for Sample<T> {
    fn default() -> Self {
        Self { first: Vec::new(), total: 0 }
    }
}

impl<T> FromIterator<T> for Sample<T> {
    fn from_iter<I: IntoIterator<Item = T>>(all: I) -> Self {
        let mut all = all.into_iter().fuse();
        let first: Vec<T> = all.by_ref().take(LISTED).collect();
        Self { total: first.len() + all.count(), first }
    }
}

impl Summary {
    /// What the nodes' records say.
    pub(super) fn of(machine: &Machine, status: RunStatus, limits: Limits) -> Self {
        let mut counts = BTreeMap::new();
        machine.shown().for_each(|id| *counts.entry(machine.record(id).status).or_default() += 1);
        let held = |status| {
            let nodes =
                machine.shown().filter(move |id| machine.record(*id).status == status && machine.is_wanted(*id));
            nodes.map(move |id| {
                let reason = machine.record(id).reason.as_deref().unwrap_or_default();
                let reason = reason[..reason.floor_char_boundary(LONGEST_REASON)].to_owned();
                Held { node: machine.node(id).id.clone(), status, reason }
            })
        };
        let statuses = [Status::Failed, Status::Partial, Status::Gated];
        let held = statuses.into_iter().filter(|status| counts.contains_key(status)).flat_map(held).collect();
        Self { status, counts, held, used: machine.spending().used, limits, ..Self::default() }
    }

    /// It is live, and starts nothing until an agent's quota resets.
    pub fn is_paused(&self) -> bool {
        let has = |status| self.counts.contains_key(&status);
        self.status == RunStatus::Running && has(Status::Ready) && !has(Status::Running) && !self.remarks.is_empty()
    }

    /// Notes what is left to do, and how to ask for it.
    pub(super) fn look_ahead(&mut self, machine: &Machine, phases: &[String], invocation: &Invocation) {
        let mut left = vec![false; phases.len()];
        let mut unasked = false;
        for id in machine.shown().filter(|id| !machine.is_wanted(*id) && machine.record(*id).status != Status::Success)
        {
            unasked = true;
            machine.node(id).rules.phase.into_iter().for_each(|phase| left[phase] = true);
        }
        let asked = invocation.phase.as_ref().and_then(|asked| phases.iter().position(|phase| phase == asked));
        let later = phases.iter().zip(left).skip(asked.map_or(phases.len(), |asked| asked + 1));
        self.later_phases = later.filter(|(_, left)| *left).map(|(phase, _)| phase.clone()).collect();
        let mut next = invocation.clone();
        if self.status == RunStatus::Success && self.stale.total == 0 {
            next.phase = None;
        }
        if self.status != RunStatus::Success && !machine.spending().closed {
            let Self { used, limits, .. } = self;
            let tokens =
                limits.tokens.filter(|limit| used.tokens >= *limit).map(|_| used.tokens.saturating_mul(2).max(1000));
            let cost = limits.cost.filter(|limit| used.cost >= *limit).map(|_| (used.cost * 2.0).ceil().max(1.0));
            next.limits = Limits { tokens, cost }.or(next.limits);
        }
        self.next = (self.status != RunStatus::Success || unasked || self.stale.total > 0).then_some(next);
    }
}
