//! Where a runtime reports what its agent does. The transcript, the watchdog and the caller's signals all feed on it.

use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde_json::Value;
use sluice_core::agent::watchdog::Watchdog;
use sluice_core::agent::{Ending, Patterns, excerpt};
use sluice_core::budget::Usage;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::transcript::Transcript;
use super::{Signal, Signals};
use crate::process::{Piece, ProcessId, Program};
use crate::secrets::mask;

const SIGNAL_SPACING: Duration = Duration::from_millis(250);
/// Most commands are over sooner, and are never worth a write to the store. Their marker covers the gap.
const WORTH_RECORDING: Duration = Duration::from_millis(50);
const TAIL: usize = 8 << 10;
const MOST_DENIALS: usize = 5;

pub struct Monitor<'a> {
    signals: Signals<'a>,
    fatal_patterns: Option<&'a Patterns>,
    began: Instant,
    state: Mutex<State>,
    /// The watchdog's next check may have moved closer.
    changed: Notify,
    halt: CancellationToken,
}

struct State {
    watchdog: Watchdog,
    transcript: Option<Transcript>,
    /// The end of the transcript.
    tail: String,
    signalled_at: Option<Duration>,
    has_output: bool,
    spent: Usage,
    denials: Vec<String>,
    verdict: Option<Ending>,
}

impl<'a> Monitor<'a> {
    pub fn new(
        watchdog: Watchdog,
        transcript: Option<&Path>,
        fatal_patterns: Option<&'a Patterns>,
        signals: Signals<'a>,
        stop: &CancellationToken,
    ) -> Self {
        let state = Mutex::new(State {
            watchdog,
            transcript: transcript.map(Transcript::new),
            tail: String::new(),
            signalled_at: None,
            has_output: false,
            spent: Usage::default(),
            denials: Vec::new(),
            verdict: None,
        });
        Self { signals, fatal_patterns, began: Instant::now(), state, changed: Notify::new(), halt: stop.child_token() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `Instant` stands still while the machine sleeps, so a night with the lid shut ends no attempt.
    fn now(&self) -> Duration {
        self.began.elapsed()
    }

    /// Runs `work` under the watchdog. `look` comes before each check, to report what does not announce itself.
    /// Once `halted` returns, `work` must wind up; its ending then gives way to the reason for the halt.
    pub async fn supervise(&self, work: impl Future<Output = Ending>, mut look: impl FnMut()) -> Ending {
        let watch = async {
            loop {
                let next = self.state().watchdog.check(self.now());
                match next {
                    Ok(at) => drop(tokio::time::timeout(at.saturating_sub(self.now()), self.changed.notified()).await),
                    Err(alarm) => break self.end(Ending::Failed(alarm.to_string())),
                }
                look();
            }
            std::future::pending().await
        };
        let ending = tokio::select! { biased; ending = work => ending, never = watch => never };
        let verdict = self.state().verdict.take();
        let ending = match verdict.unwrap_or(ending) {
            Ending::Failed(reason) => Ending::Failed(mask(&reason).into()),
            Ending::Unusable(reason) => Ending::Unusable(mask(&reason).into()),
            Ending::Quota { message, until } => Ending::Quota { message: mask(&message).into(), until },
            ending @ (Ending::Finished | Ending::Stopped) => ending,
        };
        if let Some(reason) = ending.reason() {
            self.note(reason);
        }
        ending
    }

    /// Halts the attempt for this reason, unless it is halted already.
    pub fn end(&self, ending: Ending) {
        if !self.is_halted() {
            self.state().verdict = Some(ending);
            self.halt.cancel();
        }
    }

    pub async fn halted(&self) {
        self.halt.cancelled().await;
    }

    pub fn is_halted(&self) -> bool {
        self.halt.is_cancelled()
    }

    /// Follows a program to its exit, handing its output to `read`. On a halt it is asked to end, and has `grace` to.
    pub async fn follow(&self, program: &mut Program, grace: Duration, mut read: impl FnMut(&str)) -> Ending {
        let mut timer = std::pin::pin!(tokio::time::sleep(WORTH_RECORDING));
        let (mut timer_is_set, mut halting) = (true, false);
        loop {
            tokio::select! {
                biased;
                () = self.halted(), if !halting => {
                    (timer_is_set, halting) = (true, true);
                    timer.set(tokio::time::sleep(grace));
                    if grace.is_zero() { program.child().kill() } else { program.child().terminate() }
                }
                () = &mut timer, if timer_is_set => {
                    timer_is_set = false;
                    if halting { program.child().kill() } else { self.process(program) }
                }
                piece = program.next() => match piece {
                    Piece::Output(lines) => read(&lines),
                    Piece::Log(lines) => self.log(&lines),
                    Piece::Exit(_) if halting => return Ending::Stopped,
                    Piece::Exit(status) => {
                        return crate::process::describe_exit(&status).map_or(Ending::Finished, Ending::Failed);
                    }
                },
            }
            // A flood is always ready to be read, and would starve the watchdog and every other attempt.
            tokio::task::coop::consume_budget().await;
        }
    }

    pub fn process(&self, program: &Program) {
        if let Some(id) = ProcessId::of(program.child().pid()) {
            (self.signals)(Signal::Process(id));
        }
    }

    /// The session's running total. Spending is progress.
    pub fn spent(&self, total: Usage) {
        if std::mem::replace(&mut self.state().spent, total) != total {
            self.progress();
            (self.signals)(Signal::Spent(total));
        }
    }

    pub fn progress(&self) {
        self.progress_ago(Duration::ZERO);
    }

    pub fn progress_ago(&self, age: Duration) {
        self.state().watchdog.progress(self.now().saturating_sub(age));
    }

    /// What the agent or the command said.
    pub fn output(&self, text: &str) {
        let mut state = self.state();
        state.watchdog.said(self.now());
        state.has_output = true;
        drop(state);
        self.record(text);
        self.show(text.trim_end().lines().next_back().unwrap_or_default());
    }

    /// Lines of the runtime's log, which are not progress.
    pub fn log(&self, lines: &str) {
        self.record(lines);
        if let Some(line) = self.fatal_patterns.and_then(|patterns| patterns.find(lines)) {
            self.state().watchdog.logged_fatal(&mask(line));
            self.changed.notify_one();
        }
    }

    /// A remark of sluice's own in the transcript.
    pub fn note(&self, remark: &str) {
        self.record(&format!("[sluice] {remark}"));
    }

    pub fn has_output(&self) -> bool {
        self.state().has_output
    }

    pub fn tail(&self) -> String {
        let state = self.state();
        state.tail[state.tail.ceil_char_boundary(state.tail.len().saturating_sub(TAIL))..].to_owned()
    }

    pub fn denials(&self) -> Vec<String> {
        std::mem::take(&mut self.state().denials)
    }

    fn show(&self, action: &str) {
        let (now, mut state) = (self.now(), self.state());
        if !action.is_empty() && state.signalled_at.is_none_or(|at| now >= at + SIGNAL_SPACING) {
            state.signalled_at = Some(now);
            drop(state);
            (self.signals)(Signal::Progress(excerpt(&mask(action))));
        }
    }

    fn record(&self, text: &str) {
        if text.is_empty() {
            return;
        }
        let mut text = mask(text);
        if !text.ends_with('\n') {
            text.to_mut().push('\n');
        }
        let mut state = self.state();
        state.tail.push_str(&text);
        if state.tail.len() > 2 * TAIL {
            let excess = state.tail.floor_char_boundary(state.tail.len() - TAIL);
            state.tail.drain(..excess);
        }
        // The work is worth more than its transcript, so it goes on.
        if let Some(Err(problem)) = state.transcript.as_mut().map(|transcript| transcript.write(&text)) {
            state.transcript = None;
            drop(state);
            (self.signals)(Signal::Progress(problem));
        }
    }
}

/// What only a runtime with sessions and tools reports.
impl Monitor<'_> {
    pub fn session(&self, id: &str) {
        self.state().spent = Usage::default();
        (self.signals)(Signal::Session(id.to_owned()));
    }

    pub fn model_called(&self) {
        self.state().watchdog.model_called();
        self.changed.notify_one();
    }

    pub fn tool_announced(&self, id: &str) {
        self.state().watchdog.tool_announced(self.now(), id);
    }

    pub fn tool_started(&self, id: &str, tool: &str, input: &Value) {
        let mut state = self.state();
        state.has_output = true;
        if state.watchdog.tool_started(self.now(), id, &mask(&format!("{tool} {input}"))) {
            drop(state);
            let telling = ["command", "file_path", "filePath", "path", "pattern", "url", "description"];
            let subject = input.as_str().or_else(|| telling.iter().find_map(|key| input[key].as_str()));
            let action = format!("{tool} {}", subject.unwrap_or_default());
            self.record(&format!("> {action}"));
            self.show(&action);
            self.changed.notify_one();
        }
    }

    pub fn tool_ended(&self, id: &str, result: &str) {
        self.state().watchdog.tool_ended(self.now(), id);
        self.record(result);
        self.changed.notify_one();
    }

    pub fn forget_tools(&self) {
        self.state().watchdog.forget_tools();
        self.changed.notify_one();
    }

    pub fn denied(&self, denial: &str) {
        let denial = mask(denial).into_owned();
        self.note(&denial);
        let mut state = self.state();
        if state.denials.len() < MOST_DENIALS && !state.denials.contains(&denial) {
            state.denials.push(denial);
        }
    }
}
