//! Runs a GraphQL query: picks its fields out of the objects of [`graph`], pages their lists and charges for it.

use graphql_parser::query::{
    self as syntax, Definition, Directive, Field, OperationDefinition, Selection, SelectionSet, TypeCondition,
};
use serde_json::{Map, Value, json};

use super::graph;
use super::model::Hub;
use crate::server::Reply;

type Selections<'a> = SelectionSet<'a, &'a str>;

pub fn answer(hub: &mut Hub, body: &Value) -> Reply {
    (0..hub.pulls.len()).for_each(|index| hub.follow_branch(index));
    let document = match syntax::parse_query::<&str>(body["query"].as_str().unwrap_or_default()) {
        Ok(document) => document,
        Err(error) => return Reply::new(200, json!({ "errors": [{ "message": error.to_string() }] })),
    };
    let Some(Definition::Operation(OperationDefinition::Query(query))) = document.definitions.first() else {
        return Reply::new(200, json!({ "errors": [{ "message": "The document must start with a query." }] }));
    };
    let mut run = Run { hub, definitions: &document.definitions, variables: &body["variables"], errors: Vec::new() };
    let cost = ((run.fetches(&query.selection_set) + 50) / 100).max(1);
    let body = if hub.points_used >= hub.points_limit {
        json!({ "errors": [{ "type": "RATE_LIMITED", "message": "API rate limit exceeded for user ID 1." }] })
    } else if cost > hub.slowest_query {
        return Reply::new(502, Value::Null);
    } else {
        let data = run.select(&json!({ "__typename": "Query" }), &[&query.selection_set], &[]);
        if run.errors.is_empty() { json!({ "data": data }) } else { json!({ "data": data, "errors": run.errors }) }
    };
    hub.points_used += cost;
    Reply::new(200, body)
        .header("x-ratelimit-limit", hub.points_limit)
        .header("x-ratelimit-remaining", hub.points_limit.saturating_sub(hub.points_used))
        .header("x-ratelimit-reset", hub.clock().as_second() + 1800)
        .header("x-ratelimit-resource", "graphql")
}

struct Run<'h, 'a> {
    hub: &'h Hub,
    definitions: &'a [Definition<'a, &'a str>],
    variables: &'a Value,
    errors: Vec<Value>,
}

impl<'a> Run<'_, 'a> {
    fn select(&mut self, value: &Value, sets: &[&'a Selections<'a>], path: &[Value]) -> Value {
        let below = |step: Value| [path, &[step]].concat();
        match value {
            Value::Array(list) => {
                list.iter().enumerate().map(|(index, entry)| self.select(entry, sets, &below(index.into()))).collect()
            }
            Value::Object(object) if object.contains_key("__error") => {
                self.errors.push(json!({ "type": object["__error"], "message": object["message"], "path": path }));
                Value::Null
            }
            Value::Object(object) => {
                let fields: Vec<_> = sets.iter().flat_map(|set| self.fields(set, Some(value))).collect();
                let key = |field: &Field<'a, &'a str>| field.alias.unwrap_or(field.name);
                let mut selected = Map::new();
                for field in &fields {
                    if selected.contains_key(key(field)) {
                        continue;
                    }
                    let merged = fields.iter().filter(|other| key(other) == key(field));
                    let sets: Vec<_> = merged.map(|field| &field.selection_set).collect();
                    let arguments = self.arguments(&field.arguments);
                    let found = match object.get(field.name) {
                        Some(found) => found.clone(),
                        None => graph::resolve(self.hub, value, field.name, &arguments),
                    };
                    let found = page(found, &arguments, self.hub.page_size);
                    selected.insert(key(field).to_owned(), self.select(&found, &sets, &below(key(field).into())));
                }
                selected.into()
            }
            scalar => scalar.clone(),
        }
    }

    /// The fields that a selection asks of an object or, with none, of any.
    fn fields(&self, set: &'a Selections<'a>, object: Option<&Value>) -> Vec<&'a Field<'a, &'a str>> {
        let within = |condition: Option<&TypeCondition<'a, &'a str>>, set| match (condition, object) {
            (Some(TypeCondition::On(name)), Some(object)) if !graph::is_a(object, name) => Vec::new(),
            _ => self.fields(set, object),
        };
        let included = |directives: &[Directive<'a, &'a str>]| {
            directives.iter().all(|include| self.arguments(&include.arguments)["if"] == true)
        };
        let of = |selection: &'a Selection<'a, &'a str>| match selection {
            Selection::Field(field) => Vec::from_iter(included(&field.directives).then_some(field)),
            Selection::InlineFragment(inline) => within(inline.type_condition.as_ref(), &inline.selection_set),
            Selection::FragmentSpread(spread) => {
                let named = self.definitions.iter().find_map(|definition| match definition {
                    Definition::Fragment(fragment) if fragment.name == spread.fragment_name => Some(fragment),
                    _ => None,
                });
                let named = named.expect("the fragment is defined");
                within(Some(&named.type_condition), &named.selection_set)
            }
        };
        set.items.iter().flat_map(of).collect()
    }

    /// How many connections GitHub must fetch if every list is as long as the query allows. A point buys a hundred.
    fn fetches(&self, set: &'a Selections<'a>) -> u64 {
        let of = |field: &'a Field<'a, &'a str>| {
            let (arguments, inner) = (self.arguments(&field.arguments), self.fetches(&field.selection_set));
            match (arguments["first"].as_u64().or(arguments["last"].as_u64()), arguments["ids"].as_array()) {
                (Some(size), _) => 1 + size * inner,
                (None, ids) => ids.map_or(1, Vec::len) as u64 * inner,
            }
        };
        self.fields(set, None).into_iter().map(of).sum()
    }

    fn arguments(&self, arguments: &[(&'a str, syntax::Value<'a, &'a str>)]) -> Value {
        let value = |value: &syntax::Value<'a, &'a str>| match value {
            syntax::Value::Variable(name) => self.variables[name].clone(),
            syntax::Value::Int(number) => number.as_i64().into(),
            syntax::Value::String(text) => text.as_str().into(),
            other => other.to_string().into(),
        };
        arguments.iter().map(|(name, given)| (*name, value(given))).collect()
    }
}

/// Cuts a connection, which is an object with `nodes`, down to the page that was asked for.
fn page(mut found: Value, arguments: &Value, most: usize) -> Value {
    let Some(Value::Array(nodes)) = found.get_mut("nodes") else { return found };
    let total = nodes.len();
    let after = arguments["after"].as_str().map_or(0, |cursor| cursor.parse().unwrap_or(total)).min(total);
    let range = match (arguments["first"].as_u64(), arguments["last"].as_u64()) {
        (Some(first @ 1..=100), None) => after..total.min(after + most.min(first as usize)),
        (None, Some(last @ 1..=100)) => total.saturating_sub(last as usize)..total,
        _ => return graph::error("MISSING_PAGINATION_BOUNDARIES", "A connection needs `first` or `last`, 1 to 100."),
    };
    *nodes = nodes.drain(range.clone()).collect();
    found["totalCount"] = total.into();
    let cursor = (!range.is_empty()).then(|| range.end.to_string());
    found["pageInfo"] = json!({ "hasNextPage": range.end < total, "endCursor": cursor });
    found
}
