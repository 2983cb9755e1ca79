//! Reads `gates.toml`, the user's over the bundled one.

use strum::IntoEnumIterator;

use super::approval::{Compiler, Owner};
use super::layered::Layered;
use super::marks::KnownMarks;
use super::scope::{FactScope, Place};
use crate::diagnostic::Diagnostic;
use crate::document::Field;
use crate::gate::{GateIntent, GateKind, GateStatus};
use crate::workflow::facts::{Provider, Vocabulary};
use crate::workflow::gates::GateDefinition;
use crate::workflow::rules::{Approval, WrittenApproval};

pub fn definitions(root: &Layered) -> Vec<GateDefinition> {
    root.named("gates").iter().filter_map(|(name, table)| definition(name, table)).collect()
}

fn definition(name: &Field, table: &Layered) -> Option<GateDefinition> {
    super::check_name("a gate", name, table.report());
    let kind = table.require("kind").and_then(|field| kind(&field, table));
    let label = label(name, table);
    let intents = table.named("intents");
    if intents.is_empty() {
        let problem = Diagnostic::new(format!("the gate `{}` has no intents, so nobody could decide it", name.key()));
        table.reject::<()>(problem.help(format!("add `[gates.{}.intents.approve]` with a `status`", name.key())));
    }
    let intents = intents.iter().filter_map(|(name, table)| intent(name, table)).collect();
    table.deny_unknown();
    Some(GateDefinition { name: name.key().to_owned(), kind: kind?, label, intents })
}

/// The engine acts on a gate by its kind, so the bundled gates keep theirs.
fn kind(field: &Field, table: &Layered) -> Option<GateKind> {
    let word = field.str()?;
    let refuse = |why: &str| {
        field.reject(Diagnostic::new(format!("the kind `{word}` {why}")).help("a gate of your own is a `step`"))
    };
    let Ok(kind) = word.parse() else { return refuse("does not exist") };
    match table.tables()[0].get("kind").and_then(|lowest| lowest.choice::<GateKind>()) {
        _ if matches!(kind, GateKind::Post | GateKind::Trust | GateKind::Approval) => refuse("is reserved"),
        Some(bundled) if bundled != kind => {
            field.reject(Diagnostic::new(format!("this bundled gate's kind is `{bundled}`, and cannot be changed")))
        }
        _ => Some(kind),
    }
}

fn intent(name: &Field, table: &Layered) -> Option<GateIntent> {
    super::check_name("a gate's intent", name, table.report());
    let status = table.require("status").and_then(|field| match field.choice()? {
        status @ (GateStatus::Open | GateStatus::Superseded) => field.reject(
            Diagnostic::new(format!("an intent cannot leave a gate `{status}`"))
                .help("choose from `approved`, `rejected`, `answered`, `dismissed`"),
        ),
        status => Some(status),
    });
    let (label, answer) = (label(name, table), table.get("answer").and_then(|field| field.bool()));
    table.deny_unknown();
    Some(GateIntent { name: name.key().to_owned(), label, status: status?, answer: answer.unwrap_or(false) })
}

pub fn label(name: &Field, table: &Layered) -> String {
    table.localized("label").and_then(|field| field.string()).unwrap_or_else(|| name.key().to_owned())
}

/// The user's rules go before the bundled ones, so adding a rule for drafts does not stop every plan item. An empty
/// list of rules clears them.
pub fn approval(root: &Layered, vocabulary: &Vocabulary) -> Approval {
    let mut merged = WrittenApproval::default();
    for layer in root.tables().iter().filter_map(|table| table.section("approval", WrittenApproval::read)) {
        let lower = merged.rules.take();
        merged = merged.under(&layer);
        match &mut merged.rules {
            Some(rules) if rules.is_empty() => {}
            rules => rules.get_or_insert_default().extend(lower.into_iter().flatten()),
        }
    }
    let providers: Vec<_> = Provider::iter().collect();
    let scope = FactScope { vocabulary, providers: &providers, place: Place::SharedRule };
    Compiler { owner: Owner::GatesFile, scope, marks: &KnownMarks::default(), report: root.report() }.block(&merged)
}
