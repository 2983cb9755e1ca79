//! Templates: the part of Go's `text/template` that pipelines and workflows share.
//!
//! It is written here because a template's names are checked when it loads, with a place in the file, and times have
//! methods. The Rust ports of Go's package keep their syntax tree private and have neither.

mod check;
mod functions;
mod layout;
mod lex;
mod parse;
mod print;
mod render;
#[cfg(test)]
mod tests;
mod tree;

use std::borrow::Cow;
use std::ops::Range;

use jiff::tz::TimeZone;

use self::tree::Piece;
use crate::diagnostic::{Diagnostic, Problems};
use crate::document::Text;
pub use crate::predicate::Value;

const LITERAL_BRACES: &str = "to write two braces as text, use `{{\"{{\"}}`";

/// What a template may read.
#[derive(Debug, Clone)]
pub enum Shape {
    /// A string, number, bool or duration: it has no fields.
    Scalar,
    /// Has `.Local`, `.UTC`, `.IsZero` and `.Format LAYOUT`.
    Time,
    List(Box<Shape>),
    /// Only these names. One that is no identifier, such as a fact's, is read as `index .Facts "pr.title"`.
    Record(Vec<(String, Shape)>),
    /// Has no schema, like front matter: any field loads.
    Open,
}

impl Shape {
    pub fn record<K: Into<String>>(fields: impl IntoIterator<Item = (K, Shape)>) -> Self {
        Self::Record(fields.into_iter().map(|(name, shape)| (name.into(), shape)).collect())
    }

    pub fn list(element: Shape) -> Self {
        Self::List(Box::new(element))
    }
}

impl From<crate::predicate::Type> for Shape {
    fn from(ty: crate::predicate::Type) -> Self {
        use crate::predicate::Type;
        match ty {
            Type::Bool | Type::Int | Type::String | Type::Duration => Self::Scalar,
            Type::Timestamp => Self::Time,
            Type::List => Self::list(Self::Scalar),
            Type::Open => Self::Open,
        }
    }
}

/// The top-level values of a render. Only the names that the template reads are asked for, each once.
pub trait Data {
    fn field(&self, name: &str) -> Option<Cow<'_, Value>>;

    /// The zone of `.Local`. Only the engine knows the machine's.
    fn zone(&self) -> TimeZone {
        TimeZone::UTC
    }
}

/// A `Value::Map`, in UTC.
impl Data for Value {
    fn field(&self, name: &str) -> Option<Cow<'_, Value>> {
        Value::field(self, name).map(Cow::Borrowed)
    }
}

/// A `Value::Map` and the local zone.
impl Data for (&Value, &TimeZone) {
    fn field(&self, name: &str) -> Option<Cow<'_, Value>> {
        self.0.field(name).map(Cow::Borrowed)
    }

    fn zone(&self) -> TimeZone {
        self.1.clone()
    }
}

#[derive(Debug, Clone)]
pub struct Template {
    text: Text,
    /// `None` when the text has no action.
    pieces: Option<Vec<Piece>>,
    /// The top-level names that it reads.
    reads: Vec<String>,
}

impl Template {
    /// `shape` is a `Shape::Record` of the top-level names.
    pub fn compile(text: &Text, shape: &Shape) -> Result<Self, Problems> {
        if !text.value.contains("{{") {
            return Ok(Self { text: text.clone(), pieces: None, reads: Vec::new() });
        }
        let mut pieces = parse::parse(&text.value, shape).map_err(|fault| fault.locate(text))?;
        let reads = check::resolve(&mut pieces, shape)
            .map_err(|faults| Problems(faults.into_iter().map(|fault| fault.locate(text)).collect()))?;
        Ok(Self { text: text.clone(), pieces: Some(pieces), reads })
    }

    /// The error has the place of the action that failed.
    pub fn render(&self, data: &dyn Data) -> Result<String, Diagnostic> {
        let Some(pieces) = &self.pieces else { return Ok(self.text.value.clone()) };
        render::render(pieces, &self.text.value, &self.reads, data).map_err(|fault| fault.locate(&self.text))
    }

    /// The text, if it has no action and so is the same in every render.
    pub fn constant(&self) -> Option<&str> {
        self.pieces.is_none().then_some(&self.text.value)
    }

    /// Whether it can read this top-level name.
    pub fn reads(&self, name: &str) -> bool {
        self.reads.iter().any(|read| read == name)
    }

    pub fn text(&self) -> &Text {
        &self.text
    }
}

/// A problem at some bytes of the template.
#[derive(Debug)]
struct Fault(Box<(Diagnostic, Range<usize>)>);

impl Fault {
    fn new(problem: Diagnostic, range: &Range<usize>) -> Self {
        Self(Box::new((problem, range.clone())))
    }

    fn say(message: impl Into<String>, range: &Range<usize>) -> Self {
        Self::new(Diagnostic::new(message), range)
    }

    fn locate(self, text: &Text) -> Diagnostic {
        let (problem, range) = *self.0;
        problem.at(text.locate(range))
    }
}
