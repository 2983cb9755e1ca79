//! `sluice status`: this project's runs, or one run node by node.

use std::process::ExitCode;

use anyhow::Result;
use jiff::Timestamp;
use sluice_core::agent::excerpt;
use sluice_engine::run::view::{self, NodeView, RunView};
use sluice_engine::store::Store;

use super::Context;
use crate::terminal::asks::Asks;
use crate::terminal::summary::Closing;
use crate::terminal::{figures, print, print_json, print_table};

const LISTED: u32 = 200;

/// Show this project's runs, or the nodes of one
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sluice status\n  sluice status feature-login --json")]
pub struct Args {
    run: Option<String>,
    /// List the runs of every project, and turns
    #[arg(long, conflicts_with = "run")]
    all: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let store = Store::open(&context.home)?;
    let Some(name) = args.run else {
        match view::list(store.read(), (!args.all).then_some(&context.project), LISTED, 0)? {
            runs if args.json => print_json(&runs)?,
            runs if runs.is_empty() => print("No runs here yet. Start one with `sluice run PIPELINE`.")?,
            runs => print_table(["RUN", "STATUS", "NODES", "SPENT", "STARTED"], runs.into_iter().map(run_row))?,
        }
        return Ok(ExitCode::SUCCESS);
    };
    let run = view::find(store.read(), &context.project, &name)?;
    if args.json {
        print_json(&view::document(store.read(), &run)?)?;
    } else {
        let asks = Asks::of(store.read(), run.id)?;
        let rows = view::nodes(store.read(), &run)?.into_iter().map(|node| node_row(node, &asks));
        print_table(["NODE", "STATUS", "RATE", "SPENT", "WHY"], rows)?;
        print(format_args!("\n{}", Closing::new(&run.name, &run.summary, &asks, context.named_project()).styled()))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn run_row(run: RunView) -> [String; 5] {
    let started = format!("{} ago", figures::time(Timestamp::now().duration_since(run.started_at).unsigned_abs()));
    [run.name, run.status.to_string(), figures::counts(&run.summary.counts), figures::usage(run.summary.used), started]
}

fn node_row(NodeView { shape, record }: NodeView, asks: &Asks) -> [String; 5] {
    let measured = shape.agent.is_some() && (record.dispatches > 0 || record.done.is_some());
    let rate = if measured { format!("{}%", record.completion_rate) } else { String::new() };
    let (status, why) = match asks.decided(&shape.id) {
        Some((decision, next)) => (decision.to_string(), next.to_owned()),
        None => (record.status.to_string(), excerpt(record.reason.as_deref().unwrap_or_default())),
    };
    [shape.id, status, rate, figures::usage(record.usage), why]
}
