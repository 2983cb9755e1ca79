//! What a unit has already had handled. A mark outlives the run that left it, and `handled()` reads it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::predicate::Value;

/// A fact's value in the form that a mark stores.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MarkValue {
    Version(String),
    Count(i64),
    Time(Timestamp),
}

impl MarkValue {
    /// `None` for an empty fact, which counts as handled without a mark.
    pub fn of(value: &Value) -> Option<Self> {
        match value {
            Value::Int(count) => Some(Self::Count(*count)),
            _ if value.is_zero() => None,
            Value::String(version) => Some(Self::Version(version.clone())),
            Value::Timestamp(time) => Some(Self::Time(*time)),
            _ => None,
        }
    }

    /// Whether it takes the place of a stored mark. A watermark never moves back.
    pub fn replaces(&self, stored: &Self) -> bool {
        match (self, stored) {
            (Self::Count(new), Self::Count(old)) => new > old,
            (Self::Time(new), Self::Time(old)) => new > old,
            _ => self != stored,
        }
    }
}

impl From<MarkValue> for Value {
    fn from(mark: MarkValue) -> Self {
        match mark {
            MarkValue::Version(version) => version.into(),
            MarkValue::Count(count) => count.into(),
            MarkValue::Time(time) => time.into(),
        }
    }
}

/// One unit's marks, by name.
#[derive(Debug, Clone, Default)]
pub struct Marks(Vec<(String, Value)>);

impl Marks {
    pub const NONE: &Self = &Self(Vec::new());

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.iter().find(|(known, _)| known == name).map(|(_, value)| value)
    }

    pub fn add(&mut self, name: String, value: MarkValue) {
        self.0.push((name, value.into()));
    }
}

impl FromIterator<(String, MarkValue)> for Marks {
    fn from_iter<I: IntoIterator<Item = (String, MarkValue)>>(marks: I) -> Self {
        Self(marks.into_iter().map(|(name, value)| (name, value.into())).collect())
    }
}
