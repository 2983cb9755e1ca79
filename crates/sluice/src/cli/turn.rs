//! `sluice INTENT UNIT`, which runs a turn by hand, and `sluice turns`.

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use sluice_core::diagnostic::{Diagnostic, Problems};
use sluice_core::turn::{Turn, TurnState};
use sluice_core::workflow::profile::Part;
use sluice_core::workflow::unit::reference;
use sluice_engine::gate;
use sluice_engine::process::interruption;
use sluice_engine::store::{Store, turns};
use sluice_engine::sweep::view::unit_id;
use sluice_engine::turn::{self, ByHand};
use sluice_engine::world::World;

use super::{Context, block_on};
use crate::terminal::{inert_lines, print, print_json, print_table, progress};

/// Run one turn of this intent on a unit, now and outside the daily limits
#[derive(Parser)]
#[command(after_help = "Examples:
  sluice review acme/api#12 \"Look hardest at the locking.\"
  sluice start t-3f9a

Exit status: 0 done, 1 failed, 2 nothing started, 3 it waits at a gate, 130 interrupted")]
struct IntentArgs {
    /// A pull request, a task, a workspace or any other unit of `sluice units`
    unit: String,
    /// What the agent should know besides
    guidance: Vec<String>,
    /// The repository to work in, where the unit has none or the intent asks for one
    #[arg(long, value_name = "OWNER/REPO")]
    repo: Option<String>,
    /// Start a new session instead of going on in the unit's last
    #[arg(long)]
    headless: bool,
    /// Print the turn as JSON
    #[arg(long)]
    json: bool,
}

/// List the turns that intents have taken on units, or end one
#[derive(clap::Args)]
#[command(after_help = "Start one with `sluice INTENT UNIT [GUIDANCE]`.

Examples:
  sluice turns --unit acme/api#12
  sluice turns dismiss 7")]
pub struct Args {
    /// Only those on this unit
    #[arg(long)]
    unit: Option<String>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// End an open turn: its agents stop, its gates close, and its worktree stays
    #[command(after_help = "Example:\n  sluice turns dismiss review/7")]
    Dismiss {
        /// Its number, with or without its intent
        #[arg(value_parser = turn_id)]
        id: i64,
    },
}

fn turn_id(text: &str) -> Result<i64, &'static str> {
    text.rsplit('/').next().and_then(|id| id.parse().ok()).ok_or("write a turn's number, as `sluice turns` shows it")
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let (world, mut store) = (World::load(&context.home)?, Store::open(&context.home)?);
    if let Some(Command::Dismiss { id }) = args.command {
        return show(&block_on(turn::dismiss_by_hand(&world, &mut store, id))?, args.json).map(|()| ExitCode::SUCCESS);
    }
    let listed = world.read(&store, |scene| match &args.unit {
        Some(typed) => turns::of_unit(scene.db, &unit_id(scene, typed)?),
        None => turns::all(scene.db),
    })?;
    match listed {
        turns if args.json => print_json(&turns)?,
        turns if turns.is_empty() => {
            print("No turns. Start one with `sluice INTENT UNIT`, such as `sluice start TASK`.")?
        }
        turns => print_table(
            ["TURN", "UNIT", "STATE", "BY", "OUTCOME"],
            turns.into_iter().map(|turn| {
                let by = turn.workflow.clone().unwrap_or_else(|| "you".to_owned());
                [turn.key(), reference(&turn.unit).to_owned(), turn.state.to_string(), by, turn.outcome]
            }),
        )?,
    }
    Ok(ExitCode::SUCCESS)
}

/// `words` begin with something that is none of `commands`.
pub fn run_intent(words: &[String], commands: &clap::Command, context: &Context) -> Result<ExitCode> {
    let (name, world) = (words.first().map_or("", String::as_str), World::load(&context.home)?);
    if world.profile.intent(name).is_none() && world.profile.problems_of(Part::Intent, name).is_none() {
        let intents =
            world.profile.intents.iter().filter(|intent| !intent.builds_brief).map(|intent| intent.name.as_str());
        let known: Vec<_> = commands.get_subcommands().map(clap::Command::get_name).chain(intents).collect();
        let problem = Diagnostic::new(format!("`{name}` is neither a command nor an intent"));
        return Err(Problems::from(problem.suggest(name, known)).into());
    }
    let args = IntentArgs::parse_from([format!("sluice {name}")].iter().chain(words.iter().skip(1)));
    let (guidance, repo) = (args.guidance.join(" "), args.repo.as_deref());
    let asked = ByHand { intent: name, unit: &args.unit, guidance: guidance.trim(), repo, headless: args.headless };
    let (turn, interrupted) = block_on(async {
        let stop = interruption()?;
        let turn =
            progress::shown(false, async |observer| turn::run_by_hand(&world, asked, stop.clone(), observer).await)
                .await;
        world.agents.shutdown().await;
        Ok((turn?, stop.is_cancelled()))
    })?;
    show(&turn, args.json)?;
    if !args.json {
        suggest_next(&turn, &Store::open(&context.home)?)?;
    }
    Ok(ExitCode::from(match turn.state {
        TurnState::Done | TurnState::Settled => 0,
        _ if interrupted => 130,
        TurnState::Failed | TurnState::Dismissed | TurnState::Replaced => 1,
        TurnState::Sent | TurnState::Started | TurnState::Asked => 3,
    }))
}

fn show(turn: &Turn, json: bool) -> Result<()> {
    if json {
        return print_json(turn);
    }
    print(
        format!("{} on {}: {}\n{}", turn.key(), reference(&turn.unit), turn.state, inert_lines(&turn.outcome))
            .trim_end(),
    )
}

fn suggest_next(turn: &Turn, store: &Store) -> Result<()> {
    let (id, unit) = (turn.id, reference(&turn.unit));
    let gates = gate::waiting(store)?.into_iter().filter(|gate| gate.unit.as_ref() == Some(&turn.unit));
    let (drafts, others): (Vec<_>, Vec<_>) = gates.partition(|gate| gate.kind == sluice_core::gate::GateKind::Draft);
    match turn.state {
        TurnState::Asked => {
            for gate in others.iter().filter(|gate| turn.outcome.contains(&gate.ask)) {
                let decision =
                    if gate.intents.iter().any(|intent| intent == "answer") { "answer --text TEXT" } else { "approve" };
                print(format_args!("Decide with: sluice gates resolve {} {decision}", gate.id))?;
            }
            print(format_args!("Then `sluice serve` goes on with it, as does: sluice {} {unit}", turn.intent))
        }
        TurnState::Done if !drafts.is_empty() => print("Its drafts wait for you: sluice outbox"),
        TurnState::Failed if turn.run.is_some() => print(format_args!("Its attempts and logs: sluice status {id}")),
        _ => Ok(()),
    }
}
