//! Measures front matter against the bar: `status`, `completion`, `coverage` and `blocking_gaps`.

use serde_json::Value;

use super::{Entry, FrontMatter, same_key, same_word};

const FINISHED: [&str; 4] = ["complete", "completed", "done", "success"];
const UNFINISHED: [&str; 2] = ["skeleton", "partial"];

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Grade {
    /// From 0 to 100.
    pub rate: f64,
    /// What a person must settle first.
    pub gaps: Vec<String>,
    /// All else that keeps it under the bar, in words for the agent.
    pub shortfalls: Vec<String>,
}

impl Grade {
    pub fn meets(&self) -> bool {
        self.gaps.is_empty() && self.shortfalls.is_empty()
    }
}

impl FrontMatter {
    /// An error names the line and the cause of a value that cannot be read.
    pub fn grade(&self, threshold: f64) -> Result<Grade, String> {
        let mut shortfalls = Vec::new();
        let status = self.entry("status").map(status).transpose()?;
        let finished = status.is_some_and(|word| FINISHED.contains(&word));
        if let Some(word) = status.filter(|_| !finished) {
            shortfalls.push(format!("`status` is `{word}`, not `complete`"));
        }
        let mut lowest: Option<f64> = None;
        for entry in ["completion", "coverage"].into_iter().filter_map(|key| self.entry(key)) {
            let number = entry.value.as_f64().filter(|number| (0.0..=100.0).contains(number));
            let number = number.ok_or_else(|| unreadable(entry, "a number from 0 to 100"))?;
            if number < threshold {
                shortfalls.push(format!("`{}` is {number}, below {threshold}", entry.key));
            }
            lowest = Some(lowest.map_or(number, |lowest| lowest.min(number)));
        }
        if status.is_none() && lowest.is_none() {
            shortfalls.push("it does not open with front matter that has `status` or `completion`".into());
        }
        let rate = match lowest {
            _ if status == Some("skeleton") => 0.0,
            Some(lowest) => lowest,
            None if finished => 100.0,
            None => 0.0,
        };
        Ok(Grade { rate, gaps: self.entry("blocking_gaps").map_or(Ok(Vec::new()), gaps)?, shortfalls })
    }
}

fn status(entry: &Entry) -> Result<&'static str, String> {
    let word = FINISHED.into_iter().chain(UNFINISHED).find(|word| entry.value == *word);
    word.ok_or_else(|| unreadable(entry, "`skeleton`, `partial` or `complete`"))
}

fn gaps(entry: &Entry) -> Result<Vec<String>, String> {
    match &entry.value {
        Value::Array(gaps) => Ok(gaps.iter().map(sentence).collect()),
        Value::Number(count) if count.is_u64() => Ok(vec![format!("{count} that the file does not list")]),
        _ => Err(unreadable(entry, "a list, or `[]`")),
    }
}

/// A sentence with a colon in it is a mapping to YAML; this gives it back.
fn sentence(gap: &Value) -> String {
    match gap {
        Value::String(text) => text.clone(),
        Value::Object(map) => {
            map.iter().map(|(key, value)| format!("{key}: {}", sentence(value))).collect::<Vec<_>>().join("; ")
        }
        other => other.to_string(),
    }
}

fn unreadable(entry: &Entry, wanted: &str) -> String {
    format!("line {}: `{}` must be {wanted}, not {:.80}", entry.line, entry.key, entry.value.to_string())
}

/// Gives the contract's values one spelling, so that the verdict and a predicate over the same key cannot differ.
pub(super) fn tidy(Entry { key, value, .. }: &mut Entry) {
    if same_key(key, "completion") || same_key(key, "coverage") {
        let written = value.as_str().and_then(|text| text.trim().trim_end_matches('%').trim_end().parse().ok());
        if let Some(number) = written.or(value.as_f64()).filter(|number: &f64| (0.0..=100.0).contains(number)) {
            *value = if number.fract() == 0.0 { (number as i64).into() } else { number.into() };
        }
    } else if same_key(key, "blocking_gaps") {
        match value {
            Value::Array(gaps) => gaps.retain(|gap| !is_nothing(gap)),
            _ if is_nothing(value) => *value = Value::Array(Vec::new()),
            Value::String(_) | Value::Object(_) => *value = Value::Array(vec![value.take()]),
            _ => {}
        }
    } else if key.to_ascii_lowercase().ends_with("status") {
        let mut words = FINISHED.into_iter().chain(UNFINISHED).chain(["stub"]);
        if let Some(word) = value.as_str().and_then(|text| words.find(|word| same_word(text, word))) {
            *value = word.into();
        }
    }
}

fn is_nothing(gap: &Value) -> bool {
    match gap {
        Value::String(text) => ["", "none", "0", "[]"].iter().any(|word| text.trim().eq_ignore_ascii_case(word)),
        Value::Object(map) => map.is_empty(),
        other => other.is_null() || other.as_f64() == Some(0.0),
    }
}
