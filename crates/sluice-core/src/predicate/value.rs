//! The values that predicates and templates read, and their JSON form.

use std::borrow::Cow;
use std::fmt;

use jiff::{SignedDuration, Timestamp};
use serde::{Serialize, Serializer};

/// What an absent timestamp reads as: the first moment of year 1, so that "never" is long ago.
pub const ZERO_TIME: Timestamp = Timestamp::constant(-62_135_596_800, 0);

/// The type of a declared name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Type {
    Bool,
    Int,
    String,
    /// A list of strings.
    List,
    Duration,
    Timestamp,
    /// Has no schema, like front matter: it takes its type from what it is compared with, and may have fields.
    Open,
}

impl Type {
    /// What an absent value of this type reads as.
    pub fn zero(self) -> &'static Value {
        static STRING: Value = Value::String(String::new());
        static LIST: Value = Value::List(Vec::new());
        match self {
            Self::Bool => &Value::Bool(false),
            Self::Int => &Value::Int(0),
            Self::String => &STRING,
            Self::List => &LIST,
            Self::Duration => &Value::Duration(SignedDuration::ZERO),
            Self::Timestamp => &Value::Timestamp(ZERO_TIME),
            Self::Open => &Value::Null,
        }
    }
}

/// `Null`, `Float` and `Map` come only from data with no schema, and from a template's records.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    String(String),
    List(Vec<Value>),
    Map(Vec<(String, Value)>),
    Duration(SignedDuration),
    Timestamp(Timestamp),
}

impl Value {
    /// A map from its fields: `Value::map([("Key", key.into()), ("Name", name.into())])`.
    pub fn map<K: Into<String>>(fields: impl IntoIterator<Item = (K, Value)>) -> Self {
        Self::Map(fields.into_iter().map(|(key, value)| (key.into(), value)).collect())
    }

    pub fn field(&self, name: &str) -> Option<&Value> {
        let Self::Map(fields) = self else { return None };
        fields.iter().find(|(key, _)| key == name).map(|(_, value)| value)
    }

    /// An element or field of a value, borrowed if the whole is.
    pub(crate) fn part<'a, E>(
        whole: Cow<'a, Self>,
        pick: impl for<'v> FnOnce(&'v Self) -> Result<&'v Self, E>,
    ) -> Result<Cow<'a, Self>, E> {
        match whole {
            Cow::Borrowed(whole) => pick(whole).map(Cow::Borrowed),
            Cow::Owned(whole) => pick(&whole).cloned().map(Cow::Owned),
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    /// Whether it is its type's zero: false, 0, empty, or the zero time.
    pub fn is_zero(&self) -> bool {
        match self {
            Self::Null => true,
            Self::Bool(value) => !value,
            Self::Int(number) => *number == 0,
            Self::Float(number) => *number == 0.0,
            Self::String(text) => text.is_empty(),
            Self::List(items) => items.is_empty(),
            Self::Map(fields) => fields.is_empty(),
            Self::Duration(duration) => duration.is_zero(),
            Self::Timestamp(time) => *time == ZERO_TIME,
        }
    }

    /// The bytes that a copy of it takes, which is what bounds the memory of an evaluation or a render.
    pub(crate) fn bulk(&self) -> usize {
        let nested = |value: &Self| size_of::<Self>() + value.bulk();
        match self {
            Self::String(text) => text.len(),
            Self::List(items) => items.iter().map(nested).sum(),
            Self::Map(fields) => fields.iter().map(|(key, value)| key.len() + nested(value)).sum(),
            _ => 0,
        }
    }

    /// Its type, for a message.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "a bool",
            Self::Int(_) => "an int",
            Self::Float(_) => "a fraction",
            Self::String(_) => "a string",
            Self::List(_) => "a list",
            Self::Map(_) => "a map",
            Self::Duration(_) => "a duration",
            Self::Timestamp(_) => "a timestamp",
        }
    }
}

/// A duration as CEL writes it: `90s`, `0.25s`.
pub(super) fn seconds(duration: SignedDuration) -> String {
    let sign = if duration.is_negative() { "-" } else { "" };
    let digits = format!("{}.{:09}", duration.as_secs().unsigned_abs(), duration.subsec_nanos().unsigned_abs());
    format!("{sign}{}s", digits.trim_end_matches('0').trim_end_matches('.'))
}

/// A duration is a string of seconds (`"90s"`) and a timestamp is RFC 3339, as `string()` gives them.
impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Bool(value) => serializer.serialize_bool(*value),
            Self::Int(number) => serializer.serialize_i64(*number),
            Self::Float(number) => serializer.serialize_f64(*number),
            Self::String(text) => serializer.serialize_str(text),
            Self::List(items) => serializer.collect_seq(items),
            Self::Map(fields) => serializer.collect_map(fields.iter().map(|(key, value)| (key, value))),
            Self::Duration(duration) => serializer.serialize_str(&seconds(*duration)),
            Self::Timestamp(time) => serializer.collect_str(time),
        }
    }
}

/// A short form for a message: long values are cut, and control characters escaped.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const LONGEST: usize = 120;
        match self {
            Self::Duration(duration) => f.write_str(&crate::duration::display(*duration)),
            Self::Timestamp(_) if self.is_zero() => f.write_str("absent"),
            Self::Timestamp(time) => write!(f, "{time:.0}"),
            _ => {
                let json = serde_json::to_string(self).map_err(|_| fmt::Error)?;
                let shown = &json[..json.floor_char_boundary(LONGEST)];
                write!(f, "{shown}{}", if shown.len() < json.len() { "…" } else { "" })
            }
        }
    }
}

macro_rules! value_from {
    ($($source:ty => $variant:ident),*) => {$(
        impl From<$source> for Value {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

value_from!(bool => Bool, i64 => Int, f64 => Float, String => String, &String => String, &str => String);
value_from!(SignedDuration => Duration, Timestamp => Timestamp);

/// Collects a list.
impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Self {
        items.into_iter().collect()
    }
}

impl From<&serde_json::Value> for Value {
    fn from(json: &serde_json::Value) -> Self {
        use serde_json::Value as Json;
        match json {
            Json::Null => Self::Null,
            Json::Bool(value) => Self::Bool(*value),
            Json::Number(n) => n.as_i64().map(Self::Int).or(n.as_f64().map(Self::Float)).unwrap_or_default(),
            Json::String(text) => text.into(),
            Json::Array(items) => items.iter().collect(),
            Json::Object(fields) => Self::map(fields.iter().map(|(key, value)| (key, value.into()))),
        }
    }
}
