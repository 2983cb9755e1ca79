//! What a run is asked to do: the arguments as a person gave them, and the pipeline that they load.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sluice_core::budget::{Limits, Usage};
use sluice_core::config::{Config, Workers};
use sluice_core::diagnostic::{Diagnostic, Problems};
use sluice_core::pipeline::definition::Pipeline;
use sluice_core::pipeline::run::Options;

use super::folder::Folder;
use crate::catalog::{self, Arguments, Found};
use crate::home::Home;

/// The arguments of `sluice run`. They are stored, so that another face can continue the run on the same terms.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Invocation {
    /// A name or a path.
    pub pipeline: String,
    pub params: Vec<(String, String)>,
    pub name: Option<String>,
    pub agent: Option<String>,
    pub phase: Option<String>,
    pub jobs: Option<usize>,
    pub barrier: bool,
    pub limits: Limits,
    pub workers: Workers,
    /// Use no workers, whatever the configuration says.
    pub local: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Rerun {
    /// Ids, or patterns with `*`.
    pub nodes: Vec<String>,
    pub note: Option<String>,
}

/// Whose behalf a run works on, when it is a turn.
#[derive(Debug, Clone, Default)]
pub struct Origin {
    pub unit: Option<String>,
    pub workflow: Option<String>,
    /// The workflows behind it, oldest first.
    pub chain: Vec<String>,
    /// What it spends counts toward `budget.per_day_usd`.
    pub automatic: bool,
}

pub struct Request {
    pub project: PathBuf,
    pub pipeline: Pipeline,
    /// The file that it came from, if it had one.
    pub found: Option<Found>,
    pub invocation: Invocation,
    pub folder: Folder,
    pub limits: Limits,
    /// The user chose the cost limit, so a model with no known price is refused.
    pub needs_prices: bool,
    /// A good artifact that is already there may stand for a node that has no record.
    pub adopt: bool,
    pub rerun: Option<Rerun>,
    /// Find out what would start, and write nothing.
    pub dry: bool,
    /// Stay while something waits for a person or a file.
    pub wait: bool,
    pub origin: Origin,
    /// More variables for every attempt.
    pub env: Vec<(String, String)>,
    /// By node, an earlier session to go on in and its total so far. A node that has a session keeps its own.
    pub sessions: HashMap<String, (String, Usage)>,
}

impl Invocation {
    /// What follows `sluice run`.
    pub fn arguments(&self) -> Vec<String> {
        let flags = [
            ("--name", self.name.clone()),
            ("--agent", self.agent.clone()),
            ("--phase", self.phase.clone()),
            ("-j", self.jobs.map(|jobs| jobs.to_string())),
            ("--temporal", self.workers.temporal.clone()),
            ("--git-remote", self.workers.git_remote.clone()),
            ("--max-tokens", self.limits.tokens.map(|tokens| tokens.to_string())),
            ("--max-cost", self.limits.cost.map(|cost| cost.to_string())),
        ];
        let params = self.params.iter().map(|(name, value)| ("-p", Some(format!("{name}={value}"))));
        // A value that begins with a dash must not be taken for the next flag.
        let words = |(flag, value): (&str, Option<String>)| match value {
            Some(value) if value.starts_with('-') => vec![format!("{flag}={value}")],
            Some(value) => vec![flag.to_owned(), value],
            None => Vec::new(),
        };
        let pipeline =
            if self.pipeline.starts_with('-') { format!("./{}", self.pipeline) } else { self.pipeline.clone() };
        let switches = [("--barrier", self.barrier), ("--local", self.local)];
        let switches = switches.into_iter().filter(|(_, on)| *on).map(|(flag, _)| flag.to_owned());
        [pipeline].into_iter().chain(params.chain(flags).flat_map(words)).chain(switches).collect()
    }
}

impl Request {
    pub fn load(home: &Home, config: &Config, project: &Path, invocation: Invocation) -> Result<Self> {
        let found = catalog::find(home, project, &invocation.pipeline)?;
        let Invocation { params, name, agent, .. } = invocation.clone();
        let pipeline = found.load(config, &Arguments { params, run_name: name, agent, reports: None })?;
        Ok(Self { found: Some(found), ..Self::new(config, project, pipeline, invocation) })
    }

    /// For a pipeline that is loaded already.
    pub fn new(config: &Config, project: &Path, pipeline: Pipeline, invocation: Invocation) -> Self {
        let chosen = invocation.limits.or(pipeline.budget).or(config.budget);
        Self {
            project: project.to_owned(),
            folder: Folder::of(project, &pipeline.run_name),
            pipeline,
            found: None,
            invocation,
            limits: chosen.or(Limits::DEFAULT),
            needs_prices: chosen.cost.is_some(),
            adopt: true,
            rerun: None,
            dry: false,
            wait: false,
            origin: Origin::default(),
            env: Vec::new(),
            sessions: HashMap::new(),
        }
    }

    pub(super) fn options(&self) -> Result<Options, Problems> {
        let (invocation, phases) = (&self.invocation, &self.pipeline.phases);
        let phase = |name: &String| {
            let unknown = || Diagnostic::new(format!("this pipeline has no phase `{name}`")).suggest(name, phases);
            phases.iter().position(|phase| phase == name).ok_or_else(unknown)
        };
        Ok(Options {
            jobs: invocation.jobs.unwrap_or(self.pipeline.concurrency).max(1),
            barrier: invocation.barrier,
            phase: invocation.phase.as_ref().map(phase).transpose()?,
            dry: self.dry,
            adopt: self.adopt,
            limits: self.limits,
        })
    }
}
