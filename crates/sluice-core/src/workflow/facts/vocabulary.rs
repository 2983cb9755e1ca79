//! Every fact that one profile has, by name and by id: the built-in ones, then those that the profile declares.

use std::borrow::Cow;

use super::{
    BUILT_IN, Builtin, Fact, Provider, Trust, brief, config, draft, gate, held, pr, session, slack, task, trigger,
    unit, workspace,
};
use crate::diagnostic::{Diagnostic, quoted};
use crate::predicate::{Env, Type, Value};

const MOST_DECLARED: usize = 4_000;

/// What a fact is about, which decides where it may be read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Group {
    /// `now` and `unit.*`.
    Any,
    /// The provider's slot.
    Slot(Provider),
    /// The answer of a `classify` step of a workflow with this provider.
    Classify(Provider),
    Brief,
    Trigger,
    Gate,
    /// A draft, for approval rules.
    Draft,
    /// A held draft, for `drafts.withdraw`.
    Held,
    Config,
}

impl Group {
    /// Whether the units of a provider have these facts.
    pub fn describes(self, provider: Provider) -> bool {
        match self {
            Self::Any => true,
            Self::Slot(owner) | Self::Classify(owner) => owner == provider,
            Self::Brief => matches!(provider, Provider::Github | Provider::Slack | Provider::Task),
            Self::Trigger | Self::Gate | Self::Draft | Self::Held | Self::Config => false,
        }
    }

    /// Whether a workflow of this provider can read these facts anywhere.
    pub fn concerns(self, provider: Provider) -> bool {
        self.describes(provider) || !matches!(self, Self::Slot(_) | Self::Classify(_) | Self::Brief)
    }

    /// Whether a template about such a unit has these facts in `.Facts`.
    pub fn in_templates(self, provider: Provider) -> bool {
        self.describes(provider) || matches!(self, Self::Trigger | Self::Config)
    }
}

#[derive(Debug, Clone)]
pub struct Declaration {
    pub name: Cow<'static, str>,
    pub group: Group,
    pub ty: Type,
    pub trusted: bool,
    /// It changes as time passes, with nothing happening to the unit.
    pub clock: bool,
    /// A date that, when absent, may only be tested for presence.
    pub deadline: bool,
    /// Every value that it can have; with no entries, any.
    pub one_of: Vec<String>,
    pub meaning: Cow<'static, str>,
}

impl Declaration {
    /// An untrusted, steady fact that can have any value of its type.
    pub fn new(name: String, group: Group, ty: Type, meaning: String) -> Self {
        let (name, meaning) = (name.into(), meaning.into());
        Self { name, group, ty, trusted: false, clock: false, deadline: false, one_of: Vec::new(), meaning }
    }

    /// The words for what limits its use.
    pub fn notes(&self) -> Vec<&'static str> {
        let notes = [(!self.trusted, "untrusted"), (self.clock, "clock"), (self.deadline, "deadline")];
        notes.into_iter().filter_map(|(holds, note)| holds.then_some(note)).collect()
    }

    /// Its meaning, with the values that it can have.
    pub fn describe(&self) -> String {
        let or_empty = if self.one_of.iter().any(String::is_empty) { ", or empty" } else { "" };
        match quoted(self.one_of.iter().filter(|word| !word.is_empty())) {
            words if words.is_empty() => self.meaning.to_string(),
            words => format!("{} One of {words}{or_empty}.", self.meaning),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Vocabulary(Vec<Declaration>);

/// The built-in facts alone.
impl Default for Vocabulary {
    fn default() -> Self {
        const GROUPS: [(Group, &[Builtin]); 12] = [
            (Group::Any, unit::DECLARED),
            (Group::Slot(Provider::Github), pr::DECLARED),
            (Group::Slot(Provider::Session), session::DECLARED),
            (Group::Slot(Provider::Workspace), workspace::DECLARED),
            (Group::Slot(Provider::Task), task::DECLARED),
            (Group::Slot(Provider::Slack), slack::DECLARED),
            (Group::Brief, brief::DECLARED),
            (Group::Trigger, trigger::DECLARED),
            (Group::Gate, gate::DECLARED),
            (Group::Draft, draft::DECLARED),
            (Group::Held, held::DECLARED),
            (Group::Config, config::DECLARED),
        ];
        let facts = GROUPS.into_iter().flat_map(|(group, facts)| facts.iter().map(move |fact| (group, fact)));
        let declare = |(slot, (group, fact)): (usize, (Group, &Builtin))| {
            debug_assert_eq!(fact.fact.slot(), slot, "the groups are listed in the order of their ids");
            Declaration {
                name: fact.name.into(),
                group,
                ty: fact.ty,
                trusted: matches!(fact.trust, Trust::Trusted),
                clock: fact.clock,
                deadline: fact.deadline,
                one_of: fact.one_of.iter().map(|value| (*value).to_owned()).collect(),
                meaning: fact.meaning.into(),
            }
        };
        Self(facts.enumerate().map(declare).collect())
    }
}

impl Vocabulary {
    pub fn declare(&mut self, declaration: Declaration) -> Result<Fact, Diagnostic> {
        if self.0.len() >= BUILT_IN + MOST_DECLARED {
            return Err(Diagnostic::new(format!("a profile may declare at most {MOST_DECLARED} facts of its own")));
        }
        if self.find(&declaration.name).is_some() {
            return Err(Diagnostic::new(format!("the fact `{}` is declared twice", declaration.name)));
        }
        self.0.push(declaration);
        Ok(Fact::at(self.0.len() - 1))
    }

    /// Gives a built-in fact the values that this profile allows it.
    pub fn confine(&mut self, fact: Fact, one_of: Vec<String>) {
        self.0[fact.slot()].one_of = one_of;
    }

    pub fn find(&self, name: &str) -> Option<Fact> {
        self.0.iter().position(|declaration| declaration.name == name).map(Fact::at)
    }

    pub fn iter(&self) -> impl Iterator<Item = (Fact, &Declaration)> + Clone {
        self.0.iter().enumerate().map(|(slot, declaration)| (Fact::at(slot), declaration))
    }

    /// A fact's value, or its type's zero.
    pub fn value<'a>(&self, fact: Fact, env: &'a dyn Env) -> &'a Value {
        env.get(fact.slot()).unwrap_or(self[fact].ty.zero())
    }

    /// `.Facts` of a template about a unit of this provider.
    pub fn template_facts(&self, provider: Provider, env: &dyn Env) -> Value {
        let facts = self.iter().filter(|(_, declaration)| declaration.group.in_templates(provider));
        Value::map(facts.map(|(fact, declaration)| (&*declaration.name, self.value(fact, env).clone())))
    }

    /// A unit's own facts by name, to show. An absent time is left out.
    pub fn unit_facts(&self, provider: Provider, env: &dyn Env) -> Value {
        let facts = self.iter().filter(|(fact, known)| known.group.describes(provider) && *fact != unit::NOW.fact());
        let values = facts.map(|(fact, declaration)| (&*declaration.name, self.value(fact, env).clone()));
        Value::map(values.filter(|(_, value)| value != Type::Timestamp.zero()))
    }
}

impl std::ops::Index<Fact> for Vocabulary {
    type Output = Declaration;

    fn index(&self, fact: Fact) -> &Declaration {
        &self.0[fact.slot()]
    }
}
