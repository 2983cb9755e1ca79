//! A workflow's four limits, against the runs on record and those that the plan in hand would add.

use std::collections::HashMap;

use super::item::{Standing, Status};
use super::{Planner, Records};
use crate::workflow::Workflow;
use crate::workflow::manifest::RunLimits;
use crate::{duration, working_time};

/// The runs that one plan has granted one workflow so far.
#[derive(Debug, Default)]
pub struct Tally {
    runs: u32,
    by_unit: HashMap<String, u32>,
    /// The runs on record for today, read once.
    earlier: Option<u32>,
}

impl Tally {
    /// For a second look at an item that a plan has counted toward `per_day`. To count the day's runs again before
    /// each of them would be quadratic.
    pub fn granted() -> Self {
        Self { earlier: Some(0), ..Self::default() }
    }

    pub(super) fn add(&mut self, unit: &str) {
        self.runs += 1;
        *self.by_unit.entry(unit.to_owned()).or_default() += 1;
    }
}

impl<R: Records> Planner<'_, R> {
    /// The standing of an item for which one more run would be too many.
    pub(super) fn over_limit(
        &self,
        workflow: &Workflow,
        unit: &str,
        tally: &mut Tally,
    ) -> Result<Option<Standing>, R::Error> {
        let RunLimits { per_run, per_day, per_unit_per_day, cooldown } = workflow.limits;
        let skip = |reason: String, until| Ok(Some(Standing::new(Status::Skipped, reason).until(until)));
        let on_unit = tally.by_unit.get(unit).copied().unwrap_or(0);
        let today = || working_time::day_of(self.now, self.zone);
        if let Some(most) = per_day {
            let earlier = tally.earlier.map_or_else(|| self.records.runs(&workflow.name, None, today()), Ok)?;
            tally.earlier = Some(earlier);
            if earlier + tally.runs >= most {
                return skip(format!("`limits.per_day` is {most}, and today's runs are taken"), Some(today().end));
            }
        }
        if let Some(most) = per_unit_per_day
            && self.records.runs(&workflow.name, Some(unit), today())? + on_unit >= most
        {
            let reason = format!("`limits.per_unit_per_day` is {most}, and today's runs on this unit are taken");
            return skip(reason, Some(today().end));
        }
        if let Some(cooldown) = cooldown {
            // A run that seems to lie far ahead was recorded under a wrong clock, and holds nothing back.
            let near = self.now.saturating_sub(cooldown).unwrap_or(self.now)
                ..self.now.saturating_add(cooldown).unwrap_or(self.now);
            let last = if on_unit > 0 { Some(self.now) } else { self.records.last_run(&workflow.name, unit, near)? };
            if let Some(ready) = last.and_then(|last| last.checked_add(cooldown).ok()).filter(|at| *at > self.now) {
                let reason = format!("`limits.cooldown` keeps runs on one unit {} apart", duration::display(cooldown));
                return skip(reason, Some(ready));
            }
        }
        match per_run {
            Some(most) if tally.runs >= most => {
                skip(format!("`limits.per_run` is {most}; a later sweep runs it"), None)
            }
            _ => Ok(None),
        }
    }
}
