//! Loads all the workflows of a profile together, since one may read another's marks and classifier.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::files::{Folder, Manifest};
use super::intent::LoadedIntent;
use super::layered::Stack;
use super::marks::{self, KnownMarks};
use super::scope::{FactScope, Place};
use super::step::Arguments;
use super::workflow::WorkflowReader;
use super::{SchemaFault, Surroundings, classifier, keys};
use crate::diagnostic::{Diagnostic, Problems, Report};
use crate::document::{Field, Table};
use crate::predicate::Type;
use crate::workflow::facts::{Declaration, Group, Provider, Vocabulary};
use crate::workflow::manifest::{Mark, Workflow};
use crate::workflow::profile::{Broken, Part, Profile};
use crate::workflow::reference::MANIFEST;
use crate::workflow::settings::Settings;

pub struct Candidate<'a> {
    folder: &'a Folder<'a>,
    manifest: Manifest,
    report: Report,
}

pub struct Parsed<'a> {
    folder: &'a Folder<'a>,
    stack: Stack<'a>,
    provider: Option<Provider>,
    report: &'a Report,
}

/// The folders that have a manifest and a name that they may use.
pub fn find<'a>(folders: &'a [Folder<'a>], broken: &mut Vec<Broken>) -> Vec<Candidate<'a>> {
    let mut candidates = Vec::new();
    for folder in folders {
        let name = &folder.name;
        let found = folder.manifest("workflow.toml").and_then(|manifest| {
            let Some(manifest) = manifest else { return Ok(None) };
            let at = |problem: Diagnostic| problem.at(manifest.start());
            super::check_folder_name("a workflow", name).map_err(at)?;
            let mut bundled = folders.iter().take_while(|other| other.bundled && !folder.bundled);
            if bundled.any(|other| other.name == *name) {
                let help =
                    format!("rename its folder, or adjust the bundled one under `[workflows.{name}]` in config.toml");
                return Err(at(Diagnostic::new(format!("`{name}` is the name of a bundled workflow")).help(help)));
            }
            Ok(Some(Candidate { folder, manifest, report: Report::default() }))
        });
        match found {
            Ok(candidate) => candidates.extend(candidate),
            Err(problem) => broken.push(Broken { part: Part::Workflow, name: name.clone(), problems: problem.into() }),
        }
    }
    candidates
}

impl Candidate<'_> {
    pub fn parse(&self) -> Parsed<'_> {
        let Self { folder, manifest, report } = self;
        let stack = Stack::parse(std::slice::from_ref(&manifest.source), manifest.translation.as_ref(), report);
        // After a slip of syntax the parser's guesses would only add false problems.
        let provider = report.is_clean().then(|| {
            let root = stack.root();
            keys::check_manifest(root.top());
            root.translation().inspect(|table| keys::check_translation(table, MANIFEST));
            root.get("provider")?.choice()
        });
        Parsed { folder, provider: provider.flatten(), stack, report }
    }
}

impl Parsed<'_> {
    fn steps(&self, name: &str) -> Vec<Arguments<'_>> {
        let steps = self.provider.and(self.stack.root().get("step")).filter(|field| field.raw().is_array());
        let tables: Vec<Table> = steps.and_then(|field| field.list(Field::table)).unwrap_or_default();
        let steps = tables.into_iter().filter_map(|table| Arguments::of(table, self.folder));
        steps.filter(|arguments| arguments.step.name == name).collect()
    }

    fn marks(&self, vocabulary: &Vocabulary) -> Vec<Mark> {
        let scope = FactScope { vocabulary, providers: self.provider.as_slice(), place: Place::Match };
        let table = self.provider.and(self.stack.root().get("marks")).and_then(|field| field.table());
        let fields = table.iter().flat_map(Table::fields);
        fields.filter_map(|field| marks::read(&self.folder.name, &field, &scope, self.report)).collect()
    }
}

pub fn declare_classifiers(parsed: &[Parsed], vocabulary: &mut Vocabulary) {
    for (workflow, provider) in parsed.iter().filter_map(|workflow| Some((workflow, workflow.provider?))) {
        for step in workflow.steps("classify") {
            let schema = step.file("schema", false).and_then(|file| classifier::parse_schema(&file).ok());
            for (_, fact) in classifier::fields(&workflow.folder.name, provider, &schema.unwrap_or_default()) {
                if vocabulary.find(&fact.name).is_none_or(|known| vocabulary[known].ty != fact.ty) {
                    workflow.report.keep(vocabulary.declare(fact).map_err(|problem| problem.at(step.table.span())));
                }
            }
        }
    }
    // A verb may take its other task from a classifier that is not installed; until it is, the fact names none.
    for step in parsed.iter().flat_map(|workflow| workflow.steps("task.verb")) {
        let name = step.table.get("task").and_then(|field| field.str()).unwrap_or_default().replace('-', "_");
        let owner = name.strip_prefix(classifier::PREFIX).and_then(|rest| rest.split_once('.'));
        let absent = |(owner, _): (&str, _)| parsed.iter().all(|other| other.folder.name.replace('-', "_") != owner);
        if owner.is_some_and(absent) && vocabulary.find(&name).is_none() {
            let meaning = "Empty, as the profile has no such classifier.".to_owned();
            let fact = Declaration::new(name, Group::Classify(Provider::Task), Type::List, meaning);
            step.table.report().keep(vocabulary.declare(fact));
        }
    }
}

pub fn load(
    parsed: &[Parsed],
    intents: &BTreeMap<String, LoadedIntent>,
    settings: &Settings,
    schema_fault: SchemaFault,
    profile: &mut Profile,
) {
    let own_marks: Vec<_> = parsed.iter().map(|workflow| workflow.marks(&profile.vocabulary)).collect();
    let mut marks = KnownMarks::default();
    own_marks.iter().flatten().for_each(|mark| marks.add(mark, &profile.vocabulary));
    let surroundings = &Surroundings { profile, intents, marks: &marks, schema_fault };
    let read = |(Parsed { folder, stack, provider, report }, marks): (&Parsed, _)| {
        let (root, overlay) = (&stack.root(), settings.overlays.get(&folder.name));
        let workflow =
            provider.and_then(|provider| WorkflowReader { root, folder, provider, overlay, surroundings }.read(marks));
        (folder.name.clone(), super::finish(report, workflow))
    };
    let mut results: BTreeMap<_, _> = parsed.iter().zip(own_marks).map(read).collect();
    while let Some((name, problem)) = reader_of_a_broken_mark(&results) {
        results.insert(name, Err(problem.into()));
    }

    for (name, overlay) in &settings.overlays {
        if !results.contains_key(name) && profile.problems_of(Part::Workflow, name).is_none() {
            let problem = Diagnostic::new(format!("there is no workflow `{name}` to configure"));
            let problems = problem.at(overlay.span.clone()).suggest(name, results.keys()).into();
            profile.broken.push(Broken { part: Part::Overlay, name: name.clone(), problems });
        }
    }
    for (name, result) in results {
        match result {
            Ok(workflow) => profile.workflows.push(Arc::new(workflow)),
            Err(problems) => profile.broken.push(Broken { part: Part::Workflow, name, problems }),
        }
    }
    profile.workflows.sort_by_key(|workflow| workflow.order);
}

/// A mark that nothing records any more would make everything look unhandled, so its reader stops too.
fn reader_of_a_broken_mark(results: &BTreeMap<String, Result<Workflow, Problems>>) -> Option<(String, Diagnostic)> {
    results.iter().find_map(|(name, workflow)| {
        workflow.as_ref().ok()?.predicates().find_map(|predicate| {
            predicate.marks().iter().find_map(|mark| {
                let (owner, _) = mark.name.split_once('/')?;
                results.get(owner)?.as_ref().err()?;
                let problem =
                    Diagnostic::new(format!("the workflow `{owner}`, which records this mark, does not load"));
                Some((name.clone(), problem.at(predicate.locate(&mark.range))))
            })
        })
    })
}
