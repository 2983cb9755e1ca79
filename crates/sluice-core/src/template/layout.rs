//! Formats a time by a Go layout, which shows how the moment `Mon Jan 2 15:04:05 MST 2006` would look.

use jiff::ZonedDateTime;

pub const DEFAULT: &str = "2006-01-02 15:04:05.999999999 -0700 MST";

/// Each part of the reference moment and its `strftime` form. A part comes before those that it starts with.
const PARTS: [(&str, &str); 27] = [
    ("January", "%B"),
    ("Jan", "%b"),
    ("Monday", "%A"),
    ("Mon", "%a"),
    ("MST", "%Z"),
    ("2006", "%Y"),
    ("_2006", "_%Y"),
    ("002", "%j"),
    ("01", "%m"),
    ("02", "%d"),
    ("03", "%I"),
    ("04", "%M"),
    ("05", "%S"),
    ("06", "%y"),
    ("15", "%H"),
    ("_2", "%e"),
    ("1", "%-m"),
    ("2", "%-d"),
    ("3", "%-I"),
    ("4", "%-M"),
    ("5", "%-S"),
    ("PM", "%p"),
    ("pm", "%P"),
    ("-07:00", "%:z"),
    ("-0700", "%z"),
    ("Z07:00", "%:z"),
    ("Z0700", "%z"),
];

pub fn format(time: &ZonedDateTime, mut layout: &str) -> String {
    let mut out = String::new();
    while let Some(first) = layout.chars().next() {
        let (text, length) =
            part(time, layout).or_else(|| fraction(time, layout)).unwrap_or((first.into(), first.len_utf8()));
        out.push_str(&text);
        layout = &layout[length..];
    }
    out
}

/// The text for the part that the layout starts with, and that part's length.
fn part(time: &ZonedDateTime, layout: &str) -> Option<(String, usize)> {
    let (part, form) = PARTS.iter().find(|(part, _)| layout.starts_with(part))?;
    // "Month" and "Janet" are words.
    if matches!(*part, "Jan" | "Mon") && layout[part.len()..].starts_with(|c: char| c.is_ascii_lowercase()) {
        return None;
    }
    let zulu = part.starts_with('Z') && time.offset().is_zero();
    Some((if zulu { "Z".into() } else { jiff::fmt::strtime::format(form, time).ok()? }, part.len()))
}

/// `.000` gives that many digits of the second; `.999` drops zeros from their end.
fn fraction(time: &ZonedDateTime, layout: &str) -> Option<(String, usize)> {
    let rest = layout.strip_prefix(['.', ','])?;
    let digits = &rest[..rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len())];
    let text = format!("{}{:.*}", &layout[..1], digits.len().min(9), format!("{:09}", time.subsec_nanosecond()));
    match digits.chars().next()? {
        first if digits.chars().any(|digit| digit != first) => None,
        '0' => Some((text, 1 + digits.len())),
        '9' => Some((text.trim_end_matches('0').trim_end_matches(['.', ',']).to_owned(), 1 + digits.len())),
        _ => None,
    }
}
