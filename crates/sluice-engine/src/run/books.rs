//! A run's side of the store. It gathers what one turn of the loop changed, and writes it in one transaction.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::Connection;
use sluice_core::agent::Ending;
use sluice_core::budget::Usage;
use sluice_core::digest::Digest;
use sluice_core::gate::{GateIntent, GateKind, GateStatus};
use sluice_core::pipeline::definition::{NodeId, Work};
use sluice_core::pipeline::run::{Decision, Event, Question, Run as Machine, Spending};

use super::request::Origin;
use super::shape::{self, Shape};
use crate::process::ProcessId;
use crate::store::attempts::{self, Attempt};
use crate::store::ledger::{self, Charge};
use crate::store::sessions::{self, NewSession};
use crate::store::{Store, gates, runs};

pub(super) enum Entry {
    Claim(NodeId),
    Charge(NodeId, Usage),
    Ask(NodeId, Question),
    Withdraw(NodeId),
    Retired(String),
    Began(NodeId, Box<Attempt>),
    /// With its last action, or with its process.
    Progressed(NodeId, Option<String>, Option<ProcessId>),
    Ended(NodeId, Ending, Timestamp),
}

pub(super) struct Books {
    pub store: Store,
    pub run: Header,
    pub entries: Vec<Entry>,
    history: Vec<Entry>,
    pub records: HashSet<NodeId>,
    /// The graph may differ from the stored one.
    pub reshaped: bool,
    /// Nothing of the run has been written since the bell last rang.
    pub rung: bool,
    spending: Spending,
    under_way: HashMap<NodeId, UnderWay>,
    /// How many of its gates had been decided when they were last read.
    decided: u32,
}

pub(super) struct Header {
    pub id: i64,
    pub name: String,
    pub project: PathBuf,
    pub phases: Vec<String>,
    pub origin: Origin,
    pub owner: ProcessId,
}

#[derive(Clone)]
struct UnderWay {
    row: i64,
    session: Option<i64>,
    model: String,
    process: Option<ProcessId>,
}

impl Books {
    pub fn new(store: Store, run: Header, spending: Spending) -> Self {
        let (entries, history, records, under_way) = Default::default();
        Self { store, run, entries, history, records, reshaped: true, rung: true, spending, under_way, decided: 0 }
    }

    /// Writes all that a restart or another process relies on. That a command began or ended is in its record too, so
    /// the rows of its history can wait for `commit_all`, which halves what a quick command costs the store.
    pub fn commit(&mut self, machine: &Machine, now: Timestamp) -> Result<()> {
        let can_wait = |entry: &Entry| match entry {
            Entry::Began(id, _) | Entry::Ended(id, ..) => matches!(machine.node(*id).work, Work::Command(_)),
            _ => false,
        };
        if self.entries.iter().all(|entry| can_wait(entry) || matches!(entry, Entry::Claim(_))) {
            self.history.extend(self.entries.extract_if(.., |entry| can_wait(entry)));
            return self.write(machine, now);
        }
        self.commit_all(machine, now)
    }

    pub fn commit_all(&mut self, machine: &Machine, now: Timestamp) -> Result<()> {
        self.entries.splice(..0, self.history.drain(..));
        self.write(machine, now)
    }

    /// After a failure nothing is forgotten, so a later call can still write it.
    fn write(&mut self, machine: &Machine, now: Timestamp) -> Result<()> {
        let spending = Some(machine.spending()).filter(|spending| *spending != self.spending);
        if self.entries.is_empty() && self.records.is_empty() && !self.reshaped && spending.is_none() {
            return Ok(());
        }
        let shapes = self.reshaped.then(|| Shape::all(machine, &self.run.phases));
        let mut turn = Turn { run: &self.run, machine, now, earlier: &self.under_way, moved: HashMap::new() };
        self.store.write_quietly(|db| {
            if let Some(shapes) = &shapes {
                shape::refuse_shared_outputs(db, &turn.run.project, &turn.run.name, shapes)?;
                runs::set_graph(db, turn.run.id, shapes)?;
            }
            for id in &self.records {
                runs::set_record(db, turn.run.id, &machine.node(*id).id, machine.record(*id))?;
            }
            spending.map_or(Ok(()), |spending| runs::set_spending(db, turn.run.id, spending))?;
            self.entries.iter().try_for_each(|entry| turn.write(db, entry))
        })?;
        for (id, state) in turn.moved {
            match state {
                Some(state) => self.under_way.insert(id, state),
                None => self.under_way.remove(&id),
            };
        }
        self.entries.clear();
        self.records.clear();
        (self.reshaped, self.rung, self.spending) = (false, false, machine.spending());
        Ok(())
    }

    /// What people have decided, if there is anything new. The machine ignores what it has heard before.
    pub fn decisions(&mut self) -> Result<Vec<Event>> {
        let decided = runs::decided_gates(self.store.read(), self.run.id)?;
        if std::mem::replace(&mut self.decided, decided) == decided {
            return Ok(Vec::new());
        }
        let decision = |gate: gates::Gate| {
            let decision = match gate.status {
                GateStatus::Approved => Decision::Approve,
                GateStatus::Rejected => Decision::Reject,
                GateStatus::Answered => Decision::Answer(gate.text?),
                GateStatus::Open | GateStatus::Dismissed | GateStatus::Superseded => return None,
            };
            let (node, version) = (node_of(&gate.request)?.to_owned(), gate.request.version.parse().ok()?);
            Some(Event::Decided { node, version, decision })
        };
        Ok(gates::of_run(self.store.read(), self.run.id)?.into_iter().filter_map(decision).collect())
    }

    pub fn decided(&self) -> u32 {
        self.decided
    }

    /// Closes the gates of nodes that no longer ask, or that the definition no longer has.
    pub fn close_idle_gates(db: &Connection, run: i64, machine: &Machine, now: Timestamp) -> Result<()> {
        let open: Vec<_> = gates::of_run(db, run)?.into_iter().filter(|gate| gate.status == GateStatus::Open).collect();
        let asks =
            |id| machine.record(id).asked.map(|version: Digest| (machine.node(id).id.as_str(), version.to_string()));
        let asking: HashMap<&str, String> = machine.shown().filter(|_| !open.is_empty()).filter_map(asks).collect();
        for gate in open {
            if node_of(&gate.request).is_some_and(|node| asking.get(node) != Some(&gate.request.version)) {
                gates::supersede(db, gate.id, now)?;
            }
        }
        Ok(())
    }
}

/// The node that a gate is about, if a run opened it.
pub fn node_of(gate: &gates::Request) -> Option<&str> {
    gate.subject.strip_prefix(&subject(gate.run?, ""))
}

fn subject(run: i64, node: &str) -> String {
    format!("node:{run}:{node}")
}

/// One transaction's view of the attempts under way. It takes effect only if the transaction does.
struct Turn<'a> {
    run: &'a Header,
    machine: &'a Machine,
    now: Timestamp,
    earlier: &'a HashMap<NodeId, UnderWay>,
    moved: HashMap<NodeId, Option<UnderWay>>,
}

impl Turn<'_> {
    fn under_way(&self, id: NodeId) -> Option<UnderWay> {
        self.moved.get(&id).map_or(self.earlier.get(&id), Option::as_ref).cloned()
    }

    fn write(&mut self, db: &Connection, entry: &Entry) -> Result<()> {
        let (run, machine, now) = (self.run, self.machine, self.now);
        match entry {
            Entry::Claim(id) => {
                let declared = machine.node(*id).outputs.iter().filter(|output| !output.report);
                declared.into_iter().try_for_each(|output| runs::claim(db, &run.project, &output.path, run.id))?;
            }
            Entry::Charge(id, usage) => {
                // An attempt's last usage may follow its end.
                let under_way = self.under_way(*id).or_else(|| self.earlier.get(id).cloned());
                under_way.iter().try_for_each(|attempt| attempts::charge(db, attempt.row, *usage))?;
                let (node, model) = (machine.node(*id).id.clone(), under_way.map(|it| it.model).unwrap_or_default());
                ledger::charge(
                    db,
                    &Charge { run: Some(run.id), node, model, usage: *usage, automatic: run.origin.automatic },
                    now,
                )?;
            }
            Entry::Ask(id, question) => drop(gates::open(db, &self.gate(*id, question), now)?),
            Entry::Withdraw(id) => {
                if let Some(gate) = gates::open_on(db, &subject(run.id, &machine.node(*id).id))? {
                    gates::supersede(db, gate.id, now)?;
                }
            }
            Entry::Retired(node) => {
                machine.record_of(node).map_or(Ok(()), |record| runs::set_record(db, run.id, node, record))?;
            }
            Entry::Began(id, attempt) => {
                let (row, session) = (attempts::begin(db, run.id, attempt)?, self.occupy_session(db, *id, attempt)?);
                self.moved.insert(*id, Some(UnderWay { row, session, model: attempt.model.clone(), process: None }));
            }
            Entry::Progressed(id, action, process) => {
                let Some(mut attempt) = self.under_way(*id) else { return Ok(()) };
                attempt.process = process.or(attempt.process);
                attempts::note_progress(db, attempt.row, action.as_deref(), attempt.process)?;
                if let Some(session) = attempt.session {
                    let runtime_id = machine.record(*id).session_id.as_deref();
                    sessions::note_progress(db, session, runtime_id, attempt.process.as_ref(), now)?;
                }
                self.moved.insert(*id, Some(attempt));
            }
            Entry::Ended(id, ending, at) => {
                let Some(attempt) = self.under_way(*id) else { return Ok(()) };
                attempts::end(db, attempt.row, machine.record(*id).completion_rate, ending, *at)?;
                attempt.session.map_or(Ok(()), |session| sessions::vacate(db, session, &run.origin.chain, now))?;
                self.moved.insert(*id, None);
            }
        }
        Ok(())
    }

    fn occupy_session(&self, db: &Connection, id: NodeId, attempt: &Attempt) -> Result<Option<i64>> {
        let (run, node) = (self.run, self.machine.node(id));
        let Work::Agent(work) = &node.work else { return Ok(None) };
        let runtime_id = self.machine.record(id).session_id.as_deref();
        let resumed = if attempt.number > 1 || runtime_id.is_some() {
            attempts::session_of(db, run.id, &node.id, runtime_id)?
        } else {
            None
        };
        let session = match resumed {
            Some((session, false)) => session,
            _ => {
                let (name, directory) = (&format!("{} {}", run.name, node.id), &run.project.to_string_lossy());
                let session = NewSession { run: run.id, node: &node.id, name, agent: &work.agent.name, directory };
                sessions::create(db, &session, &run.origin.chain, self.now)?
            }
        };
        sessions::occupy(db, session, &run.owner, self.now)?;
        sessions::note_progress(db, session, runtime_id, None::<&ProcessId>, self.now)?;
        Ok(Some(session))
    }

    fn gate(&self, id: NodeId, Question { kind, ask, version }: &Question) -> gates::Request {
        let (run, node) = (self.run, &self.machine.node(id).id);
        let intents = match kind {
            GateKind::Approval => vec![
                GateIntent::new("approve", "Approve", GateStatus::Approved),
                GateIntent::new("reject", "Reject", GateStatus::Rejected),
            ],
            _ => vec![GateIntent::new("answer", "Answer", GateStatus::Answered)],
        };
        gates::Request {
            kind: *kind,
            name: String::new(),
            subject: subject(run.id, node),
            version: version.to_string(),
            ask: ask.clone(),
            intents,
            run: Some(run.id),
            unit: run.origin.unit.clone(),
            workflow: run.origin.workflow.clone(),
            chain: run.origin.chain.clone(),
            release_at: None,
        }
    }
}
