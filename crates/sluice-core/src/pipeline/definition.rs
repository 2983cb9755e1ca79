//! A pipeline once it is loaded: checked, expanded, and with every name turned into an index.

use std::sync::Arc;

use jiff::SignedDuration;

pub use super::condition::Condition;
pub use super::for_each::ForEach;
pub use super::params::{Param, ParamValue};
pub use super::values::{Upstream, Values};
use crate::agent::AgentConfig;
use crate::budget::Limits;
use crate::template::Template;

/// A node's place in `Pipeline::nodes`. It shifts when the file is edited, so it is never stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub u32);

impl NodeId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Debug, Clone, Default)]
pub struct Pipeline {
    pub name: String,
    pub summary: String,
    pub concurrency: usize,
    pub isolation: Isolation,
    pub params: Vec<Param>,
    pub budget: Limits,
    /// In the order of their first appearance.
    pub phases: Vec<String>,
    /// One safe path segment.
    pub run_name: String,
    /// In the order of the file. They form no cycle.
    pub nodes: Vec<Node>,
}

words! {
    #[derive(Default)]
    pub enum Isolation {
        #[default]
        None,
        Worktree,
    }
}

#[derive(Debug, Clone)]
pub struct Node {
    pub id: String,
    /// `depends_on`, the nodes of its gates and the source of its `for_each`, without repeats.
    pub upstream: Vec<NodeId>,
    pub gates: Vec<Gate>,
    pub outputs: Vec<Output>,
    /// Valid globs, relative to the project directory.
    pub inputs: Vec<String>,
    pub edits: Vec<String>,
    pub approval: Option<String>,
    pub repeat: Option<Loop>,
    pub work: Work,
    pub rules: Arc<Rules>,
    pub values: Values,
}

impl Node {
    /// A node with no edges and no files.
    pub fn bare(id: String, values: Values, work: Work, rules: Arc<Rules>) -> Self {
        let (upstream, gates, outputs, inputs, edits) = Default::default();
        Self { id, upstream, gates, outputs, inputs, edits, approval: None, repeat: None, work, rules, values }
    }

    /// Parameters, matrix values, node `params` and the `for_each` entry, each under its lower-case name.
    pub fn environment(&self) -> Vec<(String, String)> {
        self.values.environment()
    }

    /// The list parameters that this node's own matrix ranges over.
    pub fn axes(&self) -> &[String] {
        self.values.axes()
    }

    /// The prompt as the pipeline words it. A node that is not an agent's has an empty one.
    pub fn prompt(&self, upstream: &[Upstream]) -> Result<String, String> {
        let Work::Agent(work) = &self.work else { return Ok(String::new()) };
        self.values.render_prompt(&work.prompt, &self.outputs, upstream)
    }

    pub fn prompt_reads_upstream(&self) -> bool {
        matches!(&self.work, Work::Agent(work) if super::values::reads_upstream(&work.prompt))
    }
}

/// An edge that also needs a condition to hold over the upstream node's artifact.
#[derive(Debug, Clone)]
pub struct Gate {
    pub node: NodeId,
    pub when: Arc<Condition>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Output {
    /// Normalised, and relative to the project directory.
    pub path: String,
    /// It is judged by its front matter.
    pub artifact: bool,
    /// It is kept in the run's folder. An agent node with no artifact has one, as does a node with `report`.
    pub report: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Loop {
    pub to: NodeId,
    pub max: u32,
    /// `to`, the nodes between, and the node that loops, in the order of the file.
    pub body: Vec<NodeId>,
}

#[derive(Debug, Clone)]
pub enum Work {
    Command(Arc<str>),
    Agent(Arc<AgentWork>),
    /// Stands for the nodes of a list that is not written yet. Its id has `*` where theirs have the entry.
    ForEach(Arc<ForEach>),
}

#[derive(Debug, Clone)]
pub struct AgentWork {
    pub agent: Arc<AgentConfig>,
    pub persona: Option<String>,
    /// `None` is the runtime's own default.
    pub model: Option<String>,
    /// As written: `low`, `high` or a model's name.
    pub model_label: String,
    /// The model of the last resume, where the node escalates and that model is allowed.
    pub high: Option<Option<String>>,
    /// Patterns of the shell commands that the agent may run.
    pub commands: Vec<String>,
    pub prompt: Arc<Template>,
}

/// What the nodes of one `[[node]]` table share.
#[derive(Debug, Clone)]
pub struct Rules {
    /// An index into `Pipeline::phases`.
    pub phase: Option<usize>,
    pub when: Option<Condition>,
    pub accept: Option<Condition>,
    pub verify: Option<String>,
    /// It is due on every start, as it reads what no glob can name. Only a command has this.
    pub always: bool,
    pub threshold: f64,
    pub near: f64,
    pub max_resume: u32,
    pub stale_after: SignedDuration,
    pub timeout: SignedDuration,
    /// The workers that may take the node, where a run is spread over machines.
    pub queue: Option<String>,
}

/// The rules of an agent node that sets none.
impl Default for Rules {
    fn default() -> Self {
        Self {
            phase: None,
            when: None,
            accept: None,
            verify: None,
            always: false,
            threshold: 95.0,
            near: 80.0,
            max_resume: 3,
            stale_after: SignedDuration::from_mins(10),
            timeout: SignedDuration::from_hours(2),
            queue: None,
        }
    }
}
