//! `sluice events`: the event log, oldest first.

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use jiff::tz::TimeZone;
use sluice_core::workflow::events::Event;
use sluice_core::workflow::unit;
use sluice_core::working_time::local;
use sluice_engine::store::Store;
use sluice_engine::store::events::{self, Filter};
use sluice_engine::sweep::view;
use sluice_engine::world::World;

use super::{Context, block_on};
use crate::terminal::{inert, print, print_json_list};

/// Show what has happened to units, and what workflows did about it
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sluice events --unit t-3f2a\n  sluice events --workflow triage -n 20 -f")]
pub struct Args {
    /// Only this unit's
    #[arg(long)]
    unit: Option<String>,
    /// Only what this workflow planned and did
    #[arg(long, value_name = "NAME")]
    workflow: Option<String>,
    /// Only the newest so many
    #[arg(short = 'n', long, value_name = "COUNT")]
    last: Option<u32>,
    /// Keep printing events as they come
    #[arg(short, long)]
    follow: bool,
    /// Print JSON; with --follow, one object a line
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let store = Store::open(&context.home)?;
    let find = |typed: &str| World::load(&context.home)?.read(&store, |scene| view::unit_id(scene, typed));
    let unit = args.unit.as_deref().map(find).transpose()?;
    // A workflow's history outlives it.
    if let Some(name) = &args.workflow
        && events::newest(store.read(), Filter { unit: None, workflow: Some(name) }, 1)?.is_empty()
    {
        World::load(&context.home)?.profile.find_workflow(name)?;
    }
    let filter = Filter { unit: unit.as_deref(), workflow: args.workflow.as_deref() };
    let mut seen = args.last.map_or(Ok(0), |count| events::before_last(store.read(), filter, count))?;
    let zone = TimeZone::system();
    let mut print_new = || {
        let mut out = std::io::BufWriter::new(std::io::stdout());
        for event in events::since(store.read(), filter, seen) {
            let event = event?;
            writeln!(out, "{}", if args.json { serde_json::to_string(&event)? } else { line(&event, &zone) })?;
            seen = event.id;
        }
        out.flush()?;
        anyhow::Ok(seen)
    };
    if args.follow {
        return block_on(async {
            let mut bell = store.bell().listen()?;
            loop {
                print_new()?;
                bell.rung().await;
            }
        });
    } else if args.json {
        print_json_list(events::since(store.read(), filter, seen))?;
    } else if print_new()? == 0 {
        print("No events.")?;
    }
    Ok(ExitCode::SUCCESS)
}

fn line(Event { kind, unit, key, data, at, .. }: &Event, zone: &TimeZone) -> String {
    let line = format!("{}  {kind:18}  {}  {key}  {data:.200}", local(*at, zone), unit::reference(unit));
    inert(line.trim_end())
}
