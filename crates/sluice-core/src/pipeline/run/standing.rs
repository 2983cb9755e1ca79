//! How a run stands as a whole. It is judged by the nodes that were asked for.

use std::time::Duration;

use super::{Phase, Run};
use crate::pipeline::definition::NodeId;
use crate::pipeline::record::Status;

words! {
    #[derive(Default)]
    pub enum RunStatus {
        #[default]
        Running,
        Success,
        Failed,
        /// Nothing failed, and something waits: for a gate, an answer, a higher budget or a working agent.
        Waiting,
        Interrupted,
    }
}

impl Run {
    /// The status of a run that is idle.
    pub fn status(&self) -> RunStatus {
        if self.wanted().all(|status| status == Status::Success) {
            RunStatus::Success
        } else if self.is_interrupted() {
            RunStatus::Interrupted
        } else if self.wanted().any(|status| status == Status::Failed) {
            RunStatus::Failed
        } else {
            RunStatus::Waiting
        }
    }

    /// Whether a person or a changed file could set an idle run going again.
    pub fn awaits_change(&self) -> bool {
        let waits = self.wanted().any(|status| matches!(status, Status::Gated | Status::Partial));
        waits && !self.is_interrupted() && self.obstacles().is_empty()
    }

    pub fn is_interrupted(&self) -> bool {
        self.queue.interrupted
    }

    pub fn is_landing(&self, id: NodeId) -> bool {
        matches!(self.slot(id).phase, Phase::Landing { .. })
    }

    /// After a dry run, the nodes that are due and those that they may make due, in the order of the file.
    pub fn due_or_downstream(&self) -> Vec<NodeId> {
        let due = self.shown().filter(|id| self.is_wanted(*id) && self.record(*id).status == Status::Pending);
        let affected = self.with_downstream(due.collect());
        self.shown().filter(|id| self.is_wanted(*id) && affected[id.index()]).collect()
    }

    /// The time left: the longest chain of work, or all of it shared among the places. `None` until a node has been timed.
    pub fn estimate(&self) -> Option<Duration> {
        let timed = || self.slots.iter().map(|slot| slot.record.millis).filter(|millis| *millis > 0);
        let usual = timed().sum::<u64>().checked_div(timed().count() as u64)?;
        let mut waiting: Vec<u32> = self.slots.iter().map(|slot| slot.waiting).collect();
        let under_way = |id: &NodeId| !matches!(self.slot(*id).phase, Phase::Waiting | Phase::Held | Phase::Settled(_));
        let mut pending: Vec<NodeId> = self.all().filter(under_way).collect();
        let (mut start, mut total, mut longest) = (vec![0u64; self.slots.len()], 0u64, 0);
        while let Some(id) = pending.pop() {
            let own = Some(self.record(id).millis).filter(|millis| *millis > 0).unwrap_or(usual);
            let end = start[id.index()].saturating_add(own);
            (total, longest) = (total.saturating_add(own), longest.max(end));
            for down in self.slot(id).downstream.iter().filter(|down| self.is_wanted(**down)) {
                start[down.index()] = start[down.index()].max(end);
                waiting[down.index()] = waiting[down.index()].wrapping_sub(1);
                pending.extend((waiting[down.index()] == 0).then_some(*down));
            }
        }
        Some(Duration::from_millis(longest.max(total / self.options.jobs as u64)))
    }

    fn wanted(&self) -> impl Iterator<Item = Status> {
        self.shown().filter(|id| self.is_wanted(*id)).map(|id| self.record(id).status)
    }
}
