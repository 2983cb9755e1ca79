//! `sluice man`: the help of every command, as manual pages.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::CommandFactory;

/// Write a manual page for each command
#[derive(clap::Args)]
#[command(after_help = "Example:\n  sluice man ~/.local/share/man/man1")]
pub struct Args {
    folder: PathBuf,
}

pub fn run(Args { folder }: Args) -> Result<ExitCode> {
    let written =
        std::fs::create_dir_all(&folder).and_then(|()| clap_mangen::generate_to(super::Cli::command(), &folder));
    written.with_context(|| format!("cannot write in {}", folder.display()))?;
    Ok(ExitCode::SUCCESS)
}
