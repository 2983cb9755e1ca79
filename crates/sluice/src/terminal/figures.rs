//! Numbers and times as people read them.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use sluice_core::budget::{Limits, Usage};
use sluice_core::pipeline::record::Status;
use sluice_core::task::PropValue;

pub fn time(time: Duration) -> String {
    match time.as_secs() {
        0..10 => format!("{:.1}s", time.as_secs_f64()),
        seconds @ 10..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds @ 3600..172_800 => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
        seconds => format!("{}d", seconds / 86_400),
    }
}

pub fn minute(time: Timestamp, zone: &TimeZone) -> String {
    zone.to_datetime(time).strftime("%F %R").to_string()
}

pub fn property(value: &PropValue, zone: &TimeZone) -> String {
    match value {
        PropValue::Text(text) => text.parse().map_or_else(|_| text.clone(), |time| minute(time, zone)),
        PropValue::Int(number) => number.to_string(),
        PropValue::List(entries) => entries.join(", "),
    }
}

pub fn tokens(count: u64) -> String {
    match count {
        0..1000 => count.to_string(),
        1000..999_950 => format!("{:.1}k", count as f64 / 1e3),
        _ => format!("{:.1}M", count as f64 / 1e6),
    }
}

pub fn dollars(cost: f64) -> String {
    if cost > 0.0 && cost < 0.005 { format!("${cost:.4}") } else { format!("${cost:.2}") }
}

/// Empty if nothing was used. A cost of zero is one that is not known.
pub fn usage(usage: Usage) -> String {
    let tokens = (usage.tokens > 0).then(|| format!("{} tokens", tokens(usage.tokens)));
    tokens.into_iter().chain((usage.cost > 0.0).then(|| dollars(usage.cost))).collect::<Vec<_>>().join(", ")
}

pub fn limits(limits: Limits) -> String {
    let tokens = limits.tokens.map(|count| tokens(count) + " tokens");
    limits.cost.map(dollars).into_iter().chain(tokens).collect::<Vec<_>>().join(" and ")
}

pub fn counts(counts: &BTreeMap<Status, usize>) -> String {
    use Status::*;
    let present = [Success, Failed, Partial, Gated, Running, Ready, Pending, Blocked].into_iter();
    present.filter_map(|status| Some(format!("{} {status}", counts.get(&status)?))).collect::<Vec<_>>().join(", ")
}
