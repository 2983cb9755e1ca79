//! Starts a run in a process of its own, which outlives whoever asked for it.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::task::JoinHandle;

use super::{Invocation, Rerun};

/// The shell exits at once, so the run is no descendant of a program that kills its own when it closes.
const ORPHAN: &str = r#"(trap '' HUP; exec "$@") &"#;
const LONGEST_COMPLAINT: usize = 16 << 10;

/// The handle resolves when the process has exited, to the errors that it printed.
pub fn start(project: &Path, invocation: &Invocation, rerun: Option<&Rerun>) -> Result<JoinHandle<String>> {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", ORPHAN, "sh"]).arg(std::env::current_exe()?);
    command.arg(if rerun.is_some() { "rerun" } else { "run" }).args(invocation.arguments());
    if let Some(Rerun { nodes, note }) = rerun {
        command.args(note.iter().map(|note| format!("--note={note}"))).arg("--").args(nodes);
    }
    command.current_dir(project).env("NO_COLOR", "1").process_group(0);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
    let mut shell = tokio::process::Command::from(command).spawn().context("cannot start the run")?;
    let mut lines = BufReader::new(shell.stderr.take().context("cannot read from the run")?).lines();
    Ok(tokio::spawn(async move {
        let _ = shell.wait().await;
        let mut complaint = String::new();
        while let Ok(Some(line)) = lines.next_line().await {
            // Lines of progress are indented, and an error is the last thing printed.
            if (line.starts_with("error") || !complaint.is_empty()) && complaint.len() < LONGEST_COMPLAINT {
                complaint.extend([&line, "\n"]);
            }
        }
        complaint
    }))
}
