//! The shape of a run: who waits for whom, what is most urgent, what was asked for, and `for_each` entries.

use std::sync::Arc;

use super::{Action, Phase, Run, Slot};
use crate::diagnostic::Diagnostic;
use crate::pipeline::definition::{ForEach, Node, NodeId, Work};
use crate::pipeline::record::Record;

impl Run {
    pub(super) fn add(&mut self, node: Node) -> NodeId {
        let id = NodeId(self.slots.len() as u32);
        let record = self.retired.remove(&node.id).unwrap_or_else(|| Record::fresh(!node.upstream.is_empty()));
        self.ids.insert(node.id.clone(), id);
        self.slots.push(Slot {
            shielded: !node.edits.is_empty(),
            node: Arc::new(node),
            record,
            phase: Phase::Waiting,
            downstream: Vec::new(),
            waiting: 0,
            weight: 0,
            wanted: false,
            front_wanted: false,
            fan: None,
            entries: None,
            detached: false,
            blocked: false,
            outdated: false,
            failed_on: None,
            ran: false,
            dirty: false,
        });
        id
    }

    pub(super) fn link(&mut self) -> Result<(), Diagnostic> {
        for (id, awaited) in self.all().zip(self.awaited()) {
            self.slot_mut(id).waiting = awaited.len() as u32;
            awaited.into_iter().for_each(|up| self.slot_mut(up).downstream.push(id));
        }
        let order = self.order()?;
        self.weigh(&order);
        self.mark_fronts(&order);
        let phase = self.options.phase;
        self.want(|_, slot| phase.is_none() || slot.node.rules.phase == phase);
        self.turns = self.all().filter(|id| self.slot(*id).waiting == 0).collect();
        self.turns.reverse();
        Ok(())
    }

    /// What each node waits for: its upstream, and the end of any loop that it follows from outside.
    fn awaited(&self) -> Vec<Vec<NodeId>> {
        let mut loops_of = vec![Vec::new(); self.slots.len()];
        for id in self.all() {
            self.node(id)
                .repeat
                .iter()
                .flat_map(|repeat| &repeat.body)
                .for_each(|member| loops_of[member.index()].push(id));
        }
        let awaited_by = |id: NodeId| {
            let (mut awaited, mut pending) = (Vec::new(), vec![id]);
            while let Some(next) = pending.pop() {
                for up in &self.node(next).upstream {
                    // An entry waits for its own partner alone, so its placeholder must not wait for all of them.
                    let paired = fan_of(self.node(next)).is_some_and(|fan| fan.paired.contains(up));
                    if paired {
                        pending.push(*up)
                    } else {
                        awaited.push(*up)
                    }
                    awaited.extend(loops_of[up.index()].iter().filter(|end| !loops_of[id.index()].contains(end)));
                }
            }
            awaited.sort_unstable();
            awaited.dedup();
            awaited
        };
        self.all().map(awaited_by).collect()
    }

    /// Every node, after all that it waits for.
    fn order(&self) -> Result<Vec<NodeId>, Diagnostic> {
        let mut waiting: Vec<u32> = self.slots.iter().map(|slot| slot.waiting).collect();
        let mut order: Vec<NodeId> = self.all().filter(|id| waiting[id.index()] == 0).collect();
        let mut next = 0;
        while let Some(id) = order.get(next) {
            for down in &self.slot(*id).downstream {
                waiting[down.index()] -= 1;
                order.extend((waiting[down.index()] == 0).then_some(*down));
            }
            next += 1;
        }
        match self.all().find(|id| waiting[id.index()] > 0 && self.node(*id).repeat.is_some()) {
            None => Ok(order),
            Some(id) => Err(Diagnostic::new(format!(
                "the loop of `{}` and another loop each wait for the other",
                self.node(id).id
            ))
            .help("what follows a loop from outside waits until it settles; make one loop of the two")),
        }
    }

    fn weigh(&mut self, order: &[NodeId]) {
        let known = || self.slots.iter().map(|slot| slot.record.millis).filter(|millis| *millis > 0);
        let usual = known().sum::<u64>().checked_div(known().count() as u64).unwrap_or(1);
        for id in order.iter().rev() {
            let slot = self.slot(*id);
            let below = || slot.downstream.iter().map(|down| self.slot(*down));
            let own = if slot.record.millis > 0 { slot.record.millis } else { usual };
            let weight = own.saturating_add(below().map(|down| down.weight).max().unwrap_or(0));
            let shielded = slot.shielded || below().any(|down| down.shielded);
            (self.slot_mut(*id).weight, self.slot_mut(*id).shielded) = (weight, shielded);
            for partner in fan_of(&self.node(*id).clone()).iter().flat_map(|fan| &fan.paired) {
                self.slot_mut(*partner).shielded |= shielded;
            }
        }
    }

    fn mark_fronts(&mut self, order: &[NodeId]) {
        for id in order {
            let node = self.node(*id).clone();
            let reads_all = node.rules.when.is_some() || node.prompt_reads_upstream() || fan_of(&node).is_some();
            let read = node.upstream.iter().filter(|_| reads_all).chain(node.gates.iter().map(|gate| &gate.node));
            read.for_each(|up| self.slot_mut(*up).front_wanted = true);
        }
    }

    /// Lets this invocation start the chosen nodes and what they need, and no others.
    pub(super) fn want(&mut self, chosen: impl Fn(NodeId, &Slot) -> bool) {
        let mut pending: Vec<NodeId> = self.all().filter(|id| chosen(*id, self.slot(*id))).collect();
        self.slots.iter_mut().for_each(|slot| slot.wanted = false);
        if pending.len() == self.slots.len() {
            return self.slots.iter_mut().for_each(|slot| slot.wanted = true);
        }
        let awaited = self.awaited();
        while let Some(id) = pending.pop() {
            if !std::mem::replace(&mut self.slot_mut(id).wanted, true) {
                pending.extend(awaited[id.index()].iter().chain(&self.node(id).upstream));
            }
        }
    }

    /// Marks some nodes and all that they can affect, by index.
    pub(super) fn with_downstream(&self, mut pending: Vec<NodeId>) -> Vec<bool> {
        let mut marked = vec![false; self.slots.len()];
        while let Some(id) = pending.pop() {
            if !std::mem::replace(&mut marked[id.index()], true) {
                pending.extend(&self.slot(id).downstream);
                // A paired placeholder does not wait for this one, though its entries will.
                if fan_of(self.node(id)).is_some() {
                    pending.extend(self.all().filter(|other| self.node(*other).upstream.contains(&id)));
                }
            }
        }
        marked
    }

    /// Gives a placeholder its entries. All that is upstream of it has settled.
    pub(super) fn expand(&mut self, id: NodeId, fan: &ForEach) -> Result<(), String> {
        let mut partners = Vec::new();
        for partner in &fan.paired {
            if let (None, Some(theirs)) = (&self.slot(*partner).entries, fan_of(&self.node(*partner).clone())) {
                self.expand(*partner, theirs)?;
            }
            partners.push((*partner, self.slot(*partner).entries.clone().unwrap_or_default()));
        }
        let mut nodes = fan.expand(&self.fronts([fan.source]))?;
        self.check_entries(id, &nodes)?;
        for (index, node) in nodes.iter_mut().enumerate() {
            let own_partner = |up: &mut NodeId| {
                let entries = partners.iter().find(|(partner, _)| partner == up).map(|(_, entries)| entries);
                *up = entries.and_then(|entries| entries.get(index).copied()).unwrap_or(*up);
            };
            node.upstream.iter_mut().chain(node.gates.iter_mut().map(|gate| &mut gate.node)).for_each(own_partner);
        }
        let entries: Vec<NodeId> = nodes.into_iter().map(|node| self.attach(id, node)).collect();
        let slot = self.slot_mut(id);
        (slot.waiting, slot.entries) = (entries.len() as u32, Some(entries));
        self.actions.push(Action::Reshaped);
        Ok(())
    }

    /// The loader cannot see entries, so their ids and outputs are checked against the other nodes' here.
    fn check_entries(&self, fan: NodeId, entries: &[Node]) -> Result<(), String> {
        let others = self.slots.iter().filter(|slot| !slot.detached).map(|slot| slot.node.as_ref());
        let mut owners = std::collections::HashMap::new();
        for node in others.chain(entries) {
            for output in &node.outputs {
                if let Some(owner) = owners.insert(&output.path, &node.id) {
                    return Err(format!("`{owner}` and `{}` would both write {}", node.id, output.path));
                }
            }
        }
        let taken = |node: &&Node| self.find(&node.id).is_some_and(|other| self.slot(other).fan != Some(fan));
        entries.iter().find(taken).map_or(Ok(()), |node| Err(format!("another node is already named `{}`", node.id)))
    }

    fn attach(&mut self, fan: NodeId, node: Node) -> NodeId {
        let partners: Vec<NodeId> = node.upstream.iter().copied().filter(|up| self.slot(*up).fan.is_some()).collect();
        let id = match self.find(&node.id) {
            Some(id) => {
                self.slot_mut(id).node = Arc::new(node);
                id
            }
            None => self.add(node),
        };
        let Slot { weight, wanted, shielded, front_wanted, .. } = *self.slot(fan);
        let waiting = partners.iter().filter(|up| !matches!(self.slot(**up).phase, Phase::Settled(_))).count() as u32;
        partners.iter().for_each(|up| self.slot_mut(*up).downstream.push(id));
        let slot = self.slot_mut(id);
        (slot.weight, slot.wanted, slot.shielded, slot.front_wanted) = (weight, wanted, shielded, front_wanted);
        (slot.fan, slot.detached, slot.waiting, slot.downstream) = (Some(fan), false, waiting, vec![fan]);
        self.turns.push(id);
        id
    }

    /// Takes a placeholder's entries away, since what they came from may change. They keep their slots and records.
    pub(super) fn collapse(&mut self, id: NodeId) {
        let Some(entries) = self.slot_mut(id).entries.take() else { return };
        self.slot_mut(id).waiting = 0;
        for entry in entries {
            for up in &self.node(entry).clone().upstream {
                if self.slot(*up).fan.is_some() {
                    self.slot_mut(*up).downstream.retain(|down| *down != entry);
                }
            }
            self.slot_mut(entry).downstream.clear();
            self.slot_mut(entry).detached = true;
            self.unsettle(entry);
        }
        self.actions.push(Action::Reshaped);
    }
}

pub(super) fn fan_of(node: &Node) -> Option<&ForEach> {
    match &node.work {
        Work::ForEach(fan) => Some(fan),
        Work::Command(_) | Work::Agent(_) => None,
    }
}
