//! `sluice workspace`: the checkouts that workflows may look at and turns may run in.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use sluice_engine::store::{Store, workspaces};
use sluice_engine::workspace;

use super::{Context, block_on};
use crate::terminal::{print, print_json, print_table};

/// Register a git checkout, or list those that sluice knows
#[derive(clap::Args)]
#[command(after_help = "Example:\n  sluice workspace add ~/code/api")]
pub struct Args {
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Register the checkout or worktree that a folder is in, and print its unit
    #[command(after_help = "Example:\n  sluice workspace add .")]
    Add { path: PathBuf },
    /// List the registered checkouts and the worktrees that sluice made
    #[command(after_help = "Example:\n  sluice workspace list --json")]
    List,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let mut store = Store::open(&context.home)?;
    match args.command {
        Some(Command::Add { path }) => match block_on(workspace::add(&mut store, &context.project.join(path)))? {
            added if args.json => print_json(&added)?,
            added => print(added.unit())?,
        },
        Some(Command::List) | None => match workspaces::all(store.read())? {
            known if args.json => print_json(&known)?,
            known if known.is_empty() => print("No workspaces. Register one with `sluice workspace add PATH`.")?,
            known => print_table(
                ["UNIT", "ROLE", "REPO", "PATH"],
                known.into_iter().map(|known| {
                    let role = if known.main { "main".to_owned() } else { known.role.to_string() };
                    [known.unit(), role, known.repo, known.path.display().to_string()]
                }),
            )?,
        },
    }
    Ok(ExitCode::SUCCESS)
}
