//! Splits a template into text and actions, and an action into tokens. Trim marks and comments end here.

use std::ops::Range;

use super::{Fault, Value};
use crate::diagnostic::Diagnostic;

const SPACE: [char; 4] = [' ', '\t', '\r', '\n'];

pub enum Item<'a> {
    Text(Range<usize>),
    Action(Vec<Token<'a>>, Range<usize>),
}

pub struct Token<'a> {
    pub kind: Kind<'a>,
    pub range: Range<usize>,
}

#[derive(Clone, PartialEq)]
pub enum Kind<'a> {
    Dot,
    Field(&'a str),
    /// With its `$`.
    Variable(&'a str),
    Word(&'a str),
    Literal(Value),
    Open,
    Close,
    Pipe,
    Comma,
    Declare,
    Assign,
}

pub fn lex(source: &str) -> Result<Vec<Item<'_>>, Fault> {
    let mut lexer = Lexer { source, at: 0 };
    let mut items = Vec::new();
    loop {
        let (start, open) = (lexer.at, lexer.rest().find("{{").map_or(source.len(), |found| lexer.at + found));
        lexer.at = (open + 2).min(source.len());
        let trims = lexer.rest().strip_prefix('-').is_some_and(|after| after.starts_with(SPACE));
        let end = if trims { start + source[start..open].trim_end_matches(SPACE).len() } else { open };
        if start < end {
            items.push(Item::Text(start..end));
        }
        if open == source.len() {
            return Ok(items);
        }
        lexer.at += 2 * usize::from(trims);
        items.extend(lexer.action(open)?);
    }
}

struct Lexer<'a> {
    source: &'a str,
    at: usize,
}

impl<'a> Lexer<'a> {
    fn rest(&self) -> &'a str {
        &self.source[self.at..]
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let length = rest.find(|c| !wanted(c)).unwrap_or(rest.len());
        self.at += length;
        &rest[..length]
    }

    fn skip(&mut self, prefix: &str) -> bool {
        let found = self.rest().starts_with(prefix);
        self.at += if found { prefix.len() } else { 0 };
        found
    }

    /// Reads up to and including the `}}`. A comment gives nothing.
    fn action(&mut self, open: usize) -> Result<Option<Item<'a>>, Fault> {
        let unclosed = |end: &str| {
            let problem = Diagnostic::new(format!("this `{{{{` has no `{end}`"));
            Fault::new(problem.help(super::LITERAL_BRACES), &(open..open + 2))
        };
        let comment = self.skip("/*");
        if comment {
            self.at += self.rest().find("*/").ok_or_else(|| unclosed("*/}}"))? + 2;
        }
        let mut tokens = Vec::new();
        loop {
            let spaced = !self.take_while(|c| SPACE.contains(&c)).is_empty();
            let trims = spaced && self.skip("-}}");
            if trims || self.skip("}}") {
                let range = open..self.at;
                self.take_while(|c| trims && SPACE.contains(&c));
                return Ok((!comment).then_some(Item::Action(tokens, range)));
            }
            if comment || self.rest().is_empty() {
                return Err(unclosed("}}"));
            }
            let start = self.at;
            let kind = self.token().map_err(|problem| Fault::new(problem, &(start..self.at)))?;
            tokens.push(Token { kind, range: start..self.at });
        }
    }

    fn token(&mut self) -> Result<Kind<'a>, Diagnostic> {
        let (start, in_name) = (self.at, |c: char| c.is_alphanumeric() || c == '_');
        let mut characters = self.rest().chars();
        let (first, second) = (characters.next().unwrap_or_default(), characters.next().unwrap_or_default());
        self.at += first.len_utf8();
        Ok(match first {
            '(' => Kind::Open,
            ')' => Kind::Close,
            '|' => Kind::Pipe,
            ',' => Kind::Comma,
            '=' if second != '=' => Kind::Assign,
            ':' if self.skip("=") => Kind::Declare,
            '"' => Kind::Literal(self.quoted()?.into()),
            '`' => {
                let text = self.take_while(|c| c != '`');
                Kind::Literal(self.skip("`").then_some(text).ok_or_else(unterminated)?.into())
            }
            _ if first.is_ascii_digit() || ("+-.".contains(first) && second.is_ascii_digit()) => {
                self.take_while(|c| in_name(c) || c == '.');
                Kind::Literal(number(&self.source[start..self.at])?)
            }
            '.' if in_name(second) => Kind::Field(self.take_while(in_name)),
            '.' => Kind::Dot,
            _ if first == '$' || in_name(first) => {
                self.take_while(in_name);
                match &self.source[start..self.at] {
                    name if first == '$' => Kind::Variable(name),
                    word @ ("true" | "false") => Kind::Literal(Value::Bool(word == "true")),
                    "nil" => Kind::Literal(Value::Null),
                    word => Kind::Word(word),
                }
            }
            _ => {
                let help = match first {
                    '-' => "read a name with a dash in it as `index . \"my-name\"`",
                    '\'' => "a string takes double quotes",
                    '=' | '!' | '<' | '>' | '&' => "there are no operators; call a function, as in `if eq .a \"b\"`",
                    _ => super::LITERAL_BRACES,
                };
                return Err(Diagnostic::new(format!("unexpected `{}` in an action", first.escape_debug())).help(help));
            }
        })
    }

    /// The rest of a string in double quotes.
    fn quoted(&mut self) -> Result<String, Diagnostic> {
        let mut text = String::new();
        loop {
            text.push_str(self.take_while(|c| !matches!(c, '"' | '\\' | '\n')));
            if !self.skip("\\") {
                return self.skip("\"").then_some(text).ok_or_else(unterminated);
            }
            let code = |digits: usize| {
                let code = u32::from_str_radix(self.rest().get(1..=digits)?, 16).ok()?;
                Some((char::from_u32(code)?, digits + 1))
            };
            let escape = match self.rest().bytes().next() {
                Some(b'x') => code(2),
                Some(b'u') => code(4),
                Some(b'U') => code(8),
                letter => {
                    let position = b"abfnrtv\\\"".iter().position(|known| Some(*known) == letter);
                    position.map(|position| (char::from(b"\x07\x08\x0c\n\r\t\x0b\\\""[position]), 1))
                }
            };
            let (character, width) = escape.ok_or_else(|| Diagnostic::new("this string has an unknown escape"))?;
            text.push(character);
            self.at += width;
        }
    }
}

fn unterminated() -> Diagnostic {
    Diagnostic::new("this string has no closing quote")
}

fn number(written: &str) -> Result<Value, Diagnostic> {
    let fraction = || written.parse().ok().filter(|n: &f64| n.is_finite() && written.contains(['.', 'e']));
    let value = written.parse().ok().map(Value::Int).or_else(|| fraction().map(Value::Float));
    value.ok_or_else(|| Diagnostic::new(format!("`{written}` is not a number")))
}
