//! What every handler shares, and how one gets at the store without blocking the others.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use axum::response::{IntoResponse, Response};
use sluice_engine::store::Store;
use sluice_engine::world::{Scene, World};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::html::frame::Page;
use super::reply::Failure;

#[derive(Clone)]
pub struct App {
    /// The daemon's latest, since it reloads the profile.
    pub world: Arc<dyn Fn() -> World + Send + Sync>,
    /// Where the daemon was started, which is where a run starts unless it names another folder.
    pub project: Arc<PathBuf>,
    /// Interrupts the runs that were started here.
    pub stop: CancellationToken,
    pub runs: Arc<Mutex<JoinSet<()>>>,
    idle: Arc<Mutex<Vec<Store>>>,
}

impl App {
    pub fn new(project: PathBuf, world: impl Fn() -> World + Send + Sync + 'static) -> Self {
        let (stop, runs, idle) = Default::default();
        Self { world: Arc::new(world), project: project.into(), stop, runs, idle }
    }

    pub async fn work<T: Send + 'static>(
        &self,
        job: impl FnOnce(&World, &mut Store) -> Result<T> + Send + 'static,
    ) -> Result<T, Failure> {
        let (world, idle) = ((self.world)(), self.idle.clone());
        let done = tokio::task::spawn_blocking(move || {
            let spare = idle.lock().unwrap_or_else(PoisonError::into_inner).pop();
            let mut store = spare.map_or_else(|| Store::open(&world.home), Ok)?;
            let result = job(&world, &mut store);
            idle.lock().unwrap_or_else(PoisonError::into_inner).push(store);
            result
        });
        Ok(done.await.map_err(anyhow::Error::from)??)
    }

    /// The same for work that waits on something. A browser that goes away does not cut it short.
    pub async fn see_through<T: Send + 'static>(
        &self,
        job: impl AsyncFnOnce(&World, &mut Store) -> Result<T> + Send + 'static,
    ) -> Result<T, Failure> {
        self.work(|world, store| tokio::runtime::Handle::current().block_on(job(world, store))).await
    }

    pub async fn read<T: Send + 'static>(
        &self,
        look: impl FnOnce(Scene) -> Result<T> + Send + 'static,
    ) -> Result<T, Failure> {
        self.work(|world, store| world.read(store, look)).await
    }

    /// Draws a page from one snapshot of the store. A failure is drawn too, so the way to other pages stays open.
    pub async fn page(&self, draw: impl FnOnce(Scene) -> Result<Page> + Send + 'static) -> Response {
        let framed = self.read(|scene| {
            let page = draw(scene).unwrap_or_else(|error| Page::of_failure(error.into()));
            Ok((page.status, page.framed(scene)?))
        });
        framed.await.into_response()
    }
}
