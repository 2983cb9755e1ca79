//! Everything that one workflow's predicates and templates can read about one unit, in layers, with nothing copied.

use jiff::Timestamp;

use super::Profile;
use super::facts::{self, Facts, Provider, Vocabulary};
use super::marks::Marks;
use super::unit::Unit;
use crate::predicate::{Env, Value};

/// `now` and `config.*`.
pub fn ambient(profile: &Profile, now: Timestamp) -> Facts {
    let mut facts = profile.settings.clone();
    facts.set(facts::unit::NOW, now);
    facts
}

#[derive(Clone, Copy)]
pub struct View<'a> {
    pub unit: &'a Unit,
    own: Option<&'a Facts>,
    /// `ambient`, and for a plan item `trigger.*` too.
    around: &'a Facts,
    marks: &'a Marks,
}

impl<'a> View<'a> {
    /// The unit as the named workflow sees it; with an empty name, as anyone does.
    #[inline]
    pub fn new(workflow: &str, unit: &'a Unit, around: &'a Facts, marks: &'a Marks) -> Self {
        let own = unit.seen_by.iter().find(|(name, _)| name == workflow).map(|(_, facts)| facts);
        Self { unit, own, around, marks }
    }

    /// `.Workflow`, `.Unit` and `.Facts`, which every template has.
    pub fn template_fields(&self, workflow: &str, provider: Provider, all: &Vocabulary) -> Vec<(String, Value)> {
        vec![
            ("Workflow".to_owned(), workflow.into()),
            ("Unit".to_owned(), self.unit.label().into()),
            ("Facts".to_owned(), all.template_facts(provider, self)),
        ]
    }
}

impl Env for View<'_> {
    #[inline]
    fn get(&self, slot: usize) -> Option<&Value> {
        self.own.and_then(|own| own.get(slot)).or_else(|| self.unit.facts.get(slot)).or_else(|| self.around.get(slot))
    }

    fn mark(&self, name: &str) -> Option<&Value> {
        self.marks.get(name)
    }
}

/// Some more facts, such as a gate's or a draft's, laid over others.
pub struct Over<'a>(pub &'a Facts, pub &'a dyn Env);

impl Env for Over<'_> {
    fn get(&self, slot: usize) -> Option<&Value> {
        self.0.get(slot).or_else(|| self.1.get(slot))
    }

    fn mark(&self, name: &str) -> Option<&Value> {
        self.1.mark(name)
    }
}
