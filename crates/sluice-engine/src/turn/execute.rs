//! Takes a turn's run through the pipeline engine once, and says how it stopped.

use std::collections::{HashMap, HashSet};
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result};
use sluice_core::pipeline::definition::{NodeId, Work};
use sluice_core::pipeline::front_matter::{self, FrontMatter};
use sluice_core::pipeline::record::{Record, Status, Verdict};
use sluice_core::turn::Turn;
use sluice_core::turn::result::TurnResult;
use sluice_core::workflow::unit;
use tokio_util::sync::CancellationToken;

use super::push;
use super::setup::{self, Setup};
use crate::bell::Listener;
use crate::run::{Folder, Invocation, Machine, Observer, Origin, Request, Rerun, Run, RunStatus, Summary};
use crate::step::budget;
use crate::store::{Store, runs, sessions, turns};
use crate::world::World;

pub(super) enum Ending {
    /// Every node succeeded.
    Finished(Vec<Report>),
    /// Nothing failed, and it cannot go on: it is at a gate or a limit, or its agent cannot work.
    Waiting(String),
    Interrupted,
    Failed(String),
}

/// What one artifact of a last node says.
pub(super) struct Report {
    pub node: String,
    pub epoch: u32,
    pub by_agent: bool,
    pub result: Result<TurnResult, String>,
}

pub(super) async fn execute(
    world: &World,
    store: &mut Store,
    (turn, setup): (&mut Turn, &Setup),
    stop: &CancellationToken,
    observer: &mut dyn Observer,
) -> Result<Ending> {
    anyhow::ensure!(setup.directory.is_dir(), "its folder {} is gone", setup.directory.display());
    let bell = store.bell().listen()?;
    let mut request = request(world, store, turn, setup)?;
    request.env.extend(push::forbidding(&setup.directory).await?);
    let cap = request.limits.cost;
    let mut run = Run::open(&world.home, request)?;
    let id = run.id().context("the run was not stored")?;
    if turn.run.replace(id).is_none() {
        store.write(|db| {
            setup.sessions.iter().try_for_each(|(node, session)| sessions::hand_over(db, session.id, id, node))?;
            turns::note(db, turn)
        })?;
    }

    let halt = stop.child_token();
    let summary = tokio::select! {
        biased;
        never = supervise(world, store, turn, cap, bell, &halt) => never,
        summary = run.execute(&world.agents, halt.clone(), observer) => summary?,
    };
    Ok(match summary.status {
        RunStatus::Success => Ending::Finished(reports(&run.machine, &setup.directory)),
        RunStatus::Waiting => Ending::Waiting(why(&summary)),
        RunStatus::Failed => Ending::Failed(why(&summary)),
        RunStatus::Running | RunStatus::Interrupted => Ending::Interrupted,
    })
}

fn request(world: &World, store: &Store, turn: &Turn, setup: &Setup) -> Result<Request> {
    let (pipeline, found) = setup.pipeline(world, turn)?;
    let invocation = Invocation { pipeline: pipeline.name.clone(), ..Invocation::default() };
    let mut request = Request::new(&world.config, &setup.directory, pipeline, invocation);
    (request.found, request.folder, request.adopt) = (found, Folder(setup::records(world, turn)?), false);
    let (workflow, chain) = (turn.workflow.clone(), turn.chain.clone());
    request.origin = Origin { unit: Some(turn.unit.clone()), automatic: workflow.is_some(), workflow, chain };
    let own = [("UNIT", unit::reference(&turn.unit)), ("TURN", &turn.key()), ("ANSWER", &turn.answer)];
    request.env.extend(own.map(|(name, value)| (format!("SLUICE_{name}"), value.to_owned())));

    let records = turn.run.map(|run| runs::records::<Record>(store.read(), run)).transpose()?.unwrap_or_default();
    for (node, session) in &setup.sessions {
        if records.get(node).is_none_or(|record| record.dispatches == 0) {
            request.sessions.insert(node.clone(), (session.runtime_id.clone(), session.spent));
        }
    }
    ask_again(&mut request, setup, &records);
    if request.origin.automatic {
        let spending = turn.run.map(|run| runs::get(store.read(), run)).transpose()?.flatten().map(|run| run.spending);
        let used = spending.filter(|spending| !spending.closed).map_or(0.0, |spending| spending.used.cost);
        let today = used + world.read(store, budget::left)?;
        request.limits.cost = Some(request.limits.cost.map_or(today, |own| own.min(today)));
    }
    Ok(request)
}

/// Hands on an answer or a correction that the run has not had yet. Its nodes go on in their sessions.
fn ask_again(request: &mut Request, setup: &Setup, records: &HashMap<String, Record>) {
    let Some(again) = &setup.again else { return };
    let mut nodes = Vec::new();
    for (node, epoch) in &again.nodes {
        let Some(record) = records.get(node).filter(|record| record.epoch == *epoch) else { continue };
        request
            .sessions
            .extend(record.session_id.clone().map(|session| (node.clone(), (session, record.session_usage))));
        nodes.push(node.clone());
    }
    request.rerun = (!nodes.is_empty()).then(|| Rerun { nodes, note: Some(again.note.clone()) });
}

/// Halts the run when its turn is dismissed, or when other work spends the rest of the day's budget. It never returns.
async fn supervise<T>(
    world: &World,
    store: &mut Store,
    turn: &Turn,
    cap: Option<f64>,
    mut bell: Listener,
    halt: &CancellationToken,
) -> T {
    loop {
        let must_stop = world.read(store, |scene| {
            let is_open = turns::get(scene.db, turn.id)?.is_some_and(|turn| turn.state.is_open());
            if !is_open || turn.workflow.is_none() || budget::left(scene)? > 0.0 {
                return Ok(!is_open);
            }
            // At its own limit the run stops by itself, and still judges what its agents left.
            let run = turn.run.map(|run| runs::get(scene.db, run)).transpose()?.flatten();
            Ok(run.zip(cap).is_none_or(|(run, cap)| run.spending.used.cost < cap))
        });
        // A store that cannot be read cannot say that the spending may go on.
        if must_stop.unwrap_or(true) {
            halt.cancel();
        }
        bell.rung().await;
    }
}

/// The Markdown that the nodes with nothing after them left. A skipped node passes that place on to those before it.
fn reports(machine: &Machine, directory: &Path) -> Vec<Report> {
    let ran = |id: &NodeId| machine.record(*id).verdict != Some(Verdict::Skipped);
    let mut before: Vec<NodeId> = machine.shown().filter(ran).flat_map(|id| machine.upstream(id)).collect();
    let mut followed = HashSet::new();
    while let Some(id) = before.pop() {
        if followed.insert(id) && !ran(&id) {
            before.extend(machine.upstream(id));
        }
    }
    let mut reports = Vec::new();
    for id in machine.shown().filter(|id| ran(id) && !followed.contains(id)) {
        let (node, epoch) = (machine.node(id), machine.record(id).epoch);
        let by_agent = matches!(node.work, Work::Agent(_));
        for output in
            node.outputs.iter().filter(|output| output.artifact || (!by_agent && output.path.ends_with(".md")))
        {
            let result = read_front(&directory.join(&output.path)).and_then(|front| TurnResult::read(&front));
            reports.push(Report { node: node.id.clone(), epoch, by_agent, result });
        }
    }
    reports
}

fn read_front(path: &Path) -> Result<FrontMatter, String> {
    let mut head = Vec::new();
    let read =
        std::fs::File::open(path).and_then(|file| file.take(front_matter::LIMIT as u64 + 1).read_to_end(&mut head));
    read.map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    front_matter::parse(&head)
}

fn why(summary: &Summary) -> String {
    let failed = summary.held.first.iter().filter(|held| held.status == Status::Failed || summary.remarks.is_empty());
    let lone = summary.counts.values().sum::<usize>() == 1;
    let nodes = failed.map(|held| if lone { held.reason.clone() } else { format!("`{}`: {}", held.node, held.reason) });
    // A turn has no command line on which to raise a limit.
    let remarks = summary.remarks.iter().map(|remark| match remark.split_once("; continue with") {
        Some((spent, _)) => format!("{spent}; raise it under [budget] in config.toml or the pipeline"),
        None => remark.clone(),
    });
    nodes.chain(remarks).collect::<Vec<_>>().join("\n")
}
