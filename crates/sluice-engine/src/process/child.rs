//! One child of this process, and what it leaves behind.
//!
//! Most children leave nothing. On Linux that takes two system calls to prove: whatever outlives its parent becomes a
//! child of sluice, so a list of children with no stranger in it means that the table of processes need not be read.

use std::collections::BTreeSet;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rustix::process::{Pid, Signal, WaitOptions, test_kill_process_group, waitpid};

use super::{MARKER_VARIABLE, Process, marker_of, own_pid, platform, tree, variable};
use crate::secrets;

/// The ids of the live `Child`ren.
fn started() -> MutexGuard<'static, BTreeSet<i32>> {
    static STARTED: Mutex<BTreeSet<i32>> = Mutex::new(BTreeSet::new());
    STARTED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Names the processes of one attempt: the run's marker, then a part that no other attempt has.
#[derive(Debug, Clone)]
pub struct Marker(String);

impl Marker {
    pub fn new(run: &str) -> Self {
        static OWN_PID: LazyLock<i32> = LazyLock::new(own_pid);
        static COUNT: AtomicU64 = AtomicU64::new(0);
        Self(format!("{run}/{}.{}", *OWN_PID, COUNT.fetch_add(1, Ordering::Relaxed)))
    }

    pub fn variable(&self) -> (&'static str, &str) {
        (MARKER_VARIABLE, &self.0)
    }

    /// Kills whatever carries it.
    pub fn stop(&self) {
        self.kill(None, &[]);
    }

    /// Kills whatever carries it, with the given group and the given strays.
    fn kill(&self, group: Option<i32>, strays: &[i32]) {
        tree::kill(|process| {
            let pid = process.id.pid;
            Some(process.group) == group || strays.contains(&pid) || marker_of(pid).is_some_and(|found| found == self.0)
        });
        adopted();
    }

    /// The orphans that carry it. One with an emptied environment could be any attempt's, so it falls to the last.
    fn strays(&self, is_last: bool) -> Option<Vec<i32>> {
        let is_stray = |pid: &i32| {
            let environment = settled_environment(*pid);
            match variable(&environment, MARKER_VARIABLE) {
                Some(found) => found == self.0,
                None => is_last && variable(&environment, "HOME").is_none(),
            }
        };
        Some(adopted()?.into_iter().filter(is_stray).collect())
    }
}

/// For an instant while a process loads a new program, its environment reads as empty.
fn settled_environment(pid: i32) -> String {
    let read = |attempt| {
        std::thread::sleep(Duration::from_millis(attempt));
        Some(platform::environment(pid)).filter(|environment| !environment.is_empty())
    };
    (0..5).find_map(read).unwrap_or_default()
}

/// The live orphans that this process adopted. Dead ones are collected on the way, since nobody else waits for them.
fn adopted() -> Option<Vec<i32>> {
    let mut strangers = platform::children()?;
    let started = started();
    strangers.retain(|pid| !started.contains(pid));
    drop(started);
    if strangers.is_empty() {
        return Some(strangers);
    }
    // What another module started, such as git, is in this session, and in this group or at the head of its own.
    let me = platform::process(own_pid())?;
    let is_orphan = |it: &Process| it.id.session != me.id.session || (it.group != me.group && it.group != it.id.pid);
    let orphans = strangers.into_iter().filter_map(platform::process).filter(is_orphan);
    let (dead, live): (Vec<Process>, Vec<Process>) = orphans.partition(|orphan| orphan.zombie);
    for pid in dead.iter().filter_map(|orphan| Pid::from_raw(orphan.id.pid)) {
        let _ = waitpid(Some(pid), WaitOptions::NOHANG);
    }
    Some(live.iter().map(|orphan| orphan.id.pid).collect())
}

/// Dropping it kills its whole tree.
pub struct Child {
    inner: tokio::process::Child,
    pid: i32,
    marker: Marker,
    cleared: bool,
}

impl Child {
    /// The program must be given by its path: a search of `PATH` would turn `posix_spawn` into a slower `fork`.
    pub fn spawn(mut command: Command, marker: Marker) -> io::Result<Self> {
        platform::adopt_orphans();
        secrets::scrub(&mut command);
        command.env(MARKER_VARIABLE, &marker.0).process_group(0);
        let inner = tokio::process::Command::from(command).spawn()?;
        let pid = inner.id().and_then(|pid| pid.try_into().ok()).ok_or(io::ErrorKind::NotFound)?;
        started().insert(pid);
        Ok(Self { inner, pid, marker, cleared: false })
    }

    pub fn any_running() -> bool {
        !started().is_empty()
    }

    pub fn pid(&self) -> i32 {
        self.pid
    }

    /// Waits for it to exit, then kills what it left running. It is safe to cancel.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        let status = self.inner.wait().await;
        if !std::mem::replace(&mut self.cleared, true) {
            let group_lives = Pid::from_raw(self.pid).is_some_and(|group| test_kill_process_group(group).is_ok());
            match self.marker.strays(self.release()) {
                Some(strays) if strays.is_empty() && !group_lives => {}
                strays => self.marker.kill(Some(self.pid), &strays.unwrap_or_default()),
            }
        }
        status
    }

    /// Asks it to end, which lets an agent save its session.
    pub fn terminate(&self) {
        if !self.cleared {
            tree::send(self.pid, Signal::TERM);
        }
    }

    pub fn kill(&self) {
        if !self.cleared {
            self.marker.kill(Some(self.pid), &[self.pid]);
        }
    }

    /// True if it was the last child.
    fn release(&self) -> bool {
        let mut started = started();
        started.remove(&self.pid);
        started.is_empty()
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if !self.cleared {
            self.kill();
            self.release();
        }
    }
}
