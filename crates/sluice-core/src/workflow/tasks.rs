//! `tasks.toml`: the states a task can be in, its properties, and the verbs that move it.

use std::collections::BTreeMap;

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

use super::facts::{Fact, Vocabulary};
use super::moment::Moment;
use crate::diagnostic::Diagnostic;
use crate::duration;
use crate::predicate::Predicate;

#[derive(Debug, Clone, Default)]
pub struct Tasks {
    pub states: Vec<State>,
    pub props: Vec<Prop>,
    pub verbs: Vec<Verb>,
    /// The built-in facts and the properties'. A profile's vocabulary extends it, so the ids agree.
    pub vocabulary: Vocabulary,
}

impl Tasks {
    pub fn state(&self, name: &str) -> Option<&State> {
        self.states.iter().find(|state| state.name == name)
    }

    pub fn prop(&self, name: &str) -> Result<&Prop, Diagnostic> {
        let unknown = || Diagnostic::new(format!("tasks have no property `{name}`"));
        let found = self.props.iter().find(|prop| prop.name == name);
        found.ok_or_else(|| unknown().suggest(name, self.props.iter().map(|prop| &prop.name)))
    }

    pub fn verb(&self, name: &str) -> Result<&Verb, Diagnostic> {
        let unknown = || Diagnostic::new(format!("tasks have no verb `{name}`"));
        let found = self.verbs.iter().find(|verb| verb.name == name);
        found.ok_or_else(|| unknown().suggest(name, self.verbs.iter().map(|verb| &verb.name)))
    }
}

words! {
    /// Who runs a verb or writes a property.
    pub enum Actor { Person, Workflow, Agent, Plugin }

    pub enum Category { Inbox, Ready, Active, Waiting, Deferred, Done, Dropped }

    pub enum PropType {
        String,
        #[serde(rename = "string[]")]
        #[strum(serialize = "string[]")]
        Strings,
        Int,
        Enum,
        Date,
        Duration,
        Actor,
        #[serde(rename = "actor[]")]
        #[strum(serialize = "actor[]")]
        Actors,
    }

    /// What a verb does besides moving the task.
    pub enum Handler {
        Waiting, Schedule, Wake, Finish, Drop, Focus, Context, Area, Promise, Merge, Split, Relate, Unrelate,
    }
}

impl Category {
    pub fn is_closed(self) -> bool {
        matches!(self, Self::Done | Self::Dropped)
    }
}

#[derive(Debug, Clone)]
pub struct State {
    pub name: String,
    pub category: Category,
    pub label: String,
}

#[derive(Debug, Clone)]
pub struct Prop {
    pub name: String,
    pub kind: PropType,
    /// An enum's values.
    pub values: Vec<String>,
    pub writers: Vec<Actor>,
    /// `task.prop.<name>`
    pub fact: Fact,
    /// `task.prop_by.<name>`
    pub writer_fact: Fact,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum PropValue {
    Unset,
    Text(String),
    List(Vec<String>),
    Int(i64),
    Duration(SignedDuration),
    Date(Moment),
}

impl Prop {
    /// A value as `task.set` and the command line write it. Empty text unsets the property.
    pub fn parse(&self, text: &str) -> Result<PropValue, Diagnostic> {
        let (name, text) = (&self.name, text.trim());
        let wrong = |error: &dyn std::fmt::Display| Diagnostic::new(format!("property `{name}`: {error}"));
        match self.kind {
            _ if text.is_empty() => Ok(PropValue::Unset),
            PropType::String | PropType::Actor => Ok(PropValue::Text(text.to_owned())),
            PropType::Strings | PropType::Actors => Ok(PropValue::List(comma_separated(text))),
            PropType::Enum => match self.values.iter().find(|value| value.eq_ignore_ascii_case(text)) {
                Some(value) => Ok(PropValue::Text(value.clone())),
                None => Err(wrong(&format_args!("`{text}` is not one of its values")).suggest(text, &self.values)),
            },
            PropType::Int => {
                text.parse().map(PropValue::Int).map_err(|_| wrong(&format_args!("`{text}` is not a whole number")))
            }
            PropType::Duration => duration::parse(text).map(PropValue::Duration).map_err(|error| wrong(&error)),
            PropType::Date => text.parse().map(PropValue::Date).map_err(|error| wrong(&error)),
        }
    }
}

pub fn comma_separated(text: &str) -> Vec<String> {
    text.split(',').map(str::trim).filter(|part| !part.is_empty()).map(str::to_owned).collect()
}

#[derive(Debug, Clone)]
pub struct Verb {
    pub name: String,
    pub label: String,
    pub summary: String,
    /// Every state that it may be run from.
    pub from: Vec<String>,
    pub to: Option<String>,
    pub handler: Option<Handler>,
    /// The gate that it opens for an actor whose permission is `Gate`.
    pub gate: Option<String>,
    /// An actor that is left out may not run it.
    pub by: BTreeMap<Actor, Permission>,
}

#[derive(Debug, Clone)]
pub enum Permission {
    Always,
    /// Over the task's facts.
    When(Predicate),
    Gate,
}

/// The arguments of a verb, apart from the other task of a pair.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct VerbArguments {
    pub until: Option<Moment>,
    pub on_activity: bool,
    pub on: Vec<String>,
    pub resurface: Option<Moment>,
    /// The area, or the contexts with commas between them.
    pub set: Option<String>,
    /// Absent, the promise is cleared or none is made.
    pub by: Option<Moment>,
    /// `by` was given, and empty.
    pub clear_promise: bool,
}

impl Verb {
    /// The names of the arguments that its handler takes.
    pub fn arguments(&self) -> &'static [&'static str] {
        match self.handler {
            Some(Handler::Schedule) => &["until", "on_activity"],
            Some(Handler::Waiting) => &["on", "resurface"],
            Some(Handler::Context | Handler::Area) => &["set"],
            Some(Handler::Promise) => &["by"],
            Some(Handler::Merge | Handler::Split | Handler::Relate | Handler::Unrelate) => &["task", "each"],
            Some(Handler::Wake | Handler::Finish | Handler::Drop | Handler::Focus) | None => &[],
        }
    }

    /// Adds one argument, as a step or the command line writes it. `task` and `each` are only checked to belong.
    pub fn read_argument(&self, arguments: &mut VerbArguments, name: &str, text: &str) -> Result<(), Diagnostic> {
        if !self.arguments().contains(&name) {
            let problem = Diagnostic::new(format!("the verb `{}` takes no `{name}`", self.name));
            return Err(problem.suggest(name, self.arguments()));
        }
        let moment = || text.parse().map(Some).map_err(|error| Diagnostic::new(format!("`{name}`: {error}")));
        match name {
            "until" => arguments.until = moment()?,
            "resurface" => arguments.resurface = moment()?,
            "by" if text.trim().is_empty() => arguments.clear_promise = true,
            "by" => arguments.by = moment()?,
            "on_activity" => arguments.on_activity = flag(name, text)?,
            "on" => arguments.on = comma_separated(text),
            "set" => arguments.set = Some(text.trim().to_owned()),
            _ => {}
        }
        Ok(())
    }

    /// Refuses arguments that leave the verb with nothing to go on.
    pub fn check_complete(&self, arguments: &VerbArguments) -> Result<(), Diagnostic> {
        if self.handler == Some(Handler::Schedule) && arguments.until.is_none() && !arguments.on_activity {
            let problem = Diagnostic::new(format!("the verb `{}` needs `until` or `on_activity`", self.name));
            return Err(problem.help("without one of them the task would never come back"));
        }
        Ok(())
    }
}

/// A step's argument is text, so a yes or no is spelled out.
pub(super) fn flag(name: &str, text: &str) -> Result<bool, Diagnostic> {
    text.trim().to_ascii_lowercase().parse().map_err(|_| Diagnostic::new(format!("`{name}` is `true` or `false`")))
}
