//! Reads `tests.toml`. A made-up fact is held to its declaration, so a case cannot pass on a misspelt one.

use std::sync::Arc;

use jiff::Timestamp;
use strum::{IntoEnumIterator, VariantNames};

use super::{Aspect, Case};
use crate::diagnostic::{Diagnostic, Problems, Report, Source};
use crate::document::{Document, Field, Table};
use crate::duration;
use crate::predicate::{Type, Value};
use crate::workflow::facts::{self, Declaration, Facts};
use crate::workflow::load::{FactScope, KnownMarks, Place, some_of, spelled};
use crate::workflow::marks::{MarkValue, Marks};
use crate::workflow::rules::Mode;
use crate::workflow::{Profile, Workflow};

/// Noon on Monday 7 January 2030, in UTC, so that a case gives the same result on any day.
const NOW: Timestamp = Timestamp::constant(1_894_017_600, 0);

pub fn cases(profile: &Profile, workflow: &Workflow, source: &Arc<Source>) -> Result<Vec<Case>, Problems> {
    let report = Report::default();
    let document = Document::parse(source, &report);
    let root = document.root();
    let scope = FactScope { vocabulary: &profile.vocabulary, providers: &[workflow.provider], place: Place::Case };
    let reader = Reader { scope, marks: KnownMarks::of(profile), shared: &root };
    let cases = root.require("case").and_then(|field| some_of(&field, |case| reader.case(&case.table()?)));
    if cases.is_some() {
        root.deny_unknown();
    }
    report.finish(cases.unwrap_or_default())
}

struct Reader<'a> {
    scope: FactScope<'a>,
    marks: KnownMarks,
    /// What the top of the file gives to every case.
    shared: &'a Table<'a>,
}

impl<'a> Reader<'a> {
    fn case(&self, table: &Table<'a>) -> Option<Case> {
        let layers = |key| [self.shared, table].into_iter().filter_map(move |table| table.get(key));
        let entries = |key| layers(key).filter_map(|field| field.table()).flat_map(|table| leaves("", &table));

        let given: Vec<_> = entries("facts").collect();
        let now = given.iter().rfind(|(name, _)| name == "now").and_then(|(_, field)| time(field, NOW)).unwrap_or(NOW);
        let mut facts = Facts::default();
        for (name, field) in &given {
            let fact = table.report().keep(self.scope.find(name).map_err(|problem| problem.at(field.key_span())));
            if let Some((fact, value)) =
                fact.and_then(|fact| Some((fact, fact_value(field, &self.scope.vocabulary[fact], now)?)))
            {
                facts.put(fact, value);
            }
        }
        facts.set(facts::unit::NOW, now);

        let mut marks = Marks::default();
        // The first of a name is the one that counts, and the case's own come last.
        for (name, field) in entries("marks").collect::<Vec<_>>().into_iter().rev() {
            let ty = table.report().keep(self.marks.type_of(&name).map_err(|problem| problem.at(field.key_span())));
            if let Some(value) = ty.and_then(|ty| MarkValue::of(&value(&field, ty, now)?)) {
                marks.add(name, value);
            }
        }

        let records = |key, read: fn(&Table) -> Option<Value>| {
            let lists = layers(key).filter_map(|field| field.list(|entry| read(&entry.table()?)));
            lists.fold(Vec::new(), |_, later| later)
        };
        let (people, items) = (records("people", person), records("items", item));
        let expected = Aspect::iter().zip(Aspect::VARIANTS).filter_map(|(aspect, key)| {
            let field = table.get(key)?;
            Some((aspect, expectation(aspect, &field)?, field.span()))
        });
        let expected: Vec<_> = expected.collect();
        if table.fields().all(|field| !Aspect::VARIANTS.contains(&field.key())) {
            let problem = Diagnostic::new("this case expects nothing").at(table.span());
            table.report().add(problem.help("add `match = true` or `match = false`"));
        }
        let name = table.require("name").and_then(|field| field.string());
        table.deny_unknown();
        Some(Case { name: name?, facts, marks, people, items, expected })
    }
}

/// The values below a table by their dotted names, so that `pr.mine` and `"pr.mine"` are the same key.
fn leaves<'a>(prefix: &str, table: &Table<'a>) -> Vec<(String, Field<'a>)> {
    let below = |field: Field<'a>| {
        let name = format!("{prefix}{}", field.key());
        match field.raw().is_table().then(|| field.table()).flatten() {
            Some(table) => leaves(&format!("{name}."), &table),
            None => vec![(name, field)],
        }
    };
    table.fields().flat_map(below).collect()
}

fn fact_value(field: &Field, fact: &Declaration, now: Timestamp) -> Option<Value> {
    match value(field, fact.ty, now)? {
        Value::String(word) if !fact.one_of.is_empty() && !fact.one_of.contains(&word) => {
            let words = fact.one_of.iter().filter(|word| !word.is_empty());
            field.reject(Diagnostic::new(format!("`{}` is never `{word}`", fact.name)).suggest(&word, words))
        }
        value => Some(value),
    }
}

fn value(field: &Field, ty: Type, now: Timestamp) -> Option<Value> {
    match ty {
        Type::Bool => field.bool().map(Value::from),
        Type::Int => field.integer(i64::MIN..=i64::MAX).map(Value::Int),
        Type::String | Type::Open => field.string().map(Value::from),
        Type::List => field.list(Field::string).map(Value::from),
        Type::Duration => field.duration().map(Value::from),
        Type::Timestamp => time(field, now).map(Value::from),
    }
}

fn time(field: &Field, now: Timestamp) -> Option<Timestamp> {
    let text = spelled(field)?;
    let time = match text.split_at_checked(1) {
        Some(("+", ahead)) => duration::parse(ahead).ok().and_then(|ahead| now.checked_add(ahead).ok()),
        Some(("-", ago)) => duration::parse(ago).ok().and_then(|ago| now.checked_sub(ago).ok()),
        _ => text.parse().ok(),
    };
    let help = "write `-2d` or `+1h` for a time before or after now, or one such as `2030-01-07T12:00:00Z`";
    time.or_else(|| field.reject(Diagnostic::new(format!("`{text}` is not a time")).help(help)))
}

fn person(table: &Table) -> Option<Value> {
    let (key, name) = (table.require("key").and_then(|field| field.string()), optional(table, "name"));
    table.deny_unknown();
    Some(Value::map([("Name", name.or(key.clone())?.into()), ("Key", key?.into())]))
}

fn item(table: &Table) -> Option<Value> {
    let ask = table.require("ask").and_then(|field| field.string());
    let (line, resolution) = (optional(table, "line"), optional(table, "resolution").unwrap_or_default());
    table.deny_unknown();
    Some(Value::map([("Line", line.or(ask.clone())?.into()), ("Ask", ask?.into()), ("Resolution", resolution.into())]))
}

fn optional(table: &Table, key: &'static str) -> Option<String> {
    table.get(key)?.string()
}

/// An expected value in the words that a trial uses.
fn expectation(aspect: Aspect, field: &Field) -> Option<String> {
    match aspect {
        Aspect::Match | Aspect::GateWithdrawn => field.bool().map(|value| value.to_string()),
        Aspect::Ask | Aspect::Text | Aspect::Why => field.string(),
        Aspect::DraftWithdrawn => spelled(field),
        Aspect::Gate | Aspect::DraftGate => {
            let mode = match field.str()? {
                "wait" => Some(Mode::Wait),
                "run" | "send" => Some(Mode::Run),
                "dry_run" => Some(Mode::DryRun),
                other => other.strip_prefix("delay ").and_then(|window| duration::parse(window).ok()).map(Mode::Delay),
            };
            let help = "choose from `wait`, `run`, `send`, `dry_run`, and `delay` with its window: `delay 60s`";
            let unknown = || field.reject(Diagnostic::new(format!("`{aspect}` takes a mode")).help(help));
            mode.map(|mode| mode.to_string()).or_else(unknown)
        }
    }
}
