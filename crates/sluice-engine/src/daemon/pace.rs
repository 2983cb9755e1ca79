//! When the daemon sweeps, and how much. News is answered at once; sweeps of everything take a twentieth of the
//! time, however busy the store is.

use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};

use crate::sweep::{Reach, Swept, Verdict};

/// Timers stand still while a machine sleeps, so the wall clock is read at least this often.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);
const SHORTEST_REST: Duration = Duration::from_millis(20);
const LONGEST_REST: Duration = Duration::from_secs(4);
const REST_AFTER_A_FAULT: Duration = Duration::from_secs(5);
/// How many sweeps in a row may follow from the daemon's own steps. Two workflows that undo each other then wait for
/// the next tick, and do not spin.
const MOST_ECHOES: u32 = 10;

pub struct Pace {
    /// When `sweep.fast` last and next comes round.
    ticks: Option<(Timestamp, Timestamp)>,
    /// What the last sweeps said falls due.
    wake_at: Option<Timestamp>,
    /// When the store next calls for a job.
    job_at: Option<Timestamp>,
    version: i64,
    has_news: bool,
    owed: Option<Reach>,
    last: Option<Reach>,
    rested_at: Instant,
    echoes: u32,
}

impl Pace {
    pub fn new() -> Self {
        let (ticks, wake_at, job_at, version, has_news, owed, last, echoes) = Default::default();
        Self { ticks, wake_at, job_at, version, has_news, owed, last, rested_at: Instant::now(), echoes }
    }

    /// Whether `sweep.fast` has come round, or the clock was set back.
    pub fn tick(&mut self, now: Timestamp, interval: SignedDuration) -> bool {
        let due = self.ticks.is_none_or(|(last, next)| !(last..next).contains(&now));
        if due {
            self.ticks = Some((now, now.checked_add(interval).unwrap_or(Timestamp::MAX)));
            (self.owed, self.echoes) = (Some(Reach::Thorough), 0);
        }
        due
    }

    /// Makes the next tick due now.
    pub fn restart(&mut self) {
        self.ticks = None;
    }

    /// Takes note of the store's version, which only others' writes move.
    pub fn notice(&mut self, version: i64) {
        if std::mem::replace(&mut self.version, version) != version {
            self.echoes = 0;
            self.stir();
        }
    }

    pub fn expect(&mut self, job_at: Option<Timestamp>) {
        self.job_at = job_at;
    }

    /// The sweep to make now.
    pub fn next(&mut self, now: Timestamp) -> Option<Reach> {
        if self.wake_at.take_if(|time| *time <= now).is_some() {
            self.owed.get_or_insert(Reach::All);
        }
        // News goes first, but never twice in a row while a sweep of everything is waiting.
        let has_turn = !self.has_news || self.last == Some(Reach::News) || self.owed == Some(Reach::Thorough);
        let everything = self.owed.take_if(|_| has_turn && self.rested_at <= Instant::now());
        let reach = everything.or(std::mem::take(&mut self.has_news).then_some(Reach::News));
        self.last = reach.or(self.last);
        reach
    }

    pub fn swept(&mut self, reach: Reach, swept: &Swept, took: Duration) {
        if reach != Reach::News {
            self.wake_at = None;
            self.rested_at = Instant::now() + (took * 19).clamp(SHORTEST_REST, LONGEST_REST);
        }
        self.wake_at = self.wake_at.into_iter().chain(swept.wake_at).min();
        let stepped = swept.outcomes.iter().any(|outcome| matches!(outcome.result, Verdict::Ran | Verdict::Dropped));
        if (stepped || swept.left_news) && self.echoes < MOST_ECHOES {
            self.echoes += 1;
            self.stir();
        }
    }

    /// The store failed, so everything is tried again after a while.
    pub fn stumbled(&mut self) {
        (self.has_news, self.owed, self.wake_at, self.job_at) = (false, Some(Reach::Thorough), None, None);
        self.rested_at = Instant::now() + REST_AFTER_A_FAULT;
    }

    pub fn sleep(&self, now: Timestamp) -> Duration {
        let times = [self.ticks.map(|(_, next)| next), self.wake_at, self.job_at].into_iter().flatten();
        let timers = times.map(|time| time.duration_since(now).try_into().unwrap_or_default());
        let owed = self.owed.map(|_| self.rested_at.saturating_duration_since(Instant::now()));
        timers.chain(owed).chain(self.has_news.then_some(Duration::ZERO)).fold(LONGEST_SLEEP, Duration::min)
    }

    fn stir(&mut self) {
        self.has_news = true;
        self.owed.get_or_insert(Reach::All);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FAST: SignedDuration = SignedDuration::from_mins(2);
    const START: Timestamp = Timestamp::constant(2_000_000_000, 0);

    /// Makes every sweep that is due without resting, and lists them.
    fn sweeps(pace: &mut Pace, now: Timestamp, swept: &Swept) -> Vec<Reach> {
        pace.tick(now, FAST);
        let next = || {
            pace.rested_at = Instant::now();
            pace.next(now).inspect(|reach| pace.swept(*reach, swept, Duration::ZERO))
        };
        std::iter::from_fn(next).take(100).collect()
    }

    #[test]
    fn an_idle_daemon_sweeps_only_on_time() {
        let (mut pace, idle) = (Pace::new(), Swept::default());
        assert_eq!(sweeps(&mut pace, START, &idle), [Reach::Thorough]);
        assert_eq!(pace.sleep(START), LONGEST_SLEEP);
        assert_eq!(sweeps(&mut pace, START + FAST / 2, &idle), []);
        assert_eq!(sweeps(&mut pace, START + FAST * 300, &idle), [Reach::Thorough]);
        assert_eq!(sweeps(&mut pace, START, &idle), [Reach::Thorough]);
    }

    #[test]
    fn another_writer_or_a_window_brings_a_sweep() {
        let (mut pace, idle, soon) = (Pace::new(), Swept::default(), START + SignedDuration::from_secs(5));
        sweeps(&mut pace, START, &Swept { wake_at: Some(soon), ..Swept::default() });
        assert_eq!(pace.sleep(START), Duration::from_secs(5));
        assert_eq!(sweeps(&mut pace, soon, &idle), [Reach::All]);
        pace.notice(7);
        assert_eq!(sweeps(&mut pace, soon, &idle), [Reach::News, Reach::All]);
    }

    #[test]
    fn endless_news_does_not_starve_the_rest() {
        let mut pace = Pace::new();
        let made = [1, 2, 3, 4].map(|version| {
            pace.notice(version);
            pace.next(START).unwrap()
        });
        assert_eq!(made, [Reach::News, Reach::All, Reach::News, Reach::All]);
    }

    #[test]
    fn workflows_that_undo_each_other_do_not_spin() {
        let (mut pace, restless) = (Pace::new(), Swept { left_news: true, ..Swept::default() });
        assert_eq!(sweeps(&mut pace, START, &restless).len(), MOST_ECHOES as usize + 1);
        assert_eq!(pace.sleep(START), LONGEST_SLEEP);
    }
}
