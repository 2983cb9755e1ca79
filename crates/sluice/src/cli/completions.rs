//! `sluice completions`: a script that completes commands and options in a shell.

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use clap::CommandFactory;

/// Print a script that completes sluice's commands in your shell
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  source <(sluice completions bash)\n  \
                        sluice completions fish > ~/.config/fish/completions/sluice.fish")]
pub struct Args {
    shell: clap_complete::Shell,
}

pub fn run(args: Args) -> Result<ExitCode> {
    // Into memory first, since the generator panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut super::Cli::command(), "sluice", &mut script);
    std::io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}
