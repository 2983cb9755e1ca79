//! Where units come from. A provider turns what the store holds into units with facts; one that follows a service
//! over the network is also a [`Service`].

pub(crate) mod clock;
pub mod github;
pub(crate) mod session;
pub mod slack;
mod task;
mod workspace;

use anyhow::Result;
use async_trait::async_trait;
use jiff::Timestamp;
use sluice_core::diagnostic::{Diagnostic, Problems};
use sluice_core::workflow::facts::{self, FactSet};
use sluice_core::workflow::unit::{self, Unit};

use crate::store::Store;
use crate::world::{Record, Scene, World};

#[async_trait]
pub trait Provider: Sync {
    /// Looks at this machine (git, processes), for every unit or for one key, and writes nothing itself. It is called
    /// every `sweep.fast`, before a step runs on a unit, and by commands that only show, which discard the record.
    async fn inspect(&self, _world: &World, _store: &mut Store, _only: Option<&str>) -> Result<Option<Record>> {
        Ok(None)
    }

    /// Brings what follows from the store and the time up to date, with its events. It starts every sweep, so with
    /// nothing to do it must be quick and change no row.
    fn update(&self, _scene: Scene) -> Result<()> {
        Ok(())
    }

    /// Every unit that is not closed, in a steady order. A fact that is not `wanted` may be left out.
    fn units(&self, scene: Scene, wanted: &FactSet) -> Result<Vec<Unit>>;

    /// One unit, closed or not, at a cost that does not grow with the number of units.
    fn unit(&self, scene: Scene, key: &str, wanted: &FactSet) -> Result<Option<Unit>>;

    /// The key that a person means by something other than `provider:key`: a URL, a path, a bare id.
    fn recognise(&self, _scene: Scene, _typed: &str) -> Result<Option<String>> {
        Ok(None)
    }
}

/// A provider's source on the network. The daemon polls it beside the sweeps, so a slow answer holds nothing up.
#[async_trait]
pub trait Service: Sync {
    fn enabled(&self, world: &World) -> bool;

    /// Stores what is new, with its events: every `sweep.fast`, and in `full` every `sweep.slow`. After an error the
    /// units keep their facts and the provider shows as failing.
    async fn poll(&self, world: &World, store: &mut Store, full: bool) -> Result<()>;
}

/// The error of a service that must not be asked again before a time.
#[derive(Debug, thiserror::Error)]
#[error("{reason}")]
pub struct NotBefore {
    pub reason: String,
    pub time: Timestamp,
}

/// In the order in which they are updated: tasks last, since they derive from the others.
pub const PROVIDERS: &[(facts::Provider, &dyn Provider)] = &[
    (facts::Provider::Github, &github::PullRequests),
    (facts::Provider::Slack, &slack::Slack),
    (facts::Provider::Session, &session::Sessions),
    (facts::Provider::Workspace, &workspace::Workspaces),
    (facts::Provider::Task, &task::Tasks),
];

pub const SERVICES: &[(facts::Provider, &dyn Service)] =
    &[(facts::Provider::Github, &github::PullRequests), (facts::Provider::Slack, &slack::Slack)];

fn named(name: facts::Provider) -> Option<&'static dyn Provider> {
    PROVIDERS.iter().find(|(known, _)| *known == name).map(|(_, provider)| *provider)
}

pub fn units(scene: Scene, provider: facts::Provider, wanted: &FactSet) -> Result<Vec<Unit>> {
    let mut units = named(provider).map_or(Ok(Vec::new()), |provider| provider.units(scene, wanted))?;
    add_answers(scene, provider, &mut units, wanted)?;
    Ok(units)
}

/// The facts that come from a model and not from the provider.
fn add_answers(scene: Scene, provider: facts::Provider, units: &mut [Unit], wanted: &FactSet) -> Result<()> {
    crate::step::classify::add_facts(scene, provider, units, wanted)?;
    crate::brief::add_facts(scene, provider, units, wanted)
}

/// The unit with an id, `provider:key`.
pub fn unit(scene: Scene, id: &str, wanted: &FactSet) -> Result<Option<Unit>> {
    let Some((provider, key)) = unit::split(id) else { return Ok(None) };
    let mut found = named(provider).map_or(Ok(None), |provider| provider.unit(scene, key, wanted))?;
    add_answers(scene, provider, found.as_mut_slice(), wanted)?;
    Ok(found)
}

/// Looks at one unit on this machine, as [`Provider::inspect`] does.
pub async fn inspect(world: &World, store: &mut Store, id: &str) -> Result<Option<Record>> {
    match unit::split(id).and_then(|(provider, key)| Some((named(provider)?, key))) {
        Some((provider, key)) => provider.inspect(world, store, Some(key)).await,
        None => Ok(None),
    }
}

/// The unit that a person means, with all its facts.
pub fn find(scene: Scene, typed: &str) -> Result<Unit> {
    let (typed, all) = (typed.trim(), FactSet::all());
    if let Some(found) = unit(scene, typed, &all)? {
        return Ok(found);
    }
    for (name, provider) in PROVIDERS {
        if let Some(key) = provider.recognise(scene, typed)?
            && let Some(found) = unit(scene, &format!("{name}:{key}"), &all)?
        {
            return Ok(found);
        }
    }
    Err(Problems::from(Diagnostic::new(format!("there is no unit `{typed}`")).help("`sluice units` lists them")).into())
}
