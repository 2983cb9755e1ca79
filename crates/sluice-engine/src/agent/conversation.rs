//! A program that speaks one JSON message on each line, as Claude Code, Codex and ACP agents do.

use std::collections::VecDeque;
use std::time::Duration;

use jiff::ZonedDateTime;
use serde_json::Value;
use sluice_core::agent::{Ending, excerpt, refusal};
use tokio::time::{Instant, sleep_until};

use crate::attempt::Monitor;
use crate::process::{Piece, Program, describe_exit};

/// How long a program that was asked to end has to save its session and say what it spent.
const GRACE: Duration = Duration::from_secs(5);

pub enum Heard {
    Message(Value),
    /// The attempt is to end. This comes once; unless the program then exits, it is killed.
    Halt,
    /// The program is gone. This is the ending if it never finished its turn.
    Exit(Ending),
}

pub struct Conversation<'a> {
    pub program: Program,
    monitor: &'a Monitor<'a>,
    unread: VecDeque<Value>,
    last_logged: String,
    halting: bool,
    kill_at: Option<Instant>,
}

impl<'a> Conversation<'a> {
    pub fn new(program: Program, monitor: &'a Monitor<'a>) -> Self {
        monitor.process(&program);
        Self { program, monitor, unread: VecDeque::new(), last_logged: String::new(), halting: false, kill_at: None }
    }

    pub fn say(&mut self, message: &Value) {
        self.program.send(&format!("{message}\n"));
    }

    /// Closes its input and waits for it to exit, for no longer than the grace.
    pub async fn close(mut self) {
        self.program.end_input();
        self.kill_at.get_or_insert(Instant::now() + GRACE);
        while !matches!(self.next().await, Heard::Exit(_)) {}
    }

    /// It is safe to cancel.
    pub async fn next(&mut self) -> Heard {
        loop {
            // A flood is always ready to be read, and would starve the watchdog.
            tokio::task::coop::consume_budget().await;
            if let Some(message) = self.unread.pop_front() {
                return Heard::Message(message);
            }
            tokio::select! {
                biased;
                () = self.monitor.halted(), if !self.halting => {
                    self.halting = true;
                    self.kill_at.get_or_insert(Instant::now() + GRACE);
                    return Heard::Halt;
                }
                () = sleep_until(self.kill_at.unwrap_or_else(Instant::now)), if self.kill_at.is_some() => {
                    self.kill_at = None;
                    self.program.child().kill();
                }
                piece = self.program.next() => match piece {
                    Piece::Output(lines) => lines.lines().for_each(|line| self.read(line)),
                    Piece::Log(lines) => self.log(&lines),
                    Piece::Exit(_) if self.halting => return Heard::Exit(Ending::Stopped),
                    Piece::Exit(status) => return Heard::Exit(self.cut_short(describe_exit(&status))),
                },
            }
        }
    }

    fn read(&mut self, line: &str) {
        match serde_json::from_str(line) {
            Ok(message @ Value::Object(_)) => self.unread.push_back(message),
            _ => self.log(line),
        }
    }

    fn log(&mut self, lines: &str) {
        self.monitor.log(lines);
        if let Some(line) = lines.lines().rfind(|line| !line.trim().is_empty()) {
            self.last_logged = excerpt(line);
        }
    }

    fn cut_short(&self, exit: Option<String>) -> Ending {
        let exit = exit.unwrap_or_else(|| "exited before the end of its turn".to_owned());
        let reason = if self.last_logged.is_empty() { exit } else { format!("{exit}: {}", self.last_logged) };
        refusal::recognise(&self.last_logged, &ZonedDateTime::now()).unwrap_or(Ending::Failed(reason))
    }
}
