//! Whose turn it is. Settling or unsettling a node costs work in proportion to the edges that it touches.

use super::graph::fan_of;
use super::product::Product;
use super::{Action, Phase, Run};
use crate::pipeline::definition::NodeId;
use crate::pipeline::record::{Status, Verdict};

impl Run {
    pub(super) fn take_turns(&mut self) {
        while let Some(id) = self.turns.pop() {
            let slot = self.slot_mut(id);
            if matches!(slot.phase, Phase::Waiting) && slot.waiting == 0 && !slot.detached {
                slot.blocked = false;
                match fan_of(&slot.node) {
                    Some(_) => self.turn_of_placeholder(id),
                    None => self.read(id, false),
                }
            }
        }
    }

    pub(super) fn read(&mut self, id: NodeId, confirming: bool) {
        self.slot_mut(id).phase = Phase::Reading { confirming };
        self.in_flight += 1;
        self.actions.push(Action::Read(id));
    }

    /// A placeholder has two turns: one to expand, and one when all its entries have succeeded.
    fn turn_of_placeholder(&mut self, id: NodeId) {
        let node = self.node(id).clone();
        let Some(fan) = fan_of(&node) else { return };
        if self.product(fan.source).is_some_and(|source| source.skipped) {
            return self.skip(id, format!("`{}` was skipped", self.node(fan.source).id));
        }
        if self.slot(id).entries.is_none()
            && let Err(why) = self.expand(id, fan)
        {
            return self.fail(id, why);
        }
        if self.slot(id).waiting == 0 {
            self.show(id, Status::Success, None, None);
            self.settle(id, self.product_of_entries(id));
        }
    }

    pub(super) fn settle(&mut self, id: NodeId, product: Product) {
        self.withdraw(id);
        self.slot_mut(id).phase = Phase::Settled(product);
        for index in (0..self.slot(id).downstream.len()).rev() {
            let down = self.slot(id).downstream[index];
            self.slot_mut(down).waiting -= 1;
            if self.slot(down).waiting == 0 {
                self.turns.push(down);
            }
        }
    }

    pub(super) fn skip(&mut self, id: NodeId, why: String) {
        if self.record(id).passes > 0 {
            self.touch(id).passes = 0;
        }
        self.show(id, Status::Success, Some(Verdict::Skipped), Some(format!("skipped: {why}")));
        self.settle(id, self.product_of_skipped(id));
    }

    /// Leaves a node where it is until something changes.
    pub(super) fn hold(&mut self, id: NodeId, status: Status, verdict: Option<Verdict>, reason: String) {
        self.slot_mut(id).phase = Phase::Held;
        self.show(id, status, verdict, Some(reason));
        self.block_below(id);
    }

    pub(super) fn fail(&mut self, id: NodeId, reason: String) {
        self.withdraw(id);
        self.hold(id, Status::Failed, Some(Verdict::Blocked), reason);
    }

    /// A result that was built on this node must not show as current while the node is not.
    pub(super) fn block_below(&mut self, id: NodeId) {
        let mut pending = vec![id];
        while let Some(id) = pending.pop() {
            for index in 0..self.slot(id).downstream.len() {
                let down = self.slot(id).downstream[index];
                if !std::mem::replace(&mut self.slot_mut(down).blocked, true) {
                    if matches!(self.slot(down).phase, Phase::Waiting) {
                        self.withdraw(down);
                        self.show(down, Status::Blocked, None, None);
                    }
                    pending.push(down);
                }
            }
        }
    }

    /// Looks at a node again, and after it at everything that had built on it.
    pub(super) fn reconsider(&mut self, id: NodeId) {
        let mut pending = vec![id];
        while let Some(id) = pending.pop() {
            if self.unsettle(id) {
                for down in self.slot(id).downstream.clone() {
                    if self.slot(id).fan != Some(down) {
                        self.collapse(down);
                    }
                    self.slot_mut(down).waiting += 1;
                    pending.push(down);
                }
            }
        }
        self.turns.push(id);
    }

    /// Sends a node back to wait for its turn, and says whether it had settled.
    pub(super) fn unsettle(&mut self, id: NodeId) -> bool {
        let slot = self.slot_mut(id);
        match slot.phase {
            Phase::Reading { .. } | Phase::Running { .. } | Phase::Landing { .. } => {
                slot.outdated = true;
                false
            }
            Phase::Waiting | Phase::Ready(_) | Phase::Held | Phase::Settled(_) => {
                matches!(std::mem::replace(&mut slot.phase, Phase::Waiting), Phase::Settled(_))
            }
        }
    }

    /// Ends a node's wait for the engine by making it wait for a new turn.
    pub(super) fn requeue(&mut self, id: NodeId) {
        let slot = self.slot_mut(id);
        (slot.phase, slot.outdated) = (Phase::Waiting, false);
        if slot.waiting > 0 || slot.detached {
            self.show(id, Status::Blocked, None, None);
        }
        self.turns.push(id);
    }

    /// Once all is quiet, catches up with what happened meanwhile: a person may have mended the artifact behind a
    /// gate, and the run's edits may have changed what an unrelated node had read. Doing so after each edit instead
    /// would pay for such a reader once per editor.
    pub(super) fn look_back(&mut self) {
        let (worked, edited) = (std::mem::take(&mut self.worked), std::mem::take(&mut self.edited));
        if !worked || self.queue.interrupted {
            return;
        }
        let mut again = Vec::new();
        for (id, slot) in self.all().zip(&self.slots).filter(|(_, slot)| !slot.detached) {
            if slot.record.status == Status::Gated {
                again.extend(slot.node.gates.iter().flat_map(|gate| self.flatten(gate.node)));
            }
            if edited && !slot.shielded && !slot.node.inputs.is_empty() && matches!(slot.phase, Phase::Settled(_)) {
                again.push(id);
            }
        }
        again.into_iter().for_each(|id| self.reconsider(id));
    }
}
