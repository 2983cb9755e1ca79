//! The `classify.*` facts. A classifier's schema declares them, so schemas are read before any predicate.

use serde_json::Value as Json;

use crate::diagnostic::{Diagnostic, Source, Span};
use crate::predicate::Type;
use crate::workflow::facts::{Declaration, Group, Provider};

pub const PREFIX: &str = "classify.";

pub fn parse_schema(source: &std::sync::Arc<Source>) -> Result<Json, Diagnostic> {
    let at = |offset: usize| Span { source: source.clone(), range: offset..offset };
    match serde_json::from_str::<Json>(&source.text) {
        Ok(schema) if schema.get("type").map_or(schema.is_object(), |ty| ty == "object") => Ok(schema),
        Ok(_) => Err(Diagnostic::new("the schema of an answer must describe an object").at(at(0))),
        Err(error) => {
            let lines = source.text.split_inclusive('\n').take(error.line().saturating_sub(1));
            let offset = lines.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
            Err(Diagnostic::new(format!("not valid JSON: {error}")).at(at(offset.min(source.text.len()))))
        }
    }
}

/// The top-level fields of an answer that have a type which predicates know, each with its fact.
pub fn fields(workflow: &str, provider: Provider, schema: &Json) -> Vec<(String, Declaration)> {
    let field = |(field, schema): (&String, &Json)| {
        let name = format!("{PREFIX}{workflow}.{field}").replace('-', "_");
        let fallback = || format!("The `{field}` of the last answer that `{workflow}` got.");
        let meaning = schema["description"].as_str().map_or_else(fallback, str::to_owned);
        let mut fact = Declaration::new(name, Group::Classify(provider), fact_type(schema)?, meaning);
        if let (Type::String, Some(words)) = (fact.ty, schema["enum"].as_array()) {
            let words = words.iter().filter_map(Json::as_str).filter(|word| !word.is_empty());
            fact.one_of = words.chain([""]).map(str::to_owned).collect();
        }
        Some((field.clone(), fact))
    };
    schema["properties"].as_object().into_iter().flatten().filter_map(field).collect()
}

fn fact_type(schema: &Json) -> Option<Type> {
    let named = match &schema["type"] {
        Json::Array(types) => match types.iter().filter(|ty| *ty != "null").collect::<Vec<_>>()[..] {
            [ty] => ty.as_str(),
            _ => None,
        },
        Json::Null => schema["enum"][0].is_string().then_some("string"),
        ty => ty.as_str(),
    };
    match named? {
        "string" => Some(Type::String),
        "integer" => Some(Type::Int),
        "boolean" => Some(Type::Bool),
        "array" => (fact_type(&schema["items"])? == Type::String).then_some(Type::List),
        _ => None,
    }
}
