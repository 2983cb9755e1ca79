//! Why a workflow has no item for a unit, in words that say what to change.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::item::{Cause, Ending, identify};
use crate::digest::Digest;
use crate::predicate::{Env, Predicate, Term};
use crate::workflow::events::Event;
use crate::workflow::manifest::Trigger;
use crate::workflow::marks::Marks;
use crate::workflow::unit::{self, Unit};
use crate::workflow::view::View;
use crate::workflow::{Profile, Workflow};
use crate::working_time::local;

/// One workflow held against one unit.
pub struct Inquiry<'a> {
    pub profile: &'a Profile,
    pub workflow: &'a Workflow,
    pub unit: &'a Unit,
    pub marks: &'a Marks,
    /// The unit's newest event of a kind in `trigger.on`.
    pub event: Option<&'a Event>,
    pub now: Timestamp,
    pub zone: &'a TimeZone,
}

/// One thing that keeps a workflow off a unit.
#[derive(Debug, Clone, Serialize)]
pub struct Miss {
    pub reason: String,
    pub help: Option<String>,
}

/// A term of the top-level `&&` of `when` or `only_when`.
#[derive(Debug, Clone, Serialize)]
pub struct Condition {
    pub text: String,
    /// Absent if it has no value, or none until an event comes.
    pub holds: Option<bool>,
    /// Its result and the values that it reads, as a sentence.
    pub account: String,
    /// `file:line` of its predicate.
    pub place: String,
}

impl Miss {
    pub fn new(reason: impl Into<String>, help: impl Into<Option<String>>) -> Self {
        Self { reason: reason.into(), help: help.into() }
    }
}

impl Inquiry<'_> {
    /// The id that an item planned now would have.
    pub fn id(&self) -> Digest {
        self.seeing(|view| identify(self.workflow, &self.unit.id, &self.cause(), view, &self.profile.vocabulary))
    }

    pub fn conditions(&self) -> Vec<Condition> {
        let of = |predicate: &Predicate| {
            let span = predicate.span();
            let place = format!("{}:{}", span.source.path, span.position().0);
            let terms = self.seeing(|view| predicate.explain(view));
            terms.into_iter().map(move |term| match self.is_premature(&term) {
                true => {
                    let account = format!("`{}` depends on the event", term.text);
                    Condition { text: term.text, holds: None, account, place: place.clone() }
                }
                false => {
                    let (account, holds) = (term.to_string(), term.result.ok());
                    Condition { text: term.text, holds, account, place: place.clone() }
                }
            })
        };
        [&self.workflow.when].into_iter().chain(&self.workflow.only_when).flat_map(of).collect()
    }

    /// Everything in the way, the most basic first. `spent` is how the key of [`Self::id`] ended, if it has.
    pub fn misses(&self, spent: Option<(Ending, Timestamp)>) -> Vec<Miss> {
        let Workflow { name, provider, enabled, trigger, .. } = self.workflow;
        if let Some((other, _)) = unit::split(&self.unit.id).filter(|(other, _)| other != provider) {
            return vec![Miss::new(format!("its `provider` is `{provider}`, and this unit's is `{other}`"), None)];
        }
        let mut misses = Vec::new();
        if !enabled {
            let help = format!("turn it on with `workflows.{name}.enabled = true` in config.toml");
            misses.push(Miss::new("it is turned off", help));
        }
        if self.unit.closed && !matches!(trigger, Trigger::Events(_)) {
            let help = "only an event plans a closed unit: name one in `trigger.on`".to_owned();
            misses.push(Miss::new(format!("the {provider} is closed"), help));
        }
        let unmet = self.unmet();
        let matches = unmet.is_empty();
        let spent = spent.filter(|_| matches).map(|(ending, at)| self.spent(ending, at));
        let untriggered = self.untriggered(matches && spent.is_none());
        misses.extend(untriggered.into_iter().chain(unmet).chain(spent));
        misses
    }

    fn unmet(&self) -> Vec<Miss> {
        let predicates = [("when", Some(&self.workflow.when)), ("only_when", self.workflow.only_when.as_ref())];
        let mut misses = Vec::new();
        for (key, predicate) in predicates.into_iter().filter_map(|(key, predicate)| Some((key, predicate?))) {
            let terms = self.seeing(|view| predicate.explain(view));
            let unmet = terms.iter().filter(|term| term.result != Ok(true) && !self.is_premature(term));
            let span = predicate.span();
            let help = format!("`{key}` is at {}:{}", span.source.path, span.position().0);
            let count = misses.len();
            misses.extend(unmet.map(|term| Miss::new(term.to_string(), None)));
            if let Some(last) = misses[count..].last_mut() {
                last.help = Some(help);
            }
        }
        misses
    }

    /// What its trigger is waiting for. `is_all` says that nothing else is in the way.
    fn untriggered(&self, is_all: bool) -> Option<Miss> {
        match (&self.workflow.trigger, self.event) {
            (Trigger::Sweep, _) => None,
            (Trigger::Schedule(schedule), _) => {
                let next = schedule.next(self.now, self.zone).map(|next| local(next, self.zone)).unwrap_or_default();
                let help = "`--at` shows the plan at another time".to_owned();
                Some(Miss::new(format!("its schedule `{}` is next due at {next}", schedule.text), help))
            }
            (Trigger::Events(trigger), None) => {
                let kinds = trigger.kinds.join("` or `");
                let help = format!("`sluice events --unit {}` shows those it has had", self.unit.id);
                Some(Miss::new(format!("it waits for the event `{kinds}`, and this unit has had none"), help))
            }
            (Trigger::Events(trigger), Some(event)) => {
                let last = format!("the last `{}`, at {},", event.kind, local(event.at, self.zone));
                match trigger.objection(self.workflow, event) {
                    Some(objection) => Some(Miss::new(format!("{last} does not count: {objection}"), None)),
                    None if is_all => {
                        let help = "an event is looked at once, by the workflows of that time and on the facts of \
                                    that time; the next one would plan it";
                        Some(Miss::new(format!("{last} is in the past"), help.to_owned()))
                    }
                    None => None,
                }
            }
        }
    }

    fn spent(&self, ending: Ending, at: Timestamp) -> Miss {
        let all = &self.profile.vocabulary;
        let names = self.workflow.key.iter().map(|fact| format!("`{}`", all[*fact].name));
        let ending = if ending == Ending::Ran { "ran" } else { "was dismissed" };
        let help = format!("it is planned again when {} changes", names.collect::<Vec<_>>().join(" or "));
        Miss::new(format!("it {ending} for this key at {}", local(at, self.zone)), help)
    }

    /// The term reads an event, and there is none to read.
    fn is_premature(&self, term: &Term) -> bool {
        let awaits_event = matches!(self.workflow.trigger, Trigger::Events(_)) && self.event.is_none();
        awaits_event && term.values.iter().any(|(name, _)| name.starts_with("trigger."))
    }

    fn cause(&self) -> Cause {
        match &self.workflow.trigger {
            Trigger::Schedule(schedule) => Cause::Firing(schedule.next(self.now, self.zone).unwrap_or(self.now)),
            Trigger::Events(_) | Trigger::Sweep => self.event.map_or(Cause::Sweep, Cause::from),
        }
    }

    fn seeing<T>(&self, look: impl FnOnce(&dyn Env) -> T) -> T {
        let around = self.cause().surroundings(self.profile, self.now);
        look(&View::new(&self.workflow.name, self.unit, &around, self.marks))
    }
}
