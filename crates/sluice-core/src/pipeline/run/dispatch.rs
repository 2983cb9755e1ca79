//! Which ready node starts next: the longest remaining path first, within the places, the budget and each agent's quota.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashMap};

use jiff::{SignedDuration, Timestamp};

use super::{Action, Job, Launch, Phase, Run, Slot, Task, Ticket};
use crate::budget::{Limits, Reached, Usage};
use crate::pipeline::definition::{NodeId, Work};
use crate::pipeline::record::{Standing, Status};
use crate::pipeline::{globs, prompt};

/// How long a reading is good for, when nothing has ended since.
const FRESH: SignedDuration = SignedDuration::from_secs(1);
const FIRST_BACKOFF: SignedDuration = SignedDuration::from_secs(5);
const LONGEST_BACKOFF: SignedDuration = SignedDuration::from_mins(15);

#[derive(Default)]
pub(super) struct Queue {
    /// May hold nodes that are no longer ready; they are passed over.
    ready: BinaryHeap<(u64, Reverse<NodeId>)>,
    pub places_taken: usize,
    /// How many attempts have ended.
    pub ended: u64,
    pub interrupted: bool,
    /// Each editor at work, with the nodes that wait for it to finish.
    editors: HashMap<NodeId, Vec<NodeId>>,
    agents: BTreeMap<String, Trouble>,
}

/// An agent that cannot work just now.
#[derive(Default)]
struct Trouble {
    message: String,
    /// `None` for a bad credential, which no wait mends.
    until: Option<Timestamp>,
    paused: bool,
    backoff: SignedDuration,
    parked: Vec<NodeId>,
}

impl Run {
    pub(super) fn enqueue(&mut self, id: NodeId, ticket: Ticket) {
        // A node in mid-work goes first: it has had its place, and no other editor should meet its half-made edits.
        let weight = if ticket.read.is_some() { self.slot(id).weight } else { u64::MAX };
        let why = self.record(id).due.as_ref().map(|due| due.why.clone());
        self.withdraw(id);
        self.slot_mut(id).phase = Phase::Ready(ticket);
        self.show(id, Status::Ready, None, why);
        self.block_below(id);
        self.queue.ready.push((weight, Reverse(id)));
    }

    pub(super) fn dispatch(&mut self, now: Timestamp) {
        self.wake_agents(now);
        if self.queue.interrupted || (self.options.barrier && self.in_flight > 0) {
            return;
        }
        while self.queue.places_taken < self.options.jobs {
            let Some((_, Reverse(id))) = self.queue.ready.pop() else { break };
            let Phase::Ready(Ticket { job, read }) = &self.slot(id).phase else { continue };
            let (job, read) = (job.clone(), *read);
            if matches!(job, Job::Attempt) && (self.budget_reached().is_some() || self.park(id)) {
                continue;
            }
            self.queue.places_taken += 1;
            // Inputs are hashed at dispatch, and an output is copied aside as it is then, not as it was in the queue.
            let node = self.node(id);
            let outlived = |(at, ended)| {
                (ended != self.queue.ended && !node.inputs.is_empty())
                    || (now.duration_since(at) > FRESH
                        && (!node.inputs.is_empty() || matches!(node.work, Work::Agent(_))))
            };
            if read.is_some_and(outlived) {
                self.read(id, true);
            } else if let Err(why) = self.launch(id, job, now) {
                self.queue.places_taken -= 1;
                self.fail(id, why);
            }
        }
    }

    /// Sets a node aside if its agent is paused or another node is editing its files.
    fn park(&mut self, id: NodeId) -> bool {
        let node = self.node(id).clone();
        if let Work::Agent(work) = &node.work
            && let Some(trouble) = self.queue.agents.get_mut(&work.agent.name).filter(|trouble| trouble.paused)
        {
            trouble.parked.push(id);
            let reason = trouble.describe(&work.agent.name);
            self.show(id, Status::Ready, None, Some(reason));
            return true;
        }
        let slots = &self.slots;
        let rival = self
            .queue
            .editors
            .iter_mut()
            .find(|(editor, _)| globs::may_overlap(&slots[editor.index()].node.edits, &node.edits));
        rival.map(|(_, parked)| parked.push(id)).is_some()
    }

    fn launch(&mut self, id: NodeId, job: Job, now: Timestamp) -> Result<(), String> {
        let launch = match job {
            Job::Attempt => self.prepare_attempt(id, now)?,
            Job::Check(_) => {
                Launch { node: id, attempt: self.record(id).resume_count + 1, task: Task::Check, preserve: Vec::new() }
            }
        };
        let why =
            if matches!(job, Job::Attempt) { self.record(id).reason.clone() } else { Some("verifying".to_owned()) };
        self.show(id, Status::Running, None, why);
        let slot = self.slot_mut(id);
        (slot.ran, slot.phase) = (true, Phase::Running { job, since: now });
        self.in_flight += 1;
        self.actions.push(Action::Start(launch));
        Ok(())
    }

    fn prepare_attempt(&mut self, id: NodeId, now: Timestamp) -> Result<Launch, String> {
        let (node, wording) = (self.node(id).clone(), self.task(id)?);
        if std::mem::take(&mut self.spending.closed) {
            self.spending.used = Usage::default();
        }
        if !self.isolated && !node.edits.is_empty() {
            self.queue.editors.insert(id, Vec::new());
        }
        self.actions.push(Action::Claim(id));
        let record = self.touch(id);
        let mut due = record.due.take().unwrap_or_default();
        (due.standing, due.effort.escalated) = (Standing::Running, due.effort.escalates(&node));
        (record.resume_count, record.last_progress_at) = (due.effort.attempts, Some(now));
        record.dispatches += 1;
        if record.session_id.is_none() {
            record.session_usage = Usage::default();
        }
        let mut launch =
            Launch { node: id, attempt: due.effort.attempts + 1, task: Task::Command, preserve: Vec::new() };
        if let Work::Agent(work) = &node.work {
            let full = prompt::full(&node, &wording, &record.notes, &due.findings);
            let follow_up =
                if due.briefed { prompt::follow_up(&node, &record.notes, &due.findings) } else { full.clone() };
            let (model, model_label) = match &work.high {
                Some(high) if due.effort.escalated => (high.clone(), "high".to_owned()),
                _ => (work.model.clone(), work.model_label.clone()),
            };
            launch.task = Task::Prompt { full, follow_up, model, model_label };
        }
        record.due = Some(due);
        if matches!(node.work, Work::Agent(_)) {
            launch.preserve = self.worth_keeping(id);
        }
        Ok(launch)
    }

    /// Someone else's content is kept so that it is not lost, and an artifact's last version to compare with.
    fn worth_keeping(&mut self, id: NodeId) -> Vec<String> {
        let (Slot { node, record, .. }, mut kept) = (&self.slots[id.index()], Vec::new());
        for (output, watched) in node.outputs.iter().zip(record.due.iter().flat_map(|due| &due.outputs)) {
            let (Some((found, _)), ours) = (watched.seen, record.last_written(&output.path)) else { continue };
            if ours != Some(found) || (output.artifact && !watched.written) {
                kept.push(output.path.clone());
            }
            if ours.is_some_and(|ours| ours != found) && !watched.written {
                let copy = format!("attempts/{}.{}.before in the run's folder", node.id, record.dispatches);
                self.actions.push(Action::Tell(format!("{} was edited; that version is kept in {copy}", output.path)));
            }
        }
        kept
    }

    /// Frees the place of an attempt that ended.
    pub(super) fn vacate(&mut self, id: NodeId) {
        self.queue.places_taken -= 1;
        self.queue.ended += 1;
        let parked = self.queue.editors.remove(&id).unwrap_or_default();
        self.unpark(parked);
    }

    fn unpark(&mut self, parked: Vec<NodeId>) {
        self.queue.ready.extend(parked.into_iter().map(|id| (self.slots[id.index()].weight, Reverse(id))));
    }

    /// Pauses an agent until its quota resets. With no time given it backs off.
    pub(super) fn pause_agent(&mut self, agent: &str, message: String, until: Option<Timestamp>, now: Timestamp) {
        let trouble = self.queue.agents.entry(agent.to_owned()).or_default();
        if trouble.paused {
            trouble.until = trouble.until.map(|earlier| until.map_or(earlier, |until| until.max(earlier)));
            return;
        }
        trouble.backoff = (trouble.backoff * 2).clamp(FIRST_BACKOFF, LONGEST_BACKOFF);
        let backed_off = now.checked_add(trouble.backoff).unwrap_or(now);
        (trouble.paused, trouble.message) = (true, message);
        trouble.until = Some(until.filter(|until| *until > now).unwrap_or(backed_off));
        self.actions.push(Action::Tell(trouble.describe(agent)));
    }

    /// Stops an agent for the rest of this invocation, with one message however many nodes found out.
    pub(super) fn stop_agent(&mut self, agent: &str, message: String) {
        let trouble = self.queue.agents.entry(agent.to_owned()).or_default();
        if !(trouble.paused && trouble.until.is_none()) {
            (trouble.paused, trouble.until, trouble.message) = (true, None, message);
        }
    }

    pub(super) fn agent_worked(&mut self, agent: &str) {
        if let Some(trouble) = self.queue.agents.get_mut(agent) {
            trouble.backoff = SignedDuration::ZERO;
        }
    }

    fn wake_agents(&mut self, now: Timestamp) {
        let mut parked = Vec::new();
        for trouble in self.queue.agents.values_mut().filter(|trouble| trouble.until.is_some_and(|until| until <= now))
        {
            (trouble.paused, trouble.until) = (false, None);
            parked.append(&mut trouble.parked);
            self.news += 1;
        }
        self.unpark(parked);
    }

    /// When a paused agent may be tried again.
    pub fn wake_at(&self) -> Option<Timestamp> {
        let awaited = self.queue.agents.values().filter(|trouble| !trouble.parked.is_empty());
        awaited
            .filter_map(|trouble| trouble.until)
            .min()
            .filter(|_| !self.queue.interrupted && self.budget_reached().is_none())
    }

    fn budget_reached(&self) -> Option<Reached> {
        self.options.limits.reached_by(self.counted())
    }

    pub fn budget_left(&self) -> Limits {
        self.options.limits.less(self.counted())
    }

    fn counted(&self) -> Usage {
        if self.spending.closed { Usage::default() } else { self.spending.used }
    }

    /// Why ready nodes are not starting: a spent budget, or agents that cannot work.
    pub fn obstacles(&self) -> Vec<String> {
        let stranded = self.slots.iter().any(|slot| matches!(slot.phase, Phase::Ready(_)));
        let agents = self.queue.agents.iter().filter(|(_, trouble)| trouble.paused && !trouble.parked.is_empty());
        let agents = agents.map(|(name, trouble)| format!("{}: {}", trouble.describe_briefly(name), trouble.message));
        self.budget_reached()
            .filter(|_| stranded)
            .map(|reached| reached.to_string())
            .into_iter()
            .chain(agents)
            .collect()
    }

    pub(super) fn on_spent(&mut self, id: NodeId, total: Usage) {
        let within = self.budget_reached().is_none();
        let record = self.touch(id);
        let gain = total.since(record.session_usage);
        record.session_usage += gain;
        record.usage += gain;
        self.spending.used += gain;
        if !gain.is_zero() {
            self.actions.push(Action::Charge(id, gain));
        }
        if within && self.budget_reached().is_some() {
            self.actions.push(Action::StopAll);
        }
    }

    pub(super) fn interrupt(&mut self) {
        self.queue.interrupted = true;
        self.actions.push(Action::StopAll);
    }

    /// Ends the count against the limits, if every node has succeeded.
    pub fn close_spending(&mut self) {
        let succeeded = self.shown().all(|id| self.record(id).status == Status::Success);
        self.spending.closed |= succeeded;
    }
}

impl Trouble {
    fn describe_briefly(&self, agent: &str) -> String {
        match self.until {
            Some(until) => format!("agent `{agent}` is paused until {until:.0}"),
            None => format!("agent `{agent}` cannot work"),
        }
    }

    /// A bad credential's message is given once, at the end, and not again for each node.
    fn describe(&self, agent: &str) -> String {
        match self.until {
            Some(_) => format!("{}: {}", self.describe_briefly(agent), self.message),
            None => self.describe_briefly(agent),
        }
    }
}
