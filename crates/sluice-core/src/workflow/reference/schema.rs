//! The JSON Schemas of the manifests, for editors. They know shapes and words; the loader also checks meaning.

use serde_json::{Map, Value, json};
use strum::IntoEnumIterator;

use super::{Absent, INTENT, Key, Kind, MANIFEST, STEPS};
use crate::workflow::events;
use crate::workflow::facts::{Group, Provider};
use crate::workflow::profile::Profile;

/// The schema, with the facts and verbs of this profile to complete.
pub fn workflow(profile: &Profile) -> Value {
    let mut schema = document("A sluice workflow", MANIFEST);
    let facts = profile.vocabulary.iter().map(|(_, fact)| fact);
    let facts = facts.filter(|fact| !matches!(fact.group, Group::Gate | Group::Draft | Group::Held));
    let facts: Vec<_> = facts.map(|fact| &fact.name).collect();
    schema["allOf"] = Provider::iter().map(steps_of).collect();
    schema["definitions"] = json!({
        // The manifest being edited may be the one that declares the classifier.
        "fact": { "anyOf": [{ "enum": facts }, { "type": "string", "pattern": "^classify\\." }] },
        "event": { "enum": events::kinds(&profile.tasks) },
        "step": step(),
    });
    schema
}

pub fn intent() -> Value {
    let mut schema = document("A sluice intent", INTENT);
    schema["oneOf"] = json!([{ "required": ["prompt"] }, { "required": ["pipeline"] }]);
    schema
}

fn document(title: &str, keys: &[Key]) -> Value {
    let mut schema = table(keys);
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = title.into();
    schema
}

/// Confines `use` to the steps of the manifest's provider.
fn steps_of(provider: Provider) -> Value {
    let names: Vec<_> = STEPS.iter().filter(|step| step.providers.contains(&provider)).map(|step| step.name).collect();
    json!({
        "if": { "properties": { "provider": { "const": provider } }, "required": ["provider"] },
        "then": { "properties": { "step": { "items": { "properties": { "use": { "enum": names } } } } } },
    })
}

fn step() -> Value {
    let cases = STEPS.iter().map(|step| {
        let mut arguments = table(step.arguments);
        arguments["properties"]["use"] = json!({ "const": step.name, "description": step.does });
        json!({ "if": { "properties": { "use": { "const": step.name } }, "required": ["use"] }, "then": arguments })
    });
    json!({
        "type": "object",
        "required": ["use"],
        "properties": { "use": { "enum": STEPS.iter().map(|step| step.name).collect::<Vec<_>>() } },
        "allOf": cases.collect::<Vec<_>>(),
    })
}

fn table(keys: &[Key]) -> Value {
    let properties: Map<_, _> = keys.iter().map(|key| (key.name.to_owned(), property(key))).collect();
    let required: Vec<_> = keys.iter().filter(|key| key.absent == Absent::Refused).map(|key| key.name).collect();
    json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
}

fn property(key: &Key) -> Value {
    let mut schema = of_kind(key.kind);
    schema["description"] = key.meaning.into();
    if let Some(default) = key.absent.default() {
        schema["default"] = default;
    }
    schema
}

fn of_kind(kind: Kind) -> Value {
    let list = |items: Value| json!({ "type": "array", "items": items });
    let defined = |name: &str| json!({ "$ref": format!("#/definitions/{name}") });
    match kind {
        Kind::Text | Kind::Localized | Kind::Predicate | Kind::Date | Kind::File => json!({ "type": "string" }),
        Kind::Bool => json!({ "type": "boolean" }),
        Kind::Flag => json!({ "enum": [true, false, "true", "false"] }),
        Kind::Integer(i64::MIN, _) => json!({ "type": "integer" }),
        Kind::Integer(least, most) => json!({ "type": "integer", "minimum": least, "maximum": most }),
        Kind::Duration => json!({ "type": "string", "pattern": "^ *([0-9.]+ *([nNuUmM]?[sS]|[mMhHdD]) *)+$" }),
        Kind::Several => json!({ "type": ["string", "array"], "items": { "type": "string" } }),
        Kind::Value => json!({ "type": ["string", "integer", "array"], "items": { "type": "string" } }),
        // Draft 7 ignores what stands beside a `$ref`.
        Kind::Fact => json!({ "allOf": [defined("fact")] }),
        Kind::Facts => list(defined("fact")),
        Kind::FactsByName => json!({
            "type": "object",
            "propertyNames": { "pattern": "^[^/\\s]+$" },
            "additionalProperties": defined("fact"),
        }),
        Kind::EventKinds => list(defined("event")),
        Kind::OneOf(words) => json!({ "enum": words }),
        Kind::ListOf(words) => list(json!({ "enum": words })),
        Kind::Table(keys) => table(keys),
        Kind::Tables(keys) => list(table(keys)),
        Kind::Steps => json!({ "type": "array", "minItems": 1, "items": defined("step") }),
        Kind::Either(kinds) => json!({ "anyOf": kinds.iter().copied().map(of_kind).collect::<Vec<_>>() }),
    }
}
