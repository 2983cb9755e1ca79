//! Expands a `for_each` node from the list that its source wrote. A model wrote that list, so nothing in it is trusted.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::Value as Json;

use super::definition::{Gate, Node, NodeId, Rules, Values, Work};
use super::front_matter::FrontMatter;
use super::mould::Mould;
use super::{paths, pattern};
use crate::diagnostic::Report;
use crate::template::Template;

#[derive(Debug, Clone)]
pub struct ForEach {
    pub source: NodeId,
    pub field: String,
    /// `for_each` nodes over the same list, of which each entry waits only for its own counterpart.
    pub paired: Vec<NodeId>,
    /// The gates of each entry.
    pub gates: Vec<Gate>,
    /// What each entry does, and by which rules.
    pub work: Work,
    pub rules: Arc<Rules>,
    pub(super) upstream: Vec<NodeId>,
    pub(super) max_items: usize,
    /// The id as written, with `*` for the entry, and the actions that the `*` stands for.
    pub(super) id: Arc<Template>,
    pub(super) pattern: String,
    pub(super) naming: String,
    pub(super) mould: Arc<Mould>,
    pub(super) values: Values,
}

impl ForEach {
    /// One node for each entry, in the order of the list. Each has the whole of the placeholder's `upstream`.
    pub fn expand(&self, front: &[&FrontMatter]) -> Result<Vec<Node>, String> {
        let field = &self.field;
        let entries = match front.iter().find_map(|front| front.get(field)) {
            Some(Json::Array(entries)) => entries,
            Some(_) => return Err(format!("`{field}` in the front matter is not a list; with no entries, write `[]`")),
            None => return Err(format!("the front matter has no `{field}`")),
        };
        if entries.len() > self.max_items {
            return Err(format!("`{field}` has {} entries, and `max_items` is {}", entries.len(), self.max_items));
        }
        let node = |(entry, number)| self.entry(entry).map_err(|why| format!("entry {number} of `{field}`: {why}"));
        let nodes: Vec<Node> = entries.iter().zip(1..).map(node).collect::<Result<_, _>>()?;
        let (mut ids, mut outputs) = (HashSet::new(), HashSet::new());
        for (node, number) in nodes.iter().zip(1..) {
            if !ids.insert(&node.id) {
                return Err(format!("entry {number} of `{field}` repeats an earlier one: both are `{}`", node.id));
            }
            if let Some(shared) = node.outputs.iter().find(|output| !outputs.insert(&output.path)) {
                return Err(format!("entry {number} of `{field}` has an earlier entry's output, `{}`", shared.path));
            }
        }
        Ok(nodes)
    }

    fn entry(&self, entry: &Json) -> Result<Node, String> {
        if entry.is_null() || entry == "" || has_nul(entry) {
            return Err("it is empty or holds a NUL character".into());
        }
        let report = Report::default();
        let mut values = self.values.clone();
        values.own.push(entry.into());
        let id = self.slugged(&self.id.render(&values).map_err(|problem| problem.to_string())?);
        paths::check_id(&id).map_err(|why| format!("`{id}` cannot be an id: {why}"))?;
        let values = self.mould.complete(values, &report);
        let node = self.mould.cast(id, values, self.work.clone(), self.rules.clone(), &report);
        let node = Node { upstream: self.upstream.clone(), gates: self.gates.clone(), ..node };
        report.finish(node).map_err(|problems| problems.to_string())
    }

    /// Only what the entry put into the id is changed, so that the id still matches the pattern.
    fn slugged(&self, rendered: &str) -> String {
        let (start, end) = pattern::ends(&self.pattern);
        let middle = rendered.strip_prefix(start).and_then(|rest| rest.strip_suffix(end)).unwrap_or(rendered);
        format!("{start}{}{end}", paths::slug(middle))
    }
}

fn has_nul(entry: &Json) -> bool {
    match entry {
        Json::String(text) => text.contains('\0'),
        Json::Array(entries) => entries.iter().any(has_nul),
        Json::Object(fields) => fields.values().any(has_nul),
        _ => false,
    }
}
