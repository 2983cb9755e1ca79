//! The table of processes on macOS, read from `ps`.

use std::process::{Command, Stdio};

use rustix::process::{Pid, getsid};
use sluice_core::digest::Digest;

use super::{Process, ProcessId};

const COLUMNS: &str = "pid=,ppid=,pgid=,state=,lstart=";

fn ps(args: &[&str]) -> String {
    let mut ps = Command::new("/bin/ps");
    let output = ps.args(args).env("LC_ALL", "C").env("TZ", "UTC").stdin(Stdio::null()).output();
    output.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default()
}

fn row(line: &str) -> Option<Process> {
    let mut fields = line.split_whitespace();
    let mut number = || fields.next()?.parse::<i32>().ok();
    let (pid, parent, group) = (number()?, number()?, number()?);
    let zombie = fields.next()?.starts_with('Z');
    let started = u64::from_str_radix(&Digest::of_fields(fields).short(), 16).ok()?;
    let session = getsid(Pid::from_raw(pid)).map_or(0, |session| session.as_raw_pid().unsigned_abs().into());
    Some(Process { id: ProcessId { pid, started, session }, parent, group, zombie })
}

pub fn process(pid: i32) -> Option<Process> {
    row(&ps(&["-o", COLUMNS, "-p", &pid.to_string()]))
}

pub fn processes() -> Vec<Process> {
    ps(&["-ax", "-o", COLUMNS]).lines().filter_map(row).collect()
}

/// `ps` puts spaces between the variables, so a value ends at its first space. A marker has none.
pub fn environment(pid: i32) -> String {
    ps(&["-Eww", "-o", "command=", "-p", &pid.to_string()]).replace([' ', '\n'], "\0")
}

/// Here orphans always go to `launchd`.
pub fn adopt_orphans() {}

/// Its allocator does so by itself.
pub fn return_memory() {}

pub fn children() -> Option<Vec<i32>> {
    None
}
