//! Reads a daemon's one stream of events, and hands each to whoever follows its session or that session's parent.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use serde_json::Value;
use sse_stream::SseStream;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::{sleep, timeout};

use super::api::{Api, Fault};
use crate::agent::lenient::Lenient;

/// The daemon sends a heartbeat every ten seconds, so a stream that is silent for this long is broken.
const SILENCE: Duration = Duration::from_secs(60);
const FIRST_RETRY: Duration = Duration::from_millis(100);
const SLOWEST_RETRY: Duration = Duration::from_secs(5);

pub enum Event {
    /// Its type and its properties.
    Session(String, Value),
    /// The stream broke. Nothing is known of any session until it is back.
    Lost,
    /// Events may have been missed.
    Back,
}

#[derive(Clone, Default)]
pub struct Routes(Arc<Mutex<HashMap<String, UnboundedSender<Event>>>>);

impl Routes {
    fn lock(&self) -> MutexGuard<'_, HashMap<String, UnboundedSender<Event>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn follow(&self, session: &str) -> UnboundedReceiver<Event> {
        let (sender, receiver) = unbounded_channel();
        let mut routes = self.lock();
        routes.retain(|_, follower| !follower.is_closed());
        routes.insert(session.to_owned(), sender);
        receiver
    }

    pub fn adopt(&self, parent: &str, child: &str) {
        let mut routes = self.lock();
        if let Some(follower) = routes.get(parent).cloned() {
            routes.insert(child.to_owned(), follower);
        }
    }

    /// Delivers the events of `stream`, and of a new one each time that it breaks.
    pub async fn deliver(&self, api: &Api, mut stream: BoxStream<'static, Value>) -> ! {
        loop {
            while let Ok(Some(event)) = timeout(SILENCE, stream.next()).await {
                self.route(event);
            }
            self.tell_all(|| Event::Lost);
            let mut pause = FIRST_RETRY;
            stream = loop {
                sleep(pause).await;
                match subscribe(api).await {
                    Ok(stream) => break stream,
                    Err(_) => pause = SLOWEST_RETRY.min(pause * 2),
                }
            };
            self.tell_all(|| Event::Back);
        }
    }

    fn route(&self, mut event: Value) {
        let Some(about) = event.pointer_mut("/payload/properties").map(Value::take) else { return };
        let kind = event["payload"]["type"].text();
        let session = about["sessionID"].text();
        if kind == "session.created" {
            self.adopt(about["info"]["parentID"].text(), session);
        }
        if let Some(follower) = self.lock().get(session) {
            let _ = follower.send(Event::Session(kind.to_owned(), about));
        }
    }

    fn tell_all(&self, event: fn() -> Event) {
        for follower in self.lock().values() {
            let _ = follower.send(event());
        }
    }
}

/// Returns once the daemon has sent its greeting, after which it drops no event.
pub async fn subscribe(api: &Api) -> Result<BoxStream<'static, Value>, Fault> {
    let connect = async {
        let messages = SseStream::from_bytes_stream(api.events().await?.bytes_stream());
        let messages = messages.take_while(|message| std::future::ready(message.is_ok()));
        let mut events = messages.filter_map(async |message| serde_json::from_str(&message.ok()?.data?).ok()).boxed();
        let greeting = events.next().await;
        greeting.map(|_| events).ok_or_else(|| Fault::Unreachable("what answers there sends no events".to_owned()))
    };
    timeout(SILENCE, connect).await.unwrap_or_else(|_| Err(Fault::Unreachable("it does not answer".to_owned())))
}
