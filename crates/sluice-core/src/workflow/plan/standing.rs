//! Whether an item still stands, and its status if it does. The same review plans an item and, on fresh facts,
//! clears each of its steps.

use super::item::{Cause, Item, Standing, Status, identify};
use super::limits::Tally;
use super::{Guard, Planner, Records};
use crate::duration;
use crate::workflow::Workflow;
use crate::workflow::approval::{self, Question, Verdict};
use crate::workflow::manifest::Trigger;
use crate::workflow::marks::Marks;
use crate::workflow::pause::Pauses;
use crate::workflow::rules::Mode;
use crate::workflow::unit::{self, Unit};
use crate::workflow::view::View;

#[derive(Debug, Clone, PartialEq)]
pub enum Fate {
    Stays(Standing),
    /// It leaves the plan for this reason. Its key is not spent, so it may come back.
    Goes(&'static str),
}

impl<R: Records> Planner<'_, R> {
    /// What becomes of a stored item, given its unit as it is now.
    pub fn review(
        &self,
        workflow: &Workflow,
        item: &Item,
        unit: Option<&Unit>,
        marks: &Marks,
        tally: &mut Tally,
    ) -> Result<Fate, R::Error> {
        let cause = &item.planned.cause;
        let around = cause.surroundings(self.profile, self.now);
        if unit::split(&item.unit).is_none_or(|(provider, _)| provider != workflow.provider) {
            return Ok(Fate::Goes("the workflow now has another provider"));
        }
        if item.progress.has_begun() {
            let remnant = item.remnant();
            let view = View::new(&workflow.name, unit.unwrap_or(&remnant), &around, marks);
            return self.standing(workflow, item, view, tally).map(Fate::Stays);
        }
        let Some(unit) = unit else { return Ok(Fate::Goes("its unit is gone")) };
        let view = View::new(&workflow.name, unit, &around, marks);
        match (cause, &workflow.trigger) {
            (Cause::Event { kind, .. }, Trigger::Events(trigger)) if trigger.kinds.contains(kind) => {}
            (Cause::Sweep, Trigger::Sweep) | (Cause::Firing(_), Trigger::Schedule(_)) if unit.closed => {
                return Ok(Fate::Goes("its unit is closed"));
            }
            (Cause::Sweep, Trigger::Sweep) | (Cause::Firing(_), Trigger::Schedule(_)) => {}
            _ => return Ok(Fate::Goes("the workflow now has another trigger")),
        }
        if *cause == Cause::Sweep && identify(workflow, &unit.id, cause, &view, &self.profile.vocabulary) != item.id {
            return Ok(Fate::Goes("its key changed"));
        }
        Ok(match workflow.matches(&view) {
            Ok(false) => Fate::Goes("`when` no longer holds"),
            _ if self.records.is_spent(&unit.id, item.id)? => Fate::Goes("its key was dealt with meanwhile"),
            Err(error) => Fate::Stays(Standing::new(Status::Skipped, format!("`when` cannot be evaluated: {error}"))),
            Ok(true) => Fate::Stays(self.standing(workflow, item, view, tally)?),
        })
    }

    /// The first thing that holds an item back. With none it runs, and counts toward the limits.
    pub(super) fn standing(
        &self,
        workflow: &Workflow,
        item: &Item,
        view: View,
        tally: &mut Tally,
    ) -> Result<Standing, R::Error> {
        let begun = item.progress.has_begun();
        let decided = begun || item.consent.is_some();
        if !self.by_hand {
            let only_observed = workflow.observe && !decided;
            if let Some(scope) = self.pauses.covering(view.unit).filter(|_| !only_observed) {
                return Ok(Standing::new(Status::Skipped, Pauses::describe(scope)));
            }
            if !begun && let Some(skipped) = self.over_limit(workflow, &item.unit, tally)? {
                return Ok(skipped);
            }
        }
        let verdict = (!decided).then(|| approval::decide(self.profile, Question::plan(workflow), &view));
        let Guard { refusal, waits } = self.records.guard(workflow, item, view)?;
        if let Some(reason) = refusal.or_else(|| item.progress.refused.clone()) {
            return Ok(match verdict {
                Some(Verdict { mode: Mode::Wait, rule: Some(_), .. }) => {
                    Standing { asks: !workflow.observe, ..Standing::new(Status::Pending, reason) }
                }
                _ => Standing::new(Status::Blocked, reason),
            });
        }
        let failed = item.progress.failure.as_ref().and_then(|failure| failure.holding(self.now));
        if let Some(held) = failed.or_else(|| self.at_gate(workflow, item, verdict?, waits)) {
            return Ok(held);
        }
        if !begun {
            tally.add(&item.unit);
        }
        Ok(Standing::new(Status::Run, &workflow.summary))
    }

    /// How an item that nobody has approved waits, if it does.
    fn at_gate(&self, workflow: &Workflow, item: &Item, verdict: Verdict, waits: Option<String>) -> Option<Standing> {
        if workflow.observe {
            return Some(Standing::new(Status::Pending, "the workflow only observes; `sluice plan apply` runs it"));
        }
        if let Some(reason) = waits {
            return Some(Standing::asking(reason));
        }
        match (verdict.mode, verdict.rule.map(|rule| rule.when.one_line()), verdict.error) {
            (Mode::Run, ..) => None,
            // It sat out its window before its first try.
            (Mode::Delay(_), ..) if item.progress.failure.is_some() => None,
            (Mode::Delay(window), ..) => {
                let opened = item.gate.and_then(|gate| gate.release_at);
                let ends = opened.or_else(|| self.now.checked_add(window).ok());
                let reason = format!("runs after {} unless you skip it", duration::display(window));
                ends.is_none_or(|ends| ends > self.now).then(|| Standing::asking(reason).until(ends))
            }
            (_, Some(rule), Some(error)) => Some(Standing::asking(format!("waits for you: `{rule}` failed: {error}"))),
            (_, Some(rule), None) => Some(Standing::asking(format!("waits for you, since `{rule}`"))),
            (Mode::Wait | Mode::DryRun, None, _) => Some(Standing::asking("waits for you")),
        }
    }
}
