//! The values of one unit's facts, set and read by dense id.

use std::marker::PhantomData;

use super::BUILT_IN;
use crate::predicate::{Env, Value};

/// A fact's place in the [`Vocabulary`](super::Vocabulary). It changes with the profile, so it is never stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Fact(pub(super) u16);

impl Fact {
    /// The fact behind a slot of a compiled predicate.
    pub fn at(slot: usize) -> Self {
        Self(slot as u16)
    }

    pub fn slot(self) -> usize {
        self.0.into()
    }
}

/// A built-in fact with its type, so that setting it to a value of another type does not compile.
#[derive(Debug, Clone, Copy)]
pub struct Key<K>(Fact, PhantomData<K>);

impl<K: Copy> Key<K> {
    pub(super) const fn new(id: u16) -> Self {
        Self(Fact(id), PhantomData)
    }

    pub const fn fact(self) -> Fact {
        self.0
    }
}

impl<K> From<Key<K>> for Fact {
    fn from(key: Key<K>) -> Self {
        key.0
    }
}

/// The types of facts, as Rust types.
pub mod kind {
    use jiff::{SignedDuration, Timestamp};

    use crate::predicate::{Type, Value};

    pub trait Kind: Copy {
        const TYPE: Type;
        type Owned: Into<Value>;
        type Read<'a>: Default;

        fn read(value: &Value) -> Option<Self::Read<'_>>;
    }

    macro_rules! kinds {
        ($($kind:ident: $ty:ident, $owned:ty, $read:ty, |$value:ident| $reading:expr;)*) => {$(
            #[derive(Debug, Clone, Copy)]
            pub struct $kind;

            impl Kind for $kind {
                const TYPE: Type = Type::$ty;
                type Owned = $owned;
                type Read<'a> = $read;

                fn read(value: &Value) -> Option<Self::Read<'_>> {
                    if let Value::$ty($value) = value { Some($reading) } else { None }
                }
            }
        )*};
    }

    kinds! {
        Bool: Bool, bool, bool, |value| *value;
        Int: Int, i64, i64, |value| *value;
        Text: String, String, &'a str, |value| value;
        List: List, Vec<String>, Vec<&'a str>, |value| value.iter().filter_map(Value::as_str).collect();
        Duration: Duration, SignedDuration, SignedDuration, |value| *value;
        Time: Timestamp, Timestamp, Option<Timestamp>, |value| Some(*value);
    }
}

/// A row of facts. Most facts of most units are zero, so it keeps only the others, behind a table of positions.
#[derive(Debug, Clone)]
pub struct Facts {
    /// For each built-in fact, its position in `values` from 1, or 0.
    positions: [u8; BUILT_IN],
    values: Vec<Value>,
    /// The facts that a profile declares.
    declared: Vec<(Fact, Value)>,
}

const _: () = assert!(BUILT_IN <= u8::MAX as usize);

impl Default for Facts {
    fn default() -> Self {
        Self { positions: [0; BUILT_IN], values: Vec::new(), declared: Vec::new() }
    }
}

impl Facts {
    /// Sets a built-in fact. A zero takes no room, since an absent fact reads as one.
    pub fn set<K: kind::Kind>(&mut self, key: Key<K>, value: impl Into<K::Owned>) -> &mut Self {
        let value: Value = value.into().into();
        if !value.is_zero() || self.value(key).is_some() {
            self.put(key, value);
        }
        self
    }

    /// Leaves the fact absent for `None`.
    pub fn set_some<K: kind::Kind>(&mut self, key: Key<K>, value: Option<impl Into<K::Owned>>) -> &mut Self {
        match value {
            Some(value) => self.set(key, value),
            None => self,
        }
    }

    /// Sets any fact, and keeps even a zero: that is how a row laid over another hides its value.
    pub fn put(&mut self, fact: impl Into<Fact>, value: impl Into<Value>) -> &mut Self {
        let (fact, value) = (fact.into(), value.into());
        match self.positions.get_mut(fact.slot()) {
            Some(position @ 0) => {
                self.values.push(value);
                *position = self.values.len() as u8;
            }
            Some(position) => self.values[usize::from(*position) - 1] = value,
            None => match self.declared.iter_mut().find(|(known, _)| *known == fact) {
                Some((_, old)) => *old = value,
                None => self.declared.push((fact, value)),
            },
        }
        self
    }

    /// A built-in fact, or its type's zero; for a time, `None`.
    pub fn read<K: kind::Kind>(&self, key: Key<K>) -> K::Read<'_> {
        self.value(key).and_then(K::read).unwrap_or_default()
    }

    #[inline]
    pub fn value(&self, fact: impl Into<Fact>) -> Option<&Value> {
        let fact = fact.into();
        match self.positions.get(fact.slot()) {
            Some(position) => self.values.get(usize::from(*position).wrapping_sub(1)),
            None => self.declared.iter().find(|(known, _)| *known == fact).map(|(_, value)| value),
        }
    }
}

impl Env for Facts {
    #[inline]
    fn get(&self, slot: usize) -> Option<&Value> {
        self.value(Fact::at(slot))
    }
}

/// The facts that someone will read, so that a provider need not work out the rest.
#[derive(Debug, Clone, Default)]
pub struct FactSet {
    all: bool,
    members: Vec<bool>,
}

impl FactSet {
    pub fn all() -> Self {
        Self { all: true, members: Vec::new() }
    }

    #[inline]
    pub fn contains(&self, fact: impl Into<Fact>) -> bool {
        self.all || self.members.get(fact.into().slot()).is_some_and(|member| *member)
    }

    pub fn insert(&mut self, fact: impl Into<Fact>) {
        let slot = fact.into().slot();
        self.members.resize(self.members.len().max(slot + 1), false);
        self.members[slot] = true;
    }

    pub fn add_all(&mut self, other: &Self) {
        self.all |= other.all;
        self.extend((0..other.members.len()).filter(|slot| other.members[*slot]).map(Fact::at));
    }
}

impl Extend<Fact> for FactSet {
    fn extend<I: IntoIterator<Item = Fact>>(&mut self, facts: I) {
        facts.into_iter().for_each(|fact| self.insert(fact));
    }
}

impl FromIterator<Fact> for FactSet {
    fn from_iter<I: IntoIterator<Item = Fact>>(facts: I) -> Self {
        let mut set = Self::default();
        set.extend(facts);
        set
    }
}

#[cfg(test)]
mod tests {
    use super::super::{pr, task};
    use super::*;

    #[test]
    fn a_zero_is_absent_unless_it_has_something_to_hide() {
        let mut facts = Facts::default();
        facts.set(pr::MINE, false).set(pr::HEAD, "abc").set(task::GATES_OPEN, 1).put(Fact::at(BUILT_IN + 3), "own");
        assert_eq!((facts.value(pr::MINE), facts.read(pr::HEAD), facts.read(pr::MERGED_AT)), (None, "abc", None));

        facts.set(pr::HEAD, "").put(task::GATES_OPEN, 0);
        assert_eq!((facts.read(pr::HEAD), facts.read(task::GATES_OPEN)), ("", 0));
        assert_eq!(facts.get(BUILT_IN + 3), Some(&"own".into()));
    }
}
