//! The table of processes, read from `ps`.

use std::process::{Command, Stdio};

use nix::unistd::{Pid, getsid};
use sluice_core::digest::Digest;

use super::{Process, ProcessId};

const COLUMNS: &str = "pid=,ppid=,pgid=,state=,lstart=";

pub(super) fn ps(args: &[&str]) -> String {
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
    let session = getsid(Some(Pid::from_raw(pid))).map_or(0, |session| session.as_raw().unsigned_abs().into());
    Some(Process { id: ProcessId { pid, started, session }, parent, group, zombie })
}

pub fn process(pid: i32) -> Option<Process> {
    row(&ps(&["-o", COLUMNS, "-p", &pid.to_string()]))
}

pub fn processes() -> Vec<Process> {
    ps(&["-ax", "-o", COLUMNS]).lines().filter_map(row).collect()
}

#[cfg(test)]
mod tests {
    use super::super::{own_pid, platform};

    #[test]
    fn ps_agrees_with_this_platform_about_this_process() {
        let (ours, native) = (super::process(own_pid()).unwrap(), platform::process(own_pid()).unwrap());
        assert_eq!((ours.parent, ours.group, ours.zombie), (native.parent, native.group, false));
        assert!(super::processes().iter().any(|process| process.id == ours.id));
    }
}
