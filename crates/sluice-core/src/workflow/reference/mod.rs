//! The keys of a manifest and the arguments of each step, declared once. The loader refuses what is not declared
//! here, and the JSON Schema, `workflows steps` and the reference pages are made from the same lists.

mod intent;
mod manifest;
pub mod pages;
pub mod schema;
mod steps;

use std::fmt;

pub use self::intent::INTENT;
pub use self::manifest::{DEFAULT_DEPTH, DEFAULT_ORDER, DEPTHS, MANIFEST};
pub use self::steps::{STEPS, StepDeclaration};
use crate::diagnostic::quoted;

/// A key of a table, or an argument of a step.
#[derive(Debug, Clone, Copy)]
pub struct Key {
    pub name: &'static str,
    pub kind: Kind,
    pub absent: Absent,
    pub meaning: &'static str,
}

#[derive(Debug, Clone, Copy)]
pub enum Kind {
    Text,
    /// A string that a file under `locales/` may replace.
    Localized,
    Predicate,
    Bool,
    /// `true` or `false`, quoted or not.
    Flag,
    Integer(i64, i64),
    Duration,
    Date,
    /// A string with commas, or a list.
    Several,
    /// A property's value, in the form of its type.
    Value,
    /// A path relative to the manifest.
    File,
    Fact,
    Facts,
    /// A table from names to facts.
    FactsByName,
    EventKinds,
    OneOf(&'static [&'static str]),
    ListOf(&'static [&'static str]),
    Table(&'static [Key]),
    Tables(&'static [Key]),
    Steps,
    Either(&'static [Kind]),
}

/// What leaving a key out means.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Absent {
    Allowed,
    Refused,
    Word(&'static str),
    Number(i64),
    Bool(bool),
}

impl Absent {
    pub fn default(self) -> Option<serde_json::Value> {
        match self {
            Self::Allowed | Self::Refused => None,
            Self::Word(word) => Some(word.into()),
            Self::Number(number) => Some(number.into()),
            Self::Bool(value) => Some(value.into()),
        }
    }
}

const fn key(name: &'static str, kind: Kind, meaning: &'static str) -> Key {
    Key { name, kind, absent: Absent::Allowed, meaning }
}

impl Key {
    const fn required(self) -> Self {
        self.or(Absent::Refused)
    }

    const fn or(self, absent: Absent) -> Self {
        Self { absent, ..self }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::OneOf([word]) => return write!(f, "`{word}`"),
            Self::OneOf(words) => return write!(f, "one of {}", quoted(*words)),
            Self::ListOf(words) => return write!(f, "a list of {}", quoted(*words)),
            Self::Either(kinds) => {
                return f.write_str(&kinds.iter().map(Self::to_string).collect::<Vec<_>>().join("; or "));
            }
            Self::Text | Self::Value => "string",
            Self::Localized => "string, localized",
            Self::Predicate => "predicate",
            Self::Bool | Self::Flag => "bool",
            Self::Integer(..) => "integer",
            Self::Duration => "duration",
            Self::Date => "date",
            Self::Several => "list, or a string with commas",
            Self::File => "file",
            Self::Fact => "fact",
            Self::Facts => "list of facts",
            Self::FactsByName => "table of facts",
            Self::EventKinds => "list of event kinds",
            Self::Table(_) => "table",
            Self::Tables(_) | Self::Steps => "tables",
        })
    }
}

impl fmt::Display for Absent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Allowed => Ok(()),
            Self::Refused => f.write_str("required"),
            Self::Word(word) => write!(f, "`{word}`"),
            Self::Number(number) => write!(f, "`{number}`"),
            Self::Bool(value) => write!(f, "`{value}`"),
        }
    }
}
