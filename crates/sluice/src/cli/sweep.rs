//! `sluice sweep`: one round of the daemon's work, without the daemon.

use std::process::ExitCode;

use anyhow::Result;
use sluice_engine::store::Store;
use sluice_engine::world::World;
use sluice_engine::{daemon, process};

use super::{Context, block_on};
use crate::terminal::{inert, plan, print, print_json};

/// Sweep once: read the providers, run what may run, and wait for the turns that start
#[derive(clap::Args)]
#[command(after_help = "Exits with 1 if a provider could not be read.\n\nExample:\n  sluice sweep")]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let (world, mut store) = (World::load(&context.home)?, Store::open(&context.home)?);
    let ((mut swept, report), interrupted) = block_on(async {
        let stop = process::interruption()?;
        let swept = daemon::once(&world, &mut store, &stop).await;
        world.agents.shutdown().await;
        Ok((swept?, stop.is_cancelled()))
    })?;
    swept.faults.extend(report.faults);
    plan::warn(&swept.faults);
    if args.json {
        print_json(&swept)?;
    } else {
        swept.outcomes.iter().try_for_each(|outcome| print(plan::outcome(outcome)))?;
        report.endings.iter().try_for_each(|ending| print(inert(ending)))?;
        match swept.waiting {
            0 if swept.outcomes.is_empty() && report.endings.is_empty() => print("Nothing to do.")?,
            0 => {}
            1 => print("1 item waits; `sluice plan` says why.")?,
            waiting => print(format_args!("{waiting} items wait; `sluice plan` says why."))?,
        }
    }
    let failed = swept.faults.iter().any(|fault| fault.provider.is_some());
    Ok(ExitCode::from(if interrupted { 130 } else { u8::from(failed) }))
}
