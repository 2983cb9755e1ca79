//! `sluice gates`: what waits on a person, and their answer.

use std::process::ExitCode;

use anyhow::Result;
use jiff::Timestamp;
use sluice_engine::gate::{self, Decision, GateView};
use sluice_engine::run::view;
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
            let run = gate.request.run.map(|run| view::get(store.read(), run)).transpose()?.flatten();
            if let Some(run) = run.filter(|run| !args.json && !run.live && run.unit.is_none()) {
                print(format_args!("{} goes on with the daemon, or with its next `sluice run`", run.name))?;
            }
        }
        None => match gate::waiting(&store)? {
            gates if args.json => print_json(&gates)?,
            gates if gates.is_empty() => print("Nothing waits on you.")?,
            gates => {
                let rows = gates.into_iter().map(|gate| row(&store, gate)).collect::<Result<Vec<_>>>()?;
                print_table(["ID", "KIND", "ABOUT", "INTENTS", "ASK"], rows)?
            }
        },
    }
    Ok(ExitCode::SUCCESS)
}

fn row(store: &Store, gate: GateView) -> Result<[String; 5]> {
    let run = gate.run.map(|run| view::get(store.read(), run)).transpose()?.flatten();
    let about = gate.unit.or(run.zip(gate.node).map(|(run, node)| format!("{} {node}", run.name)));
    Ok([gate.id.to_string(), gate.kind.to_string(), about.unwrap_or_default(), gate.intents.join("|"), gate.ask])
}
