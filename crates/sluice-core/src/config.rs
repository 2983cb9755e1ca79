//! The user's `config.toml`.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::agent::AgentConfig;
use crate::budget::Limits;
use crate::diagnostic::{Problems, Report, Source};
use crate::document::Document;
use crate::workflow::settings::{self, Settings};

#[derive(Debug, Clone, Default)]
pub struct Config {
    /// The agent of a node that names none.
    pub agent: Option<String>,
    pub agents: BTreeMap<String, Arc<AgentConfig>>,
    /// The limits of a run that sets none.
    pub budget: Limits,
    pub workers: Workers,
    pub workflows: Settings,
}

/// The machines that attempts are handed to. With neither setting, they run here.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Workers {
    pub temporal: Option<String>,
    pub git_remote: Option<String>,
}

impl Workers {
    pub fn or(self, fallback: &Self) -> Self {
        let Self { temporal, git_remote } = fallback.clone();
        Self { temporal: self.temporal.or(temporal), git_remote: self.git_remote.or(git_remote) }
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl Config {
    /// The variables that the user named as holding a posting token.
    pub fn token_envs(&self) -> impl Iterator<Item = &str> {
        [&self.workflows.github.token_env, &self.workflows.slack.token_env].into_iter().filter_map(Option::as_deref)
    }

    pub fn load(source: &Arc<Source>) -> Result<Self, Problems> {
        let report = Report::default();
        let document = Document::parse(source, &report);
        let root = document.root();
        let mut config = Self { agent: root.get("agent").and_then(|field| field.string()), ..Self::default() };
        for field in root.get("agents").and_then(|field| field.table()).iter().flat_map(|agents| agents.fields()) {
            let agent = field.table().and_then(|table| AgentConfig::read(field.key(), &table));
            config.agents.extend(agent.map(|agent| (agent.name.clone(), Arc::new(agent))));
        }
        config.workflows = Settings::read(&root);
        if let Some(budget) = root.get("budget").and_then(|field| field.table()) {
            config.budget = Limits::read(&budget);
            budget.assign("per_day_usd", &mut config.workflows.budget_per_day_usd, settings::dollars);
            budget.deny_unknown();
        }
        if let Some(workers) = root.get("workers").and_then(|field| field.table()) {
            let text = |key| workers.get(key).and_then(|field| field.string());
            config.workers = Workers { temporal: text("temporal"), git_remote: text("git_remote") };
            workers.deny_unknown();
        }
        root.deny_unknown();
        report.finish(config)
    }
}
