//! The marks that a profile records, against which every `handled()` is checked.

use std::collections::BTreeMap;

use super::scope::FactScope;
use crate::diagnostic::{Diagnostic, Report};
use crate::document::Field;
use crate::predicate::{MarkRead, Predicate, Type};
use crate::workflow::Profile;
use crate::workflow::facts::{GITHUB_MARKS, Group, Vocabulary};
use crate::workflow::manifest::Mark;

pub struct KnownMarks(BTreeMap<String, Recorded>);

struct Recorded {
    ty: Type,
    trusted: bool,
}

/// Those that sluice records itself.
impl Default for KnownMarks {
    fn default() -> Self {
        Self(
            GITHUB_MARKS
                .iter()
                .map(|(name, ty, _)| ((*name).to_owned(), Recorded { ty: *ty, trusted: true }))
                .collect(),
        )
    }
}

impl KnownMarks {
    pub fn of(profile: &Profile) -> Self {
        let mut known = Self::default();
        profile
            .workflows
            .iter()
            .flat_map(|workflow| &workflow.marks)
            .for_each(|mark| known.add(mark, &profile.vocabulary));
        known
    }

    pub fn add(&mut self, mark: &Mark, vocabulary: &Vocabulary) {
        let fact = &vocabulary[mark.fact];
        self.0.insert(mark.name.clone(), Recorded { ty: fact.ty, trusted: fact.trusted });
    }

    pub fn type_of(&self, name: &str) -> Result<Type, Diagnostic> {
        self.0.get(name).map(|mark| mark.ty).ok_or_else(|| {
            Diagnostic::new(format!("no workflow records the mark `{name}`"))
                .help("a mark is named `<workflow>/<name>`, after a key of that workflow's `[marks]`")
                .suggest(name, self.0.keys().filter(|known| known.contains('/') || !name.contains('/')))
        })
    }

    /// Refuses a `handled()` of a mark that nothing records, or that holds another type.
    pub fn admit(&self, MarkRead { name, ty, .. }: &MarkRead) -> Result<(), Diagnostic> {
        match self.type_of(name)? {
            held if held == *ty => Ok(()),
            held => Err(Diagnostic::new(format!("the mark `{name}` is of type {held}, and this fact of type {ty}"))),
        }
    }

    pub fn check(&self, predicate: &Predicate, report: &Report) {
        for read in predicate.marks() {
            report.keep(self.admit(read).map_err(|problem| problem.at(predicate.locate(&read.range))));
        }
    }

    /// Reports each fact, and each mark of one, by which outside text could sway a predicate that must not be swayed.
    pub fn require_trust(&self, predicate: &Predicate, subject: &str, help: &str, report: &Report) {
        let facts = predicate.reads().iter().filter(|read| !read.trusted);
        let facts = facts.map(|read| (format!("`{}`, which is untrusted", read.name), &read.range));
        let marks = predicate.marks().iter().filter(|read| self.0.get(&read.name).is_some_and(|mark| !mark.trusted));
        let marks = marks.map(|read| (format!("the mark `{}`, which holds an untrusted fact", read.name), &read.range));
        for (what, range) in facts.chain(marks) {
            report.add(Diagnostic::new(format!("{subject} cannot read {what}")).at(predicate.locate(range)).help(help));
        }
    }
}

/// One entry of a workflow's `[marks]`.
pub fn read(workflow: &str, field: &Field, scope: &FactScope, report: &Report) -> Option<Mark> {
    let name = field.key();
    if name.is_empty() || name.contains(|c: char| c == '/' || c.is_whitespace() || c.is_control()) {
        let problem = Diagnostic::new("a mark's name cannot be empty, or have a slash, a space or a control character");
        report.add(problem.at(field.key_span()));
    }
    let fact = scope.fact(field)?;
    let declaration = &scope.vocabulary[fact];
    if !matches!(declaration.group, Group::Slot(_)) {
        let slot = scope.providers[0].slot();
        return field.reject(Diagnostic::new(format!("a mark keeps a `{slot}.*` fact, not `{}`", declaration.name)));
    }
    if !matches!(declaration.ty, Type::String | Type::Timestamp | Type::Int) {
        let (name, ty) = (&declaration.name, declaration.ty);
        return field
            .reject(Diagnostic::new(format!("a mark keeps a string, a timestamp or an int; `{name}` is a {ty}")));
    }
    Some(Mark { name: format!("{workflow}/{name}"), fact })
}
