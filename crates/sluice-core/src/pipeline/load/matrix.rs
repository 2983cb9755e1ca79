//! Reads a node's `matrix`, and counts through its combinations.

use std::collections::HashSet;
use std::sync::Arc;

use super::table::NodeTable;
use crate::diagnostic::Diagnostic;
use crate::document::Field;
use crate::pipeline::definition::ParamValue;
use crate::pipeline::keys::NodeKey;
use crate::pipeline::values::{Names, type_of};
use crate::predicate::{Type, Value};

/// The values of each name. With no names there is one combination; with a wrong list, none.
pub(super) struct Matrix(Vec<Vec<Value>>);

impl Matrix {
    /// Adds the matrix's names to `names`.
    pub fn read(table: &NodeTable, names: &mut Arc<Names>) -> Self {
        let axis = |field: Field| {
            let values = match field.raw().as_str() {
                Some(param) => of_parameter(param, &field, names),
                None => literal(&field),
            };
            let values = values.and_then(|values| distinct(values, &field)).unwrap_or_default();
            table.declare(names, field.key(), values.first().map_or(Type::String, type_of), field.key_span());
            values
        };
        Self(table.entries(NodeKey::Matrix).map(axis).collect())
    }

    pub fn count(&self) -> usize {
        self.0.iter().map(Vec::len).fold(1, usize::saturating_mul)
    }

    /// The last name changes fastest.
    pub fn combinations(&self) -> impl Iterator<Item = Vec<Value>> {
        let count = self.count();
        (0..count).map(move |number| {
            let mut period = count;
            let pick = |values: &Vec<Value>| {
                period /= values.len();
                values[number / period % values.len()].clone()
            };
            self.0.iter().map(pick).collect()
        })
    }
}

fn of_parameter(param: &str, field: &Field, names: &mut Arc<Names>) -> Option<Vec<Value>> {
    let values = match names.params.iter().find(|(name, _)| name == param) {
        Some((_, Value::List(values))) => values.clone(),
        Some(_) => {
            let problem = Diagnostic::new(format!("the parameter `{param}` is not a list"));
            return field.reject(problem.help("give it a list as its default, or `list = true`"));
        }
        None => {
            let problem = Diagnostic::new(format!("no parameter is named `{param}`"));
            return field.reject(problem.suggest(param, names.params.iter().map(|(name, _)| name)));
        }
    };
    Arc::make_mut(names).axes.push(param.to_owned());
    Some(values)
}

fn literal(field: &Field) -> Option<Vec<Value>> {
    let read: Vec<Option<ParamValue>> = field.elements()?.map(|element| ParamValue::read_scalar(&element)).collect();
    let values: Vec<ParamValue> = read.into_iter().collect::<Option<_>>()?;
    // A name has one type, so a list that mixes them is text.
    let is_mixed = values.windows(2).any(|pair| std::mem::discriminant(&pair[0]) != std::mem::discriminant(&pair[1]));
    Some(values.iter().map(|value| if is_mixed { value.to_env().into() } else { value.into() }).collect())
}

fn distinct(values: Vec<Value>, field: &Field) -> Option<Vec<Value>> {
    let name = field.key();
    let mut seen = HashSet::new();
    match values.iter().find(|value| !seen.insert(value.as_str().map_or_else(|| value.to_string(), str::to_owned))) {
        Some(value) => field.reject(Diagnostic::new(format!("the matrix has {value} twice for `{name}`"))),
        None if values.is_empty() => field.reject(Diagnostic::new(format!("the matrix has no values for `{name}`"))),
        None => Some(values),
    }
}
