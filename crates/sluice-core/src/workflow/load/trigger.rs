//! Reads `[trigger]`.

use croner::parser::{CronParser, FixedTimeRule};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::diagnostic::Diagnostic;
use crate::document::{Field, Table};
use crate::workflow::events;
use crate::workflow::facts::Provider;
use crate::workflow::manifest::{EventTrigger, Schedule, Trigger};
use crate::workflow::reference::{DEFAULT_DEPTH, DEPTHS};
use crate::workflow::tasks::Tasks;

pub fn read(table: &Table, provider: Provider, tasks: &Tasks) -> Option<Trigger> {
    let (actors, depth) = (table.get("actors"), table.get("depth"));
    let Some(on) = table.get("on") else {
        for field in actors.iter().chain(&depth) {
            field.reject::<()>(Diagnostic::new(format!("`{}` goes only with `on`", field.key())));
        }
        return match table.get("schedule") {
            Some(field) => schedule(field.str()?).map_or_else(|problem| field.reject(problem), Some),
            None => Some(Trigger::Sweep),
        };
    };
    if let Some(schedule) = table.get("schedule") {
        schedule.reject::<()>(Diagnostic::new("a trigger has `on` or `schedule`, not both"));
    }
    let known = events::kinds(tasks);
    Some(Trigger::Events(EventTrigger {
        kinds: super::some_of(&on, |field| event_kind(field, provider, &known)).unwrap_or_default(),
        actors: actors.and_then(|field| super::some_of(&field, Field::choice)),
        depth: depth.and_then(|field| field.integer(DEPTHS)).unwrap_or(DEFAULT_DEPTH) as usize,
    }))
}

fn event_kind(field: &Field, provider: Provider, known: &[String]) -> Option<String> {
    let kind = field.str()?;
    field.reject(match events::reserved_for(kind) {
        _ if kind.starts_with("workflow_") => {
            Diagnostic::new(format!("`{kind}` belongs to the engine's own log, which no workflow may react to"))
        }
        _ if !known.iter().any(|known| known == kind) => Diagnostic::new(format!("no event is of the kind `{kind}`"))
            .help("`sluice workflows facts` lists the kinds")
            .suggest(kind, known),
        Some(owner) if owner != provider => Diagnostic::new(format!("`{kind}` needs `provider = \"{owner}\"`")),
        _ => return Some(kind.to_owned()),
    })
}

/// Five numeric fields. The parser knows more, such as seconds and `L`, which no two crons agree on.
pub fn schedule(text: &str) -> Result<Trigger, Diagnostic> {
    let wrong = |why: &dyn std::fmt::Display| {
        Diagnostic::new(format!("`{text}` is not a schedule: {why}"))
            .help("write the minute, hour, day, month and weekday, such as `30 2 * * 1-5`")
    };
    if text.split_whitespace().count() != 5 || text.contains(|c| !"0123456789*,-/ \t".contains(c)) {
        return Err(wrong(&"it needs five fields of numbers, `*`, `,`, `-` and `/`"));
    }
    let parser = CronParser::builder().sloppy_ranges(true).fixed_time_rule(FixedTimeRule::NoWildcard).build();
    let cron = parser.parse(text).map_err(|error| wrong(&error))?;
    let first = cron.find_next_occurrence(&Timestamp::UNIX_EPOCH.to_zoned_datetime(TimeZone::UTC), true);
    first.map_err(|_| wrong(&"that day never comes"))?;
    Ok(Trigger::Schedule(Box::new(Schedule { text: text.to_owned(), cron })))
}
