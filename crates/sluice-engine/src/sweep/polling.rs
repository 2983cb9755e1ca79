//! Refreshes what the store knows of the world: the services on the network, and this machine.

use anyhow::Result;
use jiff::Timestamp;
use sluice_core::workflow::facts::Provider;

use super::{Fault, try_or_undo};
use crate::provider::{NotBefore, PROVIDERS, SERVICES, Service, clock};
use crate::secrets;
use crate::store::Store;
use crate::store::polls::{self, Health};
use crate::world::{Record, Scene, World};

/// The services that are turned on.
pub fn services(world: &World) -> impl Iterator<Item = (Provider, &'static dyn Service)> {
    SERVICES.iter().copied().filter(|(_, service)| service.enabled(world))
}

/// Polls a service, unless it asked to be left alone. The fault, if it is failing.
pub async fn poll(world: &World, store: &mut Store, name: Provider, service: &dyn Service) -> Result<Option<Fault>> {
    let (mut health, now) = (polls::get(store.read(), name)?, world.now());
    if !health.not_before.is_some_and(|until| clock::limit_holds(until, now)) {
        let is_recent = |at: Timestamp| at <= now && now.duration_since(at) < world.config.workflows.sweep_slow;
        let recent = health.read_in_full_at.filter(|at| is_recent(*at));
        health = match service.poll(world, store, recent.is_none()).await {
            Ok(()) => Health { read_at: Some(now), read_in_full_at: recent.or(Some(now)), ..Health::default() },
            Err(error) => Health {
                not_before: error.downcast_ref::<NotBefore>().map(|limit| limit.time),
                error: Some(secrets::mask(&format!("{error:#}")).into_owned()),
                ..health
            },
        };
        store.write(|db| polls::save(db, name, &health))?;
    }
    Ok(health.error.map(|error| Fault::of_provider(name, &error)))
}

/// What the providers saw on this machine, not yet stored.
pub struct Sightings(Vec<(Provider, Result<Option<Record>>)>);

impl Sightings {
    pub async fn take(world: &World, store: &mut Store) -> Self {
        let mut sightings = Vec::new();
        for (name, provider) in PROVIDERS {
            sightings.push((*name, provider.inspect(world, store, None).await));
        }
        Self(sightings)
    }

    pub fn record(self, scene: Scene) -> Result<Vec<Fault>> {
        let mut faults = Vec::new();
        for (name, seen) in self.0 {
            let recorded = try_or_undo(scene.db, || seen?.map_or(Ok(()), |record| record(scene)))?;
            faults.extend(recorded.err().map(|error| Fault::of_provider(name, &error)));
        }
        Ok(faults)
    }
}

/// Looks at this machine, and stores what has changed.
pub async fn inspect(world: &World, store: &mut Store) -> Result<Vec<Fault>> {
    let sightings = Sightings::take(world, store).await;
    world.write(store, |scene| sightings.record(scene))
}

/// Shows the store as it would be after a look at this machine, and changes nothing.
pub async fn rehearse<T>(world: &World, store: &mut Store, look: impl FnOnce(Scene) -> Result<T>) -> Result<T> {
    let sightings = Sightings::take(world, store).await;
    store.rehearse(|db| {
        let scene = Scene { world, db, now: world.now() };
        sightings.record(scene)?;
        look(scene)
    })
}
