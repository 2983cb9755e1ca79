//! `sluice report`: a run as one file to share.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context as _, Result};
use jiff::Timestamp;
use sluice_engine::run::view;
use sluice_engine::store::Store;

use super::Context;
use crate::terminal::{inert, print};
use crate::web::report;

/// Write a run's graph, timeline and artifacts to one HTML file
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  sluice report feature-login\n  sluice report feature-login -o - | gzip > run.html.gz"
)]
pub struct Args {
    run: String,
    /// The file to write, or `-` for standard output [default: RUN-report.html]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Add each node's last prompt and transcript
    #[arg(long)]
    transcripts: bool,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let store = Store::open(&context.home)?;
    let run = view::find(store.read(), &context.project, &args.run)?;
    let path = args.output.unwrap_or_else(|| format!("{}-report.html", run.name).into());
    let html = report::draw(store.read(), run, Timestamp::now(), args.transcripts)?.into_string();
    if path.as_os_str() == "-" {
        print(html)?;
    } else {
        std::fs::write(&path, html).with_context(|| format!("cannot write {}", path.display()))?;
        print(inert(&path.to_string_lossy()))?;
    }
    Ok(ExitCode::SUCCESS)
}
