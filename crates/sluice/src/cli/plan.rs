//! `sluice plan`: what the workflows would do and why, and a person's say over it.

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use jiff::civil::Time;
use jiff::tz::TimeZone;
use sluice_core::workflow::facts::Provider;
use sluice_core::workflow::moment::{Moment, NotAMoment};
use sluice_core::workflow::unit;
use sluice_engine::daemon::Report;
use sluice_engine::store::Store;
use sluice_engine::sweep::view::{self, ItemView};
use sluice_engine::sweep::{Verdict, control, explain, polling};
use sluice_engine::world::World;
use sluice_engine::{daemon, process, provider};

use super::{Context, block_on, values};
use crate::terminal::{inert, plan, print, print_json};

/// Show what the workflows would do now, and why; it changes nothing
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sluice plan\n  sluice plan --unit t-3f2a --workflow triage\n  \
                        sluice plan --at +2d\n  sluice plan apply 9c1e04b7a2d5")]
pub struct Args {
    /// Only this workflow
    #[arg(long, value_name = "NAME")]
    workflow: Option<String>,
    /// Only the workflows of this provider
    #[arg(long, value_parser = values::provider())]
    provider: Option<Provider>,
    /// Only this unit, with the reason why each other workflow leaves it alone
    #[arg(long)]
    unit: Option<String>,
    /// Plan as if it were this time: HH:MM, +2d, YYYY-MM-DD with or without a time, or RFC 3339
    #[arg(long, value_name = "TIME", value_parser = moment)]
    at: Option<Moment>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Run items now, past their gates, limits and pauses; their guards still hold
    #[command(after_help = "Exits with 1 unless each ran to its end.\n\nExample:\n  sluice plan apply 9c1e04b7a2d5")]
    Apply {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
    },
    /// End items without running them; the same key is never planned again
    #[command(after_help = "Example:\n  sluice plan dismiss 9c1e04b7a2d5")]
    Dismiss {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
    },
}

/// Also takes a local date and time, which is how the plan prints them.
fn moment(text: &str) -> Result<Moment, NotAMoment> {
    let local = || TimeZone::system().to_timestamp(text.trim().parse().ok()?).ok();
    text.parse().or_else(|error| local().map(Moment::Instant).ok_or(error))
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let (world, mut store) = (World::load(&context.home)?, Store::open(&context.home)?);
    match &args.command {
        None => block_on(show(&args, world, &mut store))?,
        Some(Command::Apply { ids }) => return block_on(apply(&world, &mut store, ids, args.json)),
        Some(Command::Dismiss { ids }) => match block_on(control::dismiss(&world, &mut store, ids))? {
            items if args.json => print_json(&items)?,
            items => items.iter().try_for_each(|ItemView { workflow, unit, .. }| {
                print(format_args!("dismissed {workflow} on {}", inert(unit::reference(unit))))
            })?,
        },
    }
    Ok(ExitCode::SUCCESS)
}

async fn show(args: &Args, mut world: World, store: &mut Store) -> Result<()> {
    let workflow = args.workflow.as_deref();
    workflow.map(|name| world.profile.find_workflow(name)).transpose()?;
    if let Some(moment) = args.at {
        let at = moment.resolve(&world.now().to_zoned_datetime(world.zone.clone()), Time::MIN)?;
        world.clock = Arc::new(move || at);
    }
    let (preview, explained) = polling::rehearse(&world, store, |scene| {
        let id = args.unit.as_ref().map(|typed| provider::find(scene, typed)).transpose()?.map(|unit| unit.id);
        let mut preview = view::preview(scene, id.as_deref())?;
        preview.items.retain(|item| {
            let provider = unit::split(&item.unit).map(|(provider, _)| provider);
            workflow.is_none_or(|name| name == item.workflow) && args.provider.is_none_or(|it| Some(it) == provider)
        });
        // Read again, since planning brings the providers up to date.
        let unit = id.map(|id| provider::find(scene, &id)).transpose()?;
        let explained =
            unit.map(|unit| explain::explain(scene, &unit, &preview.items, workflow).map(|all| (unit, all)));
        Ok((preview, explained.transpose()?))
    })
    .await?;

    plan::warn(&preview.faults);
    let explanation = explained.map(|(unit, all)| plan::explanations(&unit, &all, workflow.is_some(), &world.zone));
    match (explanation, workflow) {
        (explanation, _) if args.json => {
            explanation.inspect(|text| anstream::eprintln!("{text}"));
            print_json(&preview.items)
        }
        (Some(explanation), _) => print(explanation),
        (None, _) if !preview.items.is_empty() => plan::print_items(&preview.items, &world.zone),
        (None, Some(name)) => {
            print(format_args!("{name} has nothing to do. `sluice plan --workflow {name} --unit UNIT` says why."))
        }
        (None, None) => print("Nothing to do. `sluice plan --unit UNIT` says why no workflow matches a unit."),
    }
}

async fn apply(world: &World, store: &mut Store, ids: &[String], json: bool) -> Result<ExitCode> {
    let outcomes = control::apply(world, store, ids).await?;
    match json {
        true => print_json(&outcomes)?,
        false => outcomes.iter().try_for_each(|outcome| print(plan::outcome(outcome)))?,
    }
    let report = daemon::follow_through(world, store, &process::interruption()?).await;
    world.agents.shutdown().await;
    let Report { endings, faults } = report?;
    plan::warn(&faults);
    endings.iter().filter(|_| !json).try_for_each(|ending| print(inert(ending)))?;
    Ok(ExitCode::from(u8::from(outcomes.iter().any(|outcome| outcome.result != Verdict::Ran))))
}
