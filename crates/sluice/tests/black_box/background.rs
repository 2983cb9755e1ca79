//! Commands that a test leaves running, and ways to meet them at a known point without sleeping.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;
use std::process::{Child, ChildStderr, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};

use crate::sandbox::{Ran, Sandbox};

/// It is killed when dropped.
pub struct Background {
    pub child: Child,
    stderr: BufReader<ChildStderr>,
    said: String,
}

/// A named pipe. A script waits at it with `cat NAME`.
pub struct Latch(PathBuf);

impl Sandbox {
    pub fn spawn(&self, args: &[&str]) -> Background {
        Background::start(&mut self.command(args))
    }

    pub fn latch(&self, name: &str) -> Latch {
        self.finish(&mut self.program("mkfifo", &[name])).exits(0);
        Latch(self.project.join(name))
    }
}

impl Latch {
    /// Returns once a script waits there, and holds it until the file is dropped.
    pub fn reached(&self) -> File {
        fs::OpenOptions::new().write(true).open(&self.0).unwrap()
    }
}

impl Background {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        Self { stderr: BufReader::new(child.stderr.take().unwrap()), child, said: String::new() }
    }

    /// Reads its standard error up to the next line with this text. False if it ended first.
    pub fn read_until(&mut self, text: &str) -> bool {
        loop {
            let start = self.said.len();
            if self.stderr.read_line(&mut self.said).unwrap() == 0 || self.said[start..].contains(text) {
                return self.said.len() > start;
            }
        }
    }

    #[track_caller]
    pub fn says(&mut self, text: &str) -> &mut Self {
        assert!(self.read_until(text), "no {text:?} in\n{}", self.said);
        self
    }

    /// Waits for something that it brings about without a word. Fails at once if it exits first.
    #[track_caller]
    pub fn until(&mut self, what: &str, mut holds: impl FnMut() -> bool) {
        until(what, || {
            let has_exited = self.child.try_wait().unwrap().is_some();
            let holds = holds();
            assert!(holds || !has_exited, "it exited before {what}: {:?}", self.wait());
            holds
        });
    }

    pub fn signal(&mut self, signal: Signal) -> Ran {
        rustix::process::kill_process(Pid::from_child(&self.child), signal).unwrap();
        self.wait()
    }

    pub fn wait(&mut self) -> Ran {
        let (pipe, mut stdout) = (self.child.stdout.take(), String::new());
        std::thread::scope(|scope| {
            scope.spawn(|| pipe.map(|mut pipe| pipe.read_to_string(&mut stdout)));
            self.stderr.read_to_string(&mut self.said).unwrap();
        });
        Ran { status: self.child.wait().unwrap().code(), stdout, stderr: std::mem::take(&mut self.said) }
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// For what nothing announces. Only a test that is failing ever reaches the deadline.
#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(150);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub fn is_running(pid: &str) -> bool {
    sluice_engine::process::ProcessId::of(pid.trim().parse().unwrap()).is_some()
}
