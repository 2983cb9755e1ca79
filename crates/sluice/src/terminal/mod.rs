//! How things look on a terminal and in a pipe.

pub mod asks;
pub mod figures;
mod panel;
pub mod plan;
pub mod progress;
pub mod summary;

use std::borrow::Cow;
use std::io::Write;

use anyhow::Result;
use serde::Serialize;
use sluice_core::diagnostic::Problems;

/// Outside text, made safe to print on one line: it can move no cursor and set no colour.
pub fn inert(text: &str) -> String {
    let stripped = anstream::adapter::strip_str(text).to_string();
    stripped.replace(|c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}'), " ")
}

/// The same, keeping its lines.
pub fn inert_lines(text: &str) -> String {
    text.lines().map(inert).collect::<Vec<_>>().join("\n")
}

/// An error as plain lines, for a log or a model.
pub fn plain(error: &anyhow::Error) -> String {
    inert_lines(
        &error.downcast_ref::<Problems>().map_or_else(|| format!("{error:#}"), |problems| problems.render(false)),
    )
}

/// Whether the last line that a node printed tells a person what it is doing. JSON, such as usage, is for programs.
pub fn is_activity(line: &str) -> bool {
    !line.trim_start().strip_prefix('{').is_some_and(|rest| rest.trim_start().starts_with('"'))
}

pub fn is_yes(answer: &str) -> bool {
    matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
}

/// Prints a line on standard output. Colour is dropped in a pipe and under `NO_COLOR`, and a closed pipe is an error
/// where `println!` would panic.
pub fn print(line: impl std::fmt::Display) -> Result<()> {
    Ok(writeln!(anstream::stdout(), "{line}")?)
}

/// Prints problems on standard error. If that is closed there is nowhere left to say so.
pub fn print_problems(problems: &Problems) {
    let _ = writeln!(anstream::stderr(), "{}", problems.render(true));
}

/// Styled text as standard error should get it. Stripping it here makes one write of what would be many.
fn for_stderr(styled: &str) -> Cow<'_, str> {
    static PLAIN: std::sync::LazyLock<bool> =
        std::sync::LazyLock::new(|| anstream::AutoStream::choice(&std::io::stderr()) == anstream::ColorChoice::Never);
    if *PLAIN { anstream::adapter::strip_str(styled).to_string().into() } else { styled.into() }
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    Ok(writeln!(std::io::stdout(), "{}", serde_json::to_string_pretty(value)?)?)
}

/// The same for a list that may be too long to hold: one element a line, each printed as it is made.
pub fn print_json_list<T: Serialize>(elements: impl IntoIterator<Item = Result<T>>) -> Result<()> {
    let (mut out, mut before) = (std::io::BufWriter::new(std::io::stdout()), "[");
    for element in elements {
        write!(out, "{}\n  {}", std::mem::replace(&mut before, ","), serde_json::to_string(&element?)?)?;
    }
    writeln!(out, "{}", if before == "[" { "[]" } else { "\n]" })?;
    Ok(out.flush()?)
}

/// Prints rows in aligned columns under a dim heading. Cells are made inert.
pub fn print_table<const N: usize>(heading: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> Result<()> {
    let rows: Vec<[String; N]> = rows.into_iter().map(|row| row.map(|cell| inert(&cell))).collect();
    let widths: [usize; N] = std::array::from_fn(|i| {
        rows.iter().map(|row| row[i].chars().count()).fold(heading[i].len(), usize::max).min(80)
    });
    let line = |cells: [&str; N]| {
        let padded: String = cells.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        padded.trim_end().to_owned()
    };
    let dim = anstyle::Style::new().dimmed();
    let body: String = rows.iter().map(|row| format!("\n{}", line(row.each_ref().map(String::as_str)))).collect();
    print(format_args!("{dim}{}{dim:#}{body}", line(heading)))
}
