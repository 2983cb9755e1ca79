//! Reads `pipeline.toml` into a [`Pipeline`], and goes on past a mistake so that one pass finds them all.
//!
//! `table` reads each `[[node]]`, `expand` casts its nodes, and `link` turns the ids that they name into edges.

mod agents;
mod expand;
mod ids;
mod link;
mod matrix;
mod shape;
mod table;
#[cfg(test)]
mod tests;
mod work;

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use self::agents::Agents;
pub use self::agents::{STOCK, low_model, model};
use self::expand::Graph;
pub use self::shape::depths;
use self::table::NodeTable;
use super::definition::{Param, Pipeline};
use super::keys::{Fields, FileKey, Key, NodeKey};
use super::params;
use super::values::Names;
use crate::agent::AgentKind;
use crate::budget::Limits;
use crate::config::Config;
use crate::diagnostic::{Diagnostic, Problems, Report, Source};
use crate::document::Document;
use crate::predicate::Type;
use crate::template::Template;

pub const MOST_NODES: usize = 200_000;
/// Patterns and loops can ask for the square of the number of nodes.
const MOST_EDGES: usize = 10_000_000;

/// Reads a file by its path from the pipeline's folder. `None` is a file that does not exist.
pub type Read<'a> = &'a dyn Fn(&str) -> Result<Option<Arc<Source>>, Diagnostic>;

#[derive(Clone, Copy)]
pub struct Options<'a> {
    pub name: &'a str,
    /// From `-p`.
    pub params: &'a [(String, String)],
    /// From `--name`.
    pub run_name: Option<&'a str>,
    /// From `--agent`: it replaces every node's.
    pub agent: Option<&'a str>,
    pub config: &'a Config,
    /// The first runtime on `PATH`. It is asked at most once, and only if a node needs it.
    pub default_agent: &'a dyn Fn() -> Option<AgentKind>,
    pub read: Read<'a>,
    /// The folder for reports, if not `.sluice/runs/<run>/reports`.
    pub reports: Option<&'a str>,
    /// Nothing will run, so a missing required parameter or runtime is no problem.
    pub checking: bool,
}

impl<'a> Options<'a> {
    /// For a pipeline that stands alone: no arguments, no other file and no runtime on `PATH`.
    pub fn new(name: &'a str, config: &'a Config) -> Self {
        let (run_name, agent, reports) = Default::default();
        let (default_agent, read) = (&|| None, &|_: &str| Ok(None));
        Self { name, params: &[], run_name, agent, config, default_agent, read, reports, checking: false }
    }
}

/// What every `[[node]]` table is read with.
struct Loader<'a> {
    options: &'a Options<'a>,
    report: &'a Report,
    defaults: Fields<'a, NodeKey>,
    agents: Agents<'a>,
    params: Arc<Names>,
    reports: Arc<str>,
    phases: RefCell<HashMap<&'a str, usize>>,
    /// A file, or `[defaults]`, may give one long prompt to many tables.
    prompts: RefCell<HashMap<PromptUse<'a>, Option<Arc<Template>>>>,
}

/// The key that gave a prompt, its value, and the names that it was checked against.
type PromptUse<'a> = (&'a str, &'a str, Vec<(String, Type)>);

pub fn load(source: &Arc<Source>, options: &Options) -> Result<Pipeline, Problems> {
    let report = &Report::default();
    let document = Document::parse(source, report);
    // What is left of a file after a syntax error would only give misleading problems.
    report.finish(())?;
    let file = Fields::<FileKey>::read_partial(&document.root());

    let mut params = params::declared(file.get(FileKey::Params), report);
    params::apply(&mut params, options.params, options.checking, report);
    let run_name = report.keep(params::run_name(options.name, &params, options.run_name)).unwrap_or_default();
    let defaults = file.get(FileKey::Defaults).and_then(|field| field.table());
    let loader = Loader {
        options,
        report,
        defaults: defaults.map(|table| Fields::read_partial(&table)).unwrap_or_default(),
        agents: Agents::read(file.get(FileKey::Agents), options, report),
        params: Arc::new(Names::of(&params)),
        reports: options.reports.map_or_else(|| format!(".sluice/runs/{run_name}/reports").into(), Arc::from),
        phases: RefCell::default(),
        prompts: RefCell::default(),
    };
    if let Some(id) = loader.defaults.get(NodeKey::Id) {
        report.add(Diagnostic::new("`id` can have no default").at(id.key_span()));
    }

    let mut graph = Graph::default();
    for field in node_tables(&file, source, report) {
        if report.is_full() || graph.is_too_large {
            break;
        }
        if let Some(table) = field.table() {
            graph.expand(&NodeTable::new(&table, &loader));
        }
    }
    let nodes = link::link(graph, report);

    let mut phases: Vec<_> = loader.phases.take().into_iter().collect();
    phases.sort_unstable_by_key(|(_, place)| *place);
    let budget = file.get(FileKey::Budget).and_then(|field| field.table());
    let pipeline = Pipeline {
        name: options.name.to_owned(),
        summary: summary(&file),
        concurrency: file.get(FileKey::Concurrency).and_then(|field| field.integer(1..=MOST_NODES)).unwrap_or(8),
        isolation: file.get(FileKey::Isolation).and_then(|field| field.choice()).unwrap_or_default(),
        budget: budget.as_ref().map(Limits::read).unwrap_or_default(),
        phases: phases.into_iter().map(|(phase, _)| phase.to_owned()).collect(),
        params,
        run_name,
        nodes,
    };
    budget.inspect(|table| table.deny_unknown());
    report.finish(pipeline)
}

/// A pipeline's summary and parameters, for a list. Its nodes are not checked.
pub fn describe(source: &Arc<Source>) -> Result<(String, Vec<Param>), Problems> {
    let report = &Report::default();
    let document = Document::parse(source, report);
    let file = Fields::<FileKey>::read_partial(&document.root());
    report.finish((summary(&file), params::declared(file.get(FileKey::Params), report)))
}

fn summary(file: &Fields<FileKey>) -> String {
    file.get(FileKey::Summary).and_then(|field| field.string()).unwrap_or_default()
}

fn node_tables<'a>(file: &Fields<'a, FileKey>, source: &Source, report: &Report) -> Vec<crate::document::Field<'a>> {
    let header = format!("start each node with the line `[[{}]]`", FileKey::Node.name());
    let tables = match file.get(FileKey::Node) {
        Some(field) if field.raw().is_table() => {
            field.reject(Diagnostic::new("`node` is a list of tables").help(&header))
        }
        Some(field) => field.elements().map(Vec::from_iter),
        None => Some(Vec::new()),
    };
    if tables.as_ref().is_some_and(Vec::is_empty) {
        report.add(Diagnostic::new(format!("{} has no nodes", source.path)).help(header));
    }
    tables.unwrap_or_default()
}
