//! This machine's clock may be wrong, and may jump. So a time that is compared with a service's own comes from the
//! service's clock, and no stored wait outlasts a clock that was set back.

use std::time::Instant;

use jiff::fmt::rfc2822::DateTimeParser;
use jiff::{SignedDuration, Timestamp};
use reqwest::header::{DATE, HeaderMap};
use sluice_core::draft::delivery::LONGEST_WAIT;

/// `Date` counts whole seconds, and a reply takes a while to arrive.
const AGREEMENT: SignedDuration = SignedDuration::from_secs(3);

/// A service's clock, as its last reply gave it. Across a sleep it runs behind, which only makes a read overlap more.
#[derive(Clone, Copy)]
pub struct Clock {
    time: Timestamp,
    read: Instant,
}

impl Clock {
    /// Until the service has answered.
    pub fn local() -> Self {
        Self { time: Timestamp::now(), read: Instant::now() }
    }

    /// This machine's clock is the finer one, so it stands wherever the reply bears it out.
    pub fn of(reply: &HeaderMap) -> Self {
        let local = Self::local();
        let date = reply.get(DATE).and_then(|date| DateTimeParser::new().parse_timestamp(date).ok());
        let differs = |date: &Timestamp| !(SignedDuration::ZERO..AGREEMENT).contains(&local.time.duration_since(*date));
        Self { time: date.filter(differs).unwrap_or(local.time), ..local }
    }

    pub fn now(self) -> Timestamp {
        self.at(Instant::now())
    }

    pub fn at(self, instant: Instant) -> Timestamp {
        let (ahead, back) = (instant.duration_since(self.read), self.read.duration_since(instant));
        self.time.checked_add(ahead).and_then(|time| time.checked_sub(back)).unwrap_or(self.time)
    }
}

/// When a rate limit ends that is said to last some seconds more.
pub fn limit_ends(now: Timestamp, seconds: i64) -> Timestamp {
    now + SignedDuration::from_secs(seconds.clamp(0, LONGEST_WAIT.as_secs()))
}

/// One that ends later than any can was stored before the clock was set back.
pub fn limit_holds(until: Timestamp, now: Timestamp) -> bool {
    now < until && until.duration_since(now) <= LONGEST_WAIT
}
