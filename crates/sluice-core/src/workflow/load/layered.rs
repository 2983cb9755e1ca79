//! Several TOML tables read as one: for each key the last that has it wins, and a translation wins over all.

use std::sync::Arc;

use crate::diagnostic::{Diagnostic, Report, Source, Span};
use crate::document::{Document, Field, Table};

/// The parsed files behind a [`Layered`].
pub struct Stack<'a> {
    documents: Vec<Document<'a>>,
    translation: Option<Document<'a>>,
}

impl<'a> Stack<'a> {
    /// `sources` is never empty.
    pub fn parse(sources: &'a [Arc<Source>], translation: Option<&'a Arc<Source>>, report: &'a Report) -> Self {
        let parse = |source| Document::parse(source, report);
        Self { documents: sources.iter().map(parse).collect(), translation: translation.map(parse) }
    }

    pub fn root(&self) -> Layered<'_> {
        Layered {
            tables: self.documents.iter().map(Document::root).collect(),
            translation: self.translation.as_ref().map(Document::root),
        }
    }
}

pub struct Layered<'a> {
    /// The lowest first, and never empty.
    tables: Vec<Table<'a>>,
    translation: Option<Table<'a>>,
}

impl<'a> Layered<'a> {
    pub fn tables(&self) -> &[Table<'a>] {
        &self.tables
    }

    pub fn translation(&self) -> Option<&Table<'a>> {
        self.translation.as_ref()
    }

    pub fn top(&self) -> &Table<'a> {
        &self.tables[self.tables.len() - 1]
    }

    pub fn get(&self, key: &'static str) -> Option<Field<'a>> {
        // Every table is asked, so that none takes the key for an unknown one.
        self.tables.iter().fold(None, |lower, table| table.get(key).or(lower))
    }

    pub fn require(&self, key: &'static str) -> Option<Field<'a>> {
        self.get(key).or_else(|| self.top().require(key))
    }

    /// A key that people read, in the user's language.
    pub fn localized(&self, key: &'static str) -> Option<Field<'a>> {
        let plain = self.get(key);
        plain.and_then(|field| field.str());
        self.translation.as_ref().and_then(|table| table.get(key)).or(plain)
    }

    pub fn child(&self, key: &'static str) -> Option<Self> {
        self.get(key)?;
        self.below(key)
    }

    /// The tables under a key whose names the user picks, in the order in which each first appears.
    pub fn named(&self, key: &'static str) -> Vec<(Field<'a>, Self)> {
        let Some(parent) = self.child(key) else { return Vec::new() };
        let mut seen = std::collections::HashSet::new();
        let names = parent.tables.iter().flat_map(Table::fields).filter(|field| seen.insert(field.key()));
        names.filter_map(|field| Some((field, parent.below(field.key())?))).collect()
    }

    fn below(&self, key: &str) -> Option<Self> {
        let find = |table: &Table<'a>| table.find(key)?.table();
        let tables: Vec<_> = self.tables.iter().filter_map(find).collect();
        (!tables.is_empty()).then(|| Self { tables, translation: self.translation.as_ref().and_then(find) })
    }

    pub fn deny_unknown(&self) {
        self.tables.iter().for_each(Table::deny_unknown);
    }

    pub fn span(&self) -> Span {
        self.top().span()
    }

    pub fn report(&self) -> &'a Report {
        self.top().report()
    }

    /// Reports a problem with the table as a whole.
    pub fn reject<T>(&self, problem: Diagnostic) -> Option<T> {
        self.report().add(problem.at(self.span()));
        None
    }
}
