//! The live panel: a line per running node, then totals and an estimate.

use std::sync::Arc;
use std::time::Instant;

use anstyle::Style;
use indexmap::IndexMap;
use indicatif::{ProgressBar, ProgressStyle};
use sluice_core::pipeline::definition::NodeId;
use sluice_core::pipeline::record::{Record, Status};
use sluice_engine::run::Machine;
use tokio::sync::Notify;

use super::summary::status_style;
use super::{figures, for_stderr, inert, is_activity};

const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
const BAR: usize = 20;

pub struct Panel {
    screen: ProgressBar,
    began: Instant,
    running: IndexMap<NodeId, Line>,
    totals: String,
    /// Lines for the scrollback, kept for the next frame so that a thousand quick nodes draw ten frames, not a thousand.
    above: String,
    moved: Arc<Notify>,
}

struct Line {
    node: String,
    model: String,
    since: Instant,
    figures: String,
    action: String,
}

impl Panel {
    pub fn new() -> Self {
        let screen = ProgressBar::new_spinner()
            .with_style(ProgressStyle::with_template("{msg}").unwrap_or(ProgressStyle::default_spinner()));
        let (running, totals, above, moved) = Default::default();
        Self { screen, began: Instant::now(), running, totals, above, moved }
    }

    pub fn start(&mut self, id: NodeId, node: &str, model: &str) {
        let (figures, action) = Default::default();
        self.running
            .insert(id, Line { node: node.to_owned(), model: inert(model), since: Instant::now(), figures, action });
        self.moved.notify_one();
    }

    pub fn act(&mut self, id: NodeId, action: &str) {
        if is_activity(action) {
            self.running.entry(id).and_modify(|line| line.action = inert(action));
        }
    }

    pub fn update(&mut self, id: NodeId, node: &str, record: &Record) {
        if record.status != Status::Running {
            self.running.shift_remove(&id);
            return;
        }
        if !self.running.contains_key(&id) {
            self.start(id, node, "verify");
        }
        let rate =
            (record.resume_count > 0).then(|| format!("resume {}, {}%", record.resume_count, record.completion_rate));
        let figures = rate.into_iter().chain((!record.usage.is_zero()).then(|| figures::usage(record.usage)));
        self.running[&id].figures = figures.collect::<Vec<_>>().join(", ");
    }

    pub fn print_above(&mut self, lines: &str) {
        self.above += lines;
        self.moved.notify_one();
    }

    pub fn count(&mut self, machine: &Machine) {
        let records = || machine.shown().filter(|id| machine.is_wanted(*id)).map(|id| machine.record(id));
        let with = |statuses: &[Status]| records().filter(|record| statuses.contains(&record.status)).count();
        let (done, all) = (with(&[Status::Success]), records().count().max(1));
        let (green, dim, filled) = (status_style(Status::Success), Style::new().dimmed(), done * BAR / all);
        let bar = format!("{green}{}{green:#}{dim}{}{dim:#}", "━".repeat(filled), "─".repeat(BAR - filled));
        let named = |count: usize, word| (count > 0).then(|| format!("{count} {word}"));
        let facts = [
            named(with(&[Status::Failed]), "failed"),
            named(with(&[Status::Gated, Status::Partial]), "waiting"),
            Some(figures::usage(machine.spending().used)).filter(|used| !used.is_empty()),
            machine
                .estimate()
                .filter(|_| !self.running.is_empty())
                .map(|left| format!("about {} left", figures::time(left))),
        ];
        self.totals = format!(
            "{bar} {done}/{all}{}",
            facts.iter().flatten().map(|fact| format!(" · {fact}")).collect::<String>()
        );
        self.moved.notify_one();
    }

    /// With nothing running nothing moves, and it returns what to wait for before the next frame.
    pub fn draw(&mut self) -> Option<Arc<Notify>> {
        let (height, width) = console::Term::stderr().size();
        let shown = self.running.len().min(usize::from(height).saturating_sub(4).max(1));
        let widest = |part: fn(&Line) -> &String| {
            self.running.values().map(|line| part(line).chars().count()).max().unwrap_or(0)
        };
        let (names, models) = (widest(|line| &line.node).min(40), widest(|line| &line.model).min(28));
        let spinner = SPINNER[(self.began.elapsed().as_millis() / 100) as usize % SPINNER.len()];
        let (cyan, dim) = (status_style(Status::Running), Style::new().dimmed());
        let line = |Line { node, model, since, figures, action }: &Line| {
            let (time, gap) = (figures::time(since.elapsed()), if figures.is_empty() { "" } else { "  " });
            format!(
                "{cyan}{spinner:>9}{cyan:#}  {node:names$}  {dim}{model:models$}{dim:#} {time:>6}  {figures}{gap}{dim}{action}{dim:#}"
            )
        };
        let mut lines: Vec<String> = self.running.values().take(shown).map(line).collect();
        lines.extend((self.running.len() > shown).then(|| format!("{:11}and {} more", "", self.running.len() - shown)));
        lines.push(format!("{:>9}  {}", figures::time(self.began.elapsed()), self.totals));
        let fitted: Vec<_> =
            lines.iter().map(|line| console::truncate_str(line, usize::from(width).saturating_sub(1), "…")).collect();
        self.screen.set_message(for_stderr(&fitted.join("\n")).into_owned());
        self.scroll();
        self.running.is_empty().then(|| self.moved.clone())
    }

    fn scroll(&mut self) {
        if !self.above.is_empty() {
            self.screen.println(for_stderr(std::mem::take(&mut self.above).trim_end()));
        }
    }
}

impl Drop for Panel {
    fn drop(&mut self) {
        self.scroll();
        self.screen.finish_and_clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_of_usage_does_not_replace_what_a_node_is_doing() {
        let (mut panel, id) = (Panel::new(), NodeId(0));
        panel.screen = ProgressBar::hidden();
        panel.start(id, "a", "low");
        for line in ["{a,b}.md written", r#"{"usage":{"cost":0.01}}"#, r#" { "usage": {} }"#] {
            panel.act(id, line);
            assert_eq!(panel.running[&id].action, "{a,b}.md written");
        }
    }
}
