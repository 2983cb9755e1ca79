//! Holds an attempt on a worker to what it was allowed, since its run may be dead and unable to stop it.

use sluice_core::budget::{Limits, Usage};
use tokio_util::sync::CancellationToken;

use crate::attempt::{Job, Signal};

pub struct Meter {
    allowance: Limits,
    /// What the attempt has spent, on this worker and on those before it.
    pub used: Usage,
    session: Option<String>,
    /// The session's running total, which may have begun in an earlier attempt.
    total: Usage,
    stop: CancellationToken,
}

impl Meter {
    /// `stop` is cancelled once the allowance is spent, which it may be already.
    pub fn new(job: &Job, allowance: Limits, used: Usage, stop: CancellationToken) -> Self {
        let (session, total) = super::resume_of(job).map(|resume| (resume.session.clone(), resume.spent)).unzip();
        let meter = Self { allowance, used, session, total: total.unwrap_or_default(), stop };
        meter.enforce();
        meter
    }

    pub fn note(&mut self, signal: &Signal) {
        match signal {
            Signal::Session(id) if self.session.as_ref() != Some(id) => {
                (self.session, self.total) = (Some(id.clone()), Usage::default());
            }
            Signal::Spent(total) => {
                let gain = total.since(self.total);
                self.total += gain;
                self.used += gain;
                self.enforce();
            }
            Signal::Session(_) | Signal::Process(_) | Signal::Progress(_) | Signal::Remark(_) => {}
        }
    }

    fn enforce(&self) {
        if self.allowance.reached_by(self.used).is_some() {
            self.stop.cancel();
        }
    }
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;
    use sluice_core::agent::{AgentConfig, AgentKind};

    use super::*;
    use crate::attempt::{AgentJob, Resume, Work};

    fn dollars(cost: f64) -> Usage {
        Usage { tokens: 0, cost }
    }

    /// How many signals it takes to stop an attempt that resumes a session of $5, in a run with $0.30 left.
    fn stops_after(used_elsewhere: f64, signals: &[Signal]) -> Option<usize> {
        let agent = AgentJob {
            config: AgentConfig::stock(AgentKind::Claude).into(),
            model: None,
            persona: None,
            commands: Vec::new(),
            also_writable: None,
            prompt: String::new(),
            resume: Some(Resume { session: "old".into(), prompt: String::new(), spent: dollars(5.0) }),
            dispatch: Default::default(),
        };
        let job = Job { work: Work::Agent(agent), ..Job::errand(String::new(), "/".into(), SignedDuration::ZERO) };
        let (left, stop) = (Limits { tokens: None, cost: Some(1.0) }.less(dollars(0.7)), CancellationToken::new());
        let mut meter = Meter::new(&job, left, dollars(used_elsewhere), stop.clone());
        (0..=signals.len()).find(|count| {
            signals[..*count].last().inspect(|signal| meter.note(signal));
            stop.is_cancelled()
        })
    }

    #[test]
    fn only_what_the_attempt_adds_counts_against_its_allowance() {
        let (spent, session) = (|cost| Signal::Spent(dollars(cost)), |id: &str| Signal::Session(id.into()));
        assert_eq!(stops_after(0.0, &[session("old"), spent(5.2), spent(1.0), spent(5.2)]), None);
        assert_eq!(stops_after(0.0, &[session("old"), spent(5.2), spent(5.3)]), Some(3));
        assert_eq!(stops_after(0.0, &[spent(5.1), session("new"), spent(0.1), spent(0.2)]), Some(4));
        assert_eq!(stops_after(0.2, &[spent(5.1)]), Some(1));
        assert_eq!(stops_after(0.3, &[]), Some(0));
    }
}
