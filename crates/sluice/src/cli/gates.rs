//! `sluice gates`: what waits on a person, and their answer.

use std::process::ExitCode;

use anyhow::Result;
use jiff::Timestamp;
use sluice_engine::gate::{self, Decision};
use sluice_engine::store::Store;

use super::Context;
use crate::terminal::{print, print_json, print_table};

/// List what waits on you, or decide it
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  sluice gates resolve 3 approve\n  sluice gates resolve 4 answer --text \"Use OAuth.\""
)]
pub struct Args {
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Decide a gate
    Resolve {
        id: i64,
        /// One of the gate's intents, such as approve, reject or answer
        intent: String,
        /// The answer, for an intent that takes one
        #[arg(long)]
        text: Option<String>,
    },
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let mut store = Store::open(&context.home)?;
    match args.command {
        Some(Command::Resolve { id, intent, text }) => {
            let decision = Decision { gate: id, intent: &intent, text: text.as_deref(), version: None };
            let gate = gate::resolve(&mut store, decision, Timestamp::now())?;
            match args.json {
                true => print_json(&serde_json::json!({ "id": id, "status": gate.status }))?,
                false => print(format_args!("gate {id} {}", gate.status))?,
            }
        }
        None => match gate::waiting(&store)? {
            gates if args.json => print_json(&gates)?,
            gates if gates.is_empty() => print("Nothing waits on you.")?,
            gates => print_table(
                ["ID", "KIND", "INTENTS", "ASK"],
                gates
                    .into_iter()
                    .map(|gate| [gate.id.to_string(), gate.kind.to_string(), gate.intents.join("|"), gate.ask]),
            )?,
        },
    }
    Ok(ExitCode::SUCCESS)
}
