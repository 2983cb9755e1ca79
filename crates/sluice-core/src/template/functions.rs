//! The functions that a template can call: how many arguments each takes, and what it gives.

use super::tree::Expr;
use super::{Value, print};
use crate::diagnostic::Diagnostic;
use crate::predicate::{DEEPEST, order};

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum Function {
    And,
    Or,
    Not,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    Len,
    Index,
    Print,
    Printf,
    Println,
    Join,
    Plural,
    /// The method of times. No word is spelt like this.
    #[strum(serialize = ".Format")]
    Format,
}

impl Function {
    /// What can be told from a call as it is written.
    pub fn check(self, arguments: &[Expr]) -> Result<(), Diagnostic> {
        let count = arguments.len();
        let literal = |index: usize| arguments.get(index).and_then(Expr::literal).and_then(Value::as_str);
        let (fits, usage) = match self {
            Self::Format if count != 2 => return Err(Diagnostic::new("`.Format` takes one layout, such as \"15:04\"")),
            Self::Format | Self::Print | Self::Println => return Ok(()),
            Self::And | Self::Or => (count >= 1, "A B…"),
            Self::Not | Self::Len => (count == 1, "VALUE"),
            Self::Eq => (count >= 2, "A B…"),
            Self::Ne | Self::Lt | Self::Le | Self::Gt | Self::Ge => (count == 2, "A B"),
            Self::Index => ((2..DEEPEST).contains(&count), "LIST_OR_MAP KEY…"),
            Self::Join => (count == 2, "LIST SEPARATOR"),
            Self::Printf => {
                let verbs = literal(0).map(print::count_verbs).transpose().map_err(Diagnostic::new)?;
                (verbs.map_or(count >= 1, |verbs| count == verbs + 1), "FORMAT VALUE…")
            }
            Self::Plural => {
                let forms = || (1..count).step_by(2).map(literal);
                let known = forms().all(|form| matches!(form, Some("zero" | "one" | "other")));
                (count % 2 == 1 && known && forms().any(|form| form == Some("other")), "N \"one\" A \"other\" B")
            }
        };
        let problem =
            || Diagnostic::new(format!("`{self}` is not called this way")).help(format!("write `{self} {usage}`"));
        if fits { Ok(()) } else { Err(problem()) }
    }

    /// The bytes that it would go through or add, to be allowed for before it does.
    pub fn cost(self, arguments: &[&Value]) -> usize {
        let length = |value: &Value| value.as_str().map_or(0, str::len);
        match (self, arguments) {
            (Self::Join, [list @ Value::List(items), separator]) => {
                items.len().saturating_mul(separator.bulk()).saturating_add(list.bulk())
            }
            (Self::Eq | Self::Ne | Self::Lt | Self::Le | Self::Gt | Self::Ge, [first, others @ ..]) => {
                others.iter().map(|other| length(other).min(length(first))).sum()
            }
            (Self::Printf, [Value::String(format), ..]) => print::padding(format),
            _ => 0,
        }
    }

    /// Those that need only their arguments' values; `render` has the others.
    pub fn apply(self, arguments: &[&Value]) -> Result<Value, String> {
        let ordered = |a: &Value, b: &Value| order(a, b).ok_or_else(|| incomparable(a, b));
        Ok(match (self, arguments) {
            (Self::Not, [value]) => (!is_true(value)).into(),
            (Self::Eq, [first, others @ ..]) => {
                others.iter().try_fold(false, |found, other| if found { Ok(true) } else { equal(first, other) })?.into()
            }
            (Self::Ne, [a, b]) => (!equal(a, b)?).into(),
            (Self::Lt, [a, b]) => ordered(a, b)?.is_lt().into(),
            (Self::Le, [a, b]) => ordered(a, b)?.is_le().into(),
            (Self::Gt, [a, b]) => ordered(a, b)?.is_gt().into(),
            (Self::Ge, [a, b]) => ordered(a, b)?.is_ge().into(),
            (Self::Len, [Value::Null]) => Value::Int(0),
            (Self::Len, [Value::String(text)]) => Value::Int(text.len() as i64),
            (Self::Len, [Value::List(items)]) => Value::Int(items.len() as i64),
            (Self::Len, [Value::Map(fields)]) => Value::Int(fields.len() as i64),
            (Self::Print, _) => print::print(arguments).into(),
            (Self::Println, _) => (print::joined(arguments.iter().copied(), " ") + "\n").into(),
            (Self::Printf, [Value::String(format), values @ ..]) => print::printf(format, values)?.into(),
            (Self::Join, [Value::Null, _]) => "".into(),
            (Self::Join, [Value::List(items), Value::String(separator)]) => print::joined(items, separator).into(),
            (Self::Plural, [Value::Int(count), forms @ ..]) => plural(*count, forms),
            (Self::Plural, [Value::Null, forms @ ..]) => plural(0, forms),
            _ => {
                let kinds: Vec<_> = arguments.iter().take(2).map(|value| value.kind()).collect();
                return Err(format!("`{self}` cannot take {}", kinds.join(" and ")));
            }
        })
    }
}

/// As in Go, a time is true even when it is zero.
pub fn is_true(value: &Value) -> bool {
    matches!(value, Value::Timestamp(_)) || !value.is_zero()
}

fn equal(a: &Value, b: &Value) -> Result<bool, String> {
    match (a, b) {
        (Value::Null, other) | (other, Value::Null) => Ok(other.is_zero()),
        _ => order(a, b).map(|ordering| ordering.is_eq()).ok_or_else(|| incomparable(a, b)),
    }
}

fn incomparable(a: &Value, b: &Value) -> String {
    format!("cannot compare {} with {}", a.kind(), b.kind())
}

fn plural(count: i64, forms: &[&Value]) -> Value {
    let form = |name| forms.chunks_exact(2).find(|pair| pair[0].as_str() == Some(name)).map(|pair| pair[1].clone());
    let special = match count {
        0 => form("zero"),
        1 | -1 => form("one"),
        _ => None,
    };
    special.or_else(|| form("other")).unwrap_or_default()
}
