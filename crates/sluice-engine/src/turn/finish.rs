//! What a turn's run comes to: a question at a gate, or a summary with drafts, which commit together with its end.

use anyhow::{Context, Result, bail};
use sluice_core::digest::Digest;
use sluice_core::draft::Push;
use sluice_core::gate::{GateKind, GateStatus};
use sluice_core::task::link::LinkKind;
use sluice_core::turn::result::TurnResult;
use sluice_core::turn::{Turn, TurnState};
use sluice_core::workflow::facts::FactSet;

use super::execute::Report;
use super::setup::{Again, Setup};
use super::{SUBJECT, push};
use crate::gate::{self, Ask};
use crate::isolation::Branch;
use crate::store::{Store, gates, links, runs, sessions, turns, workspaces};
use crate::world::{Scene, World};
use crate::{outbox, provider, secrets};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Next {
    RunAgain,
    Rest,
}

pub(super) async fn conclude(
    world: &World,
    store: &mut Store,
    (turn, setup): (&mut Turn, &mut Setup),
    reports: Vec<Report>,
) -> Result<Next> {
    let (mut result, mut asking) = (TurnResult::default(), Vec::new());
    for Report { node, epoch, by_agent, result: read } in reports {
        match read {
            Ok(read) => {
                asking.extend((!read.question.is_empty()).then_some((node, epoch)));
                result.absorb(read);
            }
            Err(why) if by_agent && !setup.corrected => {
                let note = format!("The front matter of your result cannot be used: {why}. Correct it.");
                (setup.again, setup.corrected) = (Some(Again { nodes: vec![(node, epoch)], note }), true);
                store.write(|db| turns::keep_setup(db, turn.id, setup))?;
                return Ok(Next::RunAgain);
            }
            Err(why) => bail!("its result cannot be used: {why}"),
        }
    }
    if asking.is_empty() {
        deliver(world, store, turn, setup, result).await?;
    } else {
        asking.dedup();
        setup.again = Some(Again { nodes: asking, note: String::new() });
        world.write(store, |scene| {
            turns::keep_setup(scene.db, turn.id, setup)?;
            ask(scene, turn, &secrets::mask(&result.question))
        })?;
    }
    Ok(Next::Rest)
}

fn ask(scene: Scene, turn: &mut Turn, question: &str) -> Result<()> {
    if !move_on(scene, turn, TurnState::Asked, question)? {
        return Ok(());
    }
    let unit = provider::unit(scene, &turn.unit, &FactSet::all())?.context("its unit is no longer known")?;
    let ask = Ask {
        kind: GateKind::Question,
        name: "question",
        subject: &format!("{SUBJECT}{}", turn.id),
        version: &Digest::of(question).short(),
        text: question,
        unit: &unit,
        workflow: turn.workflow.as_deref().and_then(|name| scene.world.profile.workflow(name)).map(AsRef::as_ref),
        intent: None,
        chain: &turn.chain,
        draft: None,
        // A rule that waved every question on would let an agent that keeps asking run for ever.
        always_waits: !turn.question.is_empty(),
    };
    turn.gate = Some(gate::ask(scene, ask)?.id.context("the question's gate did not open")?);
    (turn.question, turn.answer) = (question.to_owned(), String::new());
    turns::note(scene.db, turn)?;
    turns::await_gates(scene.db, turn.id, turn.gate.as_slice())
}

/// For a run that cannot go on by itself. With no gate at which a person could help it on, it has failed.
pub(super) fn wait_at_gates(scene: Scene, turn: &Turn, why: &str) -> Result<Next> {
    let run = turn.run.context("the turn has no run")?;
    if runs::has_unheard_decisions(scene.db, run)? {
        return Ok(Next::RunAgain);
    }
    let mut open = gates::of_run(scene.db, run)?;
    open.retain(|gate| gate.status == GateStatus::Open);
    if open.is_empty() {
        bail!("{why}");
    }
    let asks: Vec<_> = open.iter().map(|gate| gate.request.ask.as_str()).collect();
    if move_on(scene, turn, TurnState::Asked, &asks.join("\n"))? {
        turns::await_gates(scene.db, turn.id, &open.iter().map(|gate| gate.id).collect::<Vec<_>>())?;
    } else {
        super::close_gates(scene, turn)?;
    }
    Ok(Next::Rest)
}

pub(super) fn fail(scene: Scene, id: i64, why: &str) -> Result<()> {
    let Some(turn) = turns::get(scene.db, id)? else { return Ok(()) };
    super::close_gates(scene, &turn)?;
    move_on(scene, &turn, TurnState::Failed, why).map(drop)
}

async fn deliver(world: &World, store: &mut Store, turn: &mut Turn, setup: &Setup, result: TurnResult) -> Result<()> {
    turn.outcome = secrets::mask(&result.summary).into_owned();
    let push = commits(world, store, turn, setup, &result.commit).await?;
    let made = match result.url.as_str() {
        "" => None,
        url => match world.read(store, |scene| provider::find(scene, url)) {
            Ok(known) => Some(known.id),
            Err(_) => provider::github::watch(world, store, url).await.ok().flatten(),
        },
    };
    let has_drafts = push.is_some() || !result.drafts.is_empty();
    let state = if has_drafts || !result.url.is_empty() { TurnState::Done } else { TurnState::Settled };
    let store_drafts = outbox::from_turn(world, turn, result.drafts, push).await;
    world.write(store, |scene| {
        if !move_on(scene, turn, state, &turn.outcome)? {
            return Ok(());
        }
        if let Some(made) = made.filter(|made| LinkKind::of(made).is_some()) {
            super::attach(scene, &turn.unit, &made)?;
        }
        store_drafts(scene)
    })
}

/// What the turn committed in an author's worktree, as a push. Commits that have nowhere to go are named in its outcome.
async fn commits(
    world: &World,
    store: &mut Store,
    turn: &mut Turn,
    setup: &Setup,
    message: &str,
) -> Result<Option<Push>> {
    let workspace = turn.workspace.map(|id| workspaces::get(store.read(), id)).transpose()?.flatten();
    let isolated = if setup.isolated {
        Some(Branch::of(&world.home, &setup.directory, &turn.id.to_string()).await?)
    } else {
        None
    };
    let Some((workspace, start)) = workspace.zip(setup.start.as_deref()) else {
        if let Some(branch) = isolated {
            remark(turn, &format!("What it changed is on the branch {}.", branch.name));
        }
        return Ok(None);
    };
    // The worktree is the turn's own, so an isolated run's work need not wait for `sluice apply`.
    let applied = if let Some(branch) = isolated { branch.apply().await? } else { Vec::new() };
    if !message.is_empty() || !applied.is_empty() {
        let key = turn.key();
        let message = [message, &turn.outcome].into_iter().find(|text| !text.is_empty()).unwrap_or(&key);
        push::commit_all(&workspace.path, &secrets::mask(message)).await?;
    }
    let pull = workspace.pull.as_deref().map(|unit| links::pull(store.read(), unit)).transpose()?.flatten();
    let push = push::draft(&workspace, start, pull.as_ref()).await?;
    if push.is_some() && (workspace.branch.is_empty() || workspace.repo.is_empty()) {
        remark(turn, &format!("Its commits are in {}: sluice does not push to a fork.", workspace.path.display()));
        return Ok(None);
    }
    Ok(push)
}

fn remark(turn: &mut Turn, remark: &str) {
    turn.outcome = format!("{}\n{remark}", turn.outcome).trim_start().to_owned();
}

/// Moves a turn whose run has stopped, and notes the session that it leaves. False if it was dismissed meanwhile.
fn move_on(Scene { db, now, .. }: Scene, turn: &Turn, state: TurnState, outcome: &str) -> Result<bool> {
    if let Some(session) = turn.run.map(|run| sessions::last_of_run(db, run)).transpose()?.flatten() {
        turns::leave_session(db, turn.id, session)?;
    }
    Ok(turns::move_to(db, turn.id, state, outcome, now)?.is_some())
}
