//! Tells from a runtime's words that the provider refused it, for a quota or a credential, and until when.

use std::sync::LazyLock;

use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use regex::Regex;

use super::{Ending, excerpt};

/// A reset further off than this was misread.
const FURTHEST_RESET: SignedDuration = SignedDuration::from_hours(32 * 24);

const QUOTA: &[&str] = &[
    "(429)",
    "credit balance is too low",
    "error: 429",
    "exceeded your current quota",
    "hit your limit",
    "http 429",
    "insufficient_quota",
    "limit reached",
    "limit resets",
    "limit will reset",
    "quota exceeded",
    "quota exhausted",
    "rate limit exceeded",
    "rate limited",
    "rate_limit_error",
    "rate_limit_exceeded",
    "resource_exhausted",
    "status 429",
    "status: 429",
    "too many requests",
    "usage limit",
    "would exceed your",
];

const CREDENTIAL: &[&str] = &[
    "401 unauthorized",
    "authentication required",
    "authentication_error",
    "authentication_failed",
    "error: 401",
    "failed to authenticate",
    "http 401",
    "incorrect api key",
    "invalid api key",
    "invalid x-api-key",
    "invalid_api_key",
    "not logged in",
    "please run /login",
    "status 401",
    "status: 401",
];

/// The ending that an error message stands for, if it tells of a refusal.
pub fn recognise(message: &str, now: &ZonedDateTime) -> Option<Ending> {
    let line_with = |phrases: &[&str]| {
        message.lines().find(|line| {
            let line = line.to_lowercase();
            // A full context window is a limit too, but no wait lifts it.
            phrases.iter().any(|phrase| line.contains(phrase)) && !line.contains("context limit")
        })
    };
    let quota = line_with(QUOTA).map(|line| Ending::Quota { message: excerpt(line), until: reset_time(message, now) });
    quota.or_else(|| line_with(CREDENTIAL).map(bad_credential))
}

/// The ending for an error that a runtime reported, with the provider's HTTP status where it gave one.
pub fn ending(message: &str, status: Option<u64>, now: &ZonedDateTime) -> Ending {
    match status {
        Some(401) => bad_credential(message),
        Some(402 | 429) => Ending::Quota { message: excerpt(message), until: reset_time(message, now) },
        _ => recognise(message, now).unwrap_or_else(|| Ending::Failed(excerpt(message))),
    }
}

fn bad_credential(message: &str) -> Ending {
    Ending::Unusable(format!("its credential was refused ({}); log in again, or set a valid key", excerpt(message)))
}

fn reset_time(message: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let at = instant(message).or_else(|| after(message, now)).or_else(|| time_of_day(message, now))?;
    Some(at).filter(|at| *at > now.timestamp() && at.duration_since(now.timestamp()) <= FURTHEST_RESET)
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is a constant")
}

/// `|1798761600` or `resets at 2027-01-02T10:00:00Z`.
fn instant(message: &str) -> Option<Timestamp> {
    static INSTANT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)(?:\||(?:resets?|until|again)[ _a-z:=]{0,8})(?:([0-9]{10})\b|([0-9-]{10}T[0-9:.]+(?:Z|[+-][0-9:]+)))",
        )
    });
    let found = INSTANT.captures(message)?;
    match found.get(1) {
        Some(seconds) => Timestamp::from_second(seconds.as_str().parse().ok()?).ok(),
        None => found[2].parse().ok(),
    }
}

/// `in 2 hours 5 minutes` or `Retry-After: 30`.
fn after(message: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    static SPAN: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)\b(?:in|after):? ((?:[0-9.]+ ?(?:[dhms][a-z]*|\b),? ?(?:and )?)+)"));
    static PART: LazyLock<Regex> = LazyLock::new(|| pattern(r"([0-9]+(?:\.[0-9]+)?) ?(ms|mil|[dhms])?"));
    let span = SPAN.captures(message)?[1].to_lowercase();
    let seconds = PART.captures_iter(&span).map(|part| {
        let unit = match part.get(2).map(|unit| unit.as_str()) {
            Some("d") => 86_400.0,
            Some("h") => 3_600.0,
            Some("m") => 60.0,
            Some("ms" | "mil") => 0.001,
            _ => 1.0,
        };
        part[1].parse().unwrap_or(0.0) * unit
    });
    now.timestamp().checked_add(SignedDuration::try_from_secs_f64(seconds.sum()).ok()?).ok()
}

/// `resets 3pm` or `try again at 15:05`: the next such time on the user's clock.
fn time_of_day(message: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    static CLOCK: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)\b(?:resets?|again|until)(?: at)? ([0-9]{1,2})(?::([0-9]{2}))? ?([ap]m)?"));
    let found = CLOCK.captures(message).filter(|found| found.get(2).or(found.get(3)).is_some())?;
    let hour: i8 = found[1].parse().ok()?;
    let hour = found.get(3).map_or(hour, |half| hour % 12 + 12 * i8::from(half.as_str().eq_ignore_ascii_case("pm")));
    let minute = found.get(2).map_or(Ok(0), |minute| minute.as_str().parse()).ok()?;
    let today = now.with().time(jiff::civil::Time::new(hour, minute, 0, 0).ok()?).build().ok()?;
    Some(if today > *now { today } else { today.tomorrow().ok()? }.timestamp())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn now() -> ZonedDateTime {
        "2027-01-02T10:00:00Z".parse::<Timestamp>().unwrap().to_zoned_datetime(jiff::tz::TimeZone::UTC)
    }

    #[test]
    fn a_quota_gives_its_reset_time_where_it_names_one() {
        for (message, reset) in [
            ("Claude AI usage limit reached|1798902000", Some("2027-01-02T15:00:00Z")),
            ("You've hit your limit · resets 3pm", Some("2027-01-02T15:00:00Z")),
            ("You've hit your usage limit. Try again at 9:05 AM.", Some("2027-01-03T09:05:00Z")),
            ("Usage limit: try again in 1 day 2 hours and 5 minutes.", Some("2027-01-03T12:05:00Z")),
            ("Your plan's limit resets in 5h30m", Some("2027-01-02T15:30:00Z")),
            ("HTTP 429\nRetry-After: 30", Some("2027-01-02T10:00:30Z")),
            ("2027-01-02T09:59:00Z quota exceeded until 2027-01-02T11:00:00Z", Some("2027-01-02T11:00:00Z")),
            ("Quota exceeded. Check your plan.", None),
            ("rate limited, try again in 99999999999999999999999 days", None),
        ] {
            let Some(Ending::Quota { until, .. }) = recognise(message, &now()) else { panic!("{message}") };
            assert_eq!(until.map(|at| at.to_string()).as_deref(), reset, "{message}");
        }
    }

    #[test]
    fn other_errors_are_not_refusals() {
        assert!(matches!(recognise("unexpected status 401 Unauthorized", &now()), Some(Ending::Unusable(_))));
        for message in
            ["error at line 429", "401 tests failed", "added a rate limit to the API", "Context limit reached", ""]
        {
            assert_eq!(recognise(message, &now()), None);
        }
    }
}
