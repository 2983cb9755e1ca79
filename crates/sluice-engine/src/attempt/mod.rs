//! One attempt at a node: its command or agent under the watchdog, then its `verify`. Judging is the caller's job.

mod monitor;
mod transcript;

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};
use sluice_core::agent::watchdog::Watchdog;
use sluice_core::agent::{AgentConfig, Ending, Outcome, Verified};
use sluice_core::budget::Usage;
use sluice_core::digest::Digest;
use tokio_util::sync::CancellationToken;

pub use self::monitor::Monitor;
pub(crate) use self::transcript::Transcript;
use crate::agent::Agents;
use crate::process::{Marker, ProcessId, Program, Streams};

/// What Linux allows one argument or variable.
const LARGEST_VARIABLE: usize = 128 << 10;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Job {
    pub title: String,
    pub directory: PathBuf,
    /// The parameters and the `SLUICE_*` variables.
    pub env: Vec<(String, String)>,
    /// One for each run, with no space in it. `process::stop_leftovers` finds the run's processes by it.
    pub marker: Arc<str>,
    pub work: Work,
    pub verify: Option<String>,
    /// A change to one of these is progress.
    pub artifacts: Vec<PathBuf>,
    /// It is created, with its folder, when there is first something to put in it.
    pub transcript: PathBuf,
    pub stale_after: SignedDuration,
    pub timeout: SignedDuration,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Work {
    Shell(String),
    Agent(AgentJob),
    VerifyOnly,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AgentJob {
    pub config: Arc<AgentConfig>,
    pub model: Option<String>,
    pub persona: Option<String>,
    pub commands: Vec<String>,
    /// A folder outside the job's directory that holds an artifact.
    pub also_writable: Option<PathBuf>,
    /// The full prompt with any findings, for a session that starts from nothing.
    pub prompt: String,
    pub resume: Option<Resume>,
    /// The same value means the same prompt sent again, which a runtime that can tell runs once.
    pub dispatch: Digest,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Resume {
    pub session: String,
    pub prompt: String,
    /// The session's last total.
    pub spent: Usage,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Signal {
    Process(ProcessId),
    /// The runtime's id of the session. A different one starts the total again from zero.
    Session(String),
    /// The session's running total, with its children's.
    Spent(Usage),
    /// The last action, at most a few times a second.
    Progress(String),
    /// Something that the person should hear of now.
    Remark(String),
}

pub type Signals<'a> = &'a (dyn Fn(Signal) + Send + Sync);

/// Nothing of the attempt is left running when this returns, or when it is dropped.
pub async fn perform(agents: &Agents, job: Job, signals: Signals<'_>, stop: CancellationToken) -> Outcome {
    let outcome = |ending, denials| Outcome { ending, verified: None, denials };
    if stop.is_cancelled() {
        return outcome(Ending::Stopped, Vec::new());
    }
    if let Some((name, _)) = job.env.iter().find(|(name, value)| name.len() + value.len() + 2 > LARGEST_VARIABLE) {
        let reason = format!("`{name}` is over the 128 KiB that an environment variable can hold; pass it in a file");
        return outcome(Ending::Failed(reason), Vec::new());
    }
    let monitor = |stale_after, fatal_patterns| {
        Monitor::new(Watchdog::new(job.timeout, stale_after), Some(&job.transcript), fatal_patterns, signals, &stop)
    };
    let mut outcome = match &job.work {
        Work::Shell(script) => outcome(shell(script, &job, &monitor(None, None)).await, Vec::new()),
        Work::VerifyOnly => outcome(Ending::Finished, Vec::new()),
        Work::Agent(agent) => {
            let monitor = monitor(Some(job.stale_after), Some(&agent.config.fatal_patterns));
            let ending = monitor.supervise(agents.run(&job, agent, &monitor), || look_at_artifacts(&job, &monitor));
            outcome(ending.await, monitor.denials())
        }
    };
    let worth_verifying =
        matches!((&outcome.ending, &job.work), (Ending::Finished, _) | (Ending::Failed(_), Work::Agent(_)));
    if let Some(script) = job.verify.as_ref().filter(|_| worth_verifying) {
        let monitor = monitor(None, None);
        match shell(script, &job, &monitor).await {
            Ending::Stopped => outcome.ending = Ending::Stopped,
            ending => outcome.verified = Some(Verified { passed: ending == Ending::Finished, output: monitor.tail() }),
        }
    }
    outcome
}

async fn shell(script: &str, job: &Job, monitor: &Monitor<'_>) -> Ending {
    let work = async {
        let mut command = Command::new("/bin/sh");
        command
            .arg("-c")
            .arg(script)
            .current_dir(&job.directory)
            .envs(job.env.iter().map(|(name, value)| (name, value)));
        match Program::start(command, Marker::new(&job.marker), Streams::Merged).await {
            Ok(mut program) => monitor.follow(&mut program, Duration::ZERO, |lines| monitor.output(lines)).await,
            Err(error) => Ending::Failed(format!("cannot start sh in {}: {error}", job.directory.display())),
        }
    };
    monitor.supervise(work, || ()).await
}

fn look_at_artifacts(job: &Job, monitor: &Monitor) {
    if let Some(age) = job.artifact_age() {
        monitor.progress_ago(age);
    }
}

impl Job {
    /// For a call on an agent that belongs to no run and leaves no transcript.
    pub(crate) fn errand(title: String, directory: PathBuf, timeout: SignedDuration) -> Self {
        Self {
            title,
            directory,
            env: Vec::new(),
            marker: Arc::from("errand"),
            work: Work::VerifyOnly,
            verify: None,
            artifacts: Vec::new(),
            transcript: PathBuf::new(),
            stale_after: timeout,
            timeout,
        }
    }

    /// How long ago an artifact last changed. One dated in the future tells nothing.
    pub(crate) fn artifact_age(&self) -> Option<Duration> {
        let changed = |path| fs::metadata(self.directory.join(path)).ok()?.modified().ok();
        self.artifacts.iter().filter_map(|path| SystemTime::now().duration_since(changed(path)?).ok()).min()
    }
}
