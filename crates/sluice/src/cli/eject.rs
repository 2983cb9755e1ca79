//! `sluice eject`: a copy of a bundled pipeline, to edit.

use std::process::ExitCode;

use anyhow::Result;
use sluice_engine::catalog;

use super::Context;
use crate::terminal::print;

/// Copy a bundled pipeline into the project, to edit it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  sluice eject review")]
pub struct Args {
    /// A bundled pipeline, as `sluice pipelines` lists them
    name: String,
    /// Copy it into your profile instead, for every project
    #[arg(long)]
    profile: bool,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let folder = catalog::eject(&context.home, (!args.profile).then_some(&context.project), &args.name)?;
    let shown = folder.strip_prefix(&context.project).unwrap_or(&folder).display();
    print(format_args!("Copied to {shown}. `sluice run {}` now uses this copy.", args.name))?;
    Ok(ExitCode::SUCCESS)
}
