//! `sluice logs`: what a node's attempts printed, or what they were told.

use std::process::ExitCode;

use anyhow::{Context as _, Result};
use sluice_engine::run::logs::Logs;
use sluice_engine::run::view;
use sluice_engine::store::Store;

use super::{Context, block_on};
use crate::terminal::{inert_lines, print};

/// Show what a node printed
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  sluice logs feature-login A03-ios -f\n  sluice logs feature-login A03-ios --prompt"
)]
pub struct Args {
    run: String,
    node: String,
    /// Go on printing until the node is done
    #[arg(short, long)]
    follow: bool,
    /// Show its latest prompt instead
    #[arg(long, conflicts_with = "follow")]
    prompt: bool,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let mut store = Store::open(&context.home)?;
    let run = view::find(store.read(), &context.project, &args.run)?;
    let record = view::node(store.read(), &run, &args.node)?.record;
    let mut logs = Logs::of(&run, &args.node, &record);
    let show = |text: &str| if text.is_empty() { Ok(()) } else { print(inert_lines(text)) };
    if args.follow {
        block_on(logs.follow(&mut store, show))?;
    } else if args.prompt {
        let prompt = std::fs::read_to_string(run.folder.prompt(&args.node, record.dispatches));
        show(&prompt.with_context(|| format!("no prompt of `{}` is kept", args.node))?)?;
    } else {
        match logs.read(record.dispatches)? {
            text if text.is_empty() => {
                eprintln!("Nothing is kept: it printed nothing, or `sluice gc` has forgotten it.")
            }
            text => show(&text)?,
        }
    }
    Ok(ExitCode::SUCCESS)
}
