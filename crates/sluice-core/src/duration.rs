//! Durations as users write them: `"90s"`, `"1h30m"`, `"2d"`. A day is 24 hours.

use jiff::{SignedDuration, Timestamp};

const SECOND: i128 = 1_000_000_000;
const UNITS: [(&str, i128); 7] = [
    ("d", 86_400 * SECOND),
    ("h", 3_600 * SECOND),
    ("m", 60 * SECOND),
    ("s", SECOND),
    ("ms", 1_000_000),
    ("us", 1_000),
    ("ns", 1),
];

#[derive(Debug, thiserror::Error, PartialEq)]
#[error("`{0}` is not a duration; write numbers with ms, s, m, h or d, such as \"1h30m\", up to 292 years")]
pub struct NotADuration(String);

pub fn parse(text: &str) -> Result<SignedDuration, NotADuration> {
    nanoseconds(text).map(SignedDuration::from_nanos).ok_or_else(|| NotADuration(text.to_owned()))
}

fn nanoseconds(text: &str) -> Option<i64> {
    let text = text.to_ascii_lowercase();
    let mut rest = text.trim();
    let mut total = (!rest.is_empty()).then_some(0_i128)?;
    while !rest.is_empty() {
        let (number, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != '.')?);
        let after = after.trim_start();
        let (unit, after) = after.split_at(after.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(after.len()));
        let size = UNITS.iter().find(|(name, _)| *name == unit)?.1;
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let digits: i128 = format!("{whole}{fraction}").parse().ok()?;
        total = total.checked_add(digits.checked_mul(size)? / 10_i128.checked_pow(fraction.len().try_into().ok()?)?)?;
        rest = after.trim_start();
    }
    total.try_into().ok()
}

/// The time that has passed, which is never negative, even after the clock was set back.
pub fn since(then: Timestamp, now: Timestamp) -> SignedDuration {
    now.duration_since(then).max(SignedDuration::ZERO)
}

/// A duration for people, in its two largest units: `1h30m`, `45s`, `250ms`.
pub fn display(duration: SignedDuration) -> String {
    let sign = if duration.is_negative() { "-" } else { "" };
    let nanos = duration.as_nanos().abs();
    match UNITS[..5].iter().position(|(_, size)| nanos >= *size) {
        None => "0s".to_owned(),
        Some(index) => {
            let ((unit, size), (next_unit, next_size)) = (UNITS[index], UNITS[index + 1]);
            match nanos % size / next_size {
                rest if rest == 0 || size <= SECOND => format!("{sign}{}{unit}", nanos / size),
                rest => format!("{sign}{}{unit}{rest}{next_unit}", nanos / size),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_read_as_people_type_them() {
        for (text, shown) in
            [("90s", "1m30s"), ("1h30m", "1h30m"), ("1.5H", "1h30m"), (" 2d 1h", "2d1h"), ("250ms", "250ms")]
        {
            assert_eq!(display(parse(text).unwrap()), shown);
        }
        for text in ["", "10", "s", "1w", "-1s", "1.2.3s", "999999999d", "1é"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
