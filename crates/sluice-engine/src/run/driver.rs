//! The loop of a run: hands events to the core's machine, stores what changed, and only then carries out its actions.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use jiff::Timestamp;
use sluice_core::agent::AgentKind;
use sluice_core::digest::Digest;
use sluice_core::pipeline::definition::{NodeId, Work};
use sluice_core::pipeline::reading::{Listing, Reading};
use sluice_core::pipeline::record::Status;
use sluice_core::pipeline::run::{Action, Event, Launch, RunStatus, Surroundings, Task};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::books::Entry;
use super::job::Workshop;
use super::watch::Watch;
use super::{Observer, Run, folder, preflight};
use crate::attempt::Signal;
use crate::bell::Listener;
use crate::store::attempts::{self, Attempt};
use crate::store::runs;

/// How soon other processes hear of a change.
const PULSE: Duration = Duration::from_millis(100);
/// An agent that is busy all night should not keep the disk busy too.
const PROGRESS_SPACING: Duration = Duration::from_secs(1);
/// A timer stands still while the machine sleeps, and a quota resets by the wall clock.
const LONGEST_NAP: Duration = Duration::from_secs(30);
/// An editor's save or a checkout is many changes. What starts should see all of them.
const QUIET: Duration = Duration::from_millis(200);

pub(super) struct Driver<'a> {
    run: &'a mut Run,
    shop: Arc<Workshop>,
    observer: &'a mut dyn Observer,
    signals: UnboundedReceiver<(NodeId, Signal)>,
    tasks: FuturesUnordered<BoxFuture<'static, Event>>,
    /// These wait for the next commit.
    launches: Vec<Launch>,
    landings: Vec<NodeId>,
    releases: Vec<String>,
    halt: CancellationToken,
    progress_stored: HashMap<NodeId, Instant>,
    agents_checked: bool,
    /// The first failure to record. The run winds up, and starts nothing more.
    failure: Option<anyhow::Error>,
}

impl Surroundings for Workshop {
    fn exists(&self, path: &str) -> bool {
        self.site.exists(path)
    }

    fn listing(&self, digest: Digest) -> Option<Listing> {
        folder::read_json(&self.folder.listing(digest))
    }
}

impl<'a> Driver<'a> {
    pub fn new(
        run: &'a mut Run,
        shop: Arc<Workshop>,
        signals: UnboundedReceiver<(NodeId, Signal)>,
        observer: &'a mut dyn Observer,
    ) -> Self {
        let (tasks, launches, landings, releases, halt, progress_stored, agents_checked, failure) = Default::default();
        Self {
            run,
            shop,
            observer,
            signals,
            tasks,
            launches,
            landings,
            releases,
            halt,
            progress_stored,
            agents_checked,
            failure,
        }
    }

    pub async fn drive(mut self, stop: CancellationToken) -> Result<()> {
        let mut bell = self.run.books.as_ref().map(|books| books.store.bell().listen()).transpose()?;
        for (node, changes) in self.shop.site.recover().await? {
            self.run.machine.recover_edits(&node, changes);
            self.releases.push(node);
        }
        self.hear();
        let (mut watch, mut pulse) = (None, Instant::now() + PULSE);
        loop {
            self.work().await?;
            let idle = self.run.machine.is_idle();
            if idle && (self.failure.is_some() || !self.run.request.wait || !self.run.machine.awaits_change()) {
                return self.failure.map_or(Ok(()), Err);
            }
            if idle && self.watch(&mut watch)? {
                self.look_again();
                continue;
            }
            let status = if idle { self.run.machine.status() } else { RunStatus::Running };
            let nap =
                self.run.machine.wake_at().map(|at| Timestamp::now().duration_until(at).try_into().unwrap_or_default());
            let pulse_due = self.run.needs_pulse(status);
            tokio::select! {
                biased;
                () = stop.cancelled(), if !self.run.machine.is_interrupted() => self.handle(Event::Interrupted),
                () = tokio::time::sleep_until(pulse), if pulse_due => {
                    let published = self.run.pulse(status);
                    self.note(published);
                    self.observer.pulse(&self.run.machine, status);
                    pulse = Instant::now() + PULSE;
                }
                () = rung(&mut bell) => self.hear(),
                Some(event) = self.tasks.next() => self.finished(event),
                Some((id, signal)) = self.signals.recv() => self.signalled(id, signal),
                () = tokio::time::sleep(LONGEST_NAP.min(nap.unwrap_or_default())), if nap.is_some() => {}
                () = changed(&mut watch), if idle => self.look_again(),
            }
        }
    }

    /// Does all that can be done without waiting, and leaves all of it stored.
    async fn work(&mut self) -> Result<()> {
        loop {
            let actions = self.run.machine.advance(Timestamp::now());
            let mut moved = !actions.is_empty();
            actions.into_iter().for_each(|action| self.take(action));
            if !self.launches.is_empty() || !self.landings.is_empty() {
                // A run with nothing to do never gets here, and so starts no runtime.
                if !std::mem::replace(&mut self.agents_checked, true) {
                    preflight::check(&self.shop, &self.run.machine, &self.run.request).await?;
                }
                self.start();
            }
            while let Some(Some(event)) = self.tasks.next().now_or_never() {
                self.finished(event);
                moved = true;
            }
            if !moved && self.commit() {
                self.observer.flush();
                return Ok(());
            }
        }
    }

    fn handle(&mut self, event: Event) {
        self.run.machine.handle(Timestamp::now(), event, &*self.shop);
    }

    fn record(&mut self, entry: Entry) {
        if let Some(books) = &mut self.run.books {
            books.entries.push(entry);
        }
    }

    fn take(&mut self, action: Action) {
        match action {
            Action::Read(id) => {
                let (shop, look) = (self.shop.clone(), self.run.machine.look(id));
                let read =
                    async move { Event::Read(id, shop.site.read(&look).await.map_err(|error| format!("{error:#}"))) };
                self.tasks.push(read.boxed());
            }
            Action::Start(launch) => self.launches.push(launch),
            Action::Land(id) => self.landings.push(id),
            Action::StopAll => {
                self.halt.cancel();
                // After a spent budget, a check that costs nothing may still run.
                if !self.run.machine.is_interrupted() {
                    self.halt = CancellationToken::new();
                }
            }
            Action::Charge(id, usage) => self.record(Entry::Charge(id, usage)),
            Action::Claim(id) => {
                self.run.machine.node(id).outputs.iter().for_each(|output| _ = self.run.foreign.remove(&output.path));
                self.record(Entry::Claim(id));
            }
            Action::Ask(id, question) => self.record(Entry::Ask(id, question)),
            Action::Withdraw(id) => self.record(Entry::Withdraw(id)),
            Action::StoreRetired(node) => self.record(Entry::Retired(node)),
            Action::Remember(digest, listing) => self.run.remember(digest, listing.files()),
            Action::Reshaped => self.run.books.iter_mut().for_each(|books| books.reshaped = true),
            Action::Tell(remark) => self.observer.remark(&remark),
        }
    }

    fn start(&mut self) {
        self.gather();
        let launches = std::mem::take(&mut self.launches);
        launches.iter().filter(|launch| !matches!(launch.task, Task::Check)).for_each(|launch| self.begin(launch));
        // Store first: after a crash, an unrecorded agent is one that nobody can stop or account for.
        self.commit();
        for launch in launches {
            let (id, shop, halt) = (launch.node, self.shop.clone(), self.halt.clone());
            let order = shop.order(&self.run.machine, launch);
            self.tasks.push(async move { Event::Ended(id, shop.carry_out(order, halt).await.into()) }.boxed());
        }
        for id in std::mem::take(&mut self.landings) {
            let (shop, node) = (self.shop.clone(), self.run.machine.node(id).clone());
            self.tasks.push(async move { Event::Landed(id, shop.site.land(&node).await) }.boxed());
        }
    }

    fn begin(&mut self, launch: &Launch) {
        let id = launch.node;
        self.pick_session(id);
        let (node, record) = (self.run.machine.node(id), self.run.machine.record(id));
        let model = match &launch.task {
            Task::Prompt { model, model_label, .. } => model.as_ref().unwrap_or(model_label).clone(),
            Task::Command | Task::Check => String::new(),
        };
        self.run.dispatched.entry(id).or_insert_with(|| record.outputs.clone());
        self.observer.started(&self.run.machine, id, &model);
        let attempt = Attempt {
            node: node.id.clone(),
            number: record.dispatches,
            model,
            why: record.reason.clone().unwrap_or_default(),
            started_at: Timestamp::now(),
            ..Attempt::default()
        };
        self.record(Entry::Began(id, attempt.into()));
    }

    /// Drops a session that was closed for good. A `command` agent has no sessions of its own, so it is given a name.
    fn pick_session(&mut self, id: NodeId) {
        if let Some((session, spent)) = self.run.request.sessions.remove(&self.run.machine.node(id).id) {
            self.run.machine.inherit_session(id, session, spent);
        }
        let (node, record) = (self.run.machine.node(id).clone(), self.run.machine.record(id));
        let (Work::Agent(work), Some(books)) = (&node.work, &self.run.books) else { return };
        let stored = |session| attempts::session_of(books.store.read(), books.run.id, &node.id, Some(session));
        if record.session_id.as_deref().is_some_and(|session| matches!(stored(session), Ok(Some((_, true))))) {
            self.run.machine.forget_session(id);
        }
        let record = self.run.machine.record(id);
        if work.agent.kind == AgentKind::Command && record.session_id.is_none() {
            let name = Digest::of_fields([&self.run.writer, &node.id, &record.dispatches.to_string()]);
            self.handle(Event::Session(id, format!("ses_{:.16}", name.to_string())));
        }
    }

    /// Shows the changed records, and notes them for the next commit.
    fn gather(&mut self) {
        let changed = self.run.machine.take_changed();
        changed.iter().for_each(|id| self.observer.changed(&self.run.machine, *id));
        self.run.manifest_is_current &= changed.is_empty();
        self.run.books.iter_mut().for_each(|books| books.records.extend(&changed));
    }

    /// False if it failed just now, which leaves the machine more to do.
    fn commit(&mut self) -> bool {
        self.gather();
        let run = &mut *self.run;
        let Some(books) = &mut run.books else { return true };
        let committed = books.commit(&run.machine, Timestamp::now());
        if committed.is_ok() {
            for node in self.releases.drain(..) {
                if run.machine.find(&node).is_none_or(|id| !run.machine.is_landing(id)) {
                    self.shop.remote.iter().for_each(|remote| remote.release(&node));
                    self.shop.site.release(&node);
                }
            }
        }
        self.note(committed)
    }

    /// Winds the run up at its first failure, and says whether it may go on as it was.
    fn note(&mut self, result: Result<()>) -> bool {
        let Some(error) = result.err().filter(|_| self.failure.is_none()) else { return true };
        self.failure = Some(error);
        self.halt.cancel();
        self.handle(Event::Interrupted);
        false
    }

    fn finished(&mut self, mut event: Event) {
        // What an attempt signalled comes before its end.
        while let Ok((id, signal)) = self.signals.try_recv() {
            self.signalled(id, signal);
        }
        match &mut event {
            Event::Read(id, Ok(reading)) => self.mark_foreign(*id, reading),
            Event::Ended(id, ended) => {
                self.progress_stored.remove(id);
                self.releases.push(self.run.machine.node(*id).id.clone());
                self.record(Entry::Ended(*id, ended.outcome.ending.clone(), Timestamp::now()));
            }
            Event::Landed(id, _) => self.releases.push(self.run.machine.node(*id).id.clone()),
            _ => {}
        }
        self.handle(event);
    }

    fn mark_foreign(&self, id: NodeId, reading: &mut Reading) {
        for (output, file) in self.run.machine.node(id).outputs.iter().zip(&mut reading.outputs) {
            file.iter_mut().for_each(|file| file.foreign = self.run.foreign.contains(&output.path));
        }
    }

    fn signalled(&mut self, id: NodeId, signal: Signal) {
        match signal {
            Signal::Process(process) => self.record(Entry::Progressed(id, None, Some(process))),
            Signal::Session(session) => {
                self.handle(Event::Session(id, session));
                self.record(Entry::Progressed(id, None, None));
            }
            Signal::Spent(total) => self.handle(Event::Spent(id, total)),
            Signal::Remark(remark) => self.observer.remark(&remark),
            Signal::Progress(action) => {
                self.observer.acted(id, &action);
                let stored = self.progress_stored.entry(id).or_insert_with(Instant::now);
                if stored.elapsed() >= PROGRESS_SPACING {
                    *stored = Instant::now();
                    self.handle(Event::Progressed(id));
                    self.record(Entry::Progressed(id, Some(action), None));
                }
            }
        }
    }

    /// Catches up with what other processes wrote: a request to stop, and decisions.
    fn hear(&mut self) {
        let Some(books) = &mut self.run.books else { return };
        let heard = runs::is_asked_to_stop(books.store.read(), books.run.id).and_then(|stop| {
            let stop = (stop && !self.run.machine.is_interrupted()).then_some(Event::Interrupted);
            Ok(books.decisions()?.into_iter().chain(stop).collect::<Vec<_>>())
        });
        let heard = heard.map(|events| events.into_iter().for_each(|event| self.handle(event)));
        self.note(heard);
    }

    /// Says whether it watches more than it did.
    fn watch(&mut self, watch: &mut Option<Watch>) -> Result<bool> {
        let request = &self.run.request;
        let own_folders = vec![folder::Folder::all_in(&request.project), self.run.home.state().to_owned()];
        let watch = match watch {
            Some(watch) => watch,
            None => watch.insert(Watch::new(own_folders, QUIET)?),
        };
        watch.cover(&request.project, &self.run.machine)
    }

    fn look_again(&mut self) {
        let machine = &self.run.machine;
        let read = |id: &NodeId| !matches!(machine.record(*id).status, Status::Blocked);
        let nodes: Vec<NodeId> = machine.shown().filter(read).collect();
        nodes.into_iter().for_each(|id| self.handle(Event::Changed(id)));
    }
}

async fn rung(bell: &mut Option<Listener>) {
    match bell {
        Some(bell) => bell.rung().await,
        None => std::future::pending().await,
    }
}

async fn changed(watch: &mut Option<Watch>) {
    match watch {
        Some(watch) => watch.changed().await,
        None => std::future::pending().await,
    }
}
