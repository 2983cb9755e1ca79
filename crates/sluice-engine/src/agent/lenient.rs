//! Reads the JSON of runtimes and models, which is not always what their makers describe.

use serde_json::Value;

/// Runtimes add and drop fields from one release to the next, so a field that is missing reads as empty.
pub trait Lenient {
    fn text(&self) -> &str;
    fn count(&self) -> u64;
    fn dollars(&self) -> f64;
    fn items(&self) -> std::slice::Iter<'_, Value>;
}

impl Lenient for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    /// Capped far above any real count, so that sums of them can be stored.
    fn count(&self) -> u64 {
        (self.as_f64().unwrap_or(0.0) as u64).min(1 << 48)
    }

    fn dollars(&self) -> f64 {
        self.as_f64().unwrap_or(0.0).clamp(0.0, 1e9)
    }

    fn items(&self) -> std::slice::Iter<'_, Value> {
        self.as_array().map_or(&[][..], Vec::as_slice).iter()
    }
}

/// Models put JSON in a code fence or after a sentence, however they are asked.
pub fn json_in(answer: &str) -> Option<Value> {
    let between = |open, close| serde_json::from_str(answer.get(answer.find(open)?..=answer.rfind(close)?)?).ok();
    serde_json::from_str(answer).ok().or_else(|| between('{', '}')).or_else(|| between('[', ']'))
}
