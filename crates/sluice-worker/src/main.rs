//! `sluice-worker`: takes attempts from a Temporal queue, and is also how a run reaches Temporal.

#[macro_use]
mod temporal;

mod checkout;
mod decide;
mod perform;
mod progress;
mod relay;
mod serve;

use std::io::Write;
use std::num::NonZeroUsize;

use clap::Parser;
use sluice_engine::remote::protocol::DEFAULT_QUEUE;

/// Runs the nodes of sluice pipelines for runs on other machines.
///
/// Whoever can write to the queue can run commands here, as this user. The namespace, API key and TLS settings come
/// from Temporal's own variables (TEMPORAL_NAMESPACE, TEMPORAL_API_KEY, TEMPORAL_TLS_…) and its temporal.toml.
#[derive(Parser)]
#[command(name = "sluice-worker", version, max_term_width = 100)]
struct Args {
    /// The Temporal server, as HOST:PORT [default: TEMPORAL_ADDRESS]
    #[arg(long, value_name = "ADDRESS")]
    temporal: Option<String>,
    /// How many attempts to run at once
    #[arg(short = 'j', long, value_name = "N", default_value = "4")]
    jobs: NonZeroUsize,
    /// Take the nodes that have this `queue`
    #[arg(long, value_name = "NAME", default_value = DEFAULT_QUEUE)]
    queue: String,
    /// Speak for this run on standard input and output. `sluice run` starts it so.
    #[arg(long, value_name = "RUN", hide = true)]
    relay: Option<String>,
}

#[tokio::main]
async fn main() {
    let args = Args::parse();
    let ended = match &args.relay {
        Some(run) => relay::run(args.temporal, run).await,
        None => serve::run(args.temporal, &args.queue, args.jobs.get()).await,
    };
    if let Err(error) = &ended {
        log(format_args!("error: {error:#}"));
    }
    // Not a return: that would wait for the thread that reads standard input.
    std::process::exit(ended.is_err().into())
}

/// One line on standard error. Text from a run or an agent moves no cursor.
fn log(line: std::fmt::Arguments) {
    let line = sluice_engine::secrets::mask(&line.to_string()).replace(|c: char| c.is_control() && c != '\n', " ");
    let _ = writeln!(std::io::stderr(), "{line}");
}
