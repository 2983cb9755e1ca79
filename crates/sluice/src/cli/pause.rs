//! `sluice pause` and `sluice resume`: stop workflows from starting anything, and let them go on.

use std::process::ExitCode;

use anyhow::Result;
use sluice_core::workflow::pause::Pauses;
use sluice_core::workflow::unit;
use sluice_engine::store::{Store, pauses};
use sluice_engine::sweep::control;

use super::Context;
use crate::terminal::{inert, print};

/// Stop workflows from starting anything; work that is under way goes on
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sluice pause\n  sluice pause acme/api")]
pub struct PauseArgs {
    /// Only on this repository, pull request or other unit
    #[arg(value_name = "REPO or UNIT")]
    target: Option<String>,
}

/// Undo a pause
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sluice resume\n  sluice resume acme/api")]
pub struct ResumeArgs {
    /// What was paused, if it was not everything
    #[arg(value_name = "REPO or UNIT")]
    target: Option<String>,
}

pub fn pause(args: PauseArgs, context: &Context) -> Result<ExitCode> {
    let scope = control::pause(&mut Store::open(&context.home)?, args.target.as_deref())?;
    print(inert(&Pauses::describe(&scope))).map(|()| ExitCode::SUCCESS)
}

pub fn resume(args: ResumeArgs, context: &Context) -> Result<ExitCode> {
    let mut store = Store::open(&context.home)?;
    let (scope, was_paused) = control::resume(&mut store, args.target.as_deref())?;
    let what = if scope == Pauses::EVERYTHING { "workflows" } else { unit::reference(&scope) };
    print(inert(&if was_paused { format!("resumed {what}") } else { format!("there was no pause on {what}") }))?;
    for other in pauses::all(store.read())?.0 {
        print(inert(&format!("note: {}", Pauses::describe(&other))))?;
    }
    Ok(ExitCode::SUCCESS)
}
