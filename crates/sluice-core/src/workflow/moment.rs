//! A time as people write it for a task, which means an instant only once the time and the zone are known.

use std::str::FromStr;

use jiff::civil::{Date, Time};
use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use serde::{Deserialize, Serialize};

use crate::duration;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Moment {
    /// RFC 3339.
    Instant(Timestamp),
    /// `2031-05-17`
    Day(Date),
    /// `16:30`, the next time that the clock shows it.
    Clock(Time),
    /// `+2d`
    FromNow(SignedDuration),
}

#[derive(Debug, thiserror::Error, PartialEq)]
#[error("`{0}` is not a date; write YYYY-MM-DD, HH:MM, an RFC 3339 time, or a time from now such as +2d")]
pub struct NotAMoment(String);

impl FromStr for Moment {
    type Err = NotAMoment;

    fn from_str(text: &str) -> Result<Self, NotAMoment> {
        let written = text.trim();
        let moment = match written.strip_prefix('+') {
            Some(ahead) => duration::parse(ahead).ok().map(Self::FromNow),
            None => (written.parse().map(Self::Instant))
                .or_else(|_| Date::strptime("%Y-%m-%d", written).map(Self::Day))
                .or_else(|_| Time::strptime("%H:%M", written).map(Self::Clock))
                .ok(),
        };
        moment.ok_or_else(|| NotAMoment(text.to_owned()))
    }
}

impl Moment {
    /// The instant that it means now, where a bare day means `time_of_day` in the zone of `now`.
    pub fn resolve(self, now: &ZonedDateTime, time_of_day: Time) -> Result<Timestamp, jiff::Error> {
        let local = |day: Date, time| now.time_zone().to_timestamp(day.to_datetime(time));
        match self {
            Self::Instant(instant) => Ok(instant),
            Self::Day(day) => local(day, time_of_day),
            Self::Clock(time) if time >= now.time() => local(now.date(), time),
            Self::Clock(time) => local(now.date().tomorrow()?, time),
            Self::FromNow(ahead) => now.timestamp().checked_add(ahead),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_moment_is_read_in_local_time_and_never_in_part() {
        let now: ZonedDateTime = "2031-05-17T12:00+02:00[+02:00]".parse().unwrap();
        for (text, instant) in [
            ("2031-06-01", "2031-06-01T16:00:00Z"),
            ("2031-06-01T09:00:00Z", "2031-06-01T09:00:00Z"),
            ("16:30", "2031-05-17T14:30:00Z"),
            ("09:00", "2031-05-18T07:00:00Z"),
            (" +2d", "2031-05-19T10:00:00Z"),
        ] {
            let moment: Moment = text.parse().unwrap();
            assert_eq!(moment.resolve(&now, Time::constant(18, 0, 0, 0)).unwrap().to_string(), instant, "{text}");
        }
        for text in ["", "tomorrow", "2031-02-30", "2031-06-01T09:00", "25:00", "+2", "2d"] {
            assert!(text.parse::<Moment>().is_err(), "{text}");
        }
    }
}
