//! Carries out one launch: enters the site, keeps what the attempt might overwrite, performs it, and reads the result.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use sluice_core::agent::{AgentKind, Ending, Outcome};
use sluice_core::budget::Limits;
use sluice_core::digest::Digest;
use sluice_core::pipeline::definition::{Node, NodeId, Output, Work};
use sluice_core::pipeline::run::{Ended, Launch, Run as Machine, Task};
use tokio::sync::mpsc::UnboundedSender;
use tokio_util::sync::CancellationToken;

use super::files::{age, present};
use super::folder::Folder;
use super::site::{Entry, Site};
use crate::agent::Agents;
use crate::attempt::{self, AgentJob, Job, Resume, Signal};
use crate::remote::{Errand, Remote};

/// Files are stamped by a clock that moves in steps of up to this.
const CLOCK_TICK: Duration = Duration::from_millis(10);

/// What all the attempts of a run share.
pub(super) struct Workshop {
    pub name: String,
    pub folder: Folder,
    pub marker: Arc<str>,
    pub env: Vec<(String, String)>,
    pub site: Box<dyn Site>,
    pub isolated: bool,
    pub remote: Option<Remote>,
    pub agents: Agents,
    pub signals: UnboundedSender<(NodeId, Signal)>,
}

pub(super) struct Order {
    id: NodeId,
    entry: Entry,
    number: u32,
    front: bool,
    preserve: Vec<String>,
    job: Job,
    basis: Digest,
    model_label: Option<String>,
    budget_left: Limits,
}

impl Workshop {
    /// `None` for a node that runs on this machine.
    pub fn remote_for(&self, node: &Node) -> Option<&Remote> {
        self.remote.as_ref().filter(|remote| remote.takes(node))
    }

    pub fn order(&self, machine: &Machine, launch: Launch) -> Order {
        let Launch { node: id, attempt, task, preserve } = launch;
        let (node, record) = (machine.node(id).clone(), machine.record(id));
        let paths: Vec<&str> = node.outputs.iter().map(|output| output.path.as_str()).collect();
        let artifacts = || node.outputs.iter().filter(|output| output.artifact).map(|output| output.path.as_str());
        let model = match (&task, &node.work) {
            (Task::Prompt { model, model_label, .. }, _) => model.as_ref().unwrap_or(model_label),
            (_, Work::Agent(work)) => work.model.as_ref().unwrap_or(&work.model_label),
            _ => "",
        };
        let own = [
            ("SLUICE_NODE", node.id.as_str()),
            ("SLUICE_OUTPUT", artifacts().chain(paths.first().copied()).next().unwrap_or_default()),
            ("SLUICE_OUTPUTS", &paths.join("\n")),
            ("SLUICE_ATTEMPT", &attempt.to_string()),
            ("SLUICE_MODEL", model),
            ("SLUICE_SESSION", record.session_id.as_deref().unwrap_or_default()),
        ];
        let mut env = node.environment();
        env.extend(own.map(|(name, value)| (name.to_owned(), value.to_owned())).into_iter().chain(self.env.clone()));
        let model_label = if let Task::Prompt { model_label, .. } = &task { Some(model_label.clone()) } else { None };
        let basis = record.due.as_ref().map(|due| due.basis.digest()).unwrap_or_default();
        let work = match (task, &node.work) {
            (Task::Command, Work::Command(script)) => attempt::Work::Shell(script.to_string()),
            (Task::Prompt { full, follow_up, model, .. }, Work::Agent(work)) => {
                let resume = |session| Resume { session, prompt: follow_up, spent: record.session_usage };
                let outside = node.outputs.iter().map(|output| Path::new(&output.path)).find(|path| path.is_absolute());
                attempt::Work::Agent(AgentJob {
                    config: work.agent.clone(),
                    model,
                    persona: work.persona.clone(),
                    commands: work.commands.clone(),
                    also_writable: outside.and_then(Path::parent).map(Path::to_owned),
                    dispatch: Digest::of_fields([&*self.marker, &node.id, &record.dispatches.to_string(), &full]),
                    prompt: full,
                    resume: record.session_id.clone().map(resume),
                })
            }
            _ => attempt::Work::VerifyOnly,
        };
        let job = Job {
            title: format!("{} {}", self.name, node.id),
            directory: PathBuf::new(),
            env,
            marker: self.marker.clone(),
            work,
            verify: node.rules.verify.clone(),
            artifacts: artifacts().map(PathBuf::from).collect(),
            transcript: self.folder.transcript(&node.id, record.dispatches),
            stale_after: node.rules.stale_after,
            timeout: node.rules.timeout,
        };
        let upstream =
            if self.isolated || self.remote_for(&node).is_some() { written_before(machine, id) } else { Vec::new() };
        let entry = Entry { is_attempt: !matches!(job.work, attempt::Work::VerifyOnly), upstream, node };
        let (front, budget_left) = (machine.look(id).front, machine.budget_left());
        Order { id, number: record.dispatches, front, preserve, job, entry, basis, model_label, budget_left }
    }

    pub async fn carry_out(&self, order: Order, stop: CancellationToken) -> Ended {
        let mut outcome = Outcome { ending: Ending::Stopped, verified: None, denials: Vec::new() };
        let work = async {
            let directory = self.site.enter(&order.entry).await?;
            self.prepare(&order, &directory).await?;
            let signals = |signal| drop(self.signals.send((order.id, signal)));
            let job = Job { directory, ..order.job };
            outcome = match self.remote_for(&order.entry.node) {
                Some(remote) => {
                    let (basis, model, budget_left) = (order.basis, order.model_label, order.budget_left);
                    let errand = Errand { entry: &order.entry, basis, model, budget_left };
                    remote.perform(errand, job, &signals, stop).await?
                }
                None => attempt::perform(&self.agents, job, &signals, stop).await,
            };
            self.site.collect(&order.entry.node, order.front).await
        };
        match work.await {
            Ok((reading, changes)) => Ended { outcome, reading: Ok(reading), changes },
            Err(error) => Ended { outcome, reading: Err(format!("{error:#}")), changes: Vec::new() },
        }
    }

    async fn prepare(&self, order: &Order, directory: &Path) -> Result<()> {
        let attempt::Work::Agent(agent) = &order.job.work else { return Ok(()) };
        let path = self.folder.prompt(&order.entry.node.id, order.number);
        let follow_up = agent.resume.as_ref().filter(|_| agent.config.kind != AgentKind::Command);
        let prompt = follow_up.map_or(&agent.prompt, |resume| &resume.prompt);
        fs::write(&path, &*crate::secrets::mask(prompt)).with_context(|| format!("cannot write {}", path.display()))?;
        for path in &order.preserve {
            let (source, relative) = (directory.join(path), path.trim_start_matches('/'));
            let Some(found) = present(fs::metadata(&source))?.filter(|found| found.is_file()) else { continue };
            let copy = self.folder.before(&order.entry.node.id, order.number).join(relative);
            fs::create_dir_all(copy.parent().unwrap_or(&copy))?;
            tokio::fs::copy(&source, &copy)
                .await
                .with_context(|| format!("cannot copy {path} to {}", copy.display()))?;
            // The same bytes, written again within one tick, would look as if they had not been.
            tokio::time::sleep(CLOCK_TICK.saturating_sub(age(&found))).await;
        }
        Ok(())
    }
}

/// The declared outputs of every node that this one waits for, and the reports of those that `.Upstream` names.
fn written_before(machine: &Machine, id: NodeId) -> Vec<Output> {
    let outputs = |id| machine.node(id).outputs.iter().cloned();
    let mut written: Vec<Output> = machine.upstream(id).flat_map(outputs).filter(|output| output.report).collect();
    let (mut pending, mut seen) = (vec![id], HashSet::new());
    while let Some(id) = pending.pop() {
        for above in machine.upstream(id).filter(|above| seen.insert(*above)) {
            written.extend(outputs(above).filter(|output| !output.report));
            pending.push(above);
        }
    }
    written
}
