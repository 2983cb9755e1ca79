//! A pipeline's predicates (`when`, `accept`, a gate's), over a node's values, front matter and files.

use std::borrow::Cow;
use std::sync::Arc;

use super::definition::Node;
use super::front_matter::FrontMatter;
use super::values::{Names, Values};
use crate::diagnostic::{Diagnostic, Problems};
use crate::document::Text;
use crate::predicate::{Declaration, Env, Extension, Predicate, Scope, Type, Value};

const MEETS: usize = usize::MAX;

#[derive(Debug, Clone)]
pub struct Condition(Arc<Predicate>);

impl Condition {
    pub(super) fn compile(text: &Text, names: &Names) -> Result<Self, Problems> {
        Predicate::compile(text, names).map(|predicate| Self(Arc::new(predicate)))
    }

    pub fn text(&self) -> &str {
        self.0.text()
    }

    /// `node` is the one that declares it. A key comes from the first of `front` that has it.
    pub fn holds(
        &self,
        node: &Node,
        front: &[&FrontMatter],
        meets: bool,
        exists: &dyn Fn(&str) -> bool,
    ) -> Result<bool, String> {
        let evidence = Evidence { values: &node.values, front, meets: meets.into(), exists };
        self.0.holds(&evidence).map_err(|error| error.to_string())
    }
}

impl Scope for Names {
    fn lookup(&self, name: &str) -> Result<Option<Declaration>, Diagnostic> {
        let found = if name == "meets" { Some((MEETS, Type::Bool)) } else { self.slot(name) };
        Ok(found.map(|(slot, ty)| Declaration::new(slot, ty)))
    }

    fn names(&self) -> Vec<String> {
        self.all().map(|(name, _)| name).chain(["meets"]).map(str::to_owned).collect()
    }

    fn offers(&self, extension: Extension) -> bool {
        extension == Extension::Artifacts
    }
}

struct Evidence<'a> {
    values: &'a Values,
    front: &'a [&'a FrontMatter],
    meets: Value,
    exists: &'a dyn Fn(&str) -> bool,
}

impl Env for Evidence<'_> {
    fn get(&self, slot: usize) -> Option<&Value> {
        if slot == MEETS { Some(&self.meets) } else { self.values.slot(slot) }
    }

    fn front(&self, key: &str) -> Option<Cow<'_, Value>> {
        self.front.iter().find_map(|front| front.get(key)).map(|value| Cow::Owned(value.into()))
    }

    fn exists(&self, path: &str) -> bool {
        (self.exists)(path)
    }
}
