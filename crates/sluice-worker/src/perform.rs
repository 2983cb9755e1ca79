//! One attempt on a worker: fetch its snapshot, run it with the engine's own agent layer, and push what it left.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use sluice_core::agent::{AgentConfig, AgentKind, Ending, Outcome};
use sluice_core::config::Config;
use sluice_core::digest::Digest;
use sluice_core::pipeline::load;
use sluice_engine::agent::Agents;
use sluice_engine::attempt::{self, AgentJob, Job, Work};
use sluice_engine::git::{Location, Stage};
use sluice_engine::home::{Home, create_private};
use sluice_engine::lock::Lock;
use sluice_engine::process::stop_leftovers;
use sluice_engine::remote::protocol::{EXTRAS, Order, PARCEL, Parcel, Pushed, Receipt, Seat, TRANSCRIPT};
use sluice_engine::remote::transfer;
use sluice_engine::run::files::all_at;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::checkout::Checkouts;
use crate::progress::Progress;

pub struct Worker {
    /// It is the same after a restart, so that resumes find their sessions.
    pub name: String,
    marker: Arc<str>,
    config: Config,
    agents: Agents,
    checkouts: Checkouts,
    _lock: Lock,
}

impl Worker {
    pub fn open(queue: &str, jobs: usize) -> Result<Self> {
        let home = Home::locate()?;
        let config = home.config()?;
        let folder = home.state().join("workers").join(Digest::of(queue).short());
        create_private(&folder)?;
        let busy = || anyhow!("a worker for the queue `{queue}` is already running here; raise its -j instead");
        let lock = Lock::try_take(&folder.join("lock"))?.ok_or_else(busy)?;
        let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
        let marker = Digest::of_fields([host.as_bytes(), folder.as_os_str().as_encoded_bytes()]).short();
        let (name, marker) = (format!("{host}-{marker}"), format!("worker-{marker}"));
        stop_leftovers(&marker, &[]);
        let (agents, checkouts) = (Agents::new(&home, &config), Checkouts::new(folder, jobs));
        Ok(Self { name, marker: marker.into(), config, agents, checkouts, _lock: lock })
    }

    pub async fn close(&self) {
        self.agents.shutdown().await;
    }

    /// `None` when it was stopped before it began.
    pub async fn perform(
        &self,
        order: &Order,
        slots: &Semaphore,
        progress: &Progress,
        stop: &CancellationToken,
    ) -> Result<Option<Receipt>> {
        let wanted = order.seat.as_ref().filter(|seat| seat.worker == self.name).map(|seat| seat.checkout);
        let mut checkout = self.checkouts.take(wanted);
        let Some(_slot) = stop.run_until_cancelled(slots.acquire()).await else { return Ok(None) };
        let Some(location) = stop.run_until_cancelled(checkout.fill(order)).await.transpose()? else { return Ok(None) };
        let stage = Stage::of(&location)?;
        let parcel = unpack(order, &location).await?;

        let mut job = Job { marker: self.marker.clone(), ..parcel.job.clone() };
        let adapted = match &mut job.work {
            Work::Agent(agent) => {
                // A runtime's session is tied to its directory. A command has none, and its count of usage goes on.
                agent.resume.take_if(|_| wanted != Some(checkout.number) && agent.config.kind != AgentKind::Command);
                let adapted = self.adapt(agent, parcel.model.as_deref(), &job.directory, parcel.needs_prices).await;
                let model = agent.model.clone().or(parcel.model.clone());
                job.env.extend(model.map(|model| ("SLUICE_MODEL".to_owned(), model)));
                adapted
            }
            Work::Shell(_) | Work::VerifyOnly => Ok(()),
        };
        let halt = stop.child_token();
        progress.begin(&job, order.allowance, halt.clone());
        let outcome = match adapted {
            Ok(()) => attempt::perform(&self.agents, job, &|signal| progress.note(signal), halt).await,
            Err(why) => Outcome { ending: Ending::Unusable(why), verified: None, denials: Vec::new() },
        };

        let (result, new_head) = send_back(order, &parcel, &location, &stage).await?;
        stage.install()?;
        checkout.mark_tidy(&location.top);
        checkout.holds_session = parcel.model.is_some();
        let seat = Seat { worker: self.name.clone(), checkout: checkout.number };
        Ok(Some(Receipt { outcome, result, moved: parcel.head.zip(new_head), seat, last: progress.beat() }))
    }

    /// Gives a job this worker's own agent of that name, with its models and permissions.
    async fn adapt(
        &self,
        job: &mut AgentJob,
        model: Option<&str>,
        directory: &Path,
        needs_prices: bool,
    ) -> Result<(), String> {
        let (worker, name) = (&self.name, &job.config.name);
        let stock = || load::STOCK.into_iter().find(|kind| kind.to_string() == *name).map(AgentConfig::stock);
        let declared =
            || (job.config.kind == AgentKind::Command && !job.config.command.is_empty()).then(|| job.config.clone());
        let own = self.config.agents.get(name).cloned().or_else(declared).or_else(|| stock().map(Arc::new));
        job.config = own.ok_or_else(|| format!("the worker {worker} has no `[agents.{name}]` in its config.toml"))?;
        let model = load::model(&job.config, model.unwrap_or("low"));
        job.model = model.map_err(|problem| format!("on the worker {worker}, {problem}"))?;
        let checked =
            self.agents.check(&job.config, job.model.as_deref(), job.persona.as_deref(), directory, needs_prices);
        checked.await.map_err(|problem| format!("on the worker {worker}, {problem}"))
    }
}

/// Makes a checkout of the snapshot look like the run's directory, and returns the parcel with its job moved there.
async fn unpack(order: &Order, location: &Location) -> Result<Parcel> {
    let (git, top) = (location.git(), &location.top);
    let extras = top.join(&order.project).join(EXTRAS);
    let mut parcel: Parcel =
        serde_json::from_slice(&fs::read(extras.join(PARCEL)).context("the snapshot holds no job")?)?;
    if let Some(head) = &parcel.head {
        // To the node, `git status` and `git diff` now say what they would on the run's machine.
        git.uncommit(head).await?;
    }
    if !parcel.refs.is_empty() {
        let _lock = location.lock().await?;
        git.update_refs(parcel.refs.iter().map(|(name, commit)| format!("update {name} {commit}"))).await?;
    }
    parcel.missing.iter().flat_map(|output| all_at(&top.join(output))).try_for_each(fs::remove_file)?;
    relocate(&mut parcel.job, &parcel.mounts, top)?;
    parcel.job.transcript = extras.join(TRANSCRIPT);
    // Ignored, so that the node's own `git status` and `git add` pass over sluice's files.
    for folder in [EXTRAS, ".sluice/runs"].map(|folder| parcel.job.directory.join(folder)) {
        fs::create_dir_all(&folder)?;
        fs::write(folder.join(".gitignore"), "*\n")?;
    }
    for folder in parcel.outputs.iter().filter_map(|output| output.parent()) {
        fs::create_dir_all(top.join(folder))?;
    }
    Ok(parcel)
}

/// Pushes the checkout as the attempt left it. Also returns HEAD, if the node made commits.
async fn send_back(
    order: &Order,
    parcel: &Parcel,
    location: &Location,
    stage: &Stage,
) -> Result<(Pushed, Option<String>)> {
    let (git, top, snapshot) = (location.git(), &location.top, &order.snapshot);
    let (mut files, head) = tokio::try_join!(stage.update(), git.resolve("HEAD"))?;
    for file in parcel.outputs.iter().chain([&parcel.job.transcript]).flat_map(|output| all_at(&top.join(output))) {
        files.push(file.strip_prefix(top)?.to_owned());
    }
    stage.add(&files).await?;
    let new_head = head.filter(|head| head != parcel.head.as_ref().unwrap_or(&snapshot.commit));
    let parents: Vec<&str> = [&snapshot.commit].into_iter().chain(&new_head).map(String::as_str).collect();
    let commit = git.commit(&stage.tree().await?, &parents, "Result of an attempt").await?.id;
    // Named by its commit, so that a worker that lost its lease can overwrite nothing.
    let result = Pushed { reference: format!("{}-{commit:.12}", snapshot.reference), commit };
    transfer::send(&git, &order.remote, Some(&result), &[]).await?;
    Ok((result, new_head))
}

/// Rewrites the paths of the run's machine, wherever the job names them, to those of the checkout.
fn relocate(job: &mut Job, mounts: &[(String, PathBuf)], top: &Path) -> Result<()> {
    let mut mounts: Vec<_> = mounts.iter().collect();
    mounts.sort_by_key(|(folder, _)| std::cmp::Reverse(folder.len()));
    let groups: Vec<_> = mounts.iter().map(|(folder, _)| format!("({})", regex::escape(folder))).collect();
    let pattern = regex::Regex::new(&format!(r"(?:{})(?<after>[^\w-]|$)", groups.join("|")))?;
    let moved = |found: &regex::Captures| {
        let place = mounts.iter().zip(1..).find_map(|((_, place), group)| found.get(group).and(Some(place)));
        let path: PathBuf = top.components().chain(place.into_iter().flat_map(|place| place.components())).collect();
        format!("{}{}", path.display(), &found["after"])
    };
    let text = |text: &mut String| *text = pattern.replace_all(text, moved).into_owned();
    let path = |path: &mut PathBuf| *path = pattern.replace(&path.to_string_lossy(), moved).as_ref().into();
    job.env.iter_mut().for_each(|(_, value)| text(value));
    job.artifacts.iter_mut().chain([&mut job.directory]).for_each(path);
    if let Work::Agent(agent) = &mut job.work {
        agent.resume.iter_mut().map(|resume| &mut resume.prompt).chain([&mut agent.prompt]).for_each(text);
        agent.also_writable.iter_mut().for_each(path);
    }
    Ok(())
}
