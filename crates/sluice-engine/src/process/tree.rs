//! Kills whole trees of processes. This reads the entire table, so it runs only when there is something to kill.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use super::{Process, ProcessId, lineage, platform};

/// A process inside a system call that cannot be interrupted dies when that returns; nothing is gained by waiting.
const PATIENCE: Duration = Duration::from_secs(2);

/// Kills the processes that `is_root` picks and their descendants, and waits until they are dead.
///
/// All are frozen first, or one could start another between the look and the kill.
pub fn kill(is_root: impl Fn(&Process) -> bool) {
    let mut frozen: HashMap<i32, ProcessId> = HashMap::new();
    let spared: HashSet<i32> = lineage().collect();
    let mut not_roots = HashSet::new();
    loop {
        let before = frozen.len();
        for process in platform::processes() {
            let pid = process.id.pid;
            if process.zombie || spared.contains(&pid) || frozen.contains_key(&pid) {
                continue;
            }
            if frozen.contains_key(&process.parent) || (!not_roots.contains(&process.id) && is_root(&process)) {
                send(pid, Signal::STOP);
                frozen.insert(pid, process.id);
            } else {
                not_roots.insert(process.id);
            }
        }
        if frozen.len() == before {
            break;
        }
    }
    frozen.retain(|pid, _| send(*pid, Signal::KILL));
    let deadline = Instant::now() + PATIENCE;
    for id in frozen.values() {
        while id.is_alive() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

pub fn send(pid: i32, signal: Signal) -> bool {
    Pid::from_raw(pid).is_some_and(|pid| kill_process(pid, signal).is_ok())
}
