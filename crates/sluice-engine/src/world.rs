//! What the workflow half works with: the loaded profile and the agents, and one moment's view of the store.

use std::sync::Arc;

use anyhow::Result;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use rusqlite::Connection;
use sluice_core::config::Config;
use sluice_core::workflow::Profile;

use crate::agent::Agents;
use crate::home::Home;
use crate::store::Store;

/// Cheap to clone. Work that has begun keeps the profile it began with.
#[derive(Clone)]
pub struct World {
    pub home: Home,
    pub config: Arc<Config>,
    pub profile: Arc<Profile>,
    pub agents: Agents,
    /// Where "local" is, for days, working time and schedules.
    pub zone: TimeZone,
    /// The wall clock, but for `plan --at` and simulations.
    pub clock: Arc<dyn Fn() -> Timestamp + Send + Sync>,
}

/// The store inside one transaction, and the time that everything in it takes as now.
#[derive(Clone, Copy)]
pub struct Scene<'a> {
    pub world: &'a World,
    pub db: &'a Connection,
    pub now: Timestamp,
}

/// What slow work found or did, to be written once it is over, in a transaction of the caller's.
pub type Record = Box<dyn FnOnce(Scene) -> Result<()> + Send>;

impl World {
    pub fn load(home: &Home) -> Result<Self> {
        let config = home.config()?;
        Ok(Self {
            home: home.clone(),
            profile: crate::profile::load(home, &config)?.into(),
            agents: Agents::new(home, &config),
            config: config.into(),
            zone: TimeZone::system(),
            clock: Arc::new(Timestamp::now),
        })
    }

    pub fn now(&self) -> Timestamp {
        (self.clock)()
    }

    /// For a transaction that `read` or `write` did not begin.
    pub fn scene<'a>(&'a self, db: &'a Connection) -> Scene<'a> {
        Scene { world: self, db, now: self.now() }
    }

    /// Reads one snapshot of the store.
    pub fn read<T>(&self, store: &Store, look: impl FnOnce(Scene) -> Result<T>) -> Result<T> {
        let (now, snapshot) = (self.now(), store.read().unchecked_transaction()?);
        look(Scene { world: self, db: &snapshot, now })
    }

    /// One transaction, as `Store::write`.
    pub fn write<T>(&self, store: &mut Store, change: impl FnOnce(Scene) -> Result<T>) -> Result<T> {
        let now = self.now();
        store.write(|db| change(Scene { world: self, db, now }))
    }
}

impl Scene<'_> {
    /// When the local day began, which is what every daily limit counts from.
    pub fn today(&self) -> Result<Timestamp> {
        Ok(self.now.to_zoned_datetime(self.world.zone.clone()).start_of_day()?.timestamp())
    }
}
