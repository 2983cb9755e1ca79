//! What the operators and conversions do to values. Checking folds constants with the same functions.

use std::borrow::Cow;
use std::cmp::Ordering;

use jiff::{SignedDuration, Timestamp};
use regex::{Regex, RegexBuilder};

use super::tree::{Binary, Comparison, Unary, Wanted};
use super::value::seconds;
use super::{EvalError, Value, ZERO_TIME};
use crate::diagnostic::regex_cause;

/// `None` when the two have no order between them.
#[inline]
pub fn order(left: &Value, right: &Value) -> Option<Ordering> {
    match (left, right) {
        (Value::Int(a), Value::Int(b)) => Some(a.cmp(b)),
        (Value::String(a), Value::String(b)) => Some(a.cmp(b)),
        (Value::Duration(a), Value::Duration(b)) => Some(a.cmp(b)),
        (Value::Timestamp(a), Value::Timestamp(b)) => Some(a.cmp(b)),
        (Value::Bool(a), Value::Bool(b)) => Some(a.cmp(b)),
        _ => fraction(left)?.partial_cmp(&fraction(right)?),
    }
}

#[inline]
pub fn compare(comparison: Comparison, left: &Value, right: &Value) -> Result<bool, EvalError> {
    if comparison.is_equality() {
        return Ok(equal(left, right)? == (comparison == Comparison::Equal));
    }
    order(left, right).map(|ordering| comparison.accepts(ordering)).ok_or_else(|| incomparable(left, right))
}

#[inline]
pub fn equal(left: &Value, right: &Value) -> Result<bool, EvalError> {
    match (left, right) {
        (Value::String(a), Value::String(b)) => Ok(a == b),
        (Value::List(a), Value::List(b)) => lists_equal(a, b),
        _ => order(left, right).map(Ordering::is_eq).ok_or_else(|| incomparable(left, right)),
    }
}

fn lists_equal(left: &[Value], right: &[Value]) -> Result<bool, EvalError> {
    left.iter().zip(right).try_fold(left.len() == right.len(), |same, (a, b)| Ok(same && equal(a, b)?))
}

#[cold]
fn incomparable(left: &Value, right: &Value) -> EvalError {
    EvalError::new(format_args!("cannot compare {left}, {}, with {right}, {}", left.kind(), right.kind()))
}

fn fraction(value: &Value) -> Option<f64> {
    match value {
        Value::Int(number) => Some(*number as f64),
        Value::Float(number) => Some(*number),
        _ => None,
    }
}

/// Reads a value with no schema as the type that its use needs. Models write `"97"` and `97%` for a number, and YAML
/// has only strings for times and durations.
pub fn coerce<'a>(value: Cow<'a, Value>, wanted: Wanted, written: &str) -> Result<Cow<'a, Value>, EvalError> {
    let read = match (wanted, &*value) {
        (Wanted::Bool, Value::Bool(_))
        | (Wanted::Number, Value::Int(_) | Value::Float(_))
        | (Wanted::String, Value::String(_))
        | (Wanted::List, Value::List(_))
        | (Wanted::Duration, Value::Duration(_))
        | (Wanted::Timestamp, Value::Timestamp(_)) => return Ok(value),
        (Wanted::Number, Value::String(text)) => {
            let digits = text.trim().trim_end_matches('%').trim_end();
            let fraction = || digits.parse().ok().filter(|number: &f64| number.is_finite()).map(Value::Float);
            digits.parse().ok().map(Value::Int).or_else(fraction)
        }
        (Wanted::Duration, Value::String(_)) => unary(Unary::Duration, &value).ok(),
        (Wanted::Timestamp, Value::String(_)) => unary(Unary::Timestamp, &value).ok(),
        _ => None,
    };
    read.map(Cow::Owned).ok_or_else(|| EvalError::new(format_args!("`{written}` is {value}, not a {wanted}")))
}

pub fn unary(operation: Unary, value: &Value) -> Result<Value, EvalError> {
    let refuse = |what: &str| EvalError::new(format_args!("{value} is not {what}"));
    Ok(match (operation, value) {
        (Unary::Negate, Value::Int(number)) => Value::Int(number.checked_neg().ok_or_else(overflow)?),
        (Unary::Negate, Value::Float(number)) => Value::Float(-number),
        (Unary::Negate, Value::Duration(duration)) => bounded_duration(duration.checked_neg())?,
        (Unary::Negate, _) => return Err(refuse("a number")),

        (Unary::Size, Value::String(text)) => Value::Int(text.chars().count() as i64),
        (Unary::Size, Value::List(items)) => Value::Int(items.len() as i64),
        (Unary::Size, Value::Map(fields)) => Value::Int(fields.len() as i64),
        (Unary::Size, _) => return Err(refuse("a string or a list")),

        (Unary::Int, Value::Int(number)) => Value::Int(*number),
        (Unary::Int, Value::Float(number)) if number.abs() < i64::MAX as f64 => Value::Int(*number as i64),
        (Unary::Int, Value::String(text)) => Value::Int(text.parse().map_err(|_| refuse("a whole number"))?),
        (Unary::Int, Value::Timestamp(time)) => Value::Int(time.as_second() - i64::from(time.subsec_nanosecond() < 0)),
        (Unary::Int, _) => return Err(refuse("a whole number")),

        (Unary::String, Value::String(text)) => text.into(),
        (Unary::String, Value::Duration(duration)) => seconds(*duration).into(),
        (Unary::String, Value::Timestamp(time)) => time.to_string().into(),
        (Unary::String, Value::Float(number)) => number.to_string().into(),
        (Unary::String, Value::Bool(_) | Value::Int(_)) => value.to_string().into(),
        (Unary::String, _) => return Err(refuse("a single value")),

        (Unary::Duration, Value::Duration(duration)) => Value::Duration(*duration),
        (Unary::Duration, Value::String(text)) => Value::Duration(signed_duration(text)?),
        (Unary::Duration, _) => return Err(refuse("a duration")),

        (Unary::Timestamp, Value::Timestamp(time)) => Value::Timestamp(*time),
        (Unary::Timestamp, Value::Int(second)) => bounded_time(Timestamp::from_second(*second).ok())?,
        (Unary::Timestamp, _) => {
            let time = value.as_str().and_then(|text| text.parse().ok());
            bounded_time(Some(time.ok_or_else(|| refuse("an RFC 3339 time, such as \"2030-01-31T09:00:00Z\""))?))?
        }
    })
}

fn signed_duration(text: &str) -> Result<SignedDuration, EvalError> {
    match text.strip_prefix('-') {
        _ if text == "0" => Ok(SignedDuration::ZERO),
        Some(size) => crate::duration::parse(size).map(|duration| -duration).map_err(EvalError::new),
        None => crate::duration::parse(text).map_err(EvalError::new),
    }
}

pub fn binary(operation: Binary, left: &Value, right: &Value) -> Result<Value, EvalError> {
    use Binary::{Add, Divide, Index, Multiply, Remainder, Subtract};
    use Value::{Duration, Int, Timestamp};
    let int = |result: Option<i64>| result.map(Int).ok_or_else(overflow);
    match (operation, left, right) {
        (Index, ..) => index(left, right).cloned(),
        (Divide | Remainder, _, Int(0)) => Err(EvalError::new("division by zero")),
        (Add, Int(a), Int(b)) => int(a.checked_add(*b)),
        (Subtract, Int(a), Int(b)) => int(a.checked_sub(*b)),
        (Multiply, Int(a), Int(b)) => int(a.checked_mul(*b)),
        (Divide, Int(a), Int(b)) => int(a.checked_div(*b)),
        (Remainder, Int(a), Int(b)) => int(a.checked_rem(*b)),
        (Add, Value::String(a), Value::String(b)) => Ok([a.as_str(), b].concat().into()),
        (Add, Value::List(a), Value::List(b)) => Ok(Value::List([a.as_slice(), b].concat())),
        (Add, Duration(a), Duration(b)) => bounded_duration(a.checked_add(*b)),
        (Subtract, Duration(a), Duration(b)) => bounded_duration(a.checked_sub(*b)),
        (Add, Timestamp(time), Duration(by)) | (Add, Duration(by), Timestamp(time)) => {
            bounded_time(time.checked_add(*by).ok())
        }
        (Subtract, Timestamp(time), _) | (Subtract, _, Timestamp(time)) if *time == ZERO_TIME => Err(EvalError::new(
            "overflow: a subtraction with an absent timestamp; test for it first with `> timestamp(0)`",
        )),
        (Subtract, Timestamp(time), Duration(by)) => bounded_time(time.checked_sub(*by).ok()),
        (Subtract, Timestamp(a), Timestamp(b)) => bounded_duration(Some(a.duration_since(*b))),
        _ => {
            let result = match (operation, fraction(left), fraction(right)) {
                (Add, Some(a), Some(b)) => a + b,
                (Subtract, Some(a), Some(b)) => a - b,
                (Multiply, Some(a), Some(b)) => a * b,
                (Divide, Some(a), Some(b)) => a / b,
                _ => return Err(EvalError::new(format_args!("cannot calculate with {left} and {right}"))),
            };
            if result.is_finite() { Ok(Value::Float(result)) } else { Err(overflow()) }
        }
    }
}

pub fn index<'a>(list: &'a Value, position: &Value) -> Result<&'a Value, EvalError> {
    let (Value::List(items), Value::Int(position)) = (list, position) else {
        return Err(EvalError::new(format_args!("cannot index {} with {}", list.kind(), position.kind())));
    };
    let item = usize::try_from(*position).ok().and_then(|position| items.get(position));
    item.ok_or_else(|| EvalError::new(format_args!("index {position} is outside a list of {}", items.len())))
}

fn overflow() -> EvalError {
    EvalError::new("overflow: the result is too large")
}

/// CEL's durations are nanoseconds in 64 bits.
fn bounded_duration(duration: Option<SignedDuration>) -> Result<Value, EvalError> {
    let fits = duration.filter(|duration| i64::try_from(duration.as_nanos()).is_ok());
    fits.map(Value::Duration).ok_or_else(|| EvalError::new("overflow: a duration is at most 292 years"))
}

fn bounded_time(time: Option<Timestamp>) -> Result<Value, EvalError> {
    let fits = time.filter(|time| *time >= ZERO_TIME);
    fits.map(Value::Timestamp).ok_or_else(|| EvalError::new("overflow: a timestamp is in the years 1 to 9999"))
}

pub fn pattern(text: &str) -> Result<Regex, EvalError> {
    RegexBuilder::new(text).size_limit(4 << 20).build().map_err(not_a_pattern)
}

/// Checks a pattern's syntax and builds nothing.
pub fn check_pattern(text: &str) -> Result<(), EvalError> {
    match RegexBuilder::new(text).size_limit(0).build() {
        Ok(_) | Err(regex::Error::CompiledTooBig(_)) => Ok(()),
        Err(error) => Err(not_a_pattern(error)),
    }
}

fn not_a_pattern(error: regex::Error) -> EvalError {
    EvalError::new(format_args!("not a regular expression: {}", regex_cause(&error)))
}
