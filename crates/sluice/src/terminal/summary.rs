//! Words a run's summary: counts, cost, what changed, what waits, and the command that continues.

use std::path::Path;
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use indexmap::IndexMap;
use sluice_core::pipeline::record::Status;
use sluice_engine::run::{Held, RunStatus, Sample, Summary};

use super::asks::Asks;
use super::{figures, inert};

pub struct Closing<'a> {
    name: &'a str,
    summary: &'a Summary,
    asks: &'a Asks,
    /// For `-C`, if the person is elsewhere.
    project: Option<&'a Path>,
}

/// How much of each list to give.
#[derive(Clone, Copy)]
struct Detail {
    entries: usize,
    lines: usize,
    width: usize,
    commands: bool,
}

const FULL: Detail = Detail { entries: 10, lines: 12, width: 400, commands: true };

impl<'a> Closing<'a> {
    pub fn new(name: &'a str, summary: &'a Summary, asks: &'a Asks, project: Option<&'a Path>) -> Self {
        Self { name, summary, asks, project }
    }

    pub fn styled(&self) -> String {
        self.lines(FULL).join("\n")
    }

    /// Plain text of at most so many bytes, with as much detail as fits. It has none of the commands, which are the
    /// person's to give.
    pub fn for_a_model(&self, bytes: usize) -> String {
        let brief = [(10, 6, 240), (6, 3, 160), (3, 2, 120), (1, 1, 80)];
        let mut text = String::new();
        for (entries, lines, width) in brief {
            let lines = self.lines(Detail { entries, lines, width, commands: false });
            text = anstream::adapter::strip_str(&lines.join("\n")).to_string();
            if text.len() <= bytes {
                break;
            }
        }
        text.truncate(text.floor_char_boundary(bytes));
        text
    }

    fn lines(&self, detail: Detail) -> Vec<String> {
        let Summary { status, counts, used, dispatched, millis, .. } = self.summary;
        let (bold, style) = (Style::new().bold(), run_style(*status));
        let ran = match dispatched {
            0 if *status == RunStatus::Running => String::new(),
            0 => "nothing ran".to_owned(),
            _ => format!("{dispatched} ran in {}", figures::time(Duration::from_millis(*millis))),
        };
        let facts = [figures::counts(counts), ran, figures::usage(*used)].into_iter().filter(|fact| !fact.is_empty());
        let facts: String = facts.map(|fact| format!(" · {fact}")).collect();
        let mut lines = vec![format!("{bold}{}{bold:#} {style}{status}{style:#}{facts}", inert(self.name))];
        lines.extend(list("changed", &self.summary.changed, detail, |path| clip(path, detail)));
        lines.extend(held(&self.summary.held, detail, |held| self.held_lines(held, detail)));
        lines.extend(list("stale", &self.summary.stale, detail, |node| {
            format!("{}: its inputs changed while it ran", inert(node))
        }));
        if !self.summary.later_phases.is_empty() {
            lines.push(labelled(
                "later",
                Style::new().dimmed(),
                &format!("phase {} is left to do", inert(&self.summary.later_phases.join(", "))),
            ));
        }
        let note = |remark: &String| {
            labelled("note", status_style(Status::Gated), &clip(remark, Detail { width: detail.width * 3, ..detail }))
        };
        lines.extend(self.summary.remarks.iter().take(detail.entries).map(note));
        if let Some(next) = self.summary.next.as_ref().filter(|_| detail.commands) {
            lines.push(format!("Continue with: {bold}{}{bold:#}", self.command("run", &next.arguments())));
        }
        lines
    }

    /// Why a node is held, and what a person can do about it.
    fn held_lines(&self, held: &Held, detail: Detail) -> Vec<String> {
        if let Some((decision, next)) = self.asks.decided(&held.node) {
            let text = clip(&format!("{}: {next}", held.node), detail);
            return vec![labelled(decision.into(), Style::new().dimmed(), &text)];
        }
        let (gaps, command) = match (self.asks.open(&held.node), held.status) {
            (Some(gate), Status::Partial) => (
                gate.request.ask.split_once('\n').map(|(_, gaps)| gaps),
                Some(format!("sluice gates resolve {} answer --text '...'", gate.id)),
            ),
            (Some(gate), _) => (None, Some(format!("sluice gates resolve {} approve", gate.id))),
            (None, Status::Failed) => (None, Some(self.command("logs", &[self.name.to_owned(), held.node.clone()]))),
            (None, _) => (None, None),
        };
        let mut lines = why_held(held, gaps, detail);
        lines.extend(command.filter(|_| detail.commands).map(|command| indented(&command)));
        lines
    }

    fn command(&self, verb: &str, arguments: &[String]) -> String {
        let project = self.project.iter().flat_map(|project| ["-C".into(), project.to_string_lossy()]);
        let words = ["sluice".into(), verb.into()].into_iter().chain(arguments.iter().map(Into::into)).chain(project);
        inert(&words.map(|word| quote(&word)).collect::<Vec<_>>().join(" "))
    }
}

/// `=` and `,` mean nothing to a shell after the command's name, and a `-p` reads better bare.
fn quote(word: &str) -> String {
    let bare = word.replace(['=', ','], "_");
    match shlex::try_quote(&bare) {
        Ok(quoted) if quoted == bare => word.to_owned(),
        _ => shlex::try_quote(word).unwrap_or_default().into_owned(),
    }
}

/// What `--dry-run` prints.
pub fn dry_run(would_run: &IndexMap<&str, String>, summary: &Summary) -> String {
    let line =
        |(node, why): (&&str, &String)| labelled("would run", Style::new().dimmed(), &inert(&format!("{node}: {why}")));
    let mut lines: Vec<String> = would_run.iter().map(line).collect();
    lines.extend(held(&summary.held, FULL, |held| why_held(held, None, FULL)));
    lines.extend(summary.remarks.iter().map(|remark| labelled("note", status_style(Status::Gated), &inert(remark))));
    lines.extend(would_run.is_empty().then(|| "Nothing would run.".to_owned()));
    lines.join("\n")
}

fn held(sample: &Sample<Held>, detail: Detail, word: impl Fn(&Held) -> Vec<String>) -> Vec<String> {
    sample.first.iter().take(detail.entries).flat_map(word).chain(more(sample, detail)).collect()
}

/// `gaps` take the place of the reason's later lines.
fn why_held(held: &Held, gaps: Option<&str>, detail: Detail) -> Vec<String> {
    let (first, rest) = held.reason.split_once('\n').unwrap_or((&held.reason, ""));
    let first = clip(&format!("{}: {first}", held.node), detail);
    let below = gaps.unwrap_or(rest).lines().take(detail.lines).map(|line| indented(&clip(line, detail)));
    [labelled(held.status.into(), status_style(held.status), &first)].into_iter().chain(below).collect()
}

fn indented(line: &str) -> String {
    labelled("", Style::new(), &format!("  {line}"))
}

fn list<T>(label: &str, sample: &Sample<T>, detail: Detail, word: impl Fn(&T) -> String) -> Vec<String> {
    let lines = sample.first.iter().take(detail.entries).map(word).enumerate();
    let lines = lines.map(|(place, line)| labelled(if place == 0 { label } else { "" }, Style::new().dimmed(), &line));
    lines.chain(more(sample, detail)).collect()
}

fn more<T>(sample: &Sample<T>, detail: Detail) -> Option<String> {
    let left_out = sample.total - sample.first.len().min(detail.entries);
    (left_out > 0).then(|| labelled("", Style::new(), &format!("and {left_out} more")))
}

fn clip(text: &str, detail: Detail) -> String {
    console::truncate_str(&inert(text), detail.width, "…").into_owned()
}

pub fn labelled(label: &str, style: Style, text: &str) -> String {
    format!("{style}{label:>9}{style:#}  {text}")
}

pub fn status_style(status: Status) -> Style {
    match status {
        Status::Success => AnsiColor::Green.on_default(),
        Status::Failed => AnsiColor::Red.on_default().bold(),
        Status::Partial | Status::Gated => AnsiColor::Yellow.on_default(),
        Status::Running => AnsiColor::Cyan.on_default(),
        Status::Pending | Status::Blocked | Status::Ready => Style::new().dimmed(),
    }
}

fn run_style(status: RunStatus) -> Style {
    status_style(match status {
        RunStatus::Running => Status::Running,
        RunStatus::Success => Status::Success,
        RunStatus::Failed => Status::Failed,
        RunStatus::Waiting | RunStatus::Interrupted => Status::Gated,
    })
}
