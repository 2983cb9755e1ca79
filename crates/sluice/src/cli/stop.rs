//! `sluice stop`: interrupts a live run, whichever process holds it.

use std::process::ExitCode;

use anyhow::Result;
use sluice_engine::run::view;
use sluice_engine::store::Store;

use super::{Context, block_on};
use crate::terminal::{inert, print};

/// Stop a run. `sluice run` continues it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  sluice stop feature-login")]
pub struct Args {
    run: String,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let mut store = Store::open(&context.home)?;
    let run = view::find(store.read(), &context.project, &args.run)?;
    let was_live = block_on(sluice_engine::run::stop(&mut store, &run))?;
    print(format_args!("{} {}", inert(&run.name), if was_live { "is stopped" } else { "is not running" }))?;
    Ok(ExitCode::SUCCESS)
}
