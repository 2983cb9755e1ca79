//! One `[agents.NAME]` table.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use regex::{RegexSet, RegexSetBuilder};
use serde::{Deserialize, Serialize};

use super::permission::read_command;
use crate::budget::Usage;
use crate::diagnostic::{Diagnostic, regex_cause};
use crate::document::{Field, Table};

const FATAL_PATTERNS: [&str; 2] = ["No context found for instance", "(dependency|plugin) initialization failed"];

words! {
    pub enum AgentKind { Opencode, Claude, Codex, Acp, Command }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AgentConfig {
    pub name: String,
    pub kind: AgentKind,
    pub command: Vec<String>,
    /// Variables that its program gets, beside those of sluice itself.
    pub env: BTreeMap<String, String>,
    /// An OpenCode daemon that is already up, and the variable that holds its password.
    pub url: Option<String>,
    pub password_env: Option<String>,
    /// OpenCode's log file, where it is not in the usual place.
    pub log: Option<String>,
    /// What `low` and `high` stand for. An absent one is the runtime's own default.
    pub models: BTreeMap<String, String>,
    /// The models that may be used; absent, any.
    pub allow: Option<Vec<String>>,
    /// By model, or `default` for the runtime's own choice. They apply where the runtime reports no cost.
    pub prices: BTreeMap<String, Price>,
    /// Shell commands that every node of this agent may run.
    pub commands: Vec<String>,
    pub bypass_permissions: bool,
    pub fatal_patterns: Patterns,
}

impl AgentConfig {
    /// An agent that needs no configuration: the runtime's own program, found on `PATH`.
    pub fn stock(kind: AgentKind) -> Self {
        Self {
            name: kind.to_string(),
            kind,
            command: vec![kind.to_string()],
            env: BTreeMap::new(),
            url: None,
            password_env: None,
            log: None,
            models: BTreeMap::new(),
            allow: None,
            prices: BTreeMap::new(),
            commands: Vec::new(),
            bypass_permissions: false,
            fatal_patterns: FATAL_PATTERNS.map(str::to_owned).to_vec().into(),
        }
    }

    pub fn read(name: &str, table: &Table) -> Option<Self> {
        let kind = table.require("kind").and_then(|field| field.choice())?;
        let mut agent = Self { name: name.to_owned(), ..Self::stock(kind) };
        let has_no_stock_program = matches!(kind, AgentKind::Acp | AgentKind::Command);
        let command = if has_no_stock_program { table.require("command") } else { table.get("command") };
        if let Some(command) = command.and_then(|field| read_program(&field)) {
            agent.command = command;
        }
        agent.env = read_map(table, "env", Field::string);
        if kind == AgentKind::Opencode {
            agent.url = table.get("url").and_then(|field| read_url(&field));
            agent.password_env = table.get("password_env").and_then(|field| field.string());
            agent.log = table.get("log").and_then(|field| field.string());
        }
        if let Some(models) = table.get("models").and_then(|field| field.table()) {
            let tier = |tier: &'static str| Some((tier.to_owned(), models.get(tier)?.string()?));
            agent.models = ["low", "high"].into_iter().filter_map(tier).collect();
            models.deny_unknown();
        }
        agent.allow = table.get("allow").and_then(|field| field.list(Field::string));
        // A command agent reports its own cost and has no permissions, so these would promise what cannot hold.
        if kind != AgentKind::Command {
            agent.prices = read_map(table, "prices", Price::read);
            agent.commands = table.get("commands").and_then(|field| field.list(read_command)).unwrap_or_default();
            agent.bypass_permissions = table.get("bypass_permissions").and_then(|field| field.bool()) == Some(true);
        }
        if let Some(patterns) = table.get("fatal_patterns").and_then(|field| field.list(read_pattern)) {
            agent.fatal_patterns = patterns.into();
        }
        table.deny_unknown();
        Some(agent)
    }

    pub fn price(&self, model: Option<&str>) -> Option<Price> {
        self.prices.get(model.unwrap_or("default")).copied()
    }
}

fn read_map<'a, T>(table: &Table<'a>, key: &'static str, read: fn(&Field<'a>) -> Option<T>) -> BTreeMap<String, T> {
    let entries = table.get(key).and_then(|field| field.table());
    entries.iter().flat_map(Table::fields).filter_map(|field| Some((field.key().to_owned(), read(&field)?))).collect()
}

fn read_program(field: &Field) -> Option<Vec<String>> {
    if field.elements()?.next().is_none() {
        return field.reject(Diagnostic::new("`command` is empty").help("list the program, then its arguments"));
    }
    field.list(Field::string)
}

fn read_url(field: &Field) -> Option<String> {
    match field.str()? {
        url if url.starts_with("http://") || url.starts_with("https://") => Some(url.trim_end_matches('/').to_owned()),
        _ => field.reject(Diagnostic::new("`url` must start with http:// or https://")),
    }
}

fn read_pattern(field: &Field) -> Option<String> {
    match regex::Regex::new(field.str()?) {
        Ok(_) => field.string(),
        Err(error) => {
            let problem = Diagnostic::new(format!("this is not a regular expression: {}", regex_cause(&error)));
            field.reject(problem.help(r"to match a sign such as ( as it is, write '\('"))
        }
    }
}

/// Regular expressions, compiled when a log first has something to match: most attempts log nothing.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Patterns {
    sources: Vec<String>,
    #[serde(skip)]
    compiled: OnceLock<Option<RegexSet>>,
}

impl Patterns {
    /// The first line of `text` that one of them matches.
    pub fn find<'t>(&self, text: &'t str) -> Option<&'t str> {
        let set = self.compiled.get_or_init(|| RegexSetBuilder::new(&self.sources).build().ok()).as_ref()?;
        text.lines().find(|line| set.is_match(line))
    }
}

impl From<Vec<String>> for Patterns {
    fn from(sources: Vec<String>) -> Self {
        Self { sources, compiled: OnceLock::new() }
    }
}

impl PartialEq for Patterns {
    fn eq(&self, other: &Self) -> bool {
        self.sources == other.sources
    }
}

/// US dollars for a million tokens.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Price {
    pub input: f64,
    pub cached: f64,
    pub output: f64,
}

impl Price {
    fn read(field: &Field) -> Option<Self> {
        let table = field.table()?;
        let amount = |field: Option<Field>| field?.number(0.0..=1e6);
        let (input, output) = (amount(table.require("input")), amount(table.require("output")));
        let cached = amount(table.get("cached"));
        table.deny_unknown();
        Some(Self { input: input?, cached: cached.or(input)?, output: output? })
    }
}

/// Tokens as they are priced. `input` leaves out those read from a cache.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Tokens {
    pub input: u64,
    pub cached: u64,
    pub output: u64,
}

impl Tokens {
    pub fn at(self, price: Option<Price>) -> Usage {
        let Self { input, cached, output } = self;
        let cost =
            |price: Price| input as f64 * price.input + cached as f64 * price.cached + output as f64 * price.output;
        Usage { tokens: input.saturating_add(cached).saturating_add(output), cost: price.map_or(0.0, cost) / 1e6 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;
    use crate::diagnostic::Source;

    #[test]
    fn every_mistake_in_an_agent_is_named() {
        let text = "[agents.a]\nkind = 'command'\nbypass_permissions = true\nfatal_patterns = ['(']\n\
                    [agents.b]\nkind = 'opencode'\ncommand = []\nurl = 'localhost'\ncommands = ['*']\n\
                    prices.small = { input = 1 }";
        let problems = Config::load(&Source::new("f", text)).unwrap_err().0;
        let mut lines: Vec<usize> =
            problems.iter().map(|problem| problem.span.as_ref().unwrap().position().0).collect();
        lines.sort();
        assert_eq!(lines, [1, 3, 4, 7, 8, 9, 10]);
    }

    #[test]
    fn cached_tokens_cost_as_input_unless_they_have_a_price() {
        let text = "[agents.a]\nkind = 'codex'\n\
                    prices = { default = { input = 2, output = 10 }, m = { input = 2, cached = 0.5, output = 10 } }";
        let config = Config::load(&Source::new("f", text)).unwrap();
        let tokens = Tokens { input: 1_000_000, cached: 2_000_000, output: 500_000 };
        let usage = |model| tokens.at(config.agents["a"].price(model));
        assert_eq!(usage(None), Usage { tokens: 3_500_000, cost: 11.0 });
        assert_eq!([usage(Some("m")).cost, usage(Some("other")).cost], [8.0, 0.0]);
    }
}
