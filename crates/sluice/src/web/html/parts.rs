//! The small pieces that pages are made of.

use jiff::{SignedDuration, Timestamp};
use maud::{Markup, Render, html};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use sluice_core::duration;

use super::icon::{self, icon};

/// Text as one segment of a path, or one value of a query.
pub fn encoded(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b':');
    utf8_percent_encode(text, RESERVED).to_string()
}

pub fn counted(count: usize, thing: &str) -> String {
    format!("{} {thing}{}", thousands(count as u64), if count == 1 { "" } else { "s" })
}

pub fn thousands(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", thousands(number / 1000), number % 1000),
    }
}

pub fn first_line(text: &str) -> &str {
    text.trim().lines().next().unwrap_or_default()
}

pub fn capitalised(text: &str) -> String {
    text.chars().take(1).flat_map(char::to_uppercase).chain(text.chars().skip(1)).collect()
}

// The script keeps these three going.

pub fn ago(then: Timestamp, now: Timestamp) -> Markup {
    let passed = whole_seconds(now.duration_since(then));
    let largest = passed.split_inclusive(char::is_alphabetic).next().filter(|part| !part.ends_with('s'));
    clock("ago", then, &largest.map_or("just now".to_owned(), |part| format!("{part} ago")))
}

pub fn since(then: Timestamp, now: Timestamp) -> Markup {
    clock("since", then, &whole_seconds(now.duration_since(then)))
}

pub fn until(then: Timestamp, now: Timestamp) -> Markup {
    clock("until", then, &whole_seconds(then.duration_since(now)))
}

fn whole_seconds(length: SignedDuration) -> String {
    duration::display(SignedDuration::from_secs(length.as_secs().max(0)))
}

fn clock(kind: &str, time: Timestamp, text: &str) -> Markup {
    let exact = time.strftime("%F %T UTC").to_string();
    html! { time data-clock=(kind) datetime=(format!("{time:.3}")) title=(exact) { (text) } }
}

/// A line of a message, with what stands between backticks as code.
pub fn with_code(text: &str) -> Markup {
    let paired = text.matches('`').count().is_multiple_of(2);
    html! { @for (place, part) in text.split(|c| paired && c == '`').enumerate() { @if place % 2 == 1 { code { (part) } } @else { (part) } } }
}

/// A message as it stands alone. A path or a name that begins it keeps its case.
pub fn sentence(text: &str) -> Markup {
    let is_word = text.split(' ').next().is_some_and(|first| first.chars().all(char::is_alphabetic));
    if is_word { with_code(&capitalised(text)) } else { with_code(text) }
}

/// A link to another site. Its address is outside text, so only the web's own schemes make one.
pub fn outside_link(url: &str, label: &str) -> Markup {
    html! {
        @if url.starts_with("https://") || url.starts_with("http://") {
            a.link href=(url) target="_blank" rel="noopener noreferrer" { (label) " ↗" }
        }
    }
}

pub fn badge(state: &str) -> Markup {
    let (tone, shape) = icon::look(state);
    html! { span.badge.(tone) { (icon(shape)) (capitalised(state)) } }
}

/// A bar of coloured shares of a whole. It is SVG because the security policy allows no `style` attribute.
pub fn gauge(shares: &[(&str, f64)], whole: f64) -> Markup {
    let mut start = 0.0;
    let placed = shares.iter().filter(|(_, share)| *share > 0.0).map(|(tone, share)| {
        let width = (share / whole).min(1.0) * 100.0;
        start += width;
        (tone, start - width, width)
    });
    html! {
        svg.gauge aria-hidden="true" {
            @for (tone, x, width) in placed {
                rect.(tone) x=(format!("{x:.2}%")) width=(format!("{width:.2}%")) height="5" {}
            }
        }
    }
}

pub fn section(title: &str, about: impl Render, body: Markup) -> Markup {
    html! { section { .heading { h2 { (title) } span.grow { (about) } } (body) } }
}

/// What a page says when it has nothing to list.
pub fn empty(shape: &str, title: &str, next: Markup) -> Markup {
    html! { .panel.empty { (icon(shape)) strong { (title) } p { (next) } } }
}

pub fn notice(tone: &str, body: impl Render) -> Markup {
    html! { .notice.(tone) { (icon(icon::ALERT)) .grow { (body) } } }
}

/// A box that scrolls, which the keyboard must be able to reach.
pub fn document(caption: Markup, body: Markup) -> Markup {
    html! { figure.document { figcaption { (caption) } .scroll tabindex="0" { (body) } } }
}

/// The hint on a button. The button's own `data-key` is what makes the key work.
pub fn key(key: &str) -> Markup {
    html! { kbd aria-hidden="true" { (key.to_uppercase()) } }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_and_ages_read_as_people_say_them() {
        assert_eq!([counted(1, "node"), counted(1_002_030, "node")], ["1 node", "1,002,030 nodes"]);
        let at = |second| Timestamp::from_second(second).unwrap();
        for (now, said) in [(-5, ">just now<"), (59, ">just now<"), (61, ">1m ago<"), (90_000, ">1d ago<")] {
            assert!(ago(at(0), at(now)).0.contains(said), "{said}");
        }
    }
}
