//! Schedules through daylight saving, sleep and a clock that is set.

use super::{NOTIFY, Rig};

fn scheduled(start: &str, cron: &str) -> Rig {
    let manifest = format!("when = 'true'\ntrigger.schedule = '{cron}'\n{NOTIFY}");
    let mut rig = Rig::new(start, &[("tick", &manifest, r#"{{(index .Facts "trigger.fired_at").Format "15:04"}}"#)]);
    rig.task("any", "");
    rig.sweep();
    rig
}

/// The firings, in UTC, of a daemon that sweeps every five minutes for three hours.
fn night(start: &str, cron: &str) -> Vec<String> {
    let mut rig = scheduled(start, cron);
    for _ in 0..36 {
        rig.pass("5m").sweep();
    }
    rig.said("tick")
}

const SPRING: &str = "2031-03-09T00:50:01-05:00";
const AUTUMN: &str = "2031-11-02T00:50:01-04:00";

#[test]
fn a_time_that_the_clock_skips_fires_right_after_the_gap() {
    assert_eq!(night(SPRING, "30 2 * * *"), ["07:00"]);
}

#[test]
fn a_time_that_the_clock_repeats_fires_at_the_first() {
    assert_eq!(night(AUTUMN, "30 1 * * *"), ["05:30"]);
    assert_eq!(night(AUTUMN, "0 1,13 * * *"), ["05:00"]);
}

#[test]
fn an_interval_keeps_its_pace_through_both_nights() {
    let quarters = |first| (first..first + 3).flat_map(|hour| [0, 15, 30, 45].map(|at| format!("{hour:02}:{at:02}")));
    assert_eq!(night(SPRING, "*/15 * * * *"), quarters(6).collect::<Vec<_>>());
    assert_eq!(night(AUTUMN, "*/15 * * * *"), quarters(5).collect::<Vec<_>>());
}

#[test]
fn a_night_asleep_fires_an_hourly_schedule_once() {
    let mut rig = scheduled("2031-06-01T22:10:00Z", "0 * * * *");
    let swept = rig.pass("11h").sweep();
    rig.pass("1m").sweep();
    assert_eq!(rig.said("tick"), ["09:00"]);
    assert_eq!(swept.wake_at.unwrap().to_string(), "2031-06-02T10:00:00Z");
}

#[test]
fn years_away_from_a_schedule_of_every_minute_fire_it_once() {
    let mut rig = scheduled("2031-06-01T22:10:00Z", "* * * * *");
    rig.pass("3650d").sweep();
    assert_eq!(rig.said("tick"), ["22:10"]);
}

#[test]
fn a_clock_set_back_a_little_repeats_nothing_and_one_set_back_far_is_followed() {
    let mut rig = scheduled("2031-06-01T11:50:00Z", "0 * * * *");
    let task = rig.events("task_created").remove(0).unit;
    rig.pass("20m").sweep();
    rig.verb("focus", &task);
    rig.pass("-30m").sweep();
    rig.pass("30m").sweep();
    assert_eq!(rig.said("tick"), ["12:00"]);

    rig.pass("-365d").sweep();
    rig.pass("1h").sweep();
    assert_eq!(rig.said("tick"), ["12:00", "13:00"]);
}

#[test]
fn the_next_firing_replaces_an_item_that_still_waits() {
    let manifest = format!("when = 'true'\ntrigger.schedule = '0 * * * *'\ngates.approval.mode = 'wait'\n{NOTIFY}");
    let mut rig = Rig::new("2031-06-01T11:50:00Z", &[("tick", &manifest, "hi")]);
    rig.task("any", "");
    rig.sweep();
    rig.pass("20m").sweep();
    let first = rig.plan().remove(0);
    rig.pass("20m").sweep();
    assert_eq!(rig.plan()[0].gate, first.gate);
    rig.pass("1h").sweep();
    let [second] = &rig.plan()[..] else { panic!("{:?}", rig.plan()) };
    assert!(second.id != first.id && second.gate != first.gate);
}
