//! Predicates: the typed subset of CEL that pipelines and workflows share.
//!
//! `syntax` parses, `check` resolves names against a [`Scope`] and lowers to a `tree`, and `evaluate` runs that tree
//! on an [`Env`], reading values by index.

mod check;
mod evaluate;
mod operations;
mod syntax;
#[cfg(test)]
mod tests;
mod tree;
mod value;

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use serde::Serialize;

use self::check::Checker;
use self::evaluate::Evaluation;
pub(crate) use self::operations::{index, order};
use self::tree::{Node, Test};
pub use self::value::{Type, Value, ZERO_TIME};
use crate::diagnostic::{Diagnostic, Problems, Span};
use crate::document::Text;

/// How deeply a predicate or a template may nest.
pub const DEEPEST: usize = 100;

/// The names that a predicate may use.
pub trait Scope {
    /// What a dotted name means. `Ok(None)` is an unknown name; `Err` says why a known one may not be read here,
    /// and gets its span from the caller.
    fn lookup(&self, name: &str) -> Result<Option<Declaration>, Diagnostic>;

    /// Every name, to suggest a near one. Asked only after a mistake.
    fn names(&self) -> Vec<String>;

    fn offers(&self, _extension: Extension) -> bool {
        false
    }
}

/// A part of the language that only some predicates have.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Extension {
    /// `front.<key>`, `has(front.<key>)`, `exists("path")` and fractions.
    Artifacts,
    /// `handled("<workflow>/<name>", fact)`.
    Marks,
}

#[derive(Debug, Clone)]
pub struct Declaration {
    /// What [`Env::get`] is asked for.
    pub slot: usize,
    pub ty: Type,
    pub trusted: bool,
    /// Every value that a string can have, `""` included if it can be empty. No entries means any value.
    pub one_of: Vec<String>,
    /// A timestamp that, when absent, may only be tested for presence.
    pub deadline: bool,
}

impl Declaration {
    /// A trusted name that can have any value of its type.
    pub fn new(slot: usize, ty: Type) -> Self {
        Self { slot, ty, trusted: true, one_of: Vec::new(), deadline: false }
    }
}

/// The values of a [`Scope`]'s names.
pub trait Env {
    /// `None` is an absent value, which reads as its type's zero.
    fn get(&self, slot: usize) -> Option<&Value>;

    /// The stored value of the mark `<workflow>/<name>`.
    fn mark(&self, _name: &str) -> Option<&Value> {
        None
    }

    /// A key of the front matter.
    fn front(&self, _key: &str) -> Option<Cow<'_, Value>> {
        None
    }

    /// Whether a file of the project exists.
    fn exists(&self, _path: &str) -> bool {
        false
    }
}

impl Env for Vec<Value> {
    fn get(&self, slot: usize) -> Option<&Value> {
        self.as_slice().get(slot)
    }
}

/// Why an expression has no value: overflow, a bad index, a missing key.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, thiserror::Error)]
#[error("{0}")]
pub struct EvalError(Box<str>);

impl EvalError {
    #[cold]
    fn new(message: impl fmt::Display) -> Self {
        Self(message.to_string().into())
    }
}

/// One use of a declared name. [`Predicate::locate`] turns `range` into a place in the file.
#[derive(Debug, Clone)]
pub struct Read {
    pub name: String,
    pub slot: usize,
    pub ty: Type,
    pub trusted: bool,
    pub range: Range<usize>,
}

/// One use of `handled`. The loader checks the name, since any workflow may record it.
#[derive(Debug, Clone)]
pub struct MarkRead {
    pub name: String,
    /// The type of the fact that it is compared with.
    pub ty: Type,
    pub range: Range<usize>,
}

/// What an expression reads, in the order of its text.
#[derive(Debug, Clone, Default)]
struct Uses {
    names: Vec<Read>,
    marks: Vec<MarkRead>,
    front: Vec<(String, Range<usize>)>,
}

/// A checked expression of any type.
#[derive(Debug, Clone)]
pub struct Expression {
    root: Node,
    uses: Uses,
}

impl Expression {
    pub fn compile(text: &Text, scope: &dyn Scope) -> Result<Self, Problems> {
        let syntax = syntax::parse(text)?;
        let mut checker = Checker::new(text, scope);
        let root = checker.value(&syntax).node;
        Ok(Self { root, uses: checker.finish()? })
    }

    pub fn evaluate(&self, env: &dyn Env) -> Result<Value, EvalError> {
        Evaluation::new(env).value(&self.root, None).map(Cow::into_owned)
    }

    pub fn reads(&self) -> &[Read] {
        &self.uses.names
    }

    pub fn marks(&self) -> &[MarkRead] {
        &self.uses.marks
    }
}

/// A checked expression that is true or false.
#[derive(Debug, Clone)]
pub struct Predicate {
    text: Text,
    /// The terms of the top-level `&&`, and where each is in the text.
    terms: Vec<Test>,
    ranges: Vec<Range<usize>>,
    uses: Uses,
}

impl Predicate {
    pub fn compile(text: &Text, scope: &dyn Scope) -> Result<Self, Problems> {
        let syntax = syntax::parse(text)?;
        let mut checker = Checker::new(text, scope);
        let (terms, ranges) = syntax.terms().iter().map(|term| (checker.test(term), term.range.clone())).unzip();
        Ok(Self { text: text.clone(), terms, ranges, uses: checker.finish()? })
    }

    pub fn holds(&self, env: &dyn Env) -> Result<bool, EvalError> {
        Evaluation::new(env).junction(&self.terms, false, None)
    }

    pub fn text(&self) -> &str {
        &self.text.value
    }

    /// Its text, for a message.
    pub fn one_line(&self) -> String {
        one_line(self.text())
    }

    pub fn span(&self) -> Span {
        self.text.span.clone()
    }

    pub fn locate(&self, range: &Range<usize>) -> Span {
        self.text.locate(range.clone())
    }

    /// Every use of a declared name, in macros and `handled` too.
    pub fn reads(&self) -> &[Read] {
        &self.uses.names
    }

    /// The first untrusted name that can sway the result.
    pub fn untrusted(&self) -> Option<&Read> {
        self.reads().iter().find(|read| !read.trusted)
    }

    pub fn marks(&self) -> &[MarkRead] {
        &self.uses.marks
    }

    /// The slot and the literal of each top-level term `name == "literal"`.
    pub fn pins(&self) -> impl Iterator<Item = (usize, &str)> {
        self.terms.iter().filter_map(|term| match term {
            Test::TextIs { slot, text } => Some((*slot, text.as_str())),
            _ => None,
        })
    }

    /// The only values that a top-level term (`==`, `in` a literal list, or an `||` of those) lets a string have.
    pub fn confines(&self, slot: usize) -> Option<Vec<&str>> {
        self.terms.iter().filter_map(|term| term.confines(slot)).reduce(|mut allowed, also| {
            allowed.retain(|value| also.contains(value));
            allowed
        })
    }

    /// Each top-level term with its result and the values that it reads.
    pub fn explain(&self, env: &dyn Env) -> Vec<Term> {
        let evaluation = Evaluation::new(env);
        let explain = |(term, range): (&Test, &Range<usize>)| {
            let names = self.uses.names.iter().filter(|read| range.contains(&read.range.start));
            let names = names.map(|read| (read.name.clone(), env.get(read.slot).unwrap_or(read.ty.zero()).clone()));
            let marks = self.uses.marks.iter().filter(|mark| range.contains(&mark.range.start));
            let marks = marks.filter_map(|mark| Some((format!("mark {}", mark.name), env.mark(&mark.name)?.clone())));
            let front = self.uses.front.iter().filter(|(_, at)| range.contains(&at.start));
            let front = front.filter_map(|(key, _)| Some((format!("front.{key}"), env.front(key)?.into_owned())));
            let mut values: Vec<(String, Value)> = Vec::new();
            for (name, value) in names.chain(marks).chain(front) {
                if values.iter().all(|(seen, _)| *seen != name) {
                    values.push((name, value));
                }
            }
            let text = one_line(&self.text()[range.clone()]);
            Term { text, result: evaluation.test(term, None), values }
        };
        self.terms.iter().zip(&self.ranges).map(explain).collect()
    }

    /// Why it does not hold: the first false term, else the first that failed. `None` when it holds.
    pub fn miss(&self, env: &dyn Env) -> Option<Term> {
        self.explain(env).into_iter().filter(|term| term.result != Ok(true)).min_by_key(|term| term.result.is_err())
    }
}

fn one_line(text: &str) -> String {
    text.trim().lines().map(str::trim).collect::<Vec<_>>().join(" ")
}

/// A term of a predicate's top-level `&&`, explained.
#[derive(Debug, Clone, PartialEq)]
pub struct Term {
    pub text: String,
    pub result: Result<bool, EvalError>,
    pub values: Vec<(String, Value)>,
}

/// `` `pr.state == "OPEN"` is false (pr.state is "MERGED") ``
impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.result {
            Ok(result) => write!(f, "`{}` is {result}", self.text)?,
            Err(error) => write!(f, "`{}` failed: {error}", self.text)?,
        }
        let values = self.values.iter().filter(|(name, _)| *name != self.text);
        let values: Vec<_> = values.map(|(name, value)| format!("{name} is {value}")).collect();
        if values.is_empty() { Ok(()) } else { write!(f, " ({})", values.join(", ")) }
    }
}
