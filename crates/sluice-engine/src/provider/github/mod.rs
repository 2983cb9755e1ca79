//! The provider `github`: the pull requests that the user wrote, is asked to review, has reviewed or has named.

mod client;
mod courier;
mod host;
mod marker;
mod outlet;
mod poll;
mod push;
mod query;
pub mod round;
mod wire;

use anyhow::{Context, Result};
use async_trait::async_trait;
use jiff::SignedDuration;
use rusqlite::Connection;
use sluice_core::diagnostic::{Diagnostic, Problems};
use sluice_core::gate::{GateKind, GateStatus};
use sluice_core::pull::{Reference, Surroundings};
use sluice_core::task::item::ME;
use sluice_core::turn::Turn;
use sluice_core::workflow::facts::{FactSet, Facts, pr};
use sluice_core::workflow::settings::Github;
use sluice_core::workflow::unit::Unit;

use self::host::Host;
use super::{Provider, Service};
use crate::store::pulls::{self, Stored};
use crate::store::{Store, gates, items, pauses, turns};
use crate::world::{Scene, World};

/// After this, only an event plans anything on a pull request that has ended.
const LISTED_AFTER_ITS_END: SignedDuration = SignedDuration::from_hours(14 * 24);

pub struct PullRequests;

#[async_trait]
impl Service for PullRequests {
    fn enabled(&self, world: &World) -> bool {
        settings(world).enabled
    }

    async fn poll(&self, world: &World, store: &mut Store, full: bool) -> Result<()> {
        poll::poll(world, store, full).await
    }
}

impl Provider for PullRequests {
    fn units(&self, scene: Scene, _wanted: &FactSet) -> Result<Vec<Unit>> {
        if !self.enabled(scene.world) {
            return Ok(Vec::new());
        }
        let recent = pulls::not_ended_before(scene.db, scene.now - LISTED_AFTER_ITS_END)?.into_iter();
        recent.filter(|stored| stored.is_wanted(settings(scene.world))).map(|stored| unit(scene, stored)).collect()
    }

    fn unit(&self, scene: Scene, key: &str, _wanted: &FactSet) -> Result<Option<Unit>> {
        pulls::get(scene.db, &format!("github:{key}"))?.map(|stored| unit(scene, stored)).transpose()
    }

    fn recognise(&self, scene: Scene, typed: &str) -> Result<Option<String>> {
        let Some(reference) = Reference::parse(typed) else { return Ok(None) };
        // Its name today, else the one that it had before its repository was renamed.
        let slug = reference.slug();
        let stored = pulls::by_slug(scene.db, &slug)?.or(pulls::get(scene.db, &format!("github:{slug}"))?);
        let stored = stored.filter(|_| check_host(scene.world, &reference).is_ok());
        Ok(stored.map(|stored| sluice_core::workflow::unit::reference(&stored.unit).to_owned()))
    }
}

/// Reads the pull request that a URL or a slug names, watches it from now on, and returns its unit. `None` if the text
/// names no pull request.
pub async fn watch(world: &World, store: &mut Store, typed: &str) -> Result<Option<String>> {
    let Some(reference) = Reference::parse(typed) else { return Ok(None) };
    check_host(world, &reference)?;
    poll::read_one(world, store, &reference).await.map(Some)
}

/// Makes the user answer for someone else's pull request as its author, or undoes that. Returns its unit.
pub async fn take_over(world: &World, store: &mut Store, typed: &str, adopted: bool) -> Result<String> {
    crate::gate::require_person("take a pull request over")?;
    let unit = watch(world, store, typed).await?.ok_or_else(|| {
        let problem = Diagnostic::new(format!("`{typed}` is not a pull request"));
        Problems::from(problem.help("give its URL, or write it as owner/repo#12"))
    })?;
    world.write(store, |scene| {
        let mut stored = pulls::get(scene.db, &unit)?.context("the pull request was not stored")?;
        let refuse = |why| Problems::from(Diagnostic::new(format!("cannot take over {}: {why}", typed.trim())));
        stored.tracked.adopt(adopted).map_err(refuse)?;
        poll::save(scene, &stored, &[])
    })?;
    Ok(unit)
}

/// The URL below which the configured host keeps its repositories.
pub(crate) fn site(world: &World) -> Result<String> {
    Ok(Host::of(settings(world))?.web)
}

/// The turn that ended without taking in the answer to its question.
pub(crate) fn with_orphan_answer<'a>(db: &Connection, turns: &'a [Turn]) -> Result<Option<&'a Turn>> {
    for turn in turns.iter().filter(|turn| !turn.state.is_open()) {
        let gate = turn.gate.map(|id| gates::get(db, id)).transpose()?.flatten();
        if gate.is_some_and(|gate| gate.status == GateStatus::Answered) {
            return Ok(Some(turn));
        }
    }
    Ok(None)
}

fn settings(world: &World) -> &Github {
    &world.config.workflows.github
}

/// The same name on another host is another pull request.
fn check_host(world: &World, reference: &Reference) -> Result<()> {
    let watched = Host::of(settings(world))?.name;
    match reference.host.filter(|host| !host.trim_start_matches("www.").eq_ignore_ascii_case(&watched)) {
        None => Ok(()),
        Some(host) => {
            let problem = Diagnostic::new(format!("that pull request is on {host}, and sluice watches {watched}"));
            Err(Problems::from(problem.help("`plugins.github.api_url` sets the host")).into())
        }
    }
}

fn unit(scene: Scene, Stored { unit: id, tracked, read_at, .. }: Stored) -> Result<Unit> {
    let Scene { world, db, now } = scene;
    let (turns, gates) = (turns::of_unit(db, &id)?, gates::open_on_unit(db, &id)?);
    let item_waits = items::of_unit(db, &id)?.iter().any(|item| item.ask.waits_on(ME));
    let facts = tracked.facts(&Surroundings {
        now,
        zone: &world.zone,
        settings: &world.config.workflows,
        read_at,
        held: pauses::all(db)?.holds_unit(&id),
        has_workspace: pulls::has_workspace(db, &id)?,
        turns: &turns,
        gate_open: !gates.is_empty(),
        item_waits,
        orphan_answer: with_orphan_answer(db, &turns)?.and_then(|turn| turn.gate),
        nudged_at: pulls::nudged_at(db, &id)?,
    });
    let mut unit = Unit::new(id, facts);
    unit.closed = tracked.pull.finished_at().is_some_and(|end| end < now - LISTED_AFTER_ITS_END);
    // A workflow that asks for `!pr.waits_on_user` would otherwise withdraw its own plan gate as soon as it opened.
    if let [only] = &gates[..]
        && let Some(workflow) = only.request.workflow.clone().filter(|_| only.request.kind == GateKind::Plan)
    {
        let mut seen = Facts::default();
        seen.set(pr::WAITS_ON_USER, item_waits);
        unit.seen_by.push((workflow, seen));
    }
    Ok(unit)
}
