//! `sluice diff` and `sluice apply`: look at what an isolated run did, and bring it into the checkout.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use anyhow::{Context as _, Result};
use sluice_engine::git::name_some;
use sluice_engine::isolation::{Branch, Span};
use sluice_engine::run::{RunStatus, view};
use sluice_engine::store::Store;

use super::{Context, block_on};
use crate::terminal::{inert, print};

/// Show what an isolated run changed, and your checkout did not have when it last started
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sluice diff migrate-logging
  sluice diff migrate-logging --stat src/")]
pub struct DiffArgs {
    run: String,
    /// Options and paths for `git diff`
    #[arg(allow_hyphen_values = true, trailing_var_arg = true, value_name = "GIT_ARGS")]
    rest: Vec<OsString>,
}

/// Bring an isolated run's work into your checkout as uncommitted changes, or refuse and change nothing
#[derive(clap::Args)]
#[command(after_help = "Example:\n  sluice apply migrate-logging")]
pub struct ApplyArgs {
    run: String,
}

pub fn diff(args: DiffArgs, context: &Context) -> Result<ExitCode> {
    let Span { base, tip } = block_on(async { open(&args.run, context).await?.0.span().await })?;
    // git takes this process's place, so that the user's pager, colours and diff tools work as always.
    let error = Command::new("git").args(["diff", &base.id, &tip.id]).args(args.rest).exec();
    Err(error).context("cannot run `git`")
}

pub fn apply(args: ApplyArgs, context: &Context) -> Result<ExitCode> {
    let (changed, status) = block_on(async {
        let (branch, status) = open(&args.run, context).await?;
        Ok((branch.apply().await?, status))
    })?;
    print(inert(&match changed.len() {
        0 => "nothing to apply: your checkout has the run's work, or had it when the run last started".to_owned(),
        1 => format!("applied to {}", name_some(&changed)),
        count => format!("applied to {count} files; `git status` lists them"),
    }))?;
    if let Some(status) = status.filter(|status| *status != RunStatus::Success) {
        print(format_args!("the run's status is `{status}`, so that is only the work of the nodes that succeeded"))?;
    }
    Ok(ExitCode::SUCCESS)
}

/// The branch outlives the store, so a run that the store does not know may still have one.
async fn open(name: &str, context: &Context) -> Result<(Branch, Option<RunStatus>)> {
    let run = view::find(Store::open(&context.home)?.read(), &context.project, name);
    let (project, name) = run.as_ref().map_or((&context.project, name), |run| (&run.project, &run.name));
    match (Branch::of(&context.home, project, name).await, run) {
        (branch, Ok(run)) => Ok((branch?, Some(run.status))),
        (Ok(branch), Err(_)) if branch.span().await.is_ok() => Ok((branch, None)),
        (_, Err(unknown)) => Err(unknown),
    }
}
