//! Who may run a verb or write a property, and what that does to one task. Verbs on two tasks are in `pair`.

use jiff::civil::Time;
use jiff::{Timestamp, ZonedDateTime};

use super::{PropValue, Task, Wake};
use crate::diagnostic::{Diagnostic, quoted};
use crate::duration;
use crate::workflow::facts::{self, Facts};
use crate::workflow::moment::Moment;
use crate::workflow::tasks::{self, Actor, Handler, Permission, Prop, Tasks, Verb, VerbArguments, comma_separated};

/// A promise or a deadline that names only a day is kept by the end of that working day.
const END_OF_DAY: Time = Time::constant(18, 0, 0, 0);

/// How an actor may run a verb.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Leave {
    AtOnce,
    ThroughGate,
}

/// Decides whether an actor may run a verb on the task with these facts. The error says why not.
pub fn admit(rules: &Tasks, verb: &Verb, actor: Actor, task: &Facts) -> Result<Leave, Diagnostic> {
    let (name, state) = (&verb.name, task.read(facts::task::STATE));
    if !verb.from.iter().any(|from| from == state) {
        let problem = Diagnostic::new(format!("`{name}` does not apply to a task in `{state}`"));
        return Err(problem.help(format!("it runs from {}", quoted(&verb.from))));
    }
    let leave = match verb.by.get(&actor) {
        None => return Err(Diagnostic::new(format!("tasks.toml does not let {} run `{name}`", an(actor)))),
        Some(Permission::Always) => Leave::AtOnce,
        Some(Permission::Gate) => Leave::ThroughGate,
        Some(Permission::When(condition)) => match condition.miss(task) {
            Some(miss) => return Err(Diagnostic::new(format!("{} may not run `{name}` now: {miss}", an(actor)))),
            None => Leave::AtOnce,
        },
    };
    let open_items = task.read(facts::task::ITEMS_OPEN);
    if actor != Actor::Person && open_items > 0 && closes(rules, verb) {
        return Err(Diagnostic::new(format!("`{name}` would end a task that has open items ({open_items})")));
    }
    Ok(leave)
}

/// Carries out an admitted verb.
pub fn apply(
    rules: &Tasks,
    verb: &Verb,
    arguments: &VerbArguments,
    actor: Actor,
    task: &mut Task,
    now: &ZonedDateTime,
) -> Result<(), Diagnostic> {
    let (at, before) = (now.timestamp(), task.changed_at);
    let date = |moment: Option<Moment>, time| moment.map(|moment| resolve(moment, now, time)).transpose();
    let text = |text: &str| (!text.is_empty()).then(|| PropValue::Text(text.to_owned()));
    let set = arguments.set.as_deref().unwrap_or_default();
    if let Some(state) = &verb.to {
        task.move_to(state, closes(rules, verb), at);
    }
    match verb.handler {
        Some(Handler::Waiting) => {
            if let Some(owner) = arguments.on.first() {
                task.write("owner", text(owner), actor.into(), at);
            }
            if let Some(day) = date(arguments.resurface, Time::MIN)? {
                task.write("check_on", Some(day.into()), actor.into(), at);
            }
        }
        Some(Handler::Schedule) => {
            let (until, on_activity) = (date(arguments.until, Time::MIN)?, arguments.on_activity);
            if task.wake.is_none_or(|wake| wake.fired || (wake.until, wake.on_activity) != (until, on_activity)) {
                task.wake = Some(Wake { until, on_activity, set_at: at, fired: false });
                task.touch(at);
            }
        }
        Some(Handler::Focus) => {
            let star = if task.text("focus") == Some("on") { "off" } else { "on" };
            task.write("focus", text(star), actor.into(), at);
        }
        Some(Handler::Context) => task.write("contexts", list(comma_separated(set)), actor.into(), at),
        Some(Handler::Area) => task.write("area", text(set), actor.into(), at),
        Some(Handler::Promise) if arguments.by.is_some() || arguments.clear_promise => {
            task.write("promised", date(arguments.by, END_OF_DAY)?.map(PropValue::from), actor.into(), at);
        }
        Some(Handler::Promise | Handler::Wake | Handler::Finish | Handler::Drop)
        | Some(Handler::Merge | Handler::Split | Handler::Relate | Handler::Unrelate)
        | None => {}
    }
    task.clarified |= actor == Actor::Person && task.changed_at != before;
    Ok(())
}

/// Writes a property, if the actor is one of its writers.
pub fn set(
    prop: &Prop,
    value: &tasks::PropValue,
    actor: Actor,
    task: &mut Task,
    now: &ZonedDateTime,
) -> Result<(), Diagnostic> {
    if !prop.writers.contains(&actor) {
        let problem = Diagnostic::new(format!("{} may not write the property `{}`", an(actor), prop.name));
        return Err(problem.help(format!("its writers in tasks.toml are {}", quoted(&prop.writers))));
    }
    let time_of_day = if prop.name == "promised" { END_OF_DAY } else { Time::MIN };
    let value = match value {
        tasks::PropValue::Unset => None,
        tasks::PropValue::Text(text) => Some(PropValue::Text(text.clone())),
        tasks::PropValue::List(entries) => list(entries.clone()),
        tasks::PropValue::Int(number) => Some(PropValue::Int(*number)),
        tasks::PropValue::Duration(time) => Some(PropValue::Text(exactly(*time))),
        tasks::PropValue::Date(moment) => Some(resolve(*moment, now, time_of_day)?.into()),
    };
    task.write(&prop.name, value, actor.into(), now.timestamp());
    task.clarified |= actor == Actor::Person;
    Ok(())
}

/// Whether a task's wake has come and is not yet recorded. `activity` is the latest on its units.
pub fn wakes(wake: &Wake, activity: Option<Timestamp>, now: Timestamp) -> bool {
    let stirred = wake.on_activity && activity.is_some_and(|at| at > wake.set_at);
    !wake.fired && (stirred || wake.until.is_some_and(|until| until <= now))
}

fn closes(rules: &Tasks, verb: &Verb) -> bool {
    verb.to.as_deref().and_then(|state| rules.state(state)).is_some_and(|state| state.category.is_closed())
}

fn resolve(moment: Moment, now: &ZonedDateTime, time_of_day: Time) -> Result<Timestamp, Diagnostic> {
    moment.resolve(now, time_of_day).map_err(|error| Diagnostic::new(format!("that date is out of range: {error}")))
}

fn list(entries: Vec<String>) -> Option<PropValue> {
    (!entries.is_empty()).then_some(PropValue::List(entries))
}

/// A duration as people write it, unless that would round it.
fn exactly(time: jiff::SignedDuration) -> String {
    let short = duration::display(time);
    if duration::parse(&short) == Ok(time) { short } else { format!("{}s", time.as_secs_f64()) }
}

fn an(actor: Actor) -> String {
    format!("{} {actor}", if actor == Actor::Agent { "an" } else { "a" })
}
