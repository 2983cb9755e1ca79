//! Runs a checked tree. Names and constants are borrowed, so a usual predicate allocates nothing.

use std::borrow::Cow;
use std::cell::Cell;

use super::operations::{binary, coerce, compare, equal, index, order, pattern, unary};
use super::tree::{Binary, Node, Quantifier, Search, Test};
use super::{Env, EvalError, Value};

/// Nested macros multiply work, so an evaluation has this many steps: about a tenth of a second.
const ALLOWANCE: usize = 20_000_000;
const COMPILING_A_PATTERN: usize = 100_000;
const LOOKING_FOR_A_FILE: usize = 200;

pub struct Evaluation<'a> {
    env: &'a dyn Env,
    spent: Cell<usize>,
}

/// The variables of the macros being run, innermost first.
pub struct Local<'a> {
    value: &'a Value,
    outer: Locals<'a>,
}

type Locals<'a> = Option<&'a Local<'a>>;

impl<'e> Evaluation<'e> {
    pub fn new(env: &'e dyn Env) -> Self {
        Self { env, spent: Cell::new(0) }
    }

    fn spend(&self, steps: usize) -> Result<(), EvalError> {
        self.spent.set(self.spent.get().saturating_add(steps));
        if self.spent.get() <= ALLOWANCE {
            return Ok(());
        }
        Err(EvalError::new(format_args!("the predicate takes more than {ALLOWANCE} steps")))
    }

    /// `&&` or `||`: an operand with the `decisive` value settles it, whatever errors the others have.
    pub fn junction(&self, tests: &[Test], decisive: bool, locals: Locals) -> Result<bool, EvalError> {
        let mut failure = None;
        for test in tests {
            match self.test(test, locals) {
                Ok(result) if result == decisive => return Ok(decisive),
                Ok(_) => {}
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        failure.map_or(Ok(!decisive), Err)
    }

    pub fn test(&self, test: &Test, locals: Locals) -> Result<bool, EvalError> {
        match test {
            Test::Flag(slot) => Ok(matches!(self.env.get(*slot), Some(Value::Bool(true)))),
            Test::TextIs { slot, text } => Ok(self.env.get(*slot).and_then(Value::as_str).unwrap_or_default() == text),
            Test::Value(node) => Ok(matches!(*self.value(node, locals)?, Value::Bool(true))),
            Test::Not(test) => Ok(!self.test(test, locals)?),
            Test::All(tests) => self.junction(tests, false, locals),
            Test::Any(tests) => self.junction(tests, true, locals),
            Test::Compare(comparison, left, right) => self.both(left, right, locals, |left, right| {
                self.spend(weight(left))?;
                compare(*comparison, left, right)
            }),
            Test::In(item, list) => self.both(item, list, locals, |item, list| self.contains(elements(list), item)),
            Test::Search(search, text, part) => {
                self.both(text, part, locals, |text, part| self.search(*search, string(text), string(part)))
            }
            Test::Matches(text, pattern) => self.with(text, locals, |text| {
                self.spend(string(text).len())?;
                Ok(pattern.is_match(string(text)))
            }),
            Test::Macro { quantifier, list, body, cost } => {
                self.with(list, locals, |list| self.quantify(*quantifier, elements(list), body, *cost, locals))
            }
            Test::Handled(mark, fact) => self.with(fact, locals, |fact| Ok(is_handled(fact, self.env.mark(mark)))),
            Test::HasFront(key) => Ok(self.front(key)?.is_some()),
            Test::HasField(map, key) => self.with(map, locals, |map| Ok(map.field(key).is_some())),
            Test::Exists(path) => self.with(path, locals, |path| {
                self.spend(LOOKING_FOR_A_FILE)?;
                Ok(self.env.exists(string(path)))
            }),
        }
    }

    /// Lends a node's value to `then`, without the detour through a `Cow` where it is already stored.
    #[inline]
    fn with<T>(
        &self,
        node: &Node,
        locals: Locals,
        then: impl FnOnce(&Value) -> Result<T, EvalError>,
    ) -> Result<T, EvalError> {
        let computed;
        then(match node {
            Node::Constant(value) => value,
            Node::Slot { slot, zero } => self.env.get(*slot).unwrap_or(zero),
            _ => {
                computed = self.value(node, locals)?;
                &computed
            }
        })
    }

    #[inline]
    fn both<T>(
        &self,
        left: &Node,
        right: &Node,
        locals: Locals,
        then: impl FnOnce(&Value, &Value) -> Result<T, EvalError>,
    ) -> Result<T, EvalError> {
        self.with(left, locals, |left| self.with(right, locals, |right| then(left, right)))
    }

    pub fn value<'a>(&'a self, node: &'a Node, locals: Locals<'a>) -> Result<Cow<'a, Value>, EvalError> {
        match node {
            Node::Constant(value) => Ok(Cow::Borrowed(value)),
            Node::Slot { slot, zero } => Ok(Cow::Borrowed(self.env.get(*slot).unwrap_or(zero))),
            Node::Deadline { slot, name } => {
                let present = self.env.get(*slot).filter(|time| !time.is_zero()).map(Cow::Borrowed);
                present.ok_or_else(|| {
                    EvalError::new(format_args!("`{name}` is absent; test for it first with `{name} > timestamp(0)`"))
                })
            }
            Node::Local(depth) => {
                let local = std::iter::successors(locals, |local| local.outer).nth(*depth);
                Ok(Cow::Borrowed(local.map_or(&Value::Null, |local| local.value)))
            }
            Node::Front(key) => self.front(key)?.ok_or_else(|| {
                EvalError::new(format_args!("the front matter has no `{key}`; test for it with `has(front.{key})`"))
            }),
            Node::Field(map, key) => Value::part(self.value(map, locals)?, |map| {
                map.field(key).ok_or_else(|| EvalError::new(format_args!("{map} has no field `{key}`")))
            }),
            Node::Expect { wanted, value, written } => coerce(self.value(value, locals)?, *wanted, written),
            Node::List(nodes) => {
                let item = |node| self.with(node, locals, |item| self.spend(item.bulk()).map(|()| item.clone()));
                nodes.iter().map(item).collect::<Result<Value, _>>().map(Cow::Owned)
            }
            Node::Test(test) => Ok(Cow::Owned(Value::Bool(self.test(test, locals)?))),
            Node::Choice(choice) => {
                let (condition, yes, no) = &**choice;
                self.value(if self.test(condition, locals)? { yes } else { no }, locals)
            }
            Node::Unary(operation, operand) => self.with(operand, locals, |operand| {
                self.spend(string(operand).len() / 8)?;
                unary(*operation, operand).map(Cow::Owned)
            }),
            Node::Binary(Binary::Index, operands) => {
                let position = self.value(&operands.1, locals)?;
                Value::part(self.value(&operands.0, locals)?, |list| index(list, &position))
            }
            Node::Binary(operation, operands) => self.both(&operands.0, &operands.1, locals, |left, right| {
                self.spend(left.bulk() + right.bulk())?;
                binary(*operation, left, right).map(Cow::Owned)
            }),
        }
    }

    /// Each reading may be a new copy, so none is made once the allowance is spent.
    fn front(&self, key: &str) -> Result<Option<Cow<'e, Value>>, EvalError> {
        self.spend(0)?;
        let value = self.env.front(key);
        self.spend(value.as_deref().map_or(0, weight)).map(|()| value)
    }

    fn contains(&self, items: &[Value], wanted: &Value) -> Result<bool, EvalError> {
        self.spend(items.len().saturating_mul(1 + weight(wanted)))?;
        let mut failure = None;
        for item in items {
            match equal(wanted, item) {
                Ok(true) => return Ok(true),
                Ok(false) => {}
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        failure.map_or(Ok(false), Err)
    }

    fn search(&self, search: Search, text: &str, part: &str) -> Result<bool, EvalError> {
        self.spend(text.len() / 8)?;
        Ok(match search {
            Search::Contains => text.contains(part),
            Search::StartsWith => text.starts_with(part),
            Search::EndsWith => text.ends_with(part),
            Search::Matches => {
                self.spend(COMPILING_A_PATTERN + text.len())?;
                pattern(part)?.is_match(text)
            }
        })
    }

    fn quantify(
        &self,
        quantifier: Quantifier,
        items: &[Value],
        body: &Test,
        cost: usize,
        outer: Locals,
    ) -> Result<bool, EvalError> {
        let (mut hits, mut failure) = (0, None);
        for value in items {
            self.spend(cost)?;
            match (quantifier, self.test(body, Some(&Local { value, outer }))) {
                (Quantifier::All, Ok(false)) => return Ok(false),
                (Quantifier::Exists, Ok(true)) => return Ok(true),
                (_, Ok(hit)) => hits += usize::from(hit),
                (_, Err(error)) => failure = failure.or(Some(error)),
            }
        }
        failure.map_or(Ok(quantifier == Quantifier::All || hits == 1), Err)
    }
}

/// A string is a version, handled by the same value. A time or an int is a watermark, handled up to the stored one.
fn is_handled(fact: &Value, mark: Option<&Value>) -> bool {
    let covers = |mark: &Value| match fact {
        Value::String(_) => fact == mark,
        _ => order(fact, mark).is_some_and(|ordering| ordering.is_le()),
    };
    fact.is_zero() || mark.is_some_and(covers)
}

// Checking has made sure of these types.
fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn elements(value: &Value) -> &[Value] {
    if let Value::List(items) = value { items } else { &[] }
}

/// The steps that it takes to look through a value.
fn weight(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len() / 64,
        Value::List(items) => items.iter().map(|item| 1 + weight(item)).sum(),
        Value::Map(fields) => fields.iter().map(|(_, value)| 1 + weight(value)).sum(),
        _ => 0,
    }
}
