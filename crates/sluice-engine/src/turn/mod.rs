//! Turns: an intent's prompt or pipeline, run on a unit. Sending one only records it; whichever process then claims
//! it finds it a place, runs it and stores what it came to.

mod by_hand;
mod drive;
mod execute;
mod finish;
mod place;
mod push;
mod sessions;
mod setup;
mod tenancy;

use anyhow::Result;
use sluice_core::gate::GateStatus;
use sluice_core::turn::{Turn, TurnState};
use sluice_core::workflow::Intent;
use sluice_core::workflow::facts::pr;
use sluice_core::workflow::pause::Pauses;
use sluice_core::workflow::unit::Unit;

pub use self::by_hand::{ByHand, dismiss_by_hand, run_by_hand, send_by_hand};
pub use self::drive::drive;
pub(crate) use self::place::pull_checked_out;
pub use self::setup::context;
use crate::provider::github::round;
use crate::step::budget;
use crate::store::gates::{self, Gate};
use crate::store::{pauses, turns, workspaces};
use crate::world::Scene;
use crate::{provider, task};

/// What the subject of a turn's own question starts with. The rest is the turn's id.
const SUBJECT: &str = "turn:";

/// Records a turn. One of the same intent that still waits for an answer on the unit gives way to it.
pub(crate) fn send(scene: Scene, intent: &Intent, unit: &Unit, details: Turn) -> Result<Turn> {
    for asked in turns::of_unit(scene.db, &unit.id)? {
        if asked.intent == intent.name && asked.state == TurnState::Asked {
            end_early(scene, &asked, TurnState::Replaced, &asked.outcome)?;
        }
    }
    let turn = Turn {
        unit: unit.id.clone(),
        intent: intent.name.clone(),
        head: unit.facts.read(pr::HEAD).to_owned(),
        closes_when_done: intent.close_when_done,
        ..details
    };
    round::begin(scene, &turn)?;
    turns::send(scene.db, &turn, scene.now)
}

/// The turns that [`drive`] should be given now.
pub fn due(scene: Scene) -> Result<Vec<i64>> {
    due_on(scene, None)
}

/// The same, of which those that are open are on one unit if it is given.
fn due_on(scene: Scene, unit: Option<&str>) -> Result<Vec<i64>> {
    let mut due: Vec<i64> = turns::forsaken(scene.db)?.iter().map(|turn| turn.id).collect();
    let unattended = turns::unattended(scene.db, unit)?;
    if !unattended.is_empty() {
        let restraints = Restraints::of(scene)?;
        for turn in unattended {
            due.extend((!restraints.hold_back(scene, &turn)?).then_some(turn.id));
        }
    }
    Ok(due)
}

/// What keeps workflows' turns from going on.
struct Restraints {
    pauses: Pauses,
    budget_is_spent: bool,
}

impl Restraints {
    fn of(scene: Scene) -> Result<Self> {
        Ok(Self { pauses: pauses::all(scene.db)?, budget_is_spent: budget::refusal(scene)?.is_some() })
    }

    /// A turn that a person has just answered goes on during a pause.
    fn hold_back(&self, scene: Scene, turn: &Turn) -> Result<bool> {
        let is_paused = || {
            if turn.state == TurnState::Asked || self.pauses.0.is_empty() {
                return anyhow::Ok(false);
            }
            let unit = provider::unit(scene, &turn.unit, &Pauses::reads())?;
            Ok(unit.is_some_and(|unit| self.pauses.covering(&unit).is_some()))
        };
        Ok(turn.workflow.is_some() && (self.budget_is_spent || is_paused()?))
    }
}

/// Ends an open turn. The process that works on it hears the bell and stops its agents.
pub fn dismiss(scene: Scene, turn: &Turn, reason: &str) -> Result<()> {
    end_early(scene, turn, TurnState::Dismissed, reason)
}

fn end_early(scene: Scene, turn: &Turn, state: TurnState, outcome: &str) -> Result<()> {
    // An answer that it never got still reaches later turns, in their history.
    if let Some(answer) =
        turn.gate.map(|gate| gates::get(scene.db, gate)).transpose()?.flatten().and_then(|gate| gate.text)
    {
        turns::note(scene.db, &Turn { answer, ..turn.clone() })?;
    }
    close_gates(scene, turn)?;
    turns::move_to(scene.db, turn.id, state, outcome, scene.now).map(drop)
}

fn close_gates(Scene { db, now, .. }: Scene, turn: &Turn) -> Result<()> {
    let of_run = turn.run.map(|run| gates::of_run(db, run)).transpose()?.unwrap_or_default();
    of_run.iter().map(|gate| gate.id).chain(turn.gate).try_for_each(|gate| gates::supersede(db, gate, now).map(drop))
}

/// What follows from a settled question. An answer makes its turn due, which needs nothing here.
pub(crate) fn decided(scene: Scene, gate: &Gate) -> Result<()> {
    let id = gate.request.subject.strip_prefix(SUBJECT).and_then(|id| id.parse().ok());
    match id.map(|id| turns::get(scene.db, id)).transpose()?.flatten() {
        Some(turn) if matches!(gate.status, GateStatus::Dismissed | GateStatus::Rejected) => {
            dismiss(scene, &turn, "its question was dismissed")
        }
        _ => Ok(()),
    }
}

/// Attaches what a turn on `unit` made or found, such as a pull request, to that unit's task.
pub fn attach(Scene { db, now, .. }: Scene, unit: &str, made: &str) -> Result<()> {
    if let Some(mut task) = task::of_unit(db, unit)?
        && task::update(db, &mut task, |task| task.attach(made, now))?
    {
        task::derive::fold_twin(db, &mut task, made, now)?;
    }
    match workspaces::of_units(db, &[unit])?.iter().rfind(|known| known.pull.is_none()) {
        Some(workspace) if made.starts_with("github:") => workspaces::link(db, workspace.id, made),
        _ => Ok(()),
    }
}
