//! Turns the files of a profile into a checked [`Profile`], reporting every problem with its place.
//!
//! A workflow or an intent that fails is set aside in `Profile::broken`. Only `gates.toml` and `tasks.toml`, which
//! everything leans on, can fail the whole.

mod approval;
mod classifier;
mod files;
mod gates;
mod intent;
mod keys;
mod layered;
mod marks;
mod scope;
mod step;
mod tasks;
mod trigger;
mod workflow;
mod workflows;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use self::files::{Files, Layers, first_segments};
use self::intent::LoadedIntent;
use self::layered::Stack;
pub(super) use self::marks::KnownMarks;
pub use self::scope::{FactScope, Place};
pub(super) use self::step::spelled;
use super::facts::Provider;
use super::gates::Gates;
use super::profile::{Broken, Part, Profile};
use super::settings::Settings;
use super::tasks::Tasks;
use crate::diagnostic::{Diagnostic, Problems, Report, Source};
use crate::document::{Field, Text};
use crate::predicate::Expression;

/// Says what is wrong with a JSON Schema. The validator belongs to the engine.
pub type SchemaFault<'a> = &'a dyn Fn(&serde_json::Value) -> Option<String>;

/// All that a workflow is checked against.
struct Surroundings<'a> {
    /// With everything but its workflows.
    profile: &'a Profile,
    intents: &'a BTreeMap<String, LoadedIntent>,
    marks: &'a KnownMarks,
    schema_fault: SchemaFault<'a>,
}

pub fn profile(layers: &Layers, settings: &Settings, schema_fault: SchemaFault) -> Result<Profile, Problems> {
    let report = Report::default();
    let (gate_files, task_files) = (Merged::read(layers, "gates.toml")?, Merged::read(layers, "tasks.toml")?);
    let (gate_stack, task_stack) = (gate_files.parse(&report), task_files.parse(&report));
    let gate_root = gate_stack.root();
    let definitions = gates::definitions(&gate_root);
    let tasks = tasks::read(&task_stack.root(), Some(&definitions));
    let gates = Gates { definitions, approval: gates::approval(&gate_root, &tasks.vocabulary) };
    gate_root.deny_unknown();
    let vocabulary = tasks.vocabulary.clone();
    let mut profile =
        report.finish(Profile { gates, tasks, vocabulary, settings: settings.facts(), ..Profile::default() })?;

    let folders = layers.folders("workflows")?;
    let candidates = workflows::find(&folders, &mut profile.broken);
    let parsed: Vec<_> = candidates.iter().map(workflows::Candidate::parse).collect();
    workflows::declare_classifiers(&parsed, &mut profile.vocabulary);
    let intents = intents(layers, &mut profile)?;
    workflows::load(&parsed, &intents, settings, schema_fault, &mut profile);
    Ok(profile)
}

/// `tasks.toml` alone, for a command that needs nothing else.
pub fn tasks(layers: &Layers) -> Result<Tasks, Problems> {
    let (files, report) = (Merged::read(layers, "tasks.toml")?, Report::default());
    let tasks = tasks::read(&files.parse(&report).root(), None);
    report.finish(tasks)
}

/// An expression of any type that reads what a `when` of this provider can; with none, only `now` and `config.*`.
pub fn expression(profile: &Profile, provider: Option<Provider>, text: &Text) -> Result<Expression, Problems> {
    let scope = FactScope { vocabulary: &profile.vocabulary, providers: provider.as_slice(), place: Place::Match };
    let (expression, marks, report) = (Expression::compile(text, &scope)?, KnownMarks::of(profile), Report::default());
    for read in expression.marks() {
        report.keep(marks.admit(read).map_err(|problem| problem.at(text.locate(read.range.clone()))));
    }
    report.finish(expression)
}

fn intents(layers: &Layers, profile: &mut Profile) -> Result<BTreeMap<String, LoadedIntent>, Problems> {
    let folders = layers.folders("intents")?;
    // The user's comes later, and replaces its namesake even if it is broken.
    let found = folders.iter().filter_map(|folder| Some((folder, folder.manifest("intent.toml").transpose()?)));
    let found: BTreeMap<_, _> = found.map(|(folder, manifest)| (&folder.name, (folder, manifest))).collect();
    let mut intents = BTreeMap::new();
    for (name, (folder, manifest)) in found {
        match manifest.map_err(Into::into).and_then(|file| intent::load(folder, &file, layers, &profile.vocabulary)) {
            Ok(loaded) => {
                profile.intents.push(loaded.intent.clone());
                intents.insert(name.clone(), loaded);
            }
            Err(problems) => profile.broken.push(Broken { part: Part::Intent, name: name.clone(), problems }),
        }
    }
    Ok(intents)
}

/// A bundled file, the user's file of the same name, and its translation.
struct Merged {
    sources: Vec<Arc<Source>>,
    translation: Option<Arc<Source>>,
}

impl Merged {
    fn read(layers: &Layers, file: &str) -> Result<Self, Diagnostic> {
        let bundled = layers.bundled.read(file)?.unwrap_or_else(|| Source::new(file, ""));
        let sources = std::iter::once(bundled).chain(layers.user.read(file)?).collect();
        Ok(Self { sources, translation: layers.translation(file)? })
    }

    fn parse<'a>(&'a self, report: &'a Report) -> Stack<'a> {
        Stack::parse(&self.sources, self.translation.as_ref(), report)
    }
}

/// A reader gives up only after it has reported why.
fn finish<T>(report: &Report, read: Option<T>) -> Result<T, Problems> {
    report.finish(read)?.ok_or_else(|| Diagnostic::new("the manifest could not be read").into())
}

/// A list that may not be empty.
pub(super) fn some_of<'a, T>(field: &Field<'a>, read: impl Fn(&Field<'a>) -> Option<T>) -> Option<Vec<T>> {
    if field.elements()?.next().is_none() {
        return field.reject(Diagnostic::new(format!("`{}` needs at least one entry", field.key())));
    }
    field.list(read).filter(|list| !list.is_empty())
}

fn is_name(name: &str, also: &[char]) -> bool {
    let fits = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || also.contains(&c);
    name.starts_with(|c: char| c.is_ascii_lowercase()) && name.len() <= 40 && name.chars().all(fits)
}

fn check_folder_name(what: &str, name: &str) -> Result<(), Diagnostic> {
    let problem = Diagnostic::new(format!("`{name}` cannot be the name of {what}"));
    let help = "name its folder with up to 40 lower-case letters, digits and `-`, starting with a letter";
    if is_name(name, &['-']) { Ok(()) } else { Err(problem.help(help)) }
}

/// For a name in `gates.toml` or `tasks.toml`, which people type in commands and read in facts and events.
fn check_name(what: &str, field: &Field, report: &Report) {
    if !is_name(field.key(), &['-', '_']) {
        let problem = Diagnostic::new(format!("`{}` cannot be the name of {what}", field.key())).at(field.key_span());
        report.add(problem.help("use up to 40 lower-case letters, digits, `-` and `_`, starting with a letter"));
    }
}
