//! Decides what follows an attempt that fell short: another attempt, a question, or failure.

use super::definition::{Node, Work};
use super::record::{Effort, Measure};

/// Resumes in a row that may move nothing before a node counts as stuck.
const PATIENCE: u32 = 2;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Next {
    Resume,
    /// A person is asked.
    Clarify,
    Fail,
}

/// What stands between an attempt and success.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Obstacle {
    /// Blocking gaps alone, which more attempts cannot answer.
    Gaps,
    /// The files fall short.
    Files,
    /// A command, `verify` or a merge failed, which no answer from a person excuses.
    Failure,
}

impl Effort {
    /// Counts an attempt.
    pub(super) fn count(&mut self, now: Measure) {
        let moved = |last: Measure| now.rate > last.rate || now.lines > last.lines || now.verify != last.verify;
        self.stalls = if self.last.is_none_or(moved) { 0 } else { self.stalls + 1 };
        self.attempts += 1;
        self.last = Some(now);
    }

    pub(super) fn is_stuck(&self, node: &Node) -> bool {
        // A command is given its resumes as plain retries, and no retry is expected to grow a file.
        matches!(node.work, Work::Agent(_)) && self.stalls >= PATIENCE
    }

    /// Whether the next attempt is the one that gets the `high` model.
    pub(super) fn escalates(&self, node: &Node) -> bool {
        let can = matches!(&node.work, Work::Agent(work) if work.high.is_some());
        can && self.attempts > 0 && (self.attempts == node.rules.max_resume || self.is_stuck(node))
    }
}

pub fn next(node: &Node, effort: &Effort, obstacle: Obstacle, rate: f64) -> Next {
    let resumes_left = effort.attempts <= node.rules.max_resume && !effort.escalated;
    match obstacle {
        Obstacle::Gaps => Next::Clarify,
        _ if resumes_left && (!effort.is_stuck(node) || effort.escalates(node)) => Next::Resume,
        Obstacle::Files if rate >= node.rules.near => Next::Clarify,
        Obstacle::Files | Obstacle::Failure => Next::Fail,
    }
}
