//! What a `classify` step asks, when it need not ask again, and the facts in its answer.

use jiff::tz::TimeZone;
use serde_json::{Value as Json, json};

use super::facts::{Fact, Facts};
use super::step::{Classify, ClassifyPrompt};
use crate::diagnostic::Diagnostic;
use crate::digest::Digest;
use crate::fence::Fence;
use crate::predicate::Value;
use crate::task::Task;
use crate::task::item::Item;

const MOST_ITEMS: usize = 5;
const LONGEST_NOTES: usize = 2_000;
const LONGEST_CONTEXT: usize = 60_000;

/// All that a prompt can read of a task, and so all of it that is in the cache key.
#[derive(Debug, Clone, Default)]
pub struct Reading {
    id: String,
    title: String,
    notes: String,
    items: Vec<String>,
}

impl Reading {
    pub fn of(task: &Task, items: &[Item]) -> Self {
        Self {
            id: task.id.clone(),
            title: task.title.clone(),
            notes: task.notes.chars().take(LONGEST_NOTES).collect(),
            items: items.iter().take(MOST_ITEMS).map(|item| item.ask.summary.clone()).collect(),
        }
    }

    /// As a prompt that is no template gets it.
    pub fn text(&self) -> String {
        let items: String = self.items.iter().map(|item| format!("\n- {item}")).collect();
        format!("{}\n{}{items}", self.title, self.notes)
    }

    fn fenced(&self, fence: &Fence) -> Value {
        Value::map([
            ("ID", self.id.as_str().into()),
            ("Title", fence.wrap(&self.title).into()),
            ("Notes", fence.wrap(&self.notes).into()),
            ("Items", self.items.iter().map(|item| fence.wrap(item)).collect::<Vec<_>>().into()),
        ])
    }
}

/// One question about one unit.
pub struct Question<'a> {
    pub step: &'a Classify,
    pub unit: &'a str,
    /// The unit, if it is a task.
    pub own: Option<Reading>,
    pub fingerprint: &'a str,
    /// The tasks that `with` names.
    pub others: Vec<Reading>,
}

impl Question<'_> {
    pub fn key(&self) -> String {
        let tasks = self.own.iter().chain(&self.others);
        let tasks = tasks.map(|task| json!([task.id, task.title, task.notes, task.items]).to_string());
        let fingerprint = if self.own.is_some() { "" } else { self.fingerprint };
        let fixed = [self.step.digest.to_string(), self.unit.to_owned(), fingerprint.to_owned()];
        Digest::of_fields(fixed.into_iter().chain(tasks)).to_string()
    }

    /// `facts` is `.Facts`, fenced already, and `context` the unit in its own words.
    pub fn prompt(
        &self,
        workflow: &str,
        facts: Value,
        context: &str,
        fence: &Fence,
        zone: &TimeZone,
    ) -> Result<String, Diagnostic> {
        let asked = match &self.step.prompt {
            ClassifyPrompt::Plain(instructions) => {
                let context = fence.wrap(&context[..context.floor_char_boundary(LONGEST_CONTEXT)]);
                format!("{}\n\n{context}", instructions.trim_end())
            }
            ClassifyPrompt::With { template, .. } => {
                let data = Value::map([
                    ("Workflow", workflow.into()),
                    ("Unit", facts.field("unit.label").cloned().unwrap_or_default()),
                    ("Facts", facts),
                    ("Task", self.own.clone().unwrap_or_default().fenced(fence)),
                    ("Tasks", Value::List(self.others.iter().map(|task| task.fenced(fence)).collect())),
                    ("Begin", fence.begin().into()),
                    ("End", fence.end().into()),
                    ("Nonce", fence.nonce().into()),
                ]);
                template.render(&(&data, zone))?
            }
        };
        Ok(format!("{}\n\n{asked}", fence.notice()))
    }
}

/// Sets a fact from a field of an answer, unless the schema has changed its type since.
pub fn set(facts: &mut Facts, fact: Fact, zero: &Value, field: &Json) {
    let value = match (zero, field) {
        (Value::String(_), Json::String(text)) => text.as_str().into(),
        (Value::Bool(_), Json::Bool(flag)) => Value::Bool(*flag),
        // JSON Schema takes `3.0` for an integer.
        (Value::Int(_), Json::Number(number)) => {
            Value::Int(number.as_i64().unwrap_or(number.as_f64().unwrap_or(0.0) as i64))
        }
        (Value::List(_), Json::Array(entries)) => entries.iter().filter_map(Json::as_str).collect::<Vec<_>>().into(),
        _ => return,
    };
    facts.put(fact, value);
}
