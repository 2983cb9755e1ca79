//! A run as it goes, on standard error: a line per change, and on a terminal a live panel below them.

use std::collections::HashMap;
use std::io::{IsTerminal, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anstyle::Style;
use sluice_core::agent::excerpt;
use sluice_core::pipeline::definition::{NodeId, Work};
use sluice_core::pipeline::record::{Status, Verdict};
use sluice_engine::run::{Machine, Observer, RunStatus};

use super::panel::Panel;
use super::summary::{labelled, status_style};
use super::{figures, inert};

const FRAME: Duration = Duration::from_millis(100);

struct Progress<'a> {
    panel: Option<&'a Mutex<Panel>>,
    lines: Vec<String>,
    /// What was last said of each node that anything was said of.
    said: HashMap<NodeId, Status>,
    waiting: bool,
}

/// Runs `work` with an observer that shows it, unless it is to be `silent`.
pub async fn shown<T>(silent: bool, work: impl AsyncFnOnce(&mut dyn Observer) -> T) -> T {
    if silent {
        return work(&mut ()).await;
    }
    let panel = (std::io::stderr().is_terminal() && !console::is_dumb()).then(|| Mutex::new(Panel::new()));
    let mut progress = Progress { panel: panel.as_ref(), lines: Vec::new(), said: HashMap::new(), waiting: false };
    let animate = async {
        while let Some(panel) = &panel {
            tokio::time::sleep(FRAME).await;
            let still = lock(panel).draw();
            if let Some(moved) = still {
                moved.notified().await;
            }
        }
        std::future::pending().await
    };
    let result = tokio::select! { biased; result = work(&mut progress) => result, never = animate => never };
    progress.flush();
    result
}

fn lock(panel: &Mutex<Panel>) -> MutexGuard<'_, Panel> {
    panel.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Progress<'_> {
    fn say(&mut self, label: &str, style: Style, node: &str, details: &[String]) {
        let details: Vec<&str> = details.iter().map(String::as_str).filter(|detail| !detail.is_empty()).collect();
        let dim = Style::new().dimmed();
        let details =
            if details.is_empty() { String::new() } else { format!("  {dim}{}{dim:#}", inert(&details.join(" · "))) };
        self.lines.push(labelled(label, style, &format!("{node}{details}")));
    }
}

impl Observer for Progress<'_> {
    fn started(&mut self, machine: &Machine, id: NodeId, model: &str) {
        let (node, record) = (machine.node(id), machine.record(id));
        self.said.insert(id, Status::Running);
        let why = excerpt(record.reason.as_deref().unwrap_or_default());
        if record.resume_count > 0 {
            self.say("resume", status_style(Status::Partial), &node.id, &[model.to_owned(), why]);
        } else if self.panel.is_none() {
            self.say("start", status_style(Status::Running), &node.id, &[model.to_owned(), why]);
        }
        self.panel.inspect(|panel| lock(panel).start(id, &node.id, model));
    }

    fn acted(&mut self, id: NodeId, action: &str) {
        self.panel.inspect(|panel| lock(panel).act(id, action));
    }

    fn changed(&mut self, machine: &Machine, id: NodeId) {
        let (node, record) = (machine.node(id), machine.record(id));
        self.panel.inspect(|panel| lock(panel).update(id, &node.id, record));
        let (status, reason) = (record.status, excerpt(record.reason.as_deref().unwrap_or_default()));
        let ran = self.said.get(&id) == Some(&Status::Running);
        let is_news = match status {
            Status::Success => ran || !reason.is_empty(),
            Status::Partial | Status::Failed | Status::Gated => true,
            Status::Pending | Status::Blocked | Status::Ready | Status::Running => false,
        };
        if !is_news || self.said.insert(id, status) == Some(status) {
            return;
        }
        if record.verdict == Some(Verdict::Skipped) {
            return self.say("skipped", Style::new().dimmed(), &node.id, &[reason.replacen("skipped: ", "", 1)]);
        }
        let took = if ran { figures::time(Duration::from_millis(record.millis)) } else { String::new() };
        let rate = if ran && matches!(node.work, Work::Agent(_)) {
            format!("{}%", record.completion_rate)
        } else {
            String::new()
        };
        self.say(status.into(), status_style(status), &node.id, &[took, rate, figures::usage(record.usage), reason]);
    }

    fn remark(&mut self, remark: &str) {
        self.say("note", status_style(Status::Gated), &inert(remark), &[]);
    }

    fn flush(&mut self) {
        if self.lines.is_empty() {
            return;
        }
        let text = self.lines.drain(..).map(|line| line + "\n").collect::<String>();
        match self.panel {
            Some(panel) => lock(panel).print_above(&text),
            None => drop(std::io::stderr().write_all(super::for_stderr(&text).as_bytes())),
        }
    }

    fn pulse(&mut self, machine: &Machine, status: RunStatus) {
        self.panel.inspect(|panel| lock(panel).count(machine));
        let was_waiting = std::mem::replace(&mut self.waiting, status != RunStatus::Running);
        if self.waiting && !was_waiting {
            self.remark("waiting for a decision (`sluice gates`) or a changed file; Ctrl-C leaves, and loses nothing");
            self.flush();
        }
    }
}
