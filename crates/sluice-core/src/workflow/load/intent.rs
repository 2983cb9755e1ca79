//! Reads an `intent.toml`.

use std::sync::Arc;

use strum::{IntoEnumIterator, VariantNames};

use super::approval::{Compiler, Owner};
use super::files::{Folder, Layers, Manifest};
use super::layered::{Layered, Stack};
use super::marks::KnownMarks;
use super::scope::{FactScope, Place};
use crate::diagnostic::{Diagnostic, Problems, Report};
use crate::document::{Field, Text};
use crate::template::Template;
use crate::workflow::facts::{Provider, Vocabulary};
use crate::workflow::intent::{Intent, IntentWork, Placement, Runner};
use crate::workflow::reference::INTENT;
use crate::workflow::rules::WrittenApproval;
use crate::workflow::shapes::{Reader, shape};

/// An intent, and its approval block for a workflow's overlay to be laid over.
pub struct LoadedIntent {
    pub intent: Arc<Intent>,
    pub approval: WrittenApproval,
}

pub fn load(
    folder: &Folder,
    manifest: &Manifest,
    layers: &Layers,
    vocabulary: &Vocabulary,
) -> Result<LoadedIntent, Problems> {
    let report = Report::default();
    let stack = Stack::parse(std::slice::from_ref(&manifest.source), manifest.translation.as_ref(), &report);
    let root = stack.root();
    report.keep(super::check_folder_name("an intent", &folder.name).map_err(|problem| problem.at(root.span())));
    root.translation().inspect(|table| super::keys::check_translation(table, INTENT));
    let loaded = read(&root, folder, layers, vocabulary);
    super::finish(&report, loaded)
}

fn read(root: &Layered, folder: &Folder, layers: &Layers, vocabulary: &Vocabulary) -> Option<LoadedIntent> {
    let (table, report) = (root.top(), root.report());
    let summary = root.require("summary").and(root.localized("summary")).and_then(|field| field.string());
    let label = root.localized("label").and_then(|field| field.string());
    let providers = root.require("provider").and_then(|field| providers(&field));
    let providers = providers.unwrap_or_else(|| Provider::iter().collect());
    let work = match (root.get("prompt"), root.get("pipeline")) {
        (Some(prompt), None) => self::prompt(&prompt, folder, vocabulary, &providers, report),
        (None, Some(pipeline)) => self::pipeline(&pipeline, layers),
        (Some(_), Some(pipeline)) => {
            pipeline.reject(Diagnostic::new("an intent has a `prompt` or a `pipeline`, not both"))
        }
        (None, None) => root.reject(Diagnostic::new("an intent needs a `prompt` file or a `pipeline` to run")),
    };
    let runners = root.get("runners").and_then(|field| super::some_of(&field, Field::choice));
    let workspace = root.get("workspace").and_then(|field| placement(&field));
    let close_when_done = table.section("session", |session| session.get("close_when_done")?.bool()).flatten();
    let allowed_effects =
        table.section("drafts", |drafts| drafts.get("allowed_effects")?.list(Field::choice)).flatten();
    let written = table.section("gates", |gates| gates.section("approval", WrittenApproval::read));
    let written = written.flatten().unwrap_or_default();
    let scope = FactScope { vocabulary, providers: &providers, place: Place::SharedRule };
    let approval = Compiler { owner: Owner::Intent, scope, marks: &KnownMarks::default(), report }.block(&written);
    let builds_brief = root.get("builds").and_then(|field| match (field.str()?, &work) {
        ("brief", Some(IntentWork::Pipeline(_))) => {
            field.reject(Diagnostic::new("the brief is one model call, so it needs a `prompt`"))
        }
        ("brief", _) => Some(()),
        (other, _) => field.reject(Diagnostic::new(format!("an intent can build `brief`, not `{other}`"))),
    });
    root.deny_unknown();
    let intent = Intent {
        name: folder.name.clone(),
        bundled: folder.bundled,
        summary: summary?,
        label: label.unwrap_or_else(|| folder.name.clone()),
        providers,
        work: work?,
        runners: runners.unwrap_or(vec![Runner::Session]),
        workspace,
        close_when_done: close_when_done.unwrap_or(false),
        allowed_effects: allowed_effects.unwrap_or_default(),
        approval,
        builds_brief: builds_brief.is_some(),
    };
    Some(LoadedIntent { intent: intent.into(), approval: written })
}

fn providers(field: &Field) -> Option<Vec<Provider>> {
    match field.raw().as_str() {
        Some("any") => Some(Provider::iter().collect()),
        Some(name) => name.parse().ok().map(|provider| vec![provider]).or_else(|| {
            let known = Provider::VARIANTS.iter().chain(&["any"]);
            field.reject(Diagnostic::new(format!("`provider` cannot be `{name}`")).suggest(name, known))
        }),
        None => super::some_of(field, Field::choice),
    }
}

fn prompt(
    field: &Field,
    folder: &Folder,
    vocabulary: &Vocabulary,
    providers: &[Provider],
    report: &Report,
) -> Option<IntentWork> {
    let file = field.str()?;
    let source = folder.read_localized(file).and_then(|source| source.ok_or_else(|| folder.missing(file)));
    let text = Text::whole(source.map_or_else(|problem| field.reject(problem), Some)?);
    report.keep(Template::compile(&text, &shape(Reader::Agent, vocabulary, providers))).map(IntentWork::Prompt)
}

/// A turn never takes its pipeline from the checkout that it works in, which may be a stranger's.
fn pipeline(field: &Field, layers: &Layers) -> Option<IntentWork> {
    let name = field.str()?;
    let known = [layers.user, layers.bundled].map(|files| files.list("pipelines").unwrap_or_default()).concat();
    if known.iter().any(|known| known == name) {
        return Some(IntentWork::Pipeline(name.to_owned()));
    }
    field.reject(Diagnostic::new(format!("the profile has no pipeline `{name}`")).suggest(name, known))
}

fn placement(field: &Field) -> Option<Placement> {
    match field.raw().as_str() {
        Some("review") => Some(Placement::Review),
        Some("author") => Some(Placement::Author),
        Some("linked_else_main") => Some(Placement::LinkedElseMain),
        Some(other) => field.reject(
            Diagnostic::new(format!("`workspace` cannot be `{other}`"))
                .suggest(other, ["review", "author", "linked_else_main"]),
        ),
        None => {
            let table = field.table()?;
            let (repo, input) = (table.get("repo"), table.get("repo_input"));
            table.deny_unknown();
            match (repo, input) {
                (Some(repo), None) => match repo.str()?.split('/').collect::<Vec<_>>()[..] {
                    [owner, name] if !owner.is_empty() && !name.is_empty() => repo.string().map(Placement::Repo),
                    _ => repo.reject(Diagnostic::new("`repo` is written `owner/name`")),
                },
                (None, Some(input)) => input.string().map(Placement::RepoInput),
                _ => field.reject(Diagnostic::new("`workspace` takes one of `repo` and `repo_input`")),
            }
        }
    }
}
