//! `sluice units`: what workflows can look at.

use std::process::ExitCode;

use anyhow::Result;
use sluice_core::workflow::facts::{self, FactSet, Provider};
use sluice_core::workflow::unit;
use sluice_engine::store::Store;
use sluice_engine::sweep::polling;
use sluice_engine::sweep::view::{self, UnitView};
use sluice_engine::world::World;

use super::{Context, block_on, values};
use crate::terminal::{print, print_json_list, print_table};

/// List the open pull requests, threads, tasks, sessions and workspaces
#[derive(clap::Args)]
#[command(after_help = "Example:\n  sluice units --provider task --json")]
pub struct Args {
    /// Only this provider's
    #[arg(long, value_parser = values::provider())]
    provider: Option<Provider>,
    /// Print JSON, with every fact
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let (world, mut store) = (World::load(&context.home)?, Store::open(&context.home)?);
    let wanted = if args.json { FactSet::all() } else { FactSet::from_iter([facts::unit::LABEL.fact()]) };
    match block_on(polling::rehearse(&world, &mut store, |scene| view::units(scene, args.provider, &wanted)))? {
        units if args.json => print_json_list(units.iter().map(|unit| Ok(UnitView::new(&world.profile, unit))))?,
        units if units.is_empty() => print("No units. `sluice task new` and `sluice workspace add` each make one.")?,
        units => print_table(
            ["UNIT", "LABEL"],
            units.iter().map(|unit| [unit::reference(&unit.id).to_owned(), unit.label().to_owned()]),
        )?,
    }
    Ok(ExitCode::SUCCESS)
}
