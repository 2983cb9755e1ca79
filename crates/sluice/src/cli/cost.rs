//! `sluice cost`: where tokens and money went.

use std::process::ExitCode;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Map, json};
use sluice_core::budget::Usage;
use sluice_engine::run::view;
use sluice_engine::store::Store;
use sluice_engine::store::ledger::{self, Breakdown, Spent};

use super::Context;
use super::values::one_of;
use crate::terminal::{figures, print, print_json, print_table};

const BREAKDOWNS: [Breakdown; 4] = [Breakdown::Day, Breakdown::Run, Breakdown::Node, Breakdown::Model];
const ROWS_OF_EACH: usize = 10;

/// Break spend down by day, run, node and model
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sluice cost --since 7d\n  sluice cost feature-login --by node")]
pub struct Args {
    /// Count only this run
    run: Option<String>,
    /// Show one breakdown in full
    #[arg(long, value_parser = one_of::<Breakdown>(BREAKDOWNS.map(|by| by.to_string())))]
    by: Option<Breakdown>,
    /// Count only this far back, such as 12h or 7d
    #[arg(long, value_name = "DURATION", value_parser = sluice_core::duration::parse)]
    since: Option<SignedDuration>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let store = Store::open(&context.home)?;
    let run = args.run.map(|name| view::find(store.read(), &context.project, &name)).transpose()?.map(|run| run.id);
    let since = args.since.and_then(|since| Timestamp::now().checked_sub(since).ok()).unwrap_or(Timestamp::UNIX_EPOCH);
    let chosen = BREAKDOWNS.into_iter().filter(|by| args.by.is_none_or(|chosen| chosen == *by));
    let tables = chosen.map(|by| Ok((by, ledger::spent(store.read(), by, since, run)?))).collect::<Result<Vec<_>>>()?;
    let mut total = Usage::default();
    tables[0].1.iter().for_each(|spent| total += Usage { tokens: spent.tokens, cost: spent.cost });
    if args.json {
        let tables = tables.iter().map(|(by, rows)| (by.to_string(), json!(rows)));
        print_json(&[("total".to_owned(), json!(total))].into_iter().chain(tables).collect::<Map<_, _>>())?;
    } else if total.is_zero() {
        print("Nothing has been spent.")?;
    } else {
        for (by, rows) in tables {
            let shown = if args.by.is_some() { rows.len() } else { ROWS_OF_EACH };
            let more = rows.len().saturating_sub(shown);
            let row = |spent: Spent| [spent.name, figures::tokens(spent.tokens), figures::dollars(spent.cost)];
            print_table([&by.to_string().to_uppercase(), "TOKENS", "COST"], rows.into_iter().take(shown).map(row))?;
            print(if more > 0 { format!("and {more} more: --by {by}\n") } else { String::new() })?;
        }
        print(format_args!("In all: {}", figures::usage(total)))?;
    }
    Ok(ExitCode::SUCCESS)
}
