//! What the tools take. The comments on the fields are what the model reads.
//!
//! An unknown argument is refused: a model that made up `max_cost`, or misspelt `dry_run`, must not start a real run.

use rmcp::schemars::{self, JsonSchema};
use serde::Deserialize;

use crate::params::Params;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CheckArguments {
    /// A pipeline's name, or the path of its file or folder.
    pub pipeline: String,
    /// Values by name: text, a whole number, true or false, or a list of texts.
    #[serde(default)]
    pub params: Params,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunArguments {
    /// A pipeline's name, or the path of its file or folder.
    pub pipeline: String,
    /// Values by name: text, a whole number, true or false, or a list of texts. To continue a run, give the same ones.
    #[serde(default)]
    pub params: Params,
    /// Run only this phase, and what it needs.
    pub phase: Option<String>,
    /// Use this configured agent for every node.
    pub agent: Option<String>,
    /// Only to continue a run that the person gave a name of their own.
    pub name: Option<String>,
    /// Say what would run and why, and start nothing.
    #[serde(default)]
    pub dry_run: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RerunArguments {
    #[serde(flatten)]
    pub run: RunArguments,
    /// The nodes' ids; `*` stands for any text.
    pub nodes: Vec<String>,
    /// What they should know, in the person's words.
    pub note: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StatusArguments {
    /// A run's name. Without one, the runs are listed.
    pub run: Option<String>,
    /// Wait for the run to end, for up to a minute.
    #[serde(default)]
    pub wait: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LogsArguments {
    pub run: String,
    pub node: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StopArguments {
    pub run: String,
}
