//! Local days, and working time: Monday to Friday, all day. A weekend is not held against anyone.

use std::ops::Range;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

const DAY: i64 = 86_400;
const A_MONDAY: Date = Date::constant(1970, 1, 5);

/// The local midnight that began the day, from which daily limits count.
pub fn start_of_day(at: Timestamp, zone: &TimeZone) -> Timestamp {
    at.to_zoned_datetime(zone.clone()).start_of_day().map_or(at, |start| start.timestamp())
}

/// The local day around a moment, which daylight saving can make 23 or 25 hours long.
pub fn day_of(at: Timestamp, zone: &TimeZone) -> Range<Timestamp> {
    let start = start_of_day(at, zone);
    start..start.checked_add(SignedDuration::from_hours(36)).map_or(Timestamp::MAX, |next| start_of_day(next, zone))
}

/// A moment as the user's clock shows it.
pub fn local(at: Timestamp, zone: &TimeZone) -> String {
    zone.to_datetime(at).strftime("%Y-%m-%d %H:%M:%S").to_string()
}

/// The working time from one moment to a later one, by the wall clock; zero if it is not later.
pub fn between(from: Timestamp, to: Timestamp, zone: &TimeZone) -> SignedDuration {
    SignedDuration::from_secs((worked(to, zone) - worked(from, zone)).max(0))
}

pub fn whole_days(from: Timestamp, to: Timestamp, zone: &TimeZone) -> i64 {
    between(from, to, zone).as_secs() / DAY
}

/// The moment at which so much working time has passed.
pub fn add(from: Timestamp, time: SignedDuration, zone: &TimeZone) -> Timestamp {
    let worked = worked(from, zone).saturating_add(time.as_secs());
    let seconds = worked.div_euclid(5 * DAY).saturating_mul(7 * DAY).saturating_add(worked.rem_euclid(5 * DAY));
    let local = A_MONDAY.at(0, 0, 0, 0).checked_add(SignedDuration::from_secs(seconds));
    local.and_then(|local| zone.to_timestamp(local)).unwrap_or(Timestamp::MAX)
}

pub fn add_days(from: Timestamp, days: i64, zone: &TimeZone) -> Timestamp {
    add(from, SignedDuration::from_secs(days.saturating_mul(DAY)), zone)
}

/// Working seconds since [`A_MONDAY`].
fn worked(at: Timestamp, zone: &TimeZone) -> i64 {
    let seconds = zone.to_datetime(at).duration_since(A_MONDAY.at(0, 0, 0, 0)).as_secs();
    seconds.div_euclid(7 * DAY) * 5 * DAY + seconds.rem_euclid(7 * DAY).min(5 * DAY)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_local_weekend_does_not_count() {
        let zone = TimeZone::fixed(jiff::tz::offset(9));
        let at = |time: &str| format!("2027-01-{time}:00+09:00").parse::<Timestamp>().unwrap();
        let (friday, saturday, monday) = (at("08T15:00"), at("09T08:00"), at("11T15:00"));
        assert_eq!(between(friday, monday, &zone), SignedDuration::from_hours(24));
        assert_eq!(between(saturday, monday, &zone), SignedDuration::from_hours(15));
        assert_eq!(between(monday, friday, &zone), SignedDuration::ZERO);
        assert_eq!(whole_days(friday, at("11T14:59"), &zone), 0);
        assert_eq!(add_days(friday, 1, &zone), monday);
        assert_eq!(add_days(saturday, 2, &zone), at("13T00:00"));
        assert_eq!(start_of_day(saturday, &zone), at("09T00:00"));
    }
}
