//! `sluice run` and `sluice rerun`: start or continue a pipeline, and stay until nothing more can start.

use std::io::{IsTerminal, Write};
use std::process::ExitCode;

use anyhow::Result;
use sluice_core::budget::Limits;
use sluice_core::config::Workers;
use sluice_engine::agent::Agents;
use sluice_engine::catalog;
use sluice_engine::process::interruption;
use sluice_engine::run::{Invocation, Prefetch, Request, Rerun, Run, RunStatus, Summary};
use sluice_engine::store::{Store, runs};

use super::selection::Selection;
use super::{Context, block_on};
use crate::terminal::asks::Asks;
use crate::terminal::summary::{Closing, dry_run};
use crate::terminal::{inert, is_yes, print, print_json, progress};

/// Start a pipeline, or continue it: only what is not done, or has gone stale, runs
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sluice run feature -p feature=login --phase spec
  sluice run ./pipeline.toml --dry-run
  sluice run fix -p test='cargo test' --max-cost 2

Exit status: 0 all succeeded, 1 a node failed, 2 nothing started, 3 something waits, 130 interrupted")]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Name the run, instead of naming it after the pipeline and its required parameters
    #[arg(long)]
    name: Option<String>,
    /// Run at most this many nodes at once [default: the pipeline's `concurrency`]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    jobs: Option<u32>,
    /// Run only this phase, and what it needs
    #[arg(long)]
    phase: Option<String>,
    /// Stop once the run has used this many tokens
    #[arg(long, value_name = "N")]
    max_tokens: Option<u64>,
    /// Stop once the run has cost this many US dollars
    #[arg(long, value_name = "USD", value_parser = dollars)]
    max_cost: Option<f64>,
    /// Hand the attempts to workers, through this Temporal server [default: TEMPORAL_ADDRESS]
    #[arg(long, value_name = "ADDRESS")]
    temporal: Option<String>,
    /// The git remote that carries files to the workers and back, your uncommitted work included
    #[arg(long, value_name = "URL")]
    git_remote: Option<String>,
    /// Use no workers, whatever config.toml says
    #[arg(long, conflicts_with_all = ["temporal", "git_remote"])]
    local: bool,
    /// Start a batch, wait for all of it, and repeat
    #[arg(long)]
    barrier: bool,
    /// Say what would run and why, and change nothing
    #[arg(short = 'n', long, conflicts_with = "wait")]
    dry_run: bool,
    /// Stay while a gate or a question waits, and go on when it is decided or a file changes
    #[arg(long)]
    wait: bool,
    /// Print the run's manifest, with the nodes that were started
    #[arg(long)]
    json: bool,
}

/// Run some nodes again, with a note, and then whatever that affects
#[derive(clap::Args)]
#[command(after_help = "A run's name can stand for PIPELINE and the arguments that the run was last given.

Examples:
  sluice rerun feature-login A02-ios --note \"The design is in now.\"
  sluice rerun ./pipeline.toml 'review-*' --dry-run")]
pub struct RerunArgs {
    #[command(flatten)]
    run: Args,
    /// The nodes' ids; `*` stands for any text
    #[arg(required = true, value_name = "NODE")]
    nodes: Vec<String>,
    /// What they should know. It joins every later prompt of theirs
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
}

fn dollars(text: &str) -> Result<f64, &'static str> {
    let amount = text.trim().trim_start_matches('$').parse().ok();
    amount.filter(|amount| (0.0..=1e9).contains(amount)).ok_or("write an amount of US dollars, such as 2.50")
}

impl Args {
    fn invocation(&self) -> Invocation {
        Invocation {
            pipeline: self.selection.pipeline.clone(),
            params: self.selection.params.clone(),
            name: self.name.clone(),
            agent: self.selection.agent.clone(),
            phase: self.phase.clone(),
            jobs: self.jobs.map(|jobs| jobs as usize),
            barrier: self.barrier,
            limits: Limits { tokens: self.max_tokens, cost: self.max_cost },
            workers: Workers { temporal: self.temporal.clone(), git_remote: self.git_remote.clone() },
            local: self.local,
        }
    }
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    block_on(conduct(&args, args.invocation(), None, context))
}

pub fn rerun(RerunArgs { run: args, nodes, note }: RerunArgs, context: &Context) -> Result<ExitCode> {
    let (Context { home, project, .. }, mut invocation) = (context, args.invocation());
    // A word that names both a pipeline and a run means the pipeline, as it does to `run`.
    if catalog::find(home, project, &invocation.pipeline).is_err()
        && let Some(run) = runs::named(Store::open(home)?.read(), project, &invocation.pipeline)?
        && run.unit.is_none()
    {
        invocation = amended(run.invocation, invocation);
    }
    let rerun = Rerun { nodes, note: note.filter(|note| !note.trim().is_empty()) };
    block_on(conduct(&args, invocation, Some(rerun), context))
}

/// A run's last arguments, with the flags that were typed now in place of theirs.
fn amended(mut last: Invocation, typed: Invocation) -> Invocation {
    last.params.retain(|(name, _)| typed.params.iter().all(|(other, _)| other != name));
    Invocation {
        pipeline: last.pipeline,
        params: [last.params, typed.params].concat(),
        name: typed.name.or(last.name),
        agent: typed.agent.or(last.agent),
        phase: typed.phase.or(last.phase),
        jobs: typed.jobs.or(last.jobs),
        barrier: typed.barrier || last.barrier,
        limits: typed.limits.or(last.limits),
        local: typed.local || (last.local && typed.workers.is_empty()),
        workers: if typed.local { typed.workers } else { typed.workers.or(&last.workers) },
    }
}

async fn conduct(
    args: &Args,
    mut invocation: Invocation,
    mut rerun: Option<Rerun>,
    context: &Context,
) -> Result<ExitCode> {
    let (config, stop) = (context.home.config()?, interruption()?);
    let agents = Agents::new(&context.home, &config);
    loop {
        let offers_later_phases = rerun.is_some() && !args.json;
        let (request, prefetch) = std::thread::scope(|scope| {
            let prefetch = scope.spawn(|| Prefetch::new(&context.home, &context.project, &invocation));
            (Request::load(&context.home, &config, &context.project, invocation.clone()), prefetch.join())
        });
        let (request, prefetch) = (request?, prefetch.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        let mut run =
            Run::open_with(prefetch, Request { rerun: rerun.take(), dry: args.dry_run, wait: args.wait, ..request })?;
        let summary =
            progress::shown(args.dry_run, async |observer| run.execute(&agents, stop.clone(), observer).await).await;
        agents.shutdown().await;
        let summary = summary?;
        match (args.json, run.id()) {
            (true, _) => {
                // Such as a refused credential, which no node's reason repeats.
                summary.remarks.iter().try_for_each(|remark| writeln!(std::io::stderr(), "{}", inert(remark)))?;
                print_json(&run.document())?;
            }
            (false, None) => print(dry_run(&run.would_run(), &summary))?,
            (false, Some(id)) => {
                let asks = match summary.held.total {
                    0 => Asks::default(),
                    _ => Asks::of(Store::open(&context.home)?.read(), id)?,
                };
                print(Closing::new(run.name(), &summary, &asks, context.named_project()).styled())?;
            }
        }
        // Freeing a large graph piece by piece takes longer than a run with nothing to do.
        std::mem::forget(run);
        if args.dry_run {
            return Ok(ExitCode::SUCCESS);
        }
        match &summary.next {
            Some(next) if offers_later_phases && agrees_to_later_phases(&summary, &stop).await => {
                invocation = Invocation { phase: None, ..next.clone() };
            }
            _ => return Ok(exit_code(summary.status)),
        }
    }
}

async fn agrees_to_later_phases(summary: &Summary, stop: &tokio_util::sync::CancellationToken) -> bool {
    let attended = std::io::stdin().is_terminal() && std::io::stderr().is_terminal();
    if !attended || summary.status != RunStatus::Success || summary.later_phases.is_empty() {
        return false;
    }
    let _ = write!(std::io::stderr(), "Run {} now? [y/N] ", inert(&summary.later_phases.join(", ")));
    let answer = stop.run_until_cancelled(tokio::task::spawn_blocking(|| std::io::stdin().lines().next())).await;
    matches!(answer, Some(Ok(Some(Ok(line)))) if is_yes(&line))
}

fn exit_code(status: RunStatus) -> ExitCode {
    ExitCode::from(match status {
        RunStatus::Success => 0,
        RunStatus::Failed => 1,
        RunStatus::Waiting | RunStatus::Running => 3,
        RunStatus::Interrupted => 130,
    })
}
