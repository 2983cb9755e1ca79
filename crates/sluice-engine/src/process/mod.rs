//! Starts programs so that they can be found again, and stops them with everything they started.
//!
//! Each child leads a process group and carries a marker in its environment, which its descendants inherit. The
//! marker finds one that left the group, and finds all of them after sluice was killed.

mod child;
mod interruption;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "macos.rs")]
mod platform;
mod program;
/// For macOS. Linux has `ps` too, and tests it against `/proc`.
#[cfg(any(test, not(target_os = "linux")))]
mod ps;
mod tree;

use serde::{Deserialize, Serialize};

pub(crate) use self::child::Marker;
pub use self::interruption::interruption;
pub(crate) use self::platform::return_memory;
pub(crate) use self::program::{Piece, Program, Streams, describe_exit};

const MARKER_VARIABLE: &str = "SLUICE_MARKER";

/// A process for good: its id may be given to another, but not together with its start time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ProcessId {
    pub pid: i32,
    pub started: u64,
    /// Its login session, which tells its group from a later one of the same number once it is gone itself.
    #[serde(default)]
    pub session: u64,
}

/// A row of the system's table of processes.
#[derive(Debug, Clone, Copy)]
struct Process {
    id: ProcessId,
    parent: i32,
    group: i32,
    /// It has ended, and waits for its parent to notice.
    zombie: bool,
}

impl ProcessId {
    pub fn current() -> Self {
        let pid = own_pid();
        Self::of(pid).unwrap_or(Self { pid, started: 0, session: 0 })
    }

    /// The live process with this id.
    pub fn of(pid: i32) -> Option<Self> {
        platform::process(pid).filter(|process| !process.zombie).map(|process| process.id)
    }

    pub fn is_alive(&self) -> bool {
        Self::of(self.pid).is_some_and(|now| now.started == self.started)
    }

    /// Kills it, its group and their descendants. Another program that has its id by now gets no signal.
    pub fn stop_tree(&self) {
        stop(None, &[*self]);
    }
}

/// Kills what an earlier sluice left of a run: whatever carries its marker, and the trees of the known processes.
pub fn stop_leftovers(marker: &str, known: &[ProcessId]) {
    stop(Some(&format!("{marker}/")), known);
}

fn stop(marker_prefix: Option<&str>, known: &[ProcessId]) {
    let not_reused = |id: &&ProcessId| platform::process(id.pid).is_none_or(|now| now.id.started == id.started);
    let known: Vec<&ProcessId> = known.iter().filter(not_reused).collect();
    tree::kill(|process| {
        let is_known =
            |id: &&ProcessId| id.pid == process.id.pid || (id.pid == process.group && id.session == process.id.session);
        known.iter().any(is_known)
            || marker_prefix.is_some_and(|prefix| marker_of(process.id.pid).is_some_and(|m| m.starts_with(prefix)))
    });
}

/// Whether this process is an agent or a command that sluice started, or descends from one.
pub fn started_by_sluice() -> bool {
    // A node may run another sluice with a home of its own, as a test suite does. Those gates are not the user's.
    let home = std::env::var("SLUICE_HOME").ok();
    let marked = |pid| {
        let environment = platform::environment(pid);
        variable(&environment, MARKER_VARIABLE).is_some() && variable(&environment, "SLUICE_HOME") == home.as_deref()
    };
    std::env::var_os(MARKER_VARIABLE).is_some() || lineage().any(marked)
}

/// This process, its parent, and so on up.
fn lineage() -> impl Iterator<Item = i32> {
    std::iter::successors(Some(own_pid()), |pid| platform::process(*pid).map(|p| p.parent).filter(|parent| *parent > 0))
}

fn own_pid() -> i32 {
    rustix::process::getpid().as_raw_pid()
}

fn marker_of(pid: i32) -> Option<String> {
    variable(&platform::environment(pid), MARKER_VARIABLE).map(str::to_owned)
}

/// `environment` is `NAME=value` entries with a NUL between them.
fn variable<'e>(environment: &'e str, name: &str) -> Option<&'e str> {
    environment.split('\0').find_map(|entry| entry.strip_prefix(name)?.strip_prefix('='))
}
