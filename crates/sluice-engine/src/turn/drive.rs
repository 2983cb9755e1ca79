//! Works on one turn until it ends, asks, or must wait. Any process may try; one at a time gets it.

use anyhow::{Context, Result};
use sluice_core::gate::GateStatus;
use sluice_core::turn::{Turn, TurnState};
use tokio_util::sync::CancellationToken;

use super::execute::{Ending, execute};
use super::finish::{self, Next};
use super::setup::Setup;
use super::tenancy::{CalledOff, Tenancy};
use crate::process::ProcessId;
use crate::run::{self, Observer};
use crate::step::budget;
use crate::store::{Store, gates, turns};
use crate::world::{Scene, World};
use crate::{secrets, turn};

/// Takes up a turn that is [due](super::due), and returns it as it then stands. What goes wrong with it is its
/// outcome, not an error. After `stop` it is left for the next process to continue.
pub async fn drive(world: World, id: i64, stop: CancellationToken) -> Result<Turn> {
    let mut store = Store::open(&world.home)?;
    match world.write(&mut store, |scene| Claim::take(scene, id, OnStop::Leave))? {
        Some(claim) => claim.drive(&world, stop, &mut ()).await,
        None => stored(&store, id),
    }
}

/// This process's hold on a turn.
pub(super) struct Claim(i64, OnStop);

/// What becomes of a turn when its process is told to stop.
#[derive(PartialEq)]
pub(super) enum OnStop {
    Leave,
    Dismiss,
}

impl Claim {
    /// `None` if another process has the turn, or it has nothing to do.
    pub fn take(scene: Scene, id: i64, on_stop: OnStop) -> Result<Option<Self>> {
        let Some(Turn { unit, .. }) = turns::get(scene.db, id)? else { return Ok(None) };
        if !turn::due_on(scene, Some(&unit))?.contains(&id) {
            return Ok(None);
        }
        turns::set_owner(scene.db, id, Some(ProcessId::current()))?;
        Ok(Some(Self(id, on_stop)))
    }

    pub async fn drive(self, world: &World, stop: CancellationToken, observer: &mut dyn Observer) -> Result<Turn> {
        let (id, store) = (self.0, &mut Store::open(&world.home)?);
        let worked = work(world, store, id, &stop, observer).await;
        world.write(store, |scene| {
            if let Err(error) = worked {
                finish::fail(scene, id, &secrets::mask(&format!("{error:#}")))?;
            }
            let cut_short = turns::get(scene.db, id)?.filter(|turn| turn.state.is_running() && stop.is_cancelled());
            if let Some(turn) = cut_short.filter(|_| self.1 == OnStop::Dismiss) {
                turn::dismiss(scene, &turn, "you interrupted it")?;
            }
            turns::set_owner(scene.db, id, None)
        })?;
        stored(store, id)
    }
}

async fn work(
    world: &World,
    store: &mut Store,
    id: i64,
    stop: &CancellationToken,
    observer: &mut dyn Observer,
) -> Result<()> {
    let Some(mut turn) = world.write(store, |scene| begin(scene, id))? else {
        // It was ended after its process had died, and may have left agents behind.
        let left = stored(store, id)?.run.map(|run| run::view::get(store.read(), run)).transpose()?.flatten();
        if let Some(left) = left {
            run::stop(store, &left).await?;
        }
        return Ok(());
    };
    let mut tenancy = Tenancy::new(world, id, observer);
    let mut setup = match stop.run_until_cancelled(Setup::of(world, store, &mut turn, &mut tenancy)).await {
        Some(Err(error)) if error.is::<CalledOff>() => return Ok(()),
        Some(setup) => setup?,
        None => return Ok(()),
    };
    loop {
        let ending = execute(world, store, (&mut turn, &setup), stop, tenancy.observer()).await?;
        let next = match ending {
            Ending::Finished(reports) => finish::conclude(world, store, (&mut turn, &mut setup), reports).await?,
            Ending::Failed(why) => anyhow::bail!(why),
            Ending::Interrupted if stop.is_cancelled() => Next::Rest,
            Ending::Interrupted => world.write(store, |scene| {
                if !waits_for_budget(scene, &turn)? {
                    turn::dismiss(scene, &turn, "its run was stopped")?;
                }
                Ok(Next::Rest)
            })?,
            Ending::Waiting(why) => world.write(store, |scene| match waits_for_budget(scene, &turn)? {
                true => Ok(Next::Rest),
                false => finish::wait_at_gates(scene, &turn, &why),
            })?,
        };
        if next == Next::Rest {
            return Ok(());
        }
    }
}

/// Marks it started, and takes in the answer to its question. `None` if it has ended.
fn begin(Scene { db, now, .. }: Scene, id: i64) -> Result<Option<Turn>> {
    let Some(mut turn) = turns::get(db, id)?.filter(|turn| turn.state.is_open()) else { return Ok(None) };
    if let Some(gate) = turn.gate.take().map(|gate| gates::get(db, gate)).transpose()?.flatten()
        && let Some(mut setup) = turns::setup::<Setup>(db, id)?
    {
        turn.answer = gate.text.filter(|_| gate.status != GateStatus::Superseded).unwrap_or_default();
        let answer = match turn.answer.as_str() {
            "" => "There is no answer. Decide as you think best, and say what you assumed.",
            answer => answer,
        };
        setup.again.get_or_insert_default().note = format!(
            "You asked: {}\nAnswer: {answer}\nGo on, and leave that question out of your result.",
            turn.question
        );
        turns::keep_setup(db, id, &setup)?;
        turns::note(db, &turn)?;
    }
    match turn.state {
        TurnState::Started => turns::remark(db, id, "").map(|()| Some(turn)),
        _ => turns::move_to(db, id, TurnState::Started, "", now),
    }
}

/// Such a turn stays started, and is due again when the next day begins or the limit is raised.
fn waits_for_budget(scene: Scene, turn: &Turn) -> Result<bool> {
    let refusal = budget::refusal(scene)?.filter(|_| turn.workflow.is_some());
    refusal.map_or(Ok(false), |why| turns::remark(scene.db, turn.id, &format!("waits: {why}")).map(|()| true))
}

fn stored(store: &Store, id: i64) -> Result<Turn> {
    turns::get(store.read(), id)?.with_context(|| format!("there is no turn {id}"))
}
