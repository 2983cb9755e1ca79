//! Reads `tasks.toml`, the user's over the bundled one.

use std::collections::BTreeMap;

use strum::{IntoEnumIterator, VariantNames};

use super::gates::label;
use super::layered::Layered;
use super::scope::{FactScope, Place};
use crate::diagnostic::Diagnostic;
use crate::document::Field;
use crate::gate::GateKind;
use crate::predicate::Type;
use crate::workflow::facts::{Declaration, Group, Provider, Vocabulary, task};
use crate::workflow::gates::GateDefinition;
use crate::workflow::tasks::{Actor, Handler, Permission, Prop, PropType, State, Tasks, Verb};

/// `sluice task` has these subcommands, which a verb of the same name could never get past.
const COMMANDS: [&str; 6] = ["new", "import", "list", "show", "set", "help"];

/// The one date that records the past: "never" is long ago for it, where a missing deadline is no date at all.
const HISTORY: &str = "last_nudge";

/// With `gates`, the verbs' gates are checked too.
pub fn read(root: &Layered, gates: Option<&[GateDefinition]>) -> Tasks {
    let states: Vec<_> = root.named("states").iter().filter_map(|(name, table)| state(name, table)).collect();
    let mut vocabulary = Vocabulary::default();
    vocabulary.confine(task::STATE.fact(), states.iter().map(|state| state.name.clone()).collect());
    let props = root.named("props").iter().filter_map(|(name, table)| prop(name, table, &mut vocabulary)).collect();
    let mut tasks = Tasks { states, props, verbs: Vec::new(), vocabulary };
    tasks.verbs = root.named("verbs").iter().filter_map(|(name, table)| verb(name, table, &tasks, gates)).collect();
    root.deny_unknown();
    tasks
}

fn state(name: &Field, table: &Layered) -> Option<State> {
    super::check_name("a state", name, table.report());
    let (category, label) = (table.require("category").and_then(|field| field.choice()), label(name, table));
    table.deny_unknown();
    Some(State { name: name.key().to_owned(), category: category?, label })
}

fn prop(key: &Field, table: &Layered, vocabulary: &mut Vocabulary) -> Option<Prop> {
    super::check_name("a property", key, table.report());
    let kind = table.require("type").and_then(|field| match (field.choice()?, table.tables()[0].get("type")) {
        (kind, Some(bundled)) if bundled.choice() != Some(kind) => {
            field.reject(Diagnostic::new("the type of a bundled property cannot be changed"))
        }
        (kind, _) => Some(kind),
    });
    let values = match (kind, table.get("values")) {
        (Some(PropType::Enum), None) => table.reject(Diagnostic::new("an enum needs `values`")),
        (Some(PropType::Enum) | None, Some(values)) => super::some_of(&values, Field::string),
        (_, Some(values)) => values.reject(Diagnostic::new("`values` goes only with the type `enum`")),
        (_, None) => None,
    };
    let writers = table.get("writers").and_then(|field| field.list(Field::choice)).unwrap_or(vec![Actor::Person]);
    let summary = table.localized("summary").and_then(|field| field.string());
    table.deny_unknown();

    let (name, kind, values) = (key.key(), kind?, values.unwrap_or_default());
    let in_facts = name.replace('-', "_");
    let declare = |prefix: &str, ty, meaning| {
        Declaration::new(format!("task.{prefix}.{in_facts}"), Group::Slot(Provider::Task), ty, meaning)
    };
    let or_empty = |words: Vec<String>| if words.is_empty() { words } else { [words, vec![String::new()]].concat() };
    let value = Declaration {
        trusted: !writers.iter().any(|writer| matches!(writer, Actor::Agent | Actor::Plugin)),
        deadline: kind == PropType::Date && name != HISTORY,
        one_of: or_empty(values.clone()),
        ..declare("prop", fact_type(kind), summary.unwrap_or_else(|| format!("Its `{name}` property.")))
    };
    let writer = Declaration {
        trusted: true,
        one_of: or_empty(Actor::iter().map(|actor| actor.to_string()).collect()),
        ..declare("prop_by", Type::String, format!("Who set `{name}` last."))
    };
    let mut declare = |fact| vocabulary.declare(fact).map_or_else(|problem| table.reject(problem), Some);
    Some(Prop { name: name.to_owned(), kind, values, writers, fact: declare(value)?, writer_fact: declare(writer)? })
}

fn fact_type(kind: PropType) -> Type {
    match kind {
        PropType::String | PropType::Enum | PropType::Actor => Type::String,
        PropType::Strings | PropType::Actors => Type::List,
        PropType::Int => Type::Int,
        PropType::Date => Type::Timestamp,
        PropType::Duration => Type::Duration,
    }
}

fn verb(name: &Field, table: &Layered, tasks: &Tasks, gates: Option<&[GateDefinition]>) -> Option<Verb> {
    super::check_name("a verb", name, table.report());
    if COMMANDS.contains(&name.key()) {
        let problem = Diagnostic::new(format!("`sluice task {}` is a command, so it cannot be a verb", name.key()));
        table.report().add(problem.at(name.key_span()));
    }
    let state = |field: &Field| {
        let (name, known) = (field.str()?, tasks.states.iter().map(|state| &state.name));
        let unknown = || field.reject(Diagnostic::new(format!("there is no state `{name}`")).suggest(name, known));
        tasks.state(name).map(|state| state.name.clone()).or_else(unknown)
    };
    let to = table.get("to").and_then(|field| state(&field));
    let open = tasks.states.iter().filter(|state| !state.category.is_closed() && Some(&state.name) != to.as_ref());
    let from = table.get("from").and_then(|field| super::some_of(&field, state));
    // A user who lists `from` means exactly those, whatever the bundled verb adds to the default.
    let also = table.get("also_from").and_then(|field| field.list(state)).unwrap_or_default();
    let from = from.unwrap_or_else(|| open.map(|state| state.name.clone()).chain(also).collect());

    let handler: Option<Handler> = table.get("handler").and_then(|field| field.choice());
    let gate = table.get("gate").and_then(|field| proposal_gate(&field, gates));
    let by = permissions(table, &tasks.vocabulary);
    let summary = table.localized("summary").and_then(|field| field.string());
    let label = label(name, table);
    table.deny_unknown();
    let summary = summary.unwrap_or_else(|| label.clone());
    Some(Verb { name: name.key().to_owned(), label, summary, from, to, handler, gate, by })
}

fn proposal_gate(field: &Field, gates: Option<&[GateDefinition]>) -> Option<String> {
    let name = field.str()?;
    let Some(gates) = gates else { return Some(name.to_owned()) };
    let mut known = gates.iter().filter(|gate| gate.kind == GateKind::Proposal).map(|gate| &gate.name);
    let unknown = Diagnostic::new(format!("gates.toml has no gate `{name}` of the kind `proposal`"));
    let unknown = unknown.suggest(name, known.clone());
    known.find(|known| *known == name).cloned().or_else(|| field.reject(unknown))
}

fn permissions(verb: &Layered, vocabulary: &Vocabulary) -> BTreeMap<Actor, Permission> {
    let Some(by) = verb.child("by") else {
        let problem = Diagnostic::new("nobody may run this verb").help("add `by.person = \"true\"`");
        return verb.reject(problem).unwrap_or_default();
    };
    let scope = FactScope { vocabulary, providers: &[Provider::Task], place: Place::Permission };
    let permission = |field: Field| match (field.raw().as_bool(), field.raw().as_str()) {
        (Some(allowed), _) => allowed.then_some(Permission::Always),
        (_, Some("true")) => Some(Permission::Always),
        (_, Some("gate")) if verb.get("gate").is_some() => Some(Permission::Gate),
        (_, Some("gate")) => field.reject(Diagnostic::new("the verb names no `gate` to open")),
        _ => scope.compile(&field.text()?, verb.report()).map(Permission::When),
    };
    let granted =
        Actor::iter().zip(Actor::VARIANTS).filter_map(|(actor, key)| Some((actor, permission(by.get(key)?)?)));
    let granted = granted.collect();
    by.deny_unknown();
    granted
}
