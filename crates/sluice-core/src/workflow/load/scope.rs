//! Which facts each predicate of a profile may read, and what to say about the rest.

use super::classifier;
use crate::diagnostic::{Diagnostic, Report};
use crate::document::{Field, Text};
use crate::predicate::{self, Extension, Predicate, Scope};
use crate::workflow::facts::{Declaration, Fact, Group, Provider, Vocabulary};

/// Where a predicate stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// `when`, `only_when`, `key` and a step's arguments.
    Match,
    /// An approval rule of a workflow.
    Rule,
    /// An approval rule of `gates.toml` or an intent.
    SharedRule,
    GateWithdrawal,
    DraftWithdrawal,
    /// A verb's `by`.
    Permission,
    /// The made-up facts of `tests.toml`.
    Case,
}

#[derive(Clone, Copy)]
pub struct FactScope<'a> {
    pub vocabulary: &'a Vocabulary,
    /// The providers whose units the predicate may meet.
    pub providers: &'a [Provider],
    pub place: Place,
}

impl FactScope<'_> {
    pub fn at(self, place: Place) -> Self {
        Self { place, ..self }
    }

    pub(super) fn compile(&self, text: &Text, report: &Report) -> Option<Predicate> {
        report.keep(Predicate::compile(text, self))
    }

    /// The fact that a key names, such as an element of `key`.
    pub(super) fn fact(&self, field: &Field) -> Option<Fact> {
        self.find(field.str()?).map_or_else(|problem| field.reject(problem), Some)
    }

    pub fn find(&self, name: &str) -> Result<Fact, Diagnostic> {
        let unknown = || Diagnostic::new(format!("unknown fact `{name}`")).suggest(name, self.names());
        let fact = self.vocabulary.find(&name.replace('-', "_")).ok_or_else(unknown)?;
        self.admit(&self.vocabulary[fact]).map(|()| fact)
    }

    fn admit(&self, fact: &Declaration) -> Result<(), Diagnostic> {
        let name = &fact.name;
        let only_in = |places: &[Place], what: &str| match places.contains(&self.place) {
            true => Ok(()),
            false => Err(Diagnostic::new(format!("`{name}` can be read only in {what}"))),
        };
        match fact.group {
            group if self.providers.iter().any(|provider| group.describes(*provider)) => Ok(()),
            Group::Any | Group::Config => Ok(()),
            Group::Slot(owner) | Group::Classify(owner) => Err(self.foreign(name, owner.into())),
            Group::Brief => Err(self.foreign(name, "github, slack and task")),
            Group::Trigger => only_in(
                &[Place::Match, Place::Rule, Place::SharedRule, Place::Case],
                "`when`, `key` and approval rules",
            ),
            Group::Gate | Group::Draft => only_in(&[Place::Rule, Place::SharedRule], "an approval rule"),
            Group::Held => only_in(&[Place::DraftWithdrawal, Place::Case], "`drafts.withdraw`"),
        }
    }

    /// A predicate reads `classify.my-rule.task` as a subtraction, whose first name ends at the dash.
    fn cut_at_a_dash(&self, name: &str) -> Option<Diagnostic> {
        let named_by_users = [classifier::PREFIX, "task.prop"].iter().any(|prefix| name.starts_with(prefix));
        let start = named_by_users.then(|| format!("{name}_"))?;
        let (_, meant) = self.vocabulary.iter().find(|(_, fact)| fact.name.starts_with(&start))?;
        let help = format!("a fact has `_` where a workflow or a property has `-`, as in `{}`", meant.name);
        Some(Diagnostic::new(format!("unknown name `{name}`")).help(help))
    }

    fn foreign(&self, name: &str, owner: &str) -> Diagnostic {
        let problem = Diagnostic::new(format!("`{name}` is a fact of {owner} units, which this never sees"));
        match self.providers {
            [] => Diagnostic::new(format!("`{name}` is a fact of {owner} units")).help("name one with --unit"),
            [provider] => problem.help(format!("`sluice workflows facts --provider {provider}` lists its facts")),
            _ => problem,
        }
    }
}

impl Scope for FactScope<'_> {
    fn lookup(&self, name: &str) -> Result<Option<predicate::Declaration>, Diagnostic> {
        let Some(fact) = self.vocabulary.find(name) else { return self.cut_at_a_dash(name).map_or(Ok(None), Err) };
        let known @ Declaration { ty, trusted, deadline, one_of, .. } = &self.vocabulary[fact];
        self.admit(known)?;
        let (slot, one_of) = (fact.slot(), one_of.clone());
        Ok(Some(predicate::Declaration { slot, ty: *ty, trusted: *trusted, one_of, deadline: *deadline }))
    }

    fn names(&self) -> Vec<String> {
        let readable = self.vocabulary.iter().filter(|(_, fact)| self.admit(fact).is_ok());
        readable.map(|(_, fact)| fact.name.to_string()).collect()
    }

    fn offers(&self, extension: Extension) -> bool {
        extension == Extension::Marks && !matches!(self.place, Place::SharedRule | Place::Permission)
    }
}
