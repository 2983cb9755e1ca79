//! Tells open pages that something changed. It says nothing of what: a page draws itself again.

use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::Extension;
use axum::extract::{Query, State};
use axum::response::sse::{Event, KeepAlive, Sse};
use futures::{Stream, stream};
use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use serde::Deserialize;
use sluice_engine::bell::Bell;
use sluice_engine::run::view;
use sluice_engine::world::Scene;
use tokio::sync::{Notify, watch};

use super::app::App;

/// Changes that follow one another more closely than this are told together.
const GAP: Duration = Duration::from_millis(50);
const RECONNECT: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct Changes(watch::Receiver<()>);

impl Changes {
    /// With the work that passes the store's bell on to every page.
    pub fn relay(bell: Bell) -> (Self, impl Future<Output = Result<()>>) {
        let (sender, receiver) = watch::channel(());
        let relay = async move {
            let mut listener = bell.listen()?;
            loop {
                sender.send_replace(());
                tokio::time::sleep(GAP).await;
                listener.rung().await;
            }
        };
        (Self(receiver), relay)
    }
}

/// The attempt whose transcript a page shows. Printing does not touch the store, so its file is watched.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Followed {
    run: Option<i64>,
    node: String,
    attempt: u32,
}

pub async fn serve(
    State(app): State<App>,
    Extension(Changes(mut changes)): Extension<Changes>,
    Query(followed): Query<Followed>,
) -> Sse<impl Stream<Item = Result<Event, Infallible>>> {
    let printed = Arc::new(Notify::new());
    let tell = printed.clone();
    // Where the file cannot be watched, the page still follows the store.
    let watcher = app.read(move |scene| followed.watch(scene, tell)).await.ok().flatten();
    // The first event covers whatever happened while the page was not listening.
    changes.mark_changed();
    let events = stream::unfold((changes, printed, watcher), |(mut changes, printed, watcher)| async move {
        tokio::select! {
            changed = changes.changed() => changed.ok()?,
            () = printed.notified() => tokio::time::sleep(GAP).await,
        }
        Some((Ok(Event::default().retry(RECONNECT).data("changed")), (changes, printed, watcher)))
    });
    Sse::new(events).keep_alive(KeepAlive::new().interval(Duration::from_secs(60)))
}

impl Followed {
    fn watch(self, scene: Scene, tell: Arc<Notify>) -> Result<Option<RecommendedWatcher>> {
        let Some(run) = self.run.map(|id| view::get(scene.db, id)).transpose()?.flatten() else { return Ok(None) };
        let transcript = run.folder.transcript(&self.node, self.attempt);
        let mut watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
            let is_ours = |path: &PathBuf| path.file_name() == transcript.file_name();
            if event.is_ok_and(|event| !event.kind.is_access() && event.paths.iter().any(is_ours)) {
                tell.notify_one();
            }
        })?;
        watcher.watch(&run.folder.attempts(), RecursiveMode::NonRecursive)?;
        Ok(Some(watcher))
    }
}
