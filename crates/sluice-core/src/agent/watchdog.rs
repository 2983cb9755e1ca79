//! Decides when an attempt has to be ended. Times are the time awake since it began; the engine keeps that clock.

use std::collections::HashMap;
use std::time::Duration;

use jiff::SignedDuration;

use crate::digest::Digest;
use crate::duration;

/// After this long without progress, the artifacts and the log get a look.
const QUIET: Duration = Duration::from_secs(30);
const MOST_REPEATS: u32 = 10;
const MOST_EMPTY_CALLS: u32 = 10;

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Alarm {
    #[error("timed out after {} (`timeout`)", shown(.0))]
    Timeout(Duration),
    #[error("no progress for {} (`stale_after`)", shown(.0))]
    Stale(Duration),
    #[error("its log has a fatal error: {0}")]
    Fatal(String),
    #[error("it is in a loop, with the same call {MOST_REPEATS} times in a row: {0}")]
    Repeats(String),
    #[error("it is in a loop, with {MOST_EMPTY_CALLS} model calls in a row that gave nothing")]
    EmptyCalls,
}

fn shown(time: &Duration) -> String {
    duration::display(SignedDuration::try_from(*time).unwrap_or(SignedDuration::MAX))
}

#[derive(Debug)]
pub struct Watchdog {
    timeout: Duration,
    /// Absent for a shell command, which may be silent.
    stale_after: Option<Duration>,
    progress_at: Duration,
    /// By id, with whether its input is known yet.
    open_tools: HashMap<String, bool>,
    last_call: Digest,
    repeats: u32,
    empty_calls: u32,
    fatal: Option<String>,
    looping: Option<Alarm>,
}

impl Watchdog {
    pub fn new(timeout: SignedDuration, stale_after: Option<SignedDuration>) -> Self {
        Self {
            timeout: timeout.unsigned_abs(),
            stale_after: stale_after.map(SignedDuration::unsigned_abs),
            progress_at: Duration::ZERO,
            open_tools: HashMap::new(),
            last_call: Digest::default(),
            repeats: 0,
            empty_calls: 0,
            fatal: None,
            looping: None,
        }
    }

    /// Something moved: an artifact, the spend, or a reply that is still arriving.
    pub fn progress(&mut self, at: Duration) {
        self.progress_at = self.progress_at.max(at);
    }

    pub fn said(&mut self, at: Duration) {
        self.progress(at);
        self.empty_calls = 0;
    }

    pub fn model_called(&mut self) {
        self.empty_calls += 1;
        if self.empty_calls > MOST_EMPTY_CALLS {
            self.looping = Some(Alarm::EmptyCalls);
        }
    }

    /// A call whose input may still be on its way, so that it cannot be compared with the last.
    pub fn tool_announced(&mut self, at: Duration, id: &str) {
        self.said(at);
        self.open_tools.entry(id.to_owned()).or_insert(false);
    }

    /// `call` is the tool and all of its input. False if this call was already open.
    pub fn tool_started(&mut self, at: Duration, id: &str, call: &str) -> bool {
        self.said(at);
        if self.open_tools.insert(id.to_owned(), true) == Some(true) {
            return false;
        }
        let digest = Digest::of(call);
        self.repeats = if digest == self.last_call { self.repeats + 1 } else { 1 };
        self.last_call = digest;
        if self.repeats >= MOST_REPEATS {
            self.looping = Some(Alarm::Repeats(super::excerpt(call)));
        }
        true
    }

    pub fn tool_ended(&mut self, at: Duration, id: &str) {
        self.progress(at);
        self.open_tools.remove(id);
    }

    /// The runtime is gone or out of sight, so the calls that it had open will never be seen to end.
    pub fn forget_tools(&mut self) {
        self.open_tools.clear();
    }

    /// A line of the log matched a fatal pattern. That ends the attempt only once it is quiet.
    pub fn logged_fatal(&mut self, line: &str) {
        self.fatal.get_or_insert_with(|| super::excerpt(line));
    }

    /// `Ok` is the time of the next check, unless a tool starts or ends or a fatal line is logged first.
    pub fn check(&self, now: Duration) -> Result<Duration, Alarm> {
        if let Some(alarm) = &self.looping {
            return Err(alarm.clone());
        }
        if now >= self.timeout {
            return Err(Alarm::Timeout(self.timeout));
        }
        let Some(stale_after) = self.stale_after.filter(|_| self.open_tools.is_empty()) else {
            return Ok(self.timeout);
        };
        let quiet = QUIET.min(stale_after / 2);
        let (quiet_at, stale_at) = (self.progress_at + quiet, self.progress_at + stale_after);
        match &self.fatal {
            _ if now < quiet_at => Ok(quiet_at.min(self.timeout)),
            Some(line) => Err(Alarm::Fatal(line.clone())),
            None if now >= stale_at => Err(Alarm::Stale(stale_after)),
            None => Ok((now + quiet).min(stale_at).min(self.timeout)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type Happening = (u64, fn(&mut Watchdog, Duration));

    /// The second at which an attempt with the default limits is ended, and why.
    fn end(happenings: &[Happening]) -> String {
        let mut watchdog = Watchdog::new(SignedDuration::from_hours(2), Some(SignedDuration::from_mins(10)));
        let (mut now, mut happenings) = (Duration::ZERO, happenings.iter().peekable());
        loop {
            match watchdog.check(now) {
                Err(alarm) => return format!("{}: {alarm}", now.as_secs()),
                Ok(next) => now = next,
            }
            if let Some((at, happen)) = happenings.next_if(|(at, _)| *at <= now.as_secs()) {
                now = Duration::from_secs(*at);
                happen(&mut watchdog, now);
            }
        }
    }

    const CALL: fn(&mut Watchdog, Duration) = |watchdog, at| assert!(watchdog.tool_started(at, "1", "bash ls"));
    const RESULT: fn(&mut Watchdog, Duration) = |watchdog, at| watchdog.tool_ended(at, "1");
    const FATAL: fn(&mut Watchdog, Duration) = |watchdog, _| watchdog.logged_fatal("boom");

    #[test]
    fn silence_is_counted_from_the_last_progress() {
        assert_eq!(end(&[]), "600: no progress for 10m (`stale_after`)");
        assert_eq!(end(&[(599, Watchdog::progress)]), "1199: no progress for 10m (`stale_after`)");
    }

    #[test]
    fn an_open_tool_call_is_waited_for_until_the_timeout() {
        assert_eq!(end(&[(1, CALL), (2, FATAL)]), "7200: timed out after 2h (`timeout`)");
        assert_eq!(end(&[(1, CALL), (3000, RESULT)]), "3600: no progress for 10m (`stale_after`)");
    }

    #[test]
    fn a_fatal_line_ends_only_an_attempt_that_is_quiet() {
        assert_eq!(end(&[(1, FATAL), (20, Watchdog::said)]), "50: its log has a fatal error: boom");
        assert_eq!(end(&[(100, FATAL)]), "100: its log has a fatal error: boom");
    }

    #[test]
    fn a_loop_is_ended_though_it_keeps_busy() {
        let mut calls: Vec<Happening> = (1..=10).flat_map(|at| [(at, CALL), (at, RESULT)]).collect();
        assert_eq!(end(&calls), "10: it is in a loop, with the same call 10 times in a row: bash ls");
        calls[8].1 = |watchdog, at| assert!(watchdog.tool_started(at, "1", "bash pwd"));
        assert!(end(&calls).starts_with("610: no progress"));

        let mut empty: Vec<Happening> = (1..=12).map(|at| -> Happening { (at, |w, _| w.model_called()) }).collect();
        assert_eq!(end(&empty), "11: it is in a loop, with 10 model calls in a row that gave nothing");
        empty[5].1 = Watchdog::said;
        assert!(end(&empty).starts_with("606: no progress"));
    }

    #[test]
    fn a_shell_command_may_be_silent() {
        let watchdog = Watchdog::new(SignedDuration::from_hours(2), None);
        assert_eq!(watchdog.check(Duration::from_secs(3600)), Ok(Duration::from_secs(7200)));
    }
}
