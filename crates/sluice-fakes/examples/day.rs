//! Try all of sluice with no account and no model: `cargo run --example day`.
//!
//! It prints the cockpit's URL on standard output and runs until Ctrl-C. `SLUICE` names a binary to use instead of
//! building one.

use std::env;
use std::error::Error;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use sluice_fakes::day::Day;
use tokio::signal::unix::{SignalKind, signal};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let sluice = env::var_os("SLUICE").map_or_else(build, |path| Ok(std::path::absolute(path)?))?;
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let folder = tempfile::Builder::new().prefix("sluice-day-").tempdir()?;
    eprintln!("Setting up a made-up morning on a fake GitHub and a fake Slack. The agent is a shell script.");
    let mut day = Day::begin(folder.path(), &sluice);
    let url = day.serve();

    eprintln!("\nOpen the cockpit and approve something. The others answer what you post.\n");
    println!("{url}");
    eprintln!("\nOr, in another terminal:\n\n  alias sluice={}\n  sluice outbox\n", day.wrapper().display());
    eprintln!("Ctrl-C ends the day and removes its folder.\n");
    loop {
        tokio::select! {
            _ = interrupt.recv() => return Ok(()),
            _ = terminate.recv() => return Ok(()),
            () = tokio::time::sleep(Duration::from_secs(2)) => day.go_on().iter().for_each(|news| eprintln!("{news}")),
        }
    }
}

/// Cargo builds no binary for an example. This one lands in the folder above the example's own.
fn build() -> Result<PathBuf, Box<dyn Error>> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--bin", "sluice"]).current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."));
    if !cargo.args((!cfg!(debug_assertions)).then_some("--release")).status()?.success() {
        return Err("sluice did not build".into());
    }
    Ok(env::current_exe()?.ancestors().nth(2).ok_or("the example is not in a build folder")?.join("sluice"))
}
