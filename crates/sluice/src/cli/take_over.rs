//! `sluice take-over`: answer for someone else's pull request as if it were one's own.

use std::process::ExitCode;

use anyhow::Result;
use sluice_core::workflow::unit::reference;
use sluice_engine::provider::github;
use sluice_engine::store::Store;
use sluice_engine::world::World;

use super::{Context, block_on};
use crate::terminal::print;

/// Adopt someone else's pull request, so that its feedback, checks and conflicts start address rounds
#[derive(clap::Args)]
#[command(after_help = "Example:\n  sluice take-over https://github.com/acme/api/pull/12")]
pub struct Args {
    /// The pull request's URL, or owner/repo#12
    #[arg(value_name = "URL")]
    pull: String,
    /// Give it back
    #[arg(long)]
    undo: bool,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let (world, mut store) = (World::load(&context.home)?, Store::open(&context.home)?);
    let unit = block_on(github::take_over(&world, &mut store, &args.pull, !args.undo))?;
    print(format!("{} {}.", if args.undo { "Gave back" } else { "Took over" }, reference(&unit)))?;
    Ok(ExitCode::SUCCESS)
}
