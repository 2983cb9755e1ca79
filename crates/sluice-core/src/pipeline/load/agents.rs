//! Chooses each node's agent and model, within what the user's configuration allows.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::sync::Arc;

use super::Options;
use crate::agent::{AgentConfig, AgentKind};
use crate::config::Config;
use crate::diagnostic::{Diagnostic, Report, quoted};
use crate::document::Field;

/// The runtimes that work with no configuration, in the order in which `PATH` is searched for them.
pub const STOCK: [AgentKind; 3] = [AgentKind::Opencode, AgentKind::Claude, AgentKind::Codex];

pub(super) struct Agents<'a> {
    options: &'a Options<'a>,
    report: &'a Report,
    /// `None` for an agent whose declaration is wrong, and is already reported.
    declared: HashMap<String, Option<Arc<AgentConfig>>>,
    stock: [Arc<AgentConfig>; 3],
    fallback: OnceCell<Option<Arc<AgentConfig>>>,
}

impl<'a> Agents<'a> {
    pub fn read(table: Option<Field>, options: &'a Options, report: &'a Report) -> Self {
        let stock = STOCK.map(|kind| Arc::new(AgentConfig::stock(kind)));
        let mut agents = Self { options, report, declared: HashMap::new(), stock, fallback: OnceCell::new() };
        for field in table.and_then(|field| field.table()).iter().flat_map(|table| table.fields()) {
            if agents.find(field.key()).is_some() {
                let problem = Diagnostic::new(format!("the name `{}` belongs to one of your own agents", field.key()));
                report.add(problem.at(field.key_span()).help("give the pipeline's agent another name"));
            } else {
                agents.declared.insert(field.key().to_owned(), declaration(&field).map(Arc::new));
            }
        }
        if let Some(name) = options.agent {
            report.keep(agents.named(name));
        }
        agents
    }

    /// The agent of a node that names this one, or none. `Ok(None)` follows a problem that is already reported.
    pub fn choose(&self, written: Option<&str>) -> Result<Option<Arc<AgentConfig>>, Diagnostic> {
        match (self.options.agent, written) {
            (Some(name), _) => Ok(self.find(name)),
            (None, Some(name)) => self.named(name),
            (None, None) => Ok(self.fallback.get_or_init(|| self.report.keep(self.fallback()).flatten()).clone()),
        }
    }

    fn find(&self, name: &str) -> Option<Arc<AgentConfig>> {
        let declared = || self.declared.get(name)?.as_ref();
        let stock = || self.stock.iter().find(|agent| agent.name == name);
        self.options.config.agents.get(name).or_else(declared).or_else(stock).cloned()
    }

    fn named(&self, name: &str) -> Result<Option<Arc<AgentConfig>>, Diagnostic> {
        let agent = self.find(name);
        if agent.is_some() || self.declared.contains_key(name) {
            return Ok(agent);
        }
        let stock = self.stock.iter().map(|agent| &agent.name);
        let known: std::collections::BTreeSet<_> =
            self.options.config.agents.keys().chain(self.declared.keys()).chain(stock).collect();
        Err(Diagnostic::new(format!("no agent is named `{name}`")).suggest(name, known))
    }

    /// An agent that the pipeline declares is never chosen unasked: it may be a stand-in for a model.
    fn fallback(&self) -> Result<Option<Arc<AgentConfig>>, Diagnostic> {
        if let Some(name) = &self.options.config.agent {
            return self.named(name);
        }
        match (self.options.default_agent)() {
            Some(kind) => self.named(&kind.to_string()),
            None if self.options.checking => self.named(&STOCK[0].to_string()),
            None => {
                let declared: std::collections::BTreeSet<_> = self.declared.keys().collect();
                let offer = if declared.is_empty() {
                    String::new()
                } else {
                    format!("; this pipeline has {}", quoted(declared))
                };
                let problem =
                    Diagnostic::new(format!("this pipeline needs an agent, and none of {} is on PATH", quoted(STOCK)));
                Err(problem.help(format!("install one, or name an agent with `--agent`{offer}")))
            }
        }
    }
}

/// A pipeline may come from anyone, so it cannot configure a runtime, its permissions or its models' prices.
fn declaration(field: &Field) -> Option<AgentConfig> {
    let table = field.table()?;
    let agent = AgentConfig::read(field.key(), &table)?;
    if agent.kind != AgentKind::Command {
        let problem = Diagnostic::new("a pipeline can declare only agents of `kind = \"command\"`");
        return table.get("kind")?.reject(problem.help("move this table to your own config.toml"));
    }
    Some(agent)
}

/// The model that a label stands for; `None` is the runtime's own default.
pub fn model(agent: &AgentConfig, label: &str) -> Result<Option<String>, Diagnostic> {
    let is_tier = matches!(label, "low" | "high");
    let model = if is_tier { agent.models.get(label).map(String::as_str) } else { Some(label) };
    let name = &agent.name;
    match (model, &agent.allow) {
        (Some(model), _) if model.trim().is_empty() || model.starts_with('-') => {
            Err(Diagnostic::new(format!("`{model}` is not the name of a model")))
        }
        (Some(model), Some(allowed)) if !allowed.iter().any(|allowed| allowed == model) => {
            let problem = Diagnostic::new(format!("the model `{model}` is not one that the agent `{name}` allows"));
            Err(problem.suggest(model, allowed))
        }
        // The runtime's default could be any model, the dearest included.
        (None, Some(_)) => {
            let problem = Diagnostic::new(format!("the agent `{name}` has an `allow` list, but no `{label}` model"));
            Err(problem.help(format!("set `models.{label}` under `[agents.{name}]` to one of the allowed models")))
        }
        _ => Ok(model.map(str::to_owned)),
    }
}

/// The agent and the model for a single call outside any pipeline. `installed` is the first runtime on `PATH`.
pub fn low_model(
    config: &Config,
    installed: Option<AgentKind>,
) -> Result<(Arc<AgentConfig>, Option<String>), Diagnostic> {
    let (options, report) = (Options::new("", config), Report::default());
    let name = config.agent.clone().or(installed.map(|kind| kind.to_string()));
    let agent = name.map(|name| Agents::read(None, &options, &report).named(&name)).transpose()?.flatten();
    let missing = || Diagnostic::new(format!("none of {} is on PATH, and config.toml names no `agent`", quoted(STOCK)));
    let agent = agent.ok_or_else(missing)?;
    model(&agent, "low").map(|model| (agent.clone(), model))
}
