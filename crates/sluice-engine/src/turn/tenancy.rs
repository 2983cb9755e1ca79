//! One turn at a time works in a folder. Another waits there, as `started`, until the first ends or asks.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use sluice_core::digest::Digest;

use super::Restraints;
use crate::home::create_private;
use crate::lock::Lock;
use crate::run::{self, Observer};
use crate::store::{Store, runs, turns};
use crate::world::{Scene, World};

/// A tenant that ends rings the bell, and one that is killed does not. Blocking on the lock instead would take a thread
/// for each waiting turn, from the pool that the tenant needs.
const LOOK_AGAIN: Duration = Duration::from_secs(1);

/// The error of a turn that was dismissed or held back while it waited. It has not failed.
#[derive(Debug, thiserror::Error)]
#[error("the turn was called off while it waited for its folder")]
pub(super) struct CalledOff;

/// A turn's hold on the folder that it works in, until this is dropped.
pub(super) struct Tenancy<'a> {
    world: &'a World,
    turn: i64,
    observer: &'a mut dyn Observer,
    held: Option<(PathBuf, Lock)>,
}

impl<'a> Tenancy<'a> {
    pub fn new(world: &'a World, turn: i64, observer: &'a mut dyn Observer) -> Self {
        Self { world, turn, observer, held: None }
    }

    pub fn observer(&mut self) -> &mut dyn Observer {
        self.observer
    }

    /// Waits until the folder is this turn's alone. The caller holds no other lock, which the tenant may need.
    pub async fn enter(&mut self, store: &mut Store, folder: &Path) -> Result<()> {
        // Any other folder is given up first, so that no two turns wait for each other.
        self.held.take_if(|(held, _)| held != folder);
        if self.held.is_some() {
            return Ok(());
        }
        let locks = self.world.home.state().join("tenancies");
        create_private(&locks)?;
        let path = locks.join(Digest::of(folder.as_os_str().as_encoded_bytes()).to_string());
        let lock = match Lock::try_take(&path)? {
            Some(lock) => lock,
            None => self.wait(store, folder, &path).await?,
        };
        self.held = Some((folder.to_owned(), lock));
        // The lock dies with its process, and that turn's agents may not.
        for left in runs::owned_in(store.read(), folder)? {
            if left.unit.is_some() && !left.is_live() {
                run::stop(store, &left.into()).await?;
            }
        }
        Ok(())
    }

    async fn wait(&mut self, store: &mut Store, folder: &Path, path: &Path) -> Result<Lock> {
        let (mut bell, why) =
            (store.bell().listen()?, format!("waits: another turn is at work in {}", folder.display()));
        store.write(|db| turns::remark(db, self.turn, &why))?;
        self.observer.remark(&why);
        self.observer.flush();
        let outcome = loop {
            if !self.world.read(store, |scene| may_go_on(scene, self.turn))? {
                break Err(CalledOff.into());
            } else if let Some(lock) = Lock::try_take(path)? {
                break Ok(lock);
            }
            _ = tokio::time::timeout(LOOK_AGAIN, bell.rung()).await;
        };
        store.write(|db| turns::remark(db, self.turn, ""))?;
        outcome
    }
}

fn may_go_on(scene: Scene, id: i64) -> Result<bool> {
    match turns::get(scene.db, id)?.filter(|turn| turn.state.is_open()) {
        Some(turn) => Ok(!Restraints::of(scene)?.hold_back(scene, &turn)?),
        None => Ok(false),
    }
}
