//! A run as a state machine: events in, actions out. The engine carries out the actions and stores the records; a
//! simulation does the same with no process and no sleep.
//!
//! A node's turn comes when all that is upstream has succeeded. Its files are read then, and only then is it known
//! whether it is current, must run, or waits. So one start, a restart and a run after an edit are the same walk.

mod attempt;
mod dispatch;
mod graph;
mod people;
mod product;
mod protocol;
mod reconcile;
mod schedule;
mod standing;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;

use self::dispatch::Queue;
use self::product::Product;
pub use self::protocol::{
    Action, Decision, Ended, Event, Landing, Launch, Options, Question, Spending, Surroundings, Task,
};
pub use self::standing::RunStatus;
use super::definition::{Isolation, Node, NodeId, Pipeline, Work};
use super::edits::Journal;
use super::reading::{Change, Look, Reading};
use super::record::{Basis, Record, Status, Verdict};
use crate::diagnostic::Diagnostic;
use crate::digest::Digest;

pub struct Run {
    slots: Vec<Slot>,
    ids: HashMap<String, NodeId>,
    /// Records that no slot holds: of nodes that the definition lost, or entries that are yet to be expanded.
    retired: HashMap<String, Record>,
    options: Options,
    isolated: bool,
    journal: Journal,
    spending: Spending,
    queue: Queue,
    /// Nodes whose upstream has just settled.
    turns: Vec<NodeId>,
    actions: Vec<Action>,
    dirty: Vec<NodeId>,
    /// Reads, attempts and merges that the engine has yet to report.
    in_flight: usize,
    /// Something ran since the run last looked back over its gates and readers.
    worked: bool,
    edited: bool,
    /// As in [`Look::news`].
    news: u64,
}

struct Slot {
    node: Arc<Node>,
    record: Record,
    phase: Phase,
    /// What waits for it. That is more than what depends on it: a loop holds back what follows its body.
    downstream: Vec<NodeId>,
    /// How many of the nodes that it waits for have not settled.
    waiting: u32,
    /// The expected time from its start to the end of the run.
    weight: u64,
    /// This invocation may start it.
    wanted: bool,
    /// It edits, or is upstream of a node that does.
    shielded: bool,
    /// A node downstream looks at its front matter.
    front_wanted: bool,
    /// For an entry, its placeholder.
    fan: Option<NodeId>,
    /// For a placeholder that is expanded, its entries.
    entries: Option<Vec<NodeId>>,
    /// An entry that its list no longer has, or not yet again.
    detached: bool,
    /// It and all below it already show as blocked.
    blocked: bool,
    /// What it was read or started on changed while the engine was at it.
    outdated: bool,
    /// It failed in this invocation, on this basis, so looking at it again does not start it again.
    failed_on: Option<Digest>,
    /// It was started in this invocation.
    ran: bool,
    dirty: bool,
}

enum Phase {
    Waiting,
    /// With `confirming`, it holds a place among the running, and starts if it is still due.
    Reading {
        confirming: bool,
    },
    Ready(Ticket),
    Running {
        job: Job,
        since: Timestamp,
    },
    Landing {
        job: Job,
        reading: Box<Reading>,
    },
    /// Gated, partial, failed, or not to be started by this invocation.
    Held,
    Settled(Product),
}

#[derive(Clone)]
enum Job {
    Attempt,
    /// Its files are accepted, and `verify` or a merge must confirm that they are the result of this basis.
    Check(Box<Basis>),
}

struct Ticket {
    job: Job,
    /// When its files were read, and how many attempts had ended by then; `None` if it is to start as it is.
    read: Option<(Timestamp, u64)>,
}

impl Run {
    pub fn new(
        pipeline: Pipeline,
        records: HashMap<String, Record>,
        spending: Spending,
        options: Options,
    ) -> Result<Self, Diagnostic> {
        let mut journal = Journal::default();
        records.values().for_each(|record| journal.recall(&record.edits));
        let mut run = Self {
            slots: Vec::with_capacity(pipeline.nodes.len()),
            ids: HashMap::with_capacity(pipeline.nodes.len()),
            retired: records,
            options,
            isolated: pipeline.isolation == Isolation::Worktree,
            journal,
            spending,
            queue: Queue::default(),
            turns: Vec::new(),
            actions: Vec::new(),
            dirty: Vec::new(),
            in_flight: 0,
            worked: false,
            edited: false,
            news: 0,
        };
        for node in pipeline.nodes {
            run.add(node);
        }
        run.link()?;
        Ok(run)
    }

    pub fn handle(&mut self, now: Timestamp, event: Event, around: &dyn Surroundings) {
        self.news += u64::from(!matches!(event, Event::Read(..)));
        match event {
            Event::Read(id, reading) => self.on_read(id, reading, now, around),
            Event::Ended(id, ended) => self.on_ended(id, *ended, now, around),
            Event::Landed(id, landing) => self.on_landed(id, landing),
            Event::Session(id, session) => self.on_session(id, session),
            Event::Spent(id, total) => self.on_spent(id, total),
            Event::Progressed(id) => self.touch(id).last_progress_at = Some(now),
            Event::Decided { node, version, decision } => self.on_decided(&node, version, decision),
            Event::Changed(id) => self.reconsider(id),
            Event::Interrupted => self.interrupt(),
        }
    }

    /// What to do now. Store the changed records before carrying out a `Start` or a `Land`.
    pub fn advance(&mut self, now: Timestamp) -> Vec<Action> {
        self.take_turns();
        // What is being read may turn out to be the most urgent, so it gets a moment to join the queue.
        if self.actions.is_empty() {
            self.dispatch(now);
        }
        if self.actions.is_empty() && self.is_idle() {
            self.look_back();
            self.take_turns();
        }
        std::mem::take(&mut self.actions)
    }

    /// Nothing is under way and nothing will start unless a person or a file changes something.
    pub fn is_idle(&self) -> bool {
        self.in_flight == 0 && self.turns.is_empty() && self.wake_at().is_none()
    }

    /// The nodes whose records changed since the last call.
    pub fn take_changed(&mut self) -> Vec<NodeId> {
        self.dirty.iter().for_each(|id| self.slots[id.index()].dirty = false);
        std::mem::take(&mut self.dirty)
    }

    pub fn node(&self, id: NodeId) -> &Arc<Node> {
        &self.slot(id).node
    }

    pub fn record(&self, id: NodeId) -> &Record {
        &self.slot(id).record
    }

    pub fn find(&self, id: &str) -> Option<NodeId> {
        self.ids.get(id).copied()
    }

    /// The nodes that people see, in the order of the file. An expanded placeholder gives way to its entries.
    pub fn shown(&self) -> impl Iterator<Item = NodeId> {
        self.all().take_while(|id| self.slot(*id).fan.is_none()).flat_map(|id| self.flatten(id))
    }

    /// The nodes that a node depends on, as people see them.
    pub fn upstream(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        self.node(id).upstream.iter().flat_map(|id| self.flatten(*id))
    }

    /// The records of nodes that are not shown, kept in case they come back.
    pub fn retired(&self) -> impl Iterator<Item = (&str, &Record)> {
        let detached = self.slots.iter().filter(|slot| slot.detached).map(|slot| (slot.node.id.as_str(), &slot.record));
        self.retired.iter().map(|(id, record)| (id.as_str(), record)).chain(detached)
    }

    /// A record by name, whether or not its node is in the graph just now.
    pub fn record_of(&self, node: &str) -> Option<&Record> {
        self.find(node).map(|id| self.record(id)).or(self.retired.get(node))
    }

    pub fn is_wanted(&self, id: NodeId) -> bool {
        self.slot(id).wanted
    }

    pub fn spending(&self) -> Spending {
        self.spending
    }

    /// Adds what an interrupted attempt had edited. Call it before the first `advance`.
    pub fn recover_edits(&mut self, node: &str, changes: Vec<Change>) {
        let mut journal = std::mem::take(&mut self.journal);
        if let Some(record) = self.record_named(node) {
            record.changed |= !changes.is_empty();
            journal.record(&mut record.edits, changes);
        }
        self.journal = journal;
    }

    pub fn look(&self, id: NodeId) -> Look {
        let Slot { node, record, shielded, front_wanted, .. } = self.slot(id);
        let front = *front_wanted || node.rules.accept.is_some() || matches!(node.work, Work::Agent(_));
        let edited = record.edits.keys().cloned().collect();
        Look { node: node.clone(), front, shielded: *shielded, edited, news: self.news }
    }

    fn all(&self) -> impl Iterator<Item = NodeId> + use<> {
        (0..self.slots.len() as u32).map(NodeId)
    }

    fn flatten(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        let entries = self.slot(id).entries.as_deref();
        entries.unwrap_or_default().iter().copied().chain(entries.is_none().then_some(id))
    }

    fn slot(&self, id: NodeId) -> &Slot {
        &self.slots[id.index()]
    }

    fn slot_mut(&mut self, id: NodeId) -> &mut Slot {
        &mut self.slots[id.index()]
    }

    /// A node's record, to change it.
    fn touch(&mut self, id: NodeId) -> &mut Record {
        let slot = &mut self.slots[id.index()];
        if !std::mem::replace(&mut slot.dirty, true) {
            self.dirty.push(id);
        }
        &mut slot.record
    }

    /// The same by name, whether or not its node is in the graph just now.
    fn record_named(&mut self, node: &str) -> Option<&mut Record> {
        match self.find(node) {
            Some(id) => Some(self.touch(id)),
            None => {
                let record = self.retired.get_mut(node)?;
                self.actions.push(Action::StoreRetired(node.to_owned()));
                Some(record)
            }
        }
    }

    /// Sets what people see of a node. A run with nothing to do changes no record, and so writes nothing.
    fn show(&mut self, id: NodeId, status: Status, verdict: Option<Verdict>, reason: Option<String>) {
        let shown = self.record(id);
        if (shown.status, shown.verdict, &shown.reason) != (status, verdict, &reason) {
            let record = self.touch(id);
            (record.status, record.verdict, record.reason) = (status, verdict, reason);
        }
    }
}
