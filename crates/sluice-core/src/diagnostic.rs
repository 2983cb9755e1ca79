//! Problems in a user's file: where, why and what to do. Loaders collect them all, so one `check` shows every one.

use std::cell::RefCell;
use std::collections::HashSet;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

/// Past this many, more problems help nobody and a generated file could print gigabytes.
const MOST_PROBLEMS: usize = 200;

/// A file's text, under the name that messages show.
#[derive(Debug, PartialEq, Eq)]
pub struct Source {
    pub path: String,
    pub text: String,
}

impl Source {
    pub fn new(path: impl Into<String>, text: impl Into<String>) -> Arc<Self> {
        let mut text = text.into();
        if text.starts_with('\u{feff}') {
            text.remove(0);
        }
        if text.contains('\r') {
            text = text.replace("\r\n", "\n");
        }
        Arc::new(Self { path: path.into(), text })
    }
}

/// A range of bytes in a source.
#[derive(Debug, Clone)]
pub struct Span {
    pub source: Arc<Source>,
    pub range: Range<usize>,
}

impl Span {
    /// The line and column where it starts, from 1.
    pub fn position(&self) -> (usize, usize) {
        let before = &self.source.text[..self.source.text.floor_char_boundary(self.range.start)];
        let line = before.rsplit('\n').next().unwrap_or_default();
        (before.matches('\n').count() + 1, line.chars().count() + 1)
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (line, column) = self.position();
        write!(f, "{}:{line}:{column}", self.source.path)
    }
}

#[derive(Debug, Clone)]
pub struct Diagnostic {
    pub message: String,
    pub span: Option<Span>,
    pub help: Option<String>,
}

impl Diagnostic {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), span: None, help: None }
    }

    pub fn at(mut self, span: Span) -> Self {
        self.span = Some(span);
        self
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    /// Offers the known name that is nearest to a mistyped one, or lists them when there are few.
    pub fn suggest<S: AsRef<str>>(self, typed: &str, known: impl IntoIterator<Item = S>) -> Self {
        let known: Vec<S> = known.into_iter().collect();
        let names = || known.iter().map(AsRef::as_ref);
        match near_name(typed, names()) {
            Some(name) => self.help(format!("did you mean `{name}`?")),
            None if (1..=16).contains(&known.len()) => self.help(format!("choose from {}", quoted(names()))),
            None => self,
        }
    }

    pub fn render(&self, colour: bool) -> String {
        let mut group = annotate_snippets::Group::with_title(Level::ERROR.primary_title(&self.message));
        if let Some(Span { source, range }) = &self.span {
            let range = source.text.floor_char_boundary(range.start)..source.text.ceil_char_boundary(range.end);
            let excerpt = Snippet::source(&source.text).path(&source.path);
            group = group.element(excerpt.annotation(AnnotationKind::Primary.span(range)));
        }
        if let Some(help) = &self.help {
            // The renderer defuses control characters everywhere but here.
            group = group.element(Level::HELP.message(help.replace(|c: char| c.is_control() && c != '\n', " ")));
        }
        if colour { Renderer::styled() } else { Renderer::plain() }.render(&[group])
    }
}

/// The one-line form, for a list or a log.
impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(span) = &self.span {
            write!(f, "{span}: ")?;
        }
        f.write_str(&self.message)?;
        self.help.iter().try_for_each(|help| write!(f, " ({help})"))
    }
}

/// Why something did not load. A command that ends with this error exits 2.
#[derive(Debug, Clone)]
pub struct Problems(pub Vec<Diagnostic>);

impl Problems {
    pub fn render(&self, colour: bool) -> String {
        self.0.iter().map(|problem| problem.render(colour)).collect::<Vec<_>>().join("\n\n")
    }
}

impl From<Diagnostic> for Problems {
    fn from(problem: Diagnostic) -> Self {
        Self(vec![problem])
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(Diagnostic::to_string).collect::<Vec<_>>().join("\n"))
    }
}

impl std::error::Error for Problems {}

/// Collects the problems of one load. It is shared by reference, so that readers of nested tables all add to it.
#[derive(Default)]
pub struct Report {
    problems: RefCell<Vec<Diagnostic>>,
    /// A matrix or `[defaults]` shows one mistake to many nodes; it is reported once.
    seen: RefCell<HashSet<(String, Option<Place>)>>,
}

impl Report {
    pub fn add(&self, problem: Diagnostic) {
        let identity = (problem.message.clone(), place(&problem));
        if !self.is_full() && self.seen.borrow_mut().insert(identity) {
            self.problems.borrow_mut().push(problem);
        }
    }

    /// The value, or `None` with the problems noted.
    pub fn keep<T>(&self, result: Result<T, impl Into<Problems>>) -> Option<T> {
        result.map_err(|problems| problems.into().0.into_iter().for_each(|problem| self.add(problem))).ok()
    }

    pub fn is_clean(&self) -> bool {
        self.problems.borrow().is_empty()
    }

    /// A loader may stop here: nothing more will be shown.
    pub fn is_full(&self) -> bool {
        self.problems.borrow().len() >= MOST_PROBLEMS
    }

    /// The value if nothing was reported, else the problems in the order of the file.
    pub fn finish<T>(&self, value: T) -> Result<T, Problems> {
        let mut problems = self.problems.take();
        problems.sort_by_cached_key(place);
        if problems.is_empty() { Ok(value) } else { Err(Problems(problems)) }
    }
}

/// A file and a byte in it.
type Place = (String, usize);

fn place(problem: &Diagnostic) -> Option<Place> {
    problem.span.as_ref().map(|span| (span.source.path.clone(), span.range.start))
}

/// The known name that `typed` is a slip for: up to one edit in three letters, and one in a short word.
pub fn near_name<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let reach = match typed.chars().count() {
        0 | 1 => 0,
        2..=4 => 1,
        length => length.div_ceil(3).min(8),
    };
    let close = known.into_iter().filter(|name| name.len().abs_diff(typed.len()) <= 4 * reach && name.len() <= 256);
    let scored = close.map(|name| (strsim::osa_distance(&typed, &name.to_lowercase()), name));
    scored.filter(|(distance, _)| *distance <= reach).min_by_key(|(distance, _)| *distance).map(|(_, name)| name)
}

/// Names for a message: `` `a`, `b` ``.
pub fn quoted<S: fmt::Display>(names: impl IntoIterator<Item = S>) -> String {
    names.into_iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
}

/// Why a regular expression was refused. The library draws the pattern above its last line, which has the cause.
pub(crate) fn regex_cause(error: &regex::Error) -> String {
    error.to_string().lines().last().unwrap_or_default().trim_start_matches("error: ").to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_slip_is_a_near_name() {
        let near = |typed| near_name(typed, ["break", "n", "name", "depends_on"]);
        assert_eq!(["nmae", "N", "brake", "depends"].map(near), ["name", "n", "break", "depends_on"].map(Some));
        assert_eq!(["area", "x", "note", ""].map(near), [None; 4]);
    }

    #[test]
    fn one_mistake_is_reported_once_for_each_file_that_has_it() {
        let report = Report::default();
        for path in ["b", "a", "b"] {
            report.add(Diagnostic::new("wrong").at(Span { source: Source::new(path, "x"), range: 0..1 }));
        }
        assert_eq!(report.finish(()).unwrap_err().to_string(), "a:1:1: wrong\nb:1:1: wrong");
    }
}
