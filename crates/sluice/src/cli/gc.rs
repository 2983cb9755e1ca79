//! `sluice gc`: forgets old history.

use std::process::ExitCode;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use sluice_core::duration;
use sluice_engine::store::Store;
use sluice_engine::upkeep::{self, Forgotten};

use super::Context;
use crate::terminal::{print, print_json};

/// Forget old events and transcripts; nothing that prevents a repeat is touched
#[derive(clap::Args)]
#[command(after_help = "Example:\n  sluice gc --keep 30d --dry-run")]
pub struct Args {
    /// How much history to keep; by default `history.keep` of config.toml, which is 90d
    #[arg(long, value_name = "DURATION", value_parser = duration::parse)]
    keep: Option<SignedDuration>,
    /// Only count what would go
    #[arg(long)]
    dry_run: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let keep = args.keep.unwrap_or(context.home.config()?.workflows.history_keep);
    let mut store = Store::open(&context.home)?;
    let forgotten = upkeep::forget(&mut store, Timestamp::now(), keep, args.dry_run)?;
    let Forgotten { events, gates, transcripts, transcript_bytes } = forgotten;
    if args.json {
        print_json(&forgotten)?;
    } else {
        let (verb, megabytes) = (if args.dry_run { "would forget" } else { "forgot" }, transcript_bytes as f64 / 1e6);
        print(format_args!("{verb} what is older than {}", duration::display(keep)))?;
        print(format_args!("  events: {events}\n  settled gates: {gates}"))?;
        print(format_args!("  prompts and transcripts: {transcripts} ({megabytes:.1} MB)"))?;
    }
    if !args.dry_run {
        upkeep::compact(&store)?;
    }
    Ok(ExitCode::SUCCESS)
}
