//! New tasks from a person or an agent, one at a time or from a file, and writes to their properties.

use anyhow::Result;
use jiff::ZonedDateTime;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};
use sluice_core::diagnostic::{Diagnostic, Problems, Report, Source, Span};
use sluice_core::task::{PropValue, Task, verb};
use sluice_core::workflow::tasks::{self as rules, Actor, PropType, Tasks};
use sluice_core::workspace::check_repo;

use super::{create, find, random};
use crate::store::{Store, tasks};

const LONGEST_TITLE: usize = 1_000;
const LONGEST_NOTES: usize = 1 << 20;

/// A task to make, which is also one line of an import.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with a `title`")]
pub struct NewTask {
    #[serde(deserialize_with = "null_as_absent")]
    pub title: String,
    #[serde(default, deserialize_with = "null_as_absent")]
    pub notes: String,
    #[serde(default, deserialize_with = "null_as_absent")]
    pub repo: String,
    #[serde(default, deserialize_with = "null_as_absent")]
    pub props: Map<String, Value>,
}

fn null_as_absent<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(input: D) -> Result<T, D::Error> {
    Option::deserialize(input).map(Option::unwrap_or_default)
}

/// Who writes, when, and under which `tasks.toml`.
pub struct Writer<'a> {
    pub rules: &'a Tasks,
    pub actor: Actor,
    pub now: ZonedDateTime,
}

impl Writer<'_> {
    pub fn capture(&self, store: &mut Store, new: NewTask) -> Result<Task> {
        let task = self.build(new).map_err(Problems::from)?;
        store.write(|db| create(db, &task, task.created_at))?;
        Ok(task)
    }

    /// Makes a task of each JSON line. With a problem on any line it makes none, so the file can be fixed and given
    /// again.
    pub fn import(&self, store: &mut Store, source: &std::sync::Arc<Source>) -> Result<Vec<Task>> {
        let (report, mut made, mut start) = (Report::default(), Vec::new(), 0);
        if source.text.trim_start().starts_with('[') {
            let problem = Diagnostic::new(format!("{} is one JSON list, not a task on each line", source.path));
            return Err(Problems::from(problem.help("`jq -c '.[]'` turns the one into the other")).into());
        }
        for line in source.text.split_inclusive(['\n', '\r']).take_while(|_| !report.is_full()) {
            let range = start..start + line.trim_end().len();
            start += line.len();
            // Files that were joined each keep their byte order mark.
            let line = line.trim_start_matches('\u{feff}');
            if !line.trim().is_empty() {
                let task = parse(line).and_then(|new| self.build(new));
                made.extend(report.keep(task.map_err(|problem| problem.at(Span { source: source.clone(), range }))));
            }
        }
        let made = report.finish(made)?;
        store.write(|db| made.iter().try_for_each(|task| create(db, task, task.created_at)))?;
        Ok(made)
    }

    /// Writes one property; empty text unsets it.
    pub fn set(&self, store: &mut Store, task: &str, prop: &str, text: &str) -> Result<Task> {
        store.write(|db| {
            let mut task = find(db, task)?;
            self.write(&mut task, prop, &text.into()).map_err(Problems::from)?;
            tasks::save(db, &task)?;
            Ok(task)
        })
    }

    fn build(&self, new: NewTask) -> Result<Task, Diagnostic> {
        let now = self.now.timestamp();
        let mut task = Task::new(random(), &new.title, now);
        if task.title.is_empty() {
            return Err(Diagnostic::new("a task needs a title"));
        }
        if task.title.chars().count() > LONGEST_TITLE {
            let problem = Diagnostic::new(format!("the title is longer than the limit of {LONGEST_TITLE} characters"));
            return Err(problem.help("put the details in its notes (--brief-file)"));
        }
        if new.notes.len() > LONGEST_NOTES {
            return Err(Diagnostic::new("the task's notes are larger than the limit of 1 MiB"));
        }
        if !new.repo.is_empty() {
            check_repo(&new.repo)?;
        }
        (task.notes, task.repo, task.captured_by_user) = (new.notes, new.repo, self.actor == Actor::Person);
        task.write("kind", Some(PropValue::Text("capture".to_owned())), Actor::Plugin.into(), now);
        new.props.iter().try_for_each(|(name, value)| self.write(&mut task, name, value))?;
        Ok(task)
    }

    fn write(&self, task: &mut Task, name: &str, value: &Value) -> Result<(), Diagnostic> {
        let prop = self.rules.prop(name)?;
        let wrong = || Diagnostic::new(format!("property `{name}` is of type {}, which this value is not", prop.kind));
        let value = match value {
            Value::Null => rules::PropValue::Unset,
            Value::String(text) => prop.parse(text)?,
            Value::Number(number) => prop.parse(&number.to_string())?,
            Value::Array(_) if matches!(prop.kind, PropType::Strings | PropType::Actors) => {
                rules::PropValue::List(Vec::deserialize(value).map_err(|_| wrong())?)
            }
            Value::Array(_) | Value::Bool(_) | Value::Object(_) => return Err(wrong()),
        };
        verb::set(prop, &value, self.actor, task, &self.now)
    }
}

fn parse(line: &str) -> Result<NewTask, Diagnostic> {
    let problem = |why: &str| {
        Diagnostic::new(format!("this line is not a task: {why}")).help(
            r#"write one object a line, such as {"title": "Renew the certificate", "props": {"priority": "high"}}"#,
        )
    };
    if !line.trim_start().starts_with('{') {
        return Err(problem("it is not a JSON object"));
    }
    // The parser counts lines from this one, so its own position would mislead.
    serde_json::from_str(line).map_err(|error| problem(error.to_string().split(" at line ").next().unwrap_or_default()))
}
