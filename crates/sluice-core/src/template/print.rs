//! Turns values into text as Go's `fmt` does.

use jiff::tz::TimeZone;

use super::{Value, layout};

const WIDEST: usize = 1000;

pub fn write(out: &mut String, value: &Value) {
    match value {
        Value::Null => {}
        Value::String(text) => out.push_str(text),
        Value::Float(number) => out.push_str(&number.to_string()),
        Value::Bool(_) | Value::Int(_) | Value::Duration(_) => out.push_str(&value.to_string()),
        Value::Timestamp(time) => {
            out.push_str(&layout::format(&time.to_zoned_datetime(TimeZone::UTC), layout::DEFAULT))
        }
        Value::List(items) => out.push_str(&format!("[{}]", joined(items, " "))),
        Value::Map(fields) => {
            let mut fields: Vec<_> = fields.iter().map(|(key, value)| format!("{key}:{}", plain(value))).collect();
            fields.sort();
            out.push_str(&format!("map[{}]", fields.join(" ")));
        }
    }
}

fn plain(value: &Value) -> String {
    joined([value], "")
}

pub fn joined<'a>(values: impl IntoIterator<Item = &'a Value>, separator: &str) -> String {
    let mut out = String::new();
    for (index, value) in values.into_iter().enumerate() {
        out.push_str(if index == 0 { "" } else { separator });
        write(&mut out, value);
    }
    out
}

/// A space goes between two values when neither is a string.
pub fn print(values: &[&Value]) -> String {
    let mut out = String::new();
    for (index, value) in values.iter().enumerate() {
        if index > 0 && value.as_str().is_none() && values[index - 1].as_str().is_none() {
            out.push(' ');
        }
        write(&mut out, value);
    }
    out
}

struct Verb<'a> {
    flags: &'a str,
    width: usize,
    precision: Option<usize>,
    letter: char,
}

/// Appends the text up to the next verb, and takes that verb off the format.
fn next_verb<'a>(format: &mut &'a str, out: &mut String) -> Result<Option<Verb<'a>>, String> {
    let mut take = |wanted: &dyn Fn(char) -> bool, most: usize| {
        let length = format.chars().take(most).take_while(|&c| wanted(c)).map(char::len_utf8).sum();
        let taken;
        (taken, *format) = format.split_at(length);
        taken
    };
    loop {
        out.push_str(take(&|c| c != '%', usize::MAX));
        if take(&|c| c == '%', 1).is_empty() {
            return Ok(None);
        }
        let number = |digits: &str| digits.parse().unwrap_or(0).min(WIDEST);
        let flags = take(&|c| "-+0".contains(c), 3);
        let width = number(take(&|c| c.is_ascii_digit(), 9));
        let precision = (!take(&|c| c == '.', 1).is_empty()).then(|| number(take(&|c| c.is_ascii_digit(), 9)));
        match take(&|_| true, 1).chars().next() {
            Some('%') => out.push('%'),
            Some(letter) if "vsqdxft".contains(letter) => return Ok(Some(Verb { flags, width, precision, letter })),
            _ => return Err("`printf` has the verbs %v, %s, %q, %d, %x, %f, %t and %%".to_owned()),
        }
    }
}

fn verbs(mut format: &str) -> impl Iterator<Item = Result<Verb<'_>, String>> {
    std::iter::from_fn(move || next_verb(&mut format, &mut String::new()).transpose())
}

pub fn count_verbs(format: &str) -> Result<usize, String> {
    verbs(format).try_fold(0, |count, verb| verb.map(|_| count + 1))
}

/// The most that a format's widths and precisions can add to its values.
pub fn padding(format: &str) -> usize {
    verbs(format).map_while(Result::ok).map(|verb| verb.width + verb.precision.unwrap_or(0)).sum()
}

pub fn printf(mut format: &str, values: &[&Value]) -> Result<String, String> {
    let (mut out, mut values) = (String::new(), values.iter());
    loop {
        match (next_verb(&mut format, &mut out)?, values.next()) {
            (Some(verb), Some(value)) => out.push_str(&verb.pad(&verb.text(value)?)),
            (None, None) => return Ok(out),
            _ => return Err("`printf` takes one value for each verb".to_owned()),
        }
    }
}

impl Verb<'_> {
    fn text(&self, value: &Value) -> Result<String, String> {
        let cut = || plain(value).chars().take(self.precision.unwrap_or(usize::MAX)).collect::<String>();
        let decimals = self.precision.unwrap_or(6);
        let number = match (self.letter, value) {
            ('v' | 's', _) | ('t', Value::Bool(_)) => return Ok(cut()),
            ('q', _) => return Ok(serde_json::Value::from(cut()).to_string()),
            ('d', Value::Int(number)) => number.to_string(),
            ('x', Value::Int(number)) => format!("{}{:x}", if *number < 0 { "-" } else { "" }, number.unsigned_abs()),
            ('f', Value::Int(number)) => format!("{:.decimals$}", *number as f64),
            ('f', Value::Float(number)) => format!("{number:.decimals$}"),
            (letter, _) => return Err(format!("`%{letter}` cannot print {}; `%v` prints anything", value.kind())),
        };
        Ok(if self.flags.contains('+') && !number.starts_with('-') { format!("+{number}") } else { number })
    }

    fn pad(&self, text: &str) -> String {
        let width = self.width;
        if self.flags.contains('-') {
            format!("{text:<width$}")
        } else if self.flags.contains('0') {
            let (sign, digits) = text.split_at(usize::from(text.starts_with(['-', '+'])));
            format!("{sign}{digits:0>0$}", width.saturating_sub(sign.len()))
        } else {
            format!("{text:>width$}")
        }
    }
}
