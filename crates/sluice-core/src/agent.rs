//! A configured agent, and how an attempt on one can end. Driving a runtime is the engine's job.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

use crate::document::{Field, Table};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum AgentKind {
    Opencode,
    Claude,
    Codex,
    Acp,
    Command,
}

/// One `[agents.NAME]` table.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AgentConfig {
    pub name: String,
    pub kind: AgentKind,
    pub command: Vec<String>,
    /// What `low` and `high` stand for. An absent one is the runtime's own default.
    pub models: BTreeMap<String, String>,
    /// The models that may be used; absent, any.
    pub allow: Option<Vec<String>>,
}

impl AgentConfig {
    /// An agent that needs no configuration: the runtime's own program, found on `PATH`.
    pub fn stock(kind: AgentKind) -> Self {
        let name = kind.to_string();
        Self { command: vec![name.clone()], name, kind, models: BTreeMap::new(), allow: None }
    }

    pub fn read(name: &str, table: &Table) -> Option<Self> {
        let kind = table.require("kind").and_then(|field| field.choice());
        let mut agent = Self { name: name.to_owned(), ..Self::stock(kind?) };
        if let Some(command) = table.get("command").and_then(|field| field.list(Field::string)) {
            agent.command = command;
        }
        if let Some(models) = table.get("models").and_then(|field| field.table()) {
            let tier = |tier: &'static str| Some((tier.to_owned(), models.get(tier)?.string()?));
            agent.models = ["low", "high"].into_iter().filter_map(tier).collect();
            models.deny_unknown();
        }
        agent.allow = table.get("allow").and_then(|field| field.list(Field::string));
        table.deny_unknown();
        Some(agent)
    }
}

/// How an attempt ended. None of these says that the work is done: only its files do.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Ending {
    /// The command exited 0, or the agent ended its turn.
    Finished,
    /// It exited otherwise, crashed, or the watchdog ended it. The attempt counts.
    Failed(String),
    /// sluice stopped it, or lost the machine it ran on. The attempt does not count.
    Stopped,
    /// A quota or rate limit, with the reset time if the runtime gave one. The attempt does not count.
    Quota { message: String, until: Option<Timestamp> },
    /// A bad credential or a missing program: no attempt on this agent can work. The attempt does not count.
    Unusable(String),
}

/// What a `verify` command said.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Verified {
    pub passed: bool,
    /// The end of what it printed.
    pub output: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub ending: Ending,
    /// Absent when the node has no `verify`, or the ending left no reason to run it.
    pub verified: Option<Verified>,
    /// What the agent asked to do and was refused, each with the line that would allow it.
    pub denials: Vec<String>,
}
