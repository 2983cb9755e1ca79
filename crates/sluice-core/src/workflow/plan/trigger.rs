//! What plans a workflow besides a sweep: an event past its cursor, or a time in its schedule.

use std::collections::BTreeMap;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::item::Cause;
use crate::workflow::events::{Event, VERB_PREFIX};
use crate::workflow::facts::Provider;
use crate::workflow::manifest::{EventTrigger, Schedule, Trigger};
use crate::workflow::profile::Part;
use crate::workflow::{Profile, Workflow, unit};

/// A clock set back by up to this much repeats no firing. More is a correction, and schedules follow it.
const LONGEST_SETBACK: SignedDuration = SignedDuration::from_hours(3);

/// How far the event log and the clock have been followed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Cursor {
    pub event: i64,
    pub time: Timestamp,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Cursors {
    /// Where the last sweep stopped, which is where a new workflow starts.
    pub last: Option<Cursor>,
    pub by_workflow: BTreeMap<String, Cursor>,
}

impl Cursors {
    pub fn of(&self, workflow: &str, now: Timestamp) -> Cursor {
        self.by_workflow.get(workflow).copied().or(self.last).unwrap_or(Cursor { event: 0, time: now })
    }

    /// The cursors after a plan that read the log up to `event`, and that fired the schedules if `fired`. A workflow
    /// that could not be planned keeps its place, and one that is off gives it up.
    pub fn advanced(&self, profile: &Profile, unread: &[Provider], event: i64, now: Timestamp, fired: bool) -> Self {
        let advance = |from: Cursor| {
            let stays = !fired || (now < from.time && from.time.duration_since(now) <= LONGEST_SETBACK);
            Cursor { event, time: if stays { from.time } else { now } }
        };
        let mut by_workflow = self.by_workflow.clone();
        by_workflow.retain(|name, _| profile.problems_of(Part::Workflow, name).is_some());
        for workflow in profile.enabled().filter(|workflow| !matches!(workflow.trigger, Trigger::Sweep)) {
            let from = self.of(&workflow.name, now);
            let to = if unread.contains(&workflow.provider) { from } else { advance(from) };
            by_workflow.insert(workflow.name.clone(), to);
        }
        Self { last: Some(advance(self.of("", now))), by_workflow }
    }

    /// The time in a workflow's schedule that is due.
    pub fn firing(&self, workflow: &Workflow, now: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        let Trigger::Schedule(schedule) = &workflow.trigger else { return None };
        schedule.latest(self.of(&workflow.name, now).time, now, zone)
    }
}

impl Schedule {
    pub fn next(&self, after: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        let from = Timestamp::from_second(after.as_second()).ok()?.to_zoned_datetime(zone.clone());
        self.cron.find_next_occurrence(&from, false).ok().map(|time| time.timestamp()).filter(|time| *time > after)
    }

    /// The last of its times after `since` and up to `now`: all that were missed fire as one.
    fn latest(&self, since: Timestamp, now: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        let last_after = |start| {
            let times = std::iter::successors(self.next(start, zone), |time| self.next(*time, zone));
            times.take_while(|time| *time <= now).last()
        };
        // The recent past first, so that a year away from a schedule of every minute costs no more than an hour.
        let recent = [1, 24, 24 * 32].map(|hours| now.checked_sub(SignedDuration::from_hours(hours)));
        recent.into_iter().flatten().filter(|start| *start > since).chain([since]).find_map(last_after)
    }
}

impl EventTrigger {
    /// Whether the event is of one of its kinds, on a unit of the workflow's provider.
    pub fn names(&self, workflow: &Workflow, event: &Event) -> bool {
        self.kinds.contains(&event.kind) && unit::split(&event.unit).is_some_and(|(of, _)| of == workflow.provider)
    }

    /// Why an event that it names plans nothing all the same.
    pub fn objection(&self, workflow: &Workflow, event: &Event) -> Option<String> {
        let actor = event.key.split(':').next().unwrap_or_default();
        let is_listed = self.actors.as_ref().is_none_or(|actors| actors.iter().any(|it| <&str>::from(it) == actor));
        if event.kind.starts_with(VERB_PREFIX) && !is_listed {
            Some(format!("`trigger.actors` does not list `{actor}`"))
        } else if event.chain.contains(&workflow.name) {
            Some("this workflow caused it, and none reacts to its own doing".to_owned())
        } else if event.chain.len() >= self.depth {
            Some(format!("the chain {} caused it, and `trigger.depth` is {}", event.chain.join(" > "), self.depth))
        } else {
            None
        }
    }
}

impl From<&Event> for Cause {
    fn from(Event { id, kind, key, data, .. }: &Event) -> Self {
        Self::Event { id: *id, kind: kind.clone(), key: key.clone(), data: data.clone() }
    }
}
