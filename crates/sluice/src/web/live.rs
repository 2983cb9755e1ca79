//! Tells open pages that something changed. It says nothing of what: a page draws itself again.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::Result;
use axum::Extension;
use axum::response::sse::{Event, KeepAlive, Sse};
use futures::{Stream, stream};
use sluice_engine::bell::Bell;
use tokio::sync::watch;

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

pub async fn serve(
    Extension(Changes(mut changes)): Extension<Changes>,
) -> Sse<impl Stream<Item = Result<Event, Infallible>>> {
    // The first event covers whatever happened while the page was not listening.
    changes.mark_changed();
    let events = stream::unfold(changes, |mut changes| async {
        changes.changed().await.ok()?;
        Some((Ok(Event::default().retry(RECONNECT).data("changed")), changes))
    });
    Sse::new(events).keep_alive(KeepAlive::new().interval(Duration::from_secs(60)))
}
