//! Runs a checked template, within a bound on its time and memory.

use std::borrow::Cow;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::functions::{Function, is_true};
use super::tree::{Expr, Form, Piece, Variable};
use super::{Data, Fault, Value, layout, print};
use crate::diagnostic::Diagnostic;
use crate::predicate::{self, ZERO_TIME};

/// Every byte that a render writes, copies or compares counts towards this, and so does every step.
const ALLOWANCE: usize = 128 << 20;
const STEP: usize = 16;

pub fn render(pieces: &[Piece], source: &str, reads: &[String], data: &dyn Data) -> Result<String, Fault> {
    let tops: Vec<_> = reads.iter().map(|name| data.field(name).unwrap_or_default()).collect();
    let out = String::with_capacity(source.len() + 16);
    let mut render = Render { source, reads, tops: &tops, data, variables: Vec::new(), spent: 0, out };
    render.pieces(pieces, &Held::Missing)?;
    Ok(render.out)
}

#[derive(Clone)]
enum Held<'a> {
    Value(Cow<'a, Value>),
    /// A time after `.Local`.
    Local(Timestamp),
    /// A key that data with no schema does not have.
    Missing,
}

impl<'a> Held<'a> {
    fn owned(value: impl Into<Value>) -> Self {
        Self::Value(Cow::Owned(value.into()))
    }

    fn value(&self) -> Cow<'_, Value> {
        match self {
            Self::Value(value) => Cow::Borrowed(value),
            Self::Local(time) => Cow::Owned((*time).into()),
            Self::Missing => Cow::Owned(Value::Null),
        }
    }

    /// The bytes that a clone copies.
    fn bulk(&self) -> usize {
        if let Self::Value(Cow::Owned(value)) = self { value.bulk() } else { 0 }
    }

    fn part(self, pick: impl for<'v> FnOnce(&'v Value) -> Option<&'v Value>) -> Option<Self> {
        let Self::Value(whole) = self else { return None };
        Value::part(whole, |whole| pick(whole).ok_or(())).ok().map(Self::Value)
    }

    /// The keys and elements that `range` goes through. `None` when it has none.
    fn entries(self) -> Option<Box<dyn Iterator<Item = (Value, Self)> + 'a>> {
        let Self::Value(value) = self else {
            return matches!(self, Self::Missing).then(|| Box::new(std::iter::empty()) as _);
        };
        let numbers = (0..).map(Value::Int);
        let mut fields: Vec<(String, Self)> = match value {
            Cow::Borrowed(Value::List(items)) => {
                return Some(Box::new(numbers.zip(items.iter().map(|item| Self::Value(Cow::Borrowed(item))))));
            }
            Cow::Owned(Value::List(items)) => return Some(Box::new(numbers.zip(items.into_iter().map(Self::owned)))),
            value => match &*value {
                Value::Int(count) => return Some(Box::new(numbers.zip((0..*count).map(Self::owned)))),
                Value::Null => Vec::new(),
                Value::Map(fields) => {
                    fields.iter().map(|(key, item)| (key.clone(), Self::owned(item.clone()))).collect()
                }
                _ => return None,
            },
        };
        fields.sort_by(|(a, _), (b, _)| a.cmp(b));
        Some(Box::new(fields.into_iter().map(|(key, item)| (key.into(), item))))
    }
}

#[derive(PartialEq)]
enum Flow {
    Next,
    Break,
    Continue,
}

struct Render<'a> {
    source: &'a str,
    reads: &'a [String],
    tops: &'a [Cow<'a, Value>],
    data: &'a dyn Data,
    variables: Vec<Held<'a>>,
    spent: usize,
    out: String,
}

impl<'a> Render<'a> {
    fn spend(&mut self, bytes: usize, at: &Expr) -> Result<(), Fault> {
        self.spent = self.spent.saturating_add(bytes).saturating_add(STEP);
        if self.spent.saturating_add(self.out.len()) <= ALLOWANCE {
            return Ok(());
        }
        Err(Fault::say(format!("this template writes or goes through more than {} MiB", ALLOWANCE >> 20), &at.range))
    }

    fn set(&mut self, variable: Option<Variable>, value: &Held<'a>) {
        if let Some(variable) = variable {
            if variable >= self.variables.len() {
                self.variables.resize(variable + 1, Held::Missing);
            }
            self.variables[variable] = value.clone();
        }
    }

    fn pieces(&mut self, pieces: &'a [Piece], dot: &Held<'a>) -> Result<Flow, Fault> {
        for piece in pieces {
            let mut flow = Flow::Next;
            match piece {
                Piece::Text(range) => self.out.push_str(&self.source[range.clone()]),
                Piece::Print(expr) => match self.present(expr, dot)? {
                    Held::Local(time) => {
                        self.out += &layout::format(&time.to_zoned_datetime(self.data.zone()), layout::DEFAULT)
                    }
                    held => print::write(&mut self.out, &held.value()),
                },
                Piece::Set(variable, expr) => {
                    let value = self.value(expr, dot)?;
                    self.set(Some(*variable), &value);
                }
                Piece::Branch(arms, otherwise) => {
                    let (mut body, mut moved) = (otherwise, None);
                    for arm in arms {
                        let value = self.value(&arm.condition, dot)?;
                        self.set(arm.variable, &value);
                        if is_true(&value.value()) {
                            (body, moved) = (&arm.body, arm.moves_dot.then_some(value));
                            break;
                        }
                    }
                    flow = self.pieces(body, moved.as_ref().unwrap_or(dot))?;
                }
                Piece::Range { over, key, item, body, otherwise } => {
                    if !self.range(over, (*key, *item), body, dot)? {
                        flow = self.pieces(otherwise, dot)?;
                    }
                }
                Piece::Break => flow = Flow::Break,
                Piece::Continue => flow = Flow::Continue,
            }
            if flow != Flow::Next {
                return Ok(flow);
            }
        }
        Ok(Flow::Next)
    }

    /// Whether there was anything to go through.
    fn range(
        &mut self,
        over: &'a Expr,
        (key, item): (Option<Variable>, Option<Variable>),
        body: &'a [Piece],
        dot: &Held<'a>,
    ) -> Result<bool, Fault> {
        let whole = self.value(over, dot)?;
        let kind = whole.value().kind();
        if let map @ Value::Map(_) = &*whole.value() {
            self.spend(map.bulk(), over)?;
        }
        let entries =
            whole.entries().ok_or_else(|| Fault::say(format!("`range` cannot go through {kind}"), &over.range))?;
        let mut any = false;
        for (name, element) in entries {
            any = true;
            self.spend(0, over)?;
            self.set(key, &Held::owned(name));
            self.set(item, &element);
            if self.pieces(body, &element)? == Flow::Break {
                break;
            }
        }
        Ok(any)
    }

    /// A value that is about to become text. Printing nothing for a missing one would hide the mistake.
    fn present(&mut self, expr: &'a Expr, dot: &Held<'a>) -> Result<Held<'a>, Fault> {
        let held = self.value(expr, dot)?;
        if let Held::Missing = held {
            let written = &self.source[expr.range.clone()];
            let help = format!("give a default with `or {written} \"none\"`, or test for it with `with`");
            return Err(Fault::new(Diagnostic::new(format!("`{written}` has no value")).help(help), &expr.range));
        }
        self.spend(held.value().bulk(), expr).map(|()| held)
    }

    fn value(&mut self, expr: &'a Expr, dot: &Held<'a>) -> Result<Held<'a>, Fault> {
        let held = match &expr.form {
            Form::Literal(value) => Held::Value(Cow::Borrowed(value)),
            Form::Dot => dot.clone(),
            Form::Root => Held::owned(Value::map(self.reads.iter().zip(self.tops.iter().map(|top| Value::clone(top))))),
            Form::Top(index) => Held::Value(Cow::Borrowed(&self.tops[*index])),
            Form::Variable(variable) => self.variables.get(*variable).cloned().unwrap_or(Held::Missing),
            Form::Field { name, declared } => field(self.value(&expr.operands[0], dot)?, name, *declared),
            Form::Call(function) => self.call(*function, expr, dot)?,
        };
        self.spend(held.bulk(), expr).map(|()| held)
    }

    fn call(&mut self, function: Function, call: &'a Expr, dot: &Held<'a>) -> Result<Held<'a>, Fault> {
        match (function, call.operands.as_slice()) {
            (Function::And | Function::Or, [leading @ .., last]) => {
                for operand in leading {
                    let held = self.value(operand, dot)?;
                    if is_true(&held.value()) == (function == Function::Or) {
                        return Ok(held);
                    }
                }
                self.value(last, dot)
            }
            (Function::Index, [whole, keys @ ..]) => keys.iter().try_fold(self.value(whole, dot)?, |whole, key| {
                index(whole, &self.value(key, dot)?.value()).map_err(|message| Fault::say(message, &key.range))
            }),
            (Function::Format, [time, layout]) => {
                let (held, layout) = (self.present(time, dot)?, self.present(layout, dot)?);
                let zone = if let Held::Local(_) = held { self.data.zone() } else { TimeZone::UTC };
                match (moment(&held.value()), layout.value().as_str()) {
                    (Some(time), Some(layout)) => {
                        Ok(Held::owned(layout::format(&time.to_zoned_datetime(zone), layout)))
                    }
                    _ => Err(Fault::say("`.Format` needs a time and a layout", &call.range)),
                }
            }
            (_, operands) => {
                let prints = matches!(function, Function::Print | Function::Printf | Function::Println);
                let argument = |operand| if prints { self.present(operand, dot) } else { self.value(operand, dot) };
                let held = operands.iter().map(argument).collect::<Result<Vec<_>, _>>()?;
                let values: Vec<_> = held.iter().map(Held::value).collect();
                let values: Vec<&Value> = values.iter().map(AsRef::as_ref).collect();
                self.spend(function.cost(&values), call)?;
                function.apply(&values).map(Held::owned).map_err(|message| Fault::say(message, &call.range))
            }
        }
    }
}

/// An absent time is the zero time, and data with no schema writes one as a string.
fn moment(value: &Value) -> Option<Timestamp> {
    match value {
        Value::Timestamp(time) => Some(*time),
        Value::Null => Some(ZERO_TIME),
        _ => value.as_str()?.parse().ok(),
    }
}

fn field<'a>(owner: Held<'a>, name: &str, declared: bool) -> Held<'a> {
    let time = || moment(&owner.value()).filter(|_| !matches!(owner, Held::Missing));
    let method = match name {
        "Local" => time().map(Held::Local),
        "UTC" => time().map(Held::owned),
        "IsZero" => time().map(|time| Held::owned(time == ZERO_TIME)),
        _ => None,
    };
    let found = method.or_else(|| owner.part(|owner| owner.field(name)));
    found.unwrap_or(if declared { Held::owned(Value::Null) } else { Held::Missing })
}

fn index<'a>(whole: Held<'a>, key: &Value) -> Result<Held<'a>, String> {
    match (whole, key) {
        (whole, Value::String(name)) => Ok(field(whole, name, false)),
        (Held::Value(list), _) => {
            Value::part(list, |list| predicate::index(list, key)).map(Held::Value).map_err(|error| error.to_string())
        }
        _ => Ok(Held::Missing),
    }
}
