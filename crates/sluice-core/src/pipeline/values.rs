//! The named values that a node's templates, predicates and commands see.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::definition::Output;
use super::front_matter::FrontMatter;
use super::params::{Param, ParamValue, check_name};
use super::paths;
use crate::predicate::{Type, Value};
use crate::template::{Data, Shape, Template};

const OUTPUTS: &str = "Outputs";
const UPSTREAM: &str = "Upstream";

/// What the nodes of one `[[node]]` table share. A later name hides an earlier one.
#[derive(Debug, Clone, Default)]
pub(super) struct Names {
    pub params: Arc<[(String, Value)]>,
    /// The matrix's names, then the `for_each` entry's, then those of the node's `params`.
    pub own: Vec<(String, Type)>,
    pub axes: Vec<String>,
}

impl Names {
    pub fn of(params: &[Param]) -> Self {
        Self {
            params: params.iter().map(|param| (param.name.clone(), (&param.value).into())).collect(),
            ..Self::default()
        }
    }

    /// Every name, in the order of their slots.
    pub fn all(&self) -> impl Iterator<Item = (&str, Type)> {
        let params = self.params.iter().map(|(name, value)| (name.as_str(), type_of(value)));
        params.chain(self.own.iter().map(|(name, ty)| (name.as_str(), *ty)))
    }

    pub fn slot(&self, name: &str) -> Option<(usize, Type)> {
        self.all().enumerate().filter(|(_, (known, _))| *known == name).map(|(slot, (_, ty))| (slot, ty)).last()
    }

    pub fn shape(&self) -> Shape {
        Shape::record(self.shapes())
    }

    pub fn prompt_shape(&self) -> Shape {
        let paths = || Shape::list(Shape::Scalar);
        let upstream = Shape::record([("ID", Shape::Scalar), (OUTPUTS, paths()), ("Front", Shape::Open)]);
        Shape::record(self.shapes().into_iter().chain([(OUTPUTS, paths()), (UPSTREAM, Shape::list(upstream))]))
    }

    fn shapes(&self) -> BTreeMap<&str, Shape> {
        self.all().map(|(name, ty)| (name, ty.into())).collect()
    }
}

pub(super) fn type_of(value: &Value) -> Type {
    match value {
        Value::Bool(_) => Type::Bool,
        Value::Int(_) => Type::Int,
        Value::List(_) => Type::List,
        _ => Type::String,
    }
}

impl From<&ParamValue> for Value {
    fn from(value: &ParamValue) -> Self {
        match value {
            ParamValue::Text(text) => text.into(),
            ParamValue::List(entries) => entries.iter().collect(),
            ParamValue::Bool(flag) => (*flag).into(),
            ParamValue::Int(number) => (*number).into(),
        }
    }
}

/// One node's values. The default has none.
#[derive(Debug, Clone, Default)]
pub struct Values {
    pub(super) names: Arc<Names>,
    /// For as many of `names.own` as are known yet.
    pub(super) own: Vec<Value>,
}

/// A direct upstream node, as a prompt sees it.
pub struct Upstream<'a> {
    pub id: &'a str,
    pub outputs: Vec<&'a str>,
    pub front: Vec<&'a FrontMatter>,
}

impl Values {
    pub(super) fn slot(&self, slot: usize) -> Option<&Value> {
        match slot.checked_sub(self.names.params.len()) {
            Some(own) => self.own.get(own),
            None => Some(&self.names.params[slot].1),
        }
    }

    fn named(&self) -> impl DoubleEndedIterator<Item = (&str, &Value)> {
        let own = self.names.own.iter().zip(&self.own).map(|((name, _), value)| (name.as_str(), value));
        self.names.params.iter().map(|(name, value)| (name.as_str(), value)).chain(own)
    }

    pub(super) fn axes(&self) -> &[String] {
        &self.names.axes
    }

    /// An entry that is a map is JSON, and each of its fields is a variable too: `item`, `item_id`.
    pub(super) fn environment(&self) -> Vec<(String, String)> {
        let mut variables = BTreeMap::new();
        for (name, value) in self.named() {
            let fields = if let Value::Map(fields) = value { fields.as_slice() } else { &[] };
            for (key, field) in fields {
                let name = format!("{name}_{}", snake_case(key)).to_ascii_lowercase();
                if check_name(&name).is_ok() {
                    variables.entry(name).or_insert_with(|| variable(field));
                }
            }
            variables.insert(name.to_ascii_lowercase(), variable(value));
        }
        variables.into_iter().collect()
    }

    /// These values for use in a glob. A model's list holds files' names, which may have `[` or `{` in them.
    pub(super) fn for_globs(&self) -> Cow<'_, Self> {
        let Some(entry) = self.names.own.iter().position(|(_, ty)| *ty == Type::Open) else {
            return Cow::Borrowed(self);
        };
        let mut values = self.clone();
        values.own.iter_mut().skip(entry).take(1).for_each(escape);
        Cow::Owned(values)
    }

    pub(super) fn render_prompt(
        &self,
        prompt: &Template,
        outputs: &[Output],
        upstream: &[Upstream],
    ) -> Result<String, String> {
        prompt.render(&PromptData { values: self, outputs, upstream }).map_err(|problem| problem.to_string())
    }
}

impl Data for Values {
    fn field(&self, name: &str) -> Option<Cow<'_, Value>> {
        self.named().rfind(|(known, _)| *known == name).map(|(_, value)| Cow::Borrowed(value))
    }
}

fn variable(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::List(entries) => entries.iter().map(variable).collect::<Vec<_>>().join("\n"),
        other => serde_json::to_string(other).unwrap_or_default(),
    }
}

fn escape(value: &mut Value) {
    match value {
        Value::String(text) => *text = paths::escape_glob(text),
        Value::List(entries) => entries.iter_mut().for_each(escape),
        Value::Map(fields) => fields.iter_mut().for_each(|(_, field)| escape(field)),
        _ => {}
    }
}

pub(super) fn reads_upstream(prompt: &Template) -> bool {
    prompt.reads(UPSTREAM)
}

struct PromptData<'a> {
    values: &'a Values,
    outputs: &'a [Output],
    upstream: &'a [Upstream<'a>],
}

impl Data for PromptData<'_> {
    fn field(&self, name: &str) -> Option<Cow<'_, Value>> {
        match name {
            OUTPUTS => Some(Cow::Owned(self.outputs.iter().map(|output| &output.path).collect())),
            UPSTREAM => Some(Cow::Owned(self.upstream.iter().map(Upstream::record).collect())),
            _ => self.values.field(name),
        }
    }
}

impl Upstream<'_> {
    /// A key of the front matter is there as it was written and in snake case, whichever way the model spelled it.
    fn record(&self) -> Value {
        let mut seen = HashSet::new();
        let entries = self.front.iter().flat_map(|front| front.entries());
        let spellings = entries.flat_map(|(key, value)| [(key.to_owned(), value), (snake_case(key), value)]);
        let front = spellings.filter(|(key, _)| seen.insert(key.clone())).map(|(key, value)| (key, value.into()));
        let outputs = self.outputs.iter().copied().collect();
        Value::map([("ID", self.id.into()), (OUTPUTS, outputs), ("Front", Value::map(front))])
    }
}

fn snake_case(key: &str) -> String {
    let mut snake = String::with_capacity(key.len());
    let mut after_lower = false;
    for c in key.chars() {
        if c.is_uppercase() && after_lower {
            snake.push('_');
        }
        after_lower = c.is_lowercase();
        snake.extend(if matches!(c, '-' | ' ') { '_' } else { c }.to_lowercase());
    }
    snake
}
