//! `sluice profile`: check the folder that holds your workflows, and get schemas for its manifests.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use sluice_core::diagnostic::Problems;
use sluice_core::workflow::reference::{INTENT, MANIFEST, pages, schema};
use sluice_engine::profile;

use super::Context;
use crate::terminal::{print, print_json, print_problems};

/// Check your workflows and intents, or print their JSON Schema
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sluice profile check\n  sluice profile schema --workflow > workflow.schema.json")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Find every problem in the profile and the configuration; exits 1 if there is any
    Check {
        /// A profile folder to check in place of your own
        #[arg(value_name = "DIR")]
        folder: Option<PathBuf>,
    },
    /// Print the JSON Schema of intent.toml, for an editor
    Schema {
        /// That of workflow.toml instead, with your profile's facts and verbs
        #[arg(long)]
        workflow: bool,
        /// Print a table of the keys instead
        #[arg(long)]
        markdown: bool,
    },
    /// Print where the profile folder is
    Path,
}

pub fn run(args: Args, Context { home, .. }: &Context) -> Result<ExitCode> {
    match args.command {
        Command::Check { folder } => {
            let checked = profile::check(home, folder.as_deref());
            if !checked.problems.is_empty() {
                print_problems(&Problems(checked.problems));
                return Ok(ExitCode::FAILURE);
            }
            print(format_args!("No problems in {checked}."))?;
        }
        Command::Schema { workflow, markdown: true } => {
            print(pages::keys(if workflow { MANIFEST } else { INTENT }).trim_end())?
        }
        Command::Schema { workflow: true, .. } => {
            print_json(&schema::workflow(&profile::load(home, &home.config()?)?))?
        }
        Command::Schema { .. } => print_json(&schema::intent())?,
        Command::Path => print(home.profile().display())?,
    }
    Ok(ExitCode::SUCCESS)
}
