//! What predicates and templates can know about a unit. Each fact is declared once, in the module of its group; the
//! checker, the schema, `workflows facts` and the facts page all read these declarations.

/// Declares a group's facts as typed constants, numbered on from the group before. The doc comment is the meaning.
macro_rules! facts {
    (after $($previous:ident)::+; $($rest:tt)*) => { facts! { from $($previous)::+::END; $($rest)* } };
    (from $first:expr; $(
        $(#[doc = $meaning:literal])+
        $key:ident = $name:literal: $kind:ident, $trust:ident $(.$trait_:ident($($argument:expr)?))*;
    )+) => {
        use super::{Builtin, Key, Trust, kind};

        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Place { $($key),+ }

        $($(#[doc = $meaning])+ pub const $key: Key<kind::$kind> = Key::new($first + Place::$key as u16);)+

        pub(super) const DECLARED: &[Builtin] =
            &[$(Builtin::new($key, $name, Trust::$trust, concat!($($meaning),+))$(.$trait_($($argument)?))*),+];
        pub(super) const END: u16 = $first + DECLARED.len() as u16;
    };
}

pub mod brief;
pub mod config;
pub mod draft;
pub mod gate;
pub mod held;
pub mod pr;
mod row;
pub mod session;
pub mod slack;
pub mod task;
pub mod trigger;
pub mod unit;
mod vocabulary;
pub mod workspace;

pub use self::row::{Fact, FactSet, Facts, Key, kind};
pub use self::vocabulary::{Declaration, Group, Vocabulary};
use crate::predicate::Type;

/// How many facts are built in. Those that a profile declares come after them.
const BUILT_IN: usize = config::END as usize;

words! {
    pub enum Provider { Github, Session, Slack, Task, Workspace }
}

impl Provider {
    /// What the names of its facts start with.
    pub fn slot(self) -> &'static str {
        if self == Self::Github { "pr" } else { self.into() }
    }

    /// The default `key` of its workflows.
    pub fn fingerprint(self) -> Key<kind::Text> {
        match self {
            Self::Github => pr::FINGERPRINT,
            Self::Session => session::FINGERPRINT,
            Self::Slack => slack::FINGERPRINT,
            Self::Task => task::FINGERPRINT,
            Self::Workspace => workspace::FINGERPRINT,
        }
    }
}

/// The marks that sluice itself records on a pull request, each with its type and meaning.
pub const GITHUB_MARKS: &[(&str, Type, &str)] = &[
    ("addressed.reviews", Type::Timestamp, "The newest feedback that an address round has taken on."),
    ("addressed.checks", Type::String, "The head whose failed checks an address round has taken on."),
    ("addressed.conflict", Type::String, "The head whose conflict an address round has taken on."),
];

enum Trust {
    Trusted,
    /// Other people or a model can sway it, so it may hold a gate but never release one.
    Untrusted,
}

struct Builtin {
    fact: Fact,
    name: &'static str,
    ty: Type,
    trust: Trust,
    clock: bool,
    deadline: bool,
    one_of: &'static [&'static str],
    meaning: &'static str,
}

impl Builtin {
    const fn new<K: kind::Kind>(key: Key<K>, name: &'static str, trust: Trust, meaning: &'static str) -> Self {
        let meaning = meaning.trim_ascii_start();
        Self { fact: key.fact(), name, ty: K::TYPE, trust, clock: false, deadline: false, one_of: &[], meaning }
    }

    const fn clock(self) -> Self {
        Self { clock: true, ..self }
    }

    const fn deadline(self) -> Self {
        Self { deadline: true, ..self }
    }

    const fn one_of(self, one_of: &'static [&'static str]) -> Self {
        Self { one_of, ..self }
    }
}
