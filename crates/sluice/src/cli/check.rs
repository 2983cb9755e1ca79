//! `sluice check`: every problem of a pipeline, at once.

use std::process::ExitCode;

use anyhow::Result;
use sluice_engine::catalog;

use super::Context;
use super::selection::Selection;
use crate::terminal::{inert_lines, print};

/// Find every problem in a pipeline, without running anything
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sluice check ./pipeline.toml\n  sluice check feature -p platforms=ios,web")]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    print(inert_lines(&catalog::verdict(&args.selection.check(context)?, &args.selection.params)))?;
    Ok(ExitCode::SUCCESS)
}
