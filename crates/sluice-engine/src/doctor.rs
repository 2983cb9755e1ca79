//! Checks everything that sluice depends on, without spending: its own files, the services, git and each agent.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use serde::Serialize;
use sluice_core::agent::{AgentConfig, AgentKind};
use sluice_core::config::Config;
use sluice_core::diagnostic::Diagnostic;
use sluice_core::pipeline::load::STOCK;

use crate::agent::{Agents, Health, LogIn};
use crate::catalog::installed_runtimes;
use crate::git::Git;
use crate::home::Home;
use crate::profile;
use crate::store::Store;
use crate::sweep::view::{ServiceView, overview};
use crate::world::World;

/// The releases that `scripts/test-real` runs.
const TESTED: [(AgentKind, &str); 3] =
    [(AgentKind::Opencode, "1.19.5"), (AgentKind::Claude, "2.1.358"), (AgentKind::Codex, "0.177.4")];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    Ok,
    /// Worth knowing, and in nobody's way.
    Note,
    Problem,
}

#[derive(Debug, Clone, Serialize)]
pub struct Finding {
    pub subject: String,
    pub verdict: Verdict,
    pub text: String,
    pub help: Option<String>,
}

impl Finding {
    fn new(subject: &str, verdict: Verdict, text: impl Into<String>) -> Self {
        Self { subject: subject.to_owned(), verdict, text: text.into(), help: None }
    }

    fn problem(subject: &str, Diagnostic { message, span, help }: Diagnostic) -> Self {
        let place =
            span.map(|span| (span.position(), span.source)).map(|((line, _), file)| format!("{}:{line}: ", file.path));
        Self { help, ..Self::new(subject, Verdict::Problem, place.unwrap_or_default() + &message) }
    }

    fn of(subject: &str, result: anyhow::Result<String>) -> Self {
        match result {
            Ok(text) => Self::new(subject, Verdict::Ok, text),
            Err(error) => Self::new(subject, Verdict::Problem, crate::secrets::mask(&format!("{error:#}"))),
        }
    }
}

pub async fn examine(home: &Home, project: &Path) -> Vec<Finding> {
    let mut findings = Vec::new();
    let config = match home.config() {
        Ok(config) => config,
        // Everything else would be judged by settings that are not the user's.
        Err(problems) => return problems.0.into_iter().map(|problem| Finding::problem("config", problem)).collect(),
    };
    let file = home.config_file();
    let absent = if file.exists() { "" } else { " is absent, so the defaults hold" };
    findings.push(Finding::new("config", Verdict::Ok, format!("{}{absent}", file.display())));

    let profile = profile::check(home, None);
    if profile.problems.is_empty() {
        findings.push(Finding::new("profile", Verdict::Ok, profile.to_string()));
    }
    findings.extend(profile.problems.into_iter().map(|problem| Finding::problem("profile", problem)));
    match Store::open(home).and_then(|store| services(home, &store)) {
        Ok(services) => {
            findings.push(Finding::new("store", Verdict::Ok, home.state().display().to_string()));
            findings.extend(services);
        }
        Err(error) => findings.push(Finding::of("store", Err(error))),
    }
    findings.push(Finding::of("git", Git::at(project).command("version").text().await));
    findings.extend(agents(home, &config, project).await);
    findings
}

/// How the last poll of each service that is turned on went. None is asked now.
fn services(home: &Home, store: &Store) -> anyhow::Result<Vec<Finding>> {
    // What keeps the world from loading is among the profile's problems.
    let Ok(world) = World::load(home) else { return Ok(Vec::new()) };
    let finding = |ServiceView { provider, health }| {
        let (verdict, text) = match (health.error, health.read_at) {
            (Some(error), _) => (Verdict::Problem, format!("its last poll failed: {error}")),
            (None, Some(time)) => (Verdict::Ok, format!("last read at {time:.0}")),
            (None, None) => (Verdict::Note, "not read yet; `sluice sweep` reads it once".to_owned()),
        };
        Finding::new(&provider.to_string(), verdict, text)
    };
    Ok(world.read(store, overview)?.services.into_iter().map(finding).collect())
}

async fn agents(home: &Home, config: &Config, project: &Path) -> Vec<Finding> {
    let stock = |kind: AgentKind| (kind.to_string(), Arc::new(AgentConfig::stock(kind)));
    let default = config.agent.clone().or_else(|| Some(installed_runtimes().next()?.to_string()));
    let named = STOCK.into_iter().filter(|kind| Some(kind.to_string()) == default);
    let is_unconfigured = |kind: &AgentKind| config.agents.values().all(|agent| agent.kind != *kind);
    let mut all: BTreeMap<_, _> = installed_runtimes().filter(is_unconfigured).chain(named).map(stock).collect();
    all.extend(config.agents.clone());

    let agents = Agents::new(home, config);
    let mut findings = Vec::new();
    // One at a time, since two copies of a runtime that has never run would both set up its files.
    for (name, agent) in &all {
        let is_default = default.as_ref() == Some(name);
        let mut finding = examine_agent(&agents, agent, project).await;
        finding.subject = format!("agent {name}{}", if is_default { " (default)" } else { "" });
        // A program that merely happens to be installed is no fault of the set-up.
        if finding.verdict == Verdict::Problem && !is_default && !config.agents.contains_key(name) {
            finding.verdict = Verdict::Note;
        }
        findings.push(finding);
    }
    agents.shutdown().await;
    match default {
        Some(name) if all.contains_key(&name) => {}
        Some(name) => {
            let problem = Diagnostic::new(format!("the default is `{name}`, but no agent has that name"));
            findings.push(Finding::problem("agents", problem.suggest(&name, all.keys())));
        }
        None => {
            let problem = Diagnostic::new("there is no default agent: none of opencode, claude and codex is on PATH");
            findings.push(Finding::problem("agents", problem.help("install one, or set `agent` in config.toml")));
        }
    }
    findings
}

async fn examine_agent(agents: &Agents, agent: &AgentConfig, project: &Path) -> Finding {
    let Health { version, log_in } = match agents.examine(agent, project).await {
        Ok(health) => health,
        Err(problem) => return Finding::problem("", problem),
    };
    let tested = TESTED.iter().find(|(kind, tested)| *kind == agent.kind && Some(*tested) != version.as_deref());
    let program = [Some(agent.kind.to_string()), version, tested.map(|(_, tested)| format!("(tested with {tested})"))];
    let program = program.into_iter().flatten().collect::<Vec<_>>().join(" ");
    let (verdict, text) = match log_in {
        LogIn::Present(text) => (Verdict::Ok, text),
        LogIn::Unknown(text) => (Verdict::Note, text),
        LogIn::Missing(help) => {
            return Finding::problem("", Diagnostic::new(format!("{program}: not logged in")).help(help));
        }
    };
    for model in agent.models.values() {
        if let Err(problem) = agents.check(agent, Some(model), None, project, false).await {
            return Finding::problem("", problem);
        }
    }
    let bypass = if agent.bypass_permissions { "; it may do anything (`bypass_permissions`)" } else { "" };
    Finding::new("", verdict, format!("{program}: {text}{bypass}"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_releases_called_tested_are_those_that_the_tests_install() {
        let script = include_str!("../../../scripts/install-tools");
        for (kind, release) in super::TESTED {
            assert!(
                script.lines().any(|line| line.contains(&kind.to_string()) && line.contains(&format!("@{release} ")))
            );
        }
    }
}
