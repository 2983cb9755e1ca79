//! Holds a manifest's tables to their declared keys: none unknown, none of the required ones missing.

use crate::diagnostic::Diagnostic;
use crate::document::{Field, Table};
use crate::workflow::reference::{Absent, Key, Kind, MANIFEST, STEPS, StepDeclaration};

pub fn check_manifest(root: &Table) {
    check(root, MANIFEST, None);
}

/// A translation may leave out any key, but one that it misspells would never be shown.
pub fn check_translation(table: &Table, keys: &'static [Key]) {
    for field in table.fields() {
        match keys.iter().find(|key| key.name == field.key()).map(|key| key.kind) {
            Some(Kind::Table(keys)) => field.table().iter().for_each(|table| check_translation(table, keys)),
            Some(_) => {}
            None => table.report().add(unknown(field.key(), keys, None).at(field.key_span())),
        }
    }
}

/// The step that a table's `use` names.
pub fn step_of(table: &Table) -> Option<&'static StepDeclaration> {
    let field = table.require("use")?;
    let name = field.str()?;
    let unknown = || Diagnostic::new(format!("there is no step `{name}`")).suggest(name, STEPS.iter().map(|s| s.name));
    STEPS.iter().find(|step| step.name == name).or_else(|| field.reject(unknown()))
}

fn check(table: &Table, keys: &'static [Key], step: Option<&StepDeclaration>) {
    for key in keys.iter().filter(|key| key.absent == Absent::Refused) {
        table.require(key.name);
    }
    for field in table.fields().filter(|field| step.is_none() || field.key() != "use") {
        let tables = || field.list(Field::table).into_iter().flatten();
        match keys.iter().find(|key| key.name == field.key()).map(|key| key.kind) {
            Some(Kind::Table(keys)) => field.table().iter().for_each(|table| check(table, keys, None)),
            Some(Kind::Tables(_) | Kind::Steps) if field.raw().is_table() => {
                let problem = Diagnostic::new(format!("there can be several of `{}`", field.key()));
                table
                    .report()
                    .add(problem.at(field.key_span()).help("write its heading in double brackets: `[[...]]`"));
            }
            Some(Kind::Tables(keys)) => tables().for_each(|table| check(&table, keys, None)),
            Some(Kind::Steps) => {
                tables()
                    .for_each(|table| step_of(&table).into_iter().for_each(|s| check(&table, s.arguments, Some(s))));
            }
            Some(_) => {}
            None => table.report().add(unknown(field.key(), keys, step).at(field.key_span())),
        }
    }
}

fn unknown(name: &str, keys: &[Key], step: Option<&StepDeclaration>) -> Diagnostic {
    let problem = match step {
        Some(step) => Diagnostic::new(format!("`{}` takes no argument `{name}`", step.name)),
        None => Diagnostic::new(format!("unknown key `{name}`")),
    };
    let top_level = MANIFEST.iter().find(|key| key.name == name);
    match (step.map(|step| step.name), name) {
        (Some("workspace.remove"), "force") => {
            problem.help("sluice never removes unsaved work: commit and push it first")
        }
        _ if top_level.is_some_and(|key| !matches!(key.kind, Kind::Table(_) | Kind::Steps | Kind::FactsByName)) => {
            problem.help("it is a top-level key, so it must come before the first table")
        }
        _ => problem.suggest(name, keys.iter().map(|key| key.name)),
    }
}
