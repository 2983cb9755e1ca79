//! Reads TOML key by key, keeping spans and going on past a mistake. Every file format of sluice is read through it.
//!
//! A getter returns `None` when the key is absent or wrong; a wrong one is already in the report.

use std::borrow::Cow;
use std::cell::RefCell;
use std::ops::{Range, RangeInclusive};
use std::str::FromStr;
use std::sync::Arc;

use jiff::SignedDuration;
use strum::VariantNames;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::diagnostic::{Diagnostic, Report, Source, Span};
use crate::duration;

pub struct Document<'a> {
    source: &'a Arc<Source>,
    root: Spanned<DeTable<'a>>,
    report: &'a Report,
}

impl<'a> Document<'a> {
    pub fn parse(source: &'a Arc<Source>, report: &'a Report) -> Self {
        let (root, errors) = DeTable::parse_recoverable(&source.text);
        for error in errors {
            let span = Span { source: source.clone(), range: error.span().unwrap_or(0..0) };
            let help = pasting_trace(&span);
            report.add(Diagnostic { help, ..Diagnostic::new(format!("not valid TOML: {}", error.message())).at(span) });
        }
        Self { source, root, report }
    }

    pub fn root(&self) -> Table<'_> {
        Table::new(self.root.get_ref(), Place { source: self.source, report: self.report }, 0..0)
    }
}

/// Text that was pasted from a page or a chat has characters that look right and are not.
fn pasting_trace(Span { source, range }: &Span) -> Option<String> {
    let mut faulty = source.text.get(range.start..)?.chars().take(range.len().max(1));
    faulty.find_map(|character| match character {
        '“' | '”' | '‘' | '’' => Some("these are curly quotes; type straight ones".to_owned()),
        '`' => Some("if this is a Markdown fence, delete its line".to_owned()),
        _ if !character.is_ascii() && (character.is_whitespace() || matches!(character, '\u{200b}' | '\u{feff}')) => {
            Some(format!("this is the invisible character U+{:04X}; type a plain space instead", u32::from(character)))
        }
        _ => None,
    })
}

#[derive(Clone, Copy)]
struct Place<'a> {
    source: &'a Arc<Source>,
    report: &'a Report,
}

impl Place<'_> {
    fn span(&self, range: Range<usize>) -> Span {
        Span { source: self.source.clone(), range }
    }
}

/// A table that remembers which keys were asked for, so that `deny_unknown` needs no second list of them.
pub struct Table<'a> {
    entries: &'a DeTable<'a>,
    place: Place<'a>,
    range: Range<usize>,
    asked: RefCell<Vec<&'static str>>,
}

impl<'a> Table<'a> {
    fn new(entries: &'a DeTable<'a>, place: Place<'a>, range: Range<usize>) -> Self {
        Self { entries, place, range, asked: RefCell::default() }
    }

    pub fn get(&self, key: &'static str) -> Option<Field<'a>> {
        self.asked.borrow_mut().push(key);
        self.fields().find(|field| field.key() == key)
    }

    /// The entry under a name that the user picked, in a table of any size.
    pub fn find(&self, key: &str) -> Option<Field<'a>> {
        self.entries.get_key_value(key).map(|(key, value)| Field { key, value, place: self.place })
    }

    pub fn require(&self, key: &'static str) -> Option<Field<'a>> {
        let field = self.get(key);
        if field.is_none() {
            self.report().add(Diagnostic::new(format!("`{key}` is missing")).at(self.span()));
        }
        field
    }

    /// Overwrites a default with the key's value, if the table has the key.
    pub fn assign<T>(&self, key: &'static str, target: &mut T, read: impl FnOnce(&Field<'a>) -> Option<T>) {
        if let Some(value) = self.get(key).as_ref().and_then(read) {
            *target = value;
        }
    }

    /// Reads the table under a key, if there is one, and refuses the keys of it that `read` did not ask for.
    pub fn section<T>(&self, key: &'static str, read: impl FnOnce(&Table<'a>) -> T) -> Option<T> {
        let table = self.get(key)?.table()?;
        let value = read(&table);
        table.deny_unknown();
        Some(value)
    }

    /// Every entry in the order of the file, for a table whose keys the user names.
    pub fn fields(&self) -> impl Iterator<Item = Field<'a>> + use<'a> {
        let place = self.place;
        self.entries.iter().map(move |(key, value)| Field { key, value, place })
    }

    /// Reports each key that no `get` or `require` asked for.
    pub fn deny_unknown(&self) {
        let asked = self.asked.borrow();
        for field in self.fields().filter(|field| !asked.contains(&field.key())) {
            let problem = Diagnostic::new(format!("unknown key `{}`", field.key())).at(field.key_span());
            self.report().add(problem.suggest(field.key(), asked.iter()));
        }
    }

    pub fn span(&self) -> Span {
        self.place.span(self.range.clone())
    }

    pub fn report(&self) -> &'a Report {
        self.place.report
    }
}

/// A key's value, or one element of it.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    key: &'a Spanned<Cow<'a, str>>,
    value: &'a Spanned<DeValue<'a>>,
    place: Place<'a>,
}

impl<'a> Field<'a> {
    pub fn key(&self) -> &'a str {
        self.key.get_ref()
    }

    pub fn key_span(&self) -> Span {
        self.place.span(self.key.span())
    }

    pub fn span(&self) -> Span {
        self.place.span(self.value.span())
    }

    /// The value as parsed, for a key that takes more than one type.
    pub fn raw(&self) -> &'a DeValue<'a> {
        self.value.get_ref()
    }

    /// Reports a problem with this value.
    pub fn reject<T>(&self, problem: Diagnostic) -> Option<T> {
        self.place.report.add(problem.at(self.span()));
        None
    }

    fn expected<T>(&self, what: &str) -> Option<T> {
        self.reject(Diagnostic::new(format!("`{}` takes {what}, not this {}", self.key(), self.raw().type_str())))
    }

    pub fn str(&self) -> Option<&'a str> {
        self.raw().as_str().or_else(|| self.expected("a string"))
    }

    pub fn string(&self) -> Option<String> {
        self.str().map(str::to_owned)
    }

    pub fn text(&self) -> Option<Text> {
        Some(Text { value: self.string()?, span: self.span() })
    }

    pub fn bool(&self) -> Option<bool> {
        self.raw().as_bool().or_else(|| self.expected("`true` or `false`"))
    }

    pub fn integer<T: TryFrom<i64> + PartialOrd + std::fmt::Display>(&self, range: RangeInclusive<T>) -> Option<T> {
        let Some(digits) = self.raw().as_integer() else { return self.expected("a whole number") };
        let value = i64::from_str_radix(digits.as_str(), digits.radix()).ok().and_then(|n| T::try_from(n).ok());
        value.filter(|value| range.contains(value)).or_else(|| self.outside(range.start(), range.end()))
    }

    pub fn number(&self, range: RangeInclusive<f64>) -> Option<f64> {
        let value = match self.raw() {
            DeValue::Float(float) => float.as_str().parse().ok(),
            DeValue::Integer(digits) => i64::from_str_radix(digits.as_str(), digits.radix()).ok().map(|n| n as f64),
            _ => return self.expected("a number"),
        };
        value.filter(|value| range.contains(value)).or_else(|| self.outside(range.start(), range.end()))
    }

    fn outside<T>(&self, least: impl std::fmt::Display, most: impl std::fmt::Display) -> Option<T> {
        self.reject(Diagnostic::new(format!("`{}` must be from {least} to {most}", self.key())))
    }

    pub fn duration(&self) -> Option<SignedDuration> {
        let Some(text) = self.raw().as_str() else { return self.expected("a duration in quotes, such as \"90s\"") };
        duration::parse(text).map_or_else(|error| self.reject(Diagnostic::new(error.to_string())), Some)
    }

    /// One of an enum's words.
    pub fn choice<T: FromStr + VariantNames>(&self) -> Option<T> {
        let word = self.str()?;
        let unknown = || Diagnostic::new(format!("`{}` cannot be `{word}`", self.key())).suggest(word, T::VARIANTS);
        word.parse().ok().or_else(|| self.reject(unknown()))
    }

    pub fn elements(&self) -> Option<impl Iterator<Item = Field<'a>> + use<'a>> {
        let (key, place) = (self.key, self.place);
        let array = self.raw().as_array().or_else(|| self.expected("a list, such as `[\"a\", \"b\"]`"))?;
        Some(array.iter().map(move |value| Field { key, value, place }))
    }

    /// The elements that `read` accepts: `field.list(Field::string)`.
    pub fn list<T>(&self, read: impl Fn(&Field<'a>) -> Option<T>) -> Option<Vec<T>> {
        Some(self.elements()?.filter_map(|element| read(&element)).collect())
    }

    pub fn table(&self) -> Option<Table<'a>> {
        let entries = self.raw().as_table().or_else(|| self.expected("a table"))?;
        Some(Table::new(entries, self.place, self.value.span()))
    }
}

/// A string that is a program of its own (a predicate, a template), with the way back to its place in the file.
#[derive(Debug, Clone)]
pub struct Text {
    pub value: String,
    pub span: Span,
}

impl Text {
    /// A whole file, or an argument from the command line.
    pub fn whole(source: Arc<Source>) -> Self {
        Self { value: source.text.clone(), span: Span { range: 0..source.text.len(), source } }
    }

    /// The place in the file of some bytes of the value. Quotes and escapes make the two differ.
    pub fn locate(&self, inner: Range<usize>) -> Span {
        let written = &self.span.source.text[self.span.range.clone()];
        let at = |offset| self.span.range.start + offset_as_written(written, &self.value, offset);
        Span { source: self.span.source.clone(), range: at(inner.start)..at(inner.end) }
    }
}

fn offset_as_written(written: &str, value: &str, offset: usize) -> usize {
    if written == value {
        return offset.min(written.len());
    }
    let multiline = written.starts_with("\"\"\"") || written.starts_with("'''");
    let mut rest = written.get(if multiline { 3 } else { 1 }..).unwrap_or_default();
    if multiline {
        rest = rest.strip_prefix('\n').unwrap_or(rest);
    }
    let escapes = written.starts_with('"');
    for character in value[..value.floor_char_boundary(offset)].chars() {
        while let Some(joined) = rest.strip_prefix('\\').filter(|r| escapes && r.starts_with(char::is_whitespace)) {
            rest = joined.trim_start();
        }
        let width = match rest.as_bytes() {
            [b'\\', b'U', ..] if escapes => 10,
            [b'\\', b'u', ..] if escapes => 6,
            [b'\\', b'x', ..] if escapes => 4,
            [b'\\', ..] if escapes => 2,
            _ => character.len_utf8(),
        };
        rest = rest.get(width..).unwrap_or_default();
    }
    written.len() - rest.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_place_inside_a_string_is_found_through_quotes_and_escapes() {
        for toml in
            ["a = 'é X'", r#"a = "\"\u00e9\" X""#, "a = \"\"\"\nb \\\n   c\nX\"\"\"", "\u{feff}a = '''\r\nb\r\nX'''"]
        {
            let (source, report) = (Source::new("f", toml), Report::default());
            let text = Document::parse(&source, &report).root().get("a").unwrap().text().unwrap();
            let at = text.value.find('X').unwrap();
            assert_eq!(&source.text[text.locate(at..at + 1).range], "X", "{toml}");
        }
    }

    #[test]
    fn a_character_that_only_looks_right_is_named() {
        let pasted = [
            ("a\u{a0}= 1", "U+00A0"),
            ("a =\u{a0}'x'", "U+00A0"),
            ("\u{a0}\u{a0}a = 1", "U+00A0"),
            ("[a]\n\u{200b}b = 1", "U+200B"),
            ("a = “x y”", "curly quotes"),
            ("```toml\na = 1\n```", "Markdown fence"),
        ];
        for (toml, cause) in pasted {
            let (source, report) = (Source::new("f", toml), Report::default());
            Document::parse(&source, &report);
            let problems = report.finish(()).unwrap_err().to_string();
            assert!(problems.contains(cause), "{toml}: {problems}");
        }
    }

    #[test]
    fn every_mistake_is_reported_in_one_pass() {
        let (source, report) = (Source::new("f", "tiemout = '1s'\ncount = 0\nname = 3"), Report::default());
        let document = Document::parse(&source, &report);
        let root = document.root();
        root.get("name").and_then(|field| field.str());
        root.get("count").and_then(|field| field.integer(1..=5));
        root.get("timeout");
        root.deny_unknown();
        insta::assert_snapshot!(report.finish(()).unwrap_err(), @r"
        f:1:1: unknown key `tiemout` (did you mean `timeout`?)
        f:2:9: `count` must be from 1 to 5
        f:3:8: `name` takes a string, not this integer
        ");
    }
}
