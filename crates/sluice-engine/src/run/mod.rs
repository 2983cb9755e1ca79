//! Runs a pipeline. The core's machine decides; this module reads the files, stores the records and starts the work.
//!
//! [`Run::open`] takes the run for this process and restores what is known of it, and [`Run::execute`] drives it
//! until nothing more can start. `view` is how other processes see it.

mod books;
pub mod detached;
mod driver;
pub mod files;
pub(crate) mod folder;
mod in_place;
mod job;
mod known;
pub mod logs;
mod manifest;
pub mod outline;
pub mod papers;
mod preflight;
mod publish;
mod read_ahead;
mod request;
mod restore;
mod shape;
pub mod site;
mod summary;
pub mod view;
pub(crate) mod walks;
mod watch;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result};
use indexmap::IndexMap;
use jiff::Timestamp;
use sluice_core::diagnostic::{Diagnostic, Problems};
use sluice_core::digest::Digest;
use sluice_core::pipeline::definition::{Isolation, NodeId, Pipeline};
pub use sluice_core::pipeline::run::{Run as Machine, RunStatus};
use tokio_util::sync::CancellationToken;

pub use self::books::node_of;
use self::books::{Books, Header};
use self::driver::Driver;
pub use self::folder::Folder;
use self::in_place::InPlace;
use self::job::Workshop;
pub use self::manifest::{Identity, Manifest};
pub use self::request::{Invocation, Origin, Request, Rerun};
pub use self::restore::Prefetch;
pub use self::shape::Shape;
use self::site::Site;
pub use self::summary::{Held, Sample, Summary};
use crate::agent::Agents;
use crate::home::Home;
use crate::isolation::Isolated;
use crate::lock::Lock;
use crate::process::{self, ProcessId};
use crate::remote::Remote;
pub use crate::store::runs::resumable;
use crate::store::runs::{self, Opening};
use crate::store::{Store, attempts};

/// A face that follows a run from inside its process.
pub trait Observer: Send {
    /// An attempt is about to start. A command has no model.
    fn started(&mut self, _machine: &Machine, _node: NodeId, _model: &str) {}
    fn acted(&mut self, _node: NodeId, _action: &str) {}
    /// A node's record changed.
    fn changed(&mut self, _machine: &Machine, _node: NodeId) {}
    fn remark(&mut self, _remark: &str) {}
    /// One turn of the loop is over.
    fn flush(&mut self) {}
    /// Called a few times a second while things change, so it may look at the whole graph.
    fn pulse(&mut self, _machine: &Machine, _status: RunStatus) {}
}

/// Nobody is watching.
impl Observer for () {}

pub struct Run {
    pub machine: Machine,
    home: Home,
    /// Its pipeline's nodes have moved into the machine.
    request: Request,
    identity: Identity,
    writer: String,
    /// Absent in a dry run, and once the run is over.
    books: Option<Books>,
    id: Option<i64>,
    lock: Option<Lock>,
    foreign: HashSet<String>,
    /// The nodes that this invocation started, each with its outputs as they were before.
    dispatched: IndexMap<NodeId, Vec<(String, Digest)>>,
    remarks: Vec<String>,
    began: Instant,
    /// How it stood before this invocation.
    earlier: Option<Summary>,
    published: publish::Published,
    manifest_is_current: bool,
}

impl Run {
    /// Errors that are [`Problems`] are refusals: nothing has started.
    pub fn open(home: &Home, request: Request) -> Result<Self> {
        Self::open_with(Prefetch { store: Store::open(home)?, guess: None }, request)
    }

    pub fn open_with(Prefetch { mut store, guess }: Prefetch, mut request: Request) -> Result<Self> {
        let (began, options, name) = (Instant::now(), request.options()?, request.pipeline.run_name.clone());
        let required = request.pipeline.params.iter().filter(|param| param.required);
        let params = required.map(|param| (param.name.clone(), param.value.to_argument())).collect();
        let identity = Identity { pipeline: request.pipeline.name.clone(), params };
        let home = store.home().clone();
        let lock = (!request.dry).then(|| occupy(&store, &request)).transpose()?;
        let mut past = restore::past(&store, &request, &identity, guess)?;
        let writer =
            past.row.as_ref().map_or_else(|| uuid::Uuid::new_v4().simple().to_string(), |row| row.writer.clone());
        let imported = past.imported.then(|| past.records.clone());
        let nodes = std::mem::take(&mut request.pipeline.nodes);
        let (pipeline, records) = (Pipeline { nodes, ..request.pipeline.clone() }, std::mem::take(&mut past.records));
        let mut machine = Machine::new(pipeline, records, past.spending, options).map_err(Problems::from)?;
        if let Some(Rerun { nodes, note }) = &request.rerun {
            machine.rerun(nodes, note.as_deref()).map_err(Problems::from)?;
        }
        let mut books = None;
        if !request.dry {
            let (owner, now, phases) = (ProcessId::current(), Timestamp::now(), request.pipeline.phases.clone());
            if past.crashed {
                let known = past.row.as_ref().map(|row| attempts::processes(store.read(), row.id)).transpose()?;
                process::stop_leftovers(&marker(&request.folder), &known.unwrap_or_default());
            }
            let opening =
                Opening { request: &request, identity: &identity, writer: &writer, spending: past.spending, owner };
            let id = store.write(|db| {
                if runs::owned_in(db, &request.project)?.iter().any(|other| other.name != name) {
                    shape::refuse_shared_outputs(db, &request.project, &name, &Shape::all(&machine, &phases))?;
                }
                let id = runs::open(db, &opening, now)?;
                imported.as_ref().map_or(Ok(()), |records| runs::replace_records(db, id, records))?;
                if past.crashed {
                    attempts::abandon(db, id, &request.origin.chain, now)?;
                }
                Ok(id)
            })?;
            let (project, origin) = (request.project.clone(), request.origin.clone());
            books = Some(Books::new(store, Header { id, name, project, phases, origin, owner }, past.spending));
        }
        let mut run = Self {
            machine,
            home,
            published: publish::Published::new(past.row.as_ref().map(|row| &row.summary)),
            request,
            identity,
            writer,
            id: books.as_ref().map(|books| books.run.id),
            books,
            lock,
            foreign: past.foreign,
            dispatched: IndexMap::new(),
            remarks: past.remark.into_iter().collect(),
            began,
            earlier: past.row.map(|row| row.summary).filter(|summary| summary.status != RunStatus::Running),
            manifest_is_current: past.manifest_is_current,
        };
        if past.imported && !run.request.dry {
            // Until the manifest names this store, a crash would have the next start import it again.
            run.write_manifest(RunStatus::Running)?;
        }
        Ok(run)
    }

    /// Its row in the store. A dry run has none.
    pub fn id(&self) -> Option<i64> {
        self.id
    }

    pub fn name(&self) -> &str {
        self.request.pipeline.run_name.as_str()
    }

    /// Drives the run until nothing more can start. Cancel `stop` to interrupt it.
    pub async fn execute(
        &mut self,
        agents: &Agents,
        stop: CancellationToken,
        observer: &mut dyn Observer,
    ) -> Result<Summary> {
        let (signals, received) = tokio::sync::mpsc::unbounded_channel();
        let folder = self.request.found.as_ref().map(|found| found.folder().to_string_lossy().into_owned());
        let own = folder.map(|folder| ("SLUICE_PIPELINE_DIR".to_owned(), folder));
        let remote = Remote::open(&self.home, &self.home.config()?, &self.request).await?;
        let shop = Arc::new(Workshop {
            name: self.name().to_owned(),
            folder: self.request.folder.clone(),
            marker: marker(&self.request.folder).into(),
            env: own.into_iter().chain(self.request.env.clone()).collect(),
            site: self.open_site().await?,
            isolated: self.request.pipeline.isolation == Isolation::Worktree,
            remote,
            agents: agents.clone(),
            signals,
        });
        let driven = Driver::new(self, shop.clone(), received, observer).drive(stop).await;
        let stale = self.stale_already(&*shop.site).await;
        if let Some(remote) = &shop.remote
            && let Err(error) = remote.close(driven.is_ok() && self.machine.status() == RunStatus::Success).await
        {
            self.remarks.push(format!("cannot tidy up after the workers: {error:#}"));
        }
        let closed = shop.site.close().await;
        driven?;
        self.remarks.extend(closed?);
        self.conclude(stale)
    }

    async fn open_site(&mut self) -> Result<Box<dyn Site>> {
        let (request, machine) = (&self.request, &self.machine);
        Ok(match request.pipeline.isolation {
            Isolation::None => Box::new(InPlace::new(request, machine)),
            Isolation::Worktree => {
                let outputs: Vec<_> = machine.shown().flat_map(|id| machine.node(id).outputs.clone()).collect();
                Box::new(Isolated::open(&self.home, request, &outputs).await?)
            }
        })
    }
}

/// A run that ends in an error is not left looking live. One that was refused stands as it did before.
impl Drop for Run {
    fn drop(&mut self) {
        if let Some(mut books) = self.books.take() {
            let earlier = self.earlier.as_ref().filter(|_| self.dispatched.is_empty());
            let _ = books.store.write(|db| {
                runs::abandon(db, books.run.id, Timestamp::now())?;
                earlier.map_or(Ok(()), |summary| runs::set_summary(db, books.run.id, summary))
            });
        }
    }
}

/// Continues a run that a person started, on the terms that they last gave.
pub async fn resume(home: &Home, run: i64, agents: &Agents, stop: CancellationToken) -> Result<Summary> {
    let mut store = Store::open(home)?;
    let row = runs::get(store.read(), run)?.with_context(|| format!("there is no run {run}"))?;
    // Whatever comes of this, the same decisions must not start it again and again.
    store.write(|db| runs::note_heard(db, run, runs::decided_gates(db, run)?))?;
    let request = Request::load(home, &home.config()?, &row.project, row.invocation)?;
    Run::open_with(Prefetch { store, guess: None }, request)?.execute(agents, stop, &mut ()).await
}

/// Interrupts a run and waits for that, whichever process holds it. Of one that crashed, the processes that it left
/// are stopped. Says whether it was live.
pub async fn stop(store: &mut Store, run: &view::RunView) -> Result<bool> {
    if run.live && store.write(|db| runs::ask_to_stop(db, run.id))? {
        view::ended(store, run.id, |_| ()).await?;
    }
    if runs::get(store.read(), run.id)?.is_some_and(|row| row.owner.is_some() && !row.is_live())
        && let Some(_lock) = run.folder.occupy(false)?
    {
        process::stop_leftovers(&marker(&run.folder), &attempts::processes(store.read(), run.id)?);
    }
    Ok(run.live)
}

/// The lock keeps out a sluice with another store too; the row still tells if the folder was deleted meanwhile.
fn occupy(store: &Store, request: &Request) -> Result<Lock> {
    let name = &request.pipeline.run_name;
    let committable = request.pipeline.isolation == Isolation::None && request.origin.unit.is_none();
    let lock = request.folder.occupy(committable)?;
    let live = runs::owned_in(store.read(), &request.project)?.iter().any(|row| row.name == *name && row.is_live());
    lock.filter(|_| !live).ok_or_else(|| {
        let help = format!("follow it with `sluice status {name}`, or end it with `sluice stop {name}`");
        Problems::from(Diagnostic::new(format!("the run `{name}` is already running")).help(help)).into()
    })
}

/// Names a run's processes. It does not come from the store, so they are found even if that is gone.
fn marker(folder: &Folder) -> String {
    format!("run-{}", Digest::of(folder.0.as_os_str().as_encoded_bytes()))
}
