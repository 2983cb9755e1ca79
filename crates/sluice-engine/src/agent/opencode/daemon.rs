//! A daemon in use, sluice's own or the user's: how long it is kept, and which directories it holds in memory.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Duration;

use reqwest::Method;
use serde_json::Value;
use sluice_core::agent::Ending;
use tokio::sync::Mutex;
use tokio::time::{sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::api::{Api, Fault};
use super::events::{Routes, subscribe};
use super::serve;
use crate::agent::Launcher;
use crate::process::{Piece, Program};

/// An unused daemon is kept this long: it takes seconds to start, and hundreds of megabytes to keep.
const LINGER: Duration = Duration::from_secs(60);
/// A request fails an instant before the daemon's exit is seen.
const EXIT_LAG: Duration = Duration::from_millis(250);

pub struct Daemon {
    api: Api,
    pub routes: Routes,
    /// Where its plugin looks for a session's variables. Only a daemon of sluice's own has one.
    pub folder: Option<PathBuf>,
    /// The directories that it has loaded. Each visit holds a share of its own.
    loaded: Mutex<Vec<(PathBuf, Weak<()>)>>,
    stop: DropGuard,
    ended: CancellationToken,
}

impl Daemon {
    pub async fn reach(launcher: &Launcher, directory: &Path, state: &Path) -> Result<Self, Ending> {
        let config = &launcher.config;
        let (url, password, mut own) = match &config.url {
            Some(url) => (url.clone(), config.password_env.as_deref().map(password_in).transpose()?, None),
            None => {
                let served = serve::start(launcher, directory, state).await;
                let served = served.map_err(|error| Ending::Unusable(format!("cannot start OpenCode: {error:#}")))?;
                (served.url, Some(served.password), Some((served.program, served.folder)))
            }
        };
        let unusable = |fault: Fault| Ending::Unusable(format!("at {url}, {fault}"));
        let api = Api::new(&url, password).map_err(unusable)?;
        let events = subscribe(&api).await.map_err(unusable)?;
        let (routes, stop, ended) = (Routes::default(), CancellationToken::new(), CancellationToken::new());
        let daemon = Self {
            api: api.clone(),
            routes: routes.clone(),
            folder: own.as_ref().map(|(_, folder)| folder.path().to_owned()),
            loaded: Mutex::default(),
            stop: stop.clone().drop_guard(),
            ended: ended.clone(),
        };
        tokio::spawn(async move {
            tokio::select! {
                () = stop.cancelled() => {}
                () = exit_of(own.as_mut().map(|(program, _)| program)) => {}
                _ = routes.deliver(&api, events) => {}
            }
            // This kills its whole tree.
            drop(own);
            ended.cancel();
        });
        Ok(daemon)
    }

    /// Each directory costs the daemon memory, so before it loads another it is told to forget those not in use.
    pub async fn visit(self: Arc<Self>, directory: &Path) -> Visit {
        let mut loaded = self.loaded.lock().await;
        let known = loaded.iter().position(|(known, _)| known == directory).map(|at| loaded.swap_remove(at));
        if known.is_none() {
            let idle: Vec<_> = loaded.extract_if(.., |(_, visits)| visits.strong_count() == 0).collect();
            // In the user's own daemon, a directory may hold sessions that are not sluice's.
            for (idle, _) in idle.iter().filter(|_| self.folder.is_some()) {
                let _ = self.api.call(Method::POST, "/instance/dispose", idle, None).await;
            }
        }
        let share = known.and_then(|(_, visits)| visits.upgrade()).unwrap_or_default();
        loaded.push((directory.to_owned(), Arc::downgrade(&share)));
        drop(loaded);
        Visit { daemon: self, directory: directory.to_owned(), _share: share }
    }

    pub async fn ended(&self) {
        self.ended.cancelled().await;
    }

    pub fn has_ended(&self) -> bool {
        self.ended.is_cancelled()
    }

    /// Whether its process is gone without having been told to go.
    pub async fn has_died(&self) -> bool {
        self.folder.is_some() && timeout(EXIT_LAG, self.ended()).await.is_ok() && !self.stop.token().is_cancelled()
    }

    pub async fn end(&self) {
        self.stop.token().cancel();
        self.ended().await;
    }
}

fn password_in(variable: &str) -> Result<secrecy::SecretString, Ending> {
    let unset = |_| Ending::Unusable(format!("`{variable}`, which `password_env` names, is not set"));
    std::env::var(variable).map(Into::into).map_err(unset)
}

/// Its output is read and dropped meanwhile, or it would block on a full pipe.
async fn exit_of(program: Option<&mut Program>) {
    let Some(program) = program else { return std::future::pending().await };
    while !matches!(program.next().await, Piece::Exit(_)) {
        tokio::task::coop::consume_budget().await;
    }
}

/// The use of a daemon for one directory, which every request has to name.
#[derive(Clone)]
pub struct Visit {
    pub daemon: Arc<Daemon>,
    directory: PathBuf,
    _share: Arc<()>,
}

impl Visit {
    pub async fn get(&self, path: &str) -> Result<Value, Fault> {
        self.daemon.api.call(Method::GET, path, &self.directory, None).await
    }

    pub async fn post(&self, path: &str, body: &Value) -> Result<Value, Fault> {
        self.daemon.api.call(Method::POST, path, &self.directory, Some(body)).await
    }

    pub async fn patch(&self, path: &str, body: &Value) -> Result<Value, Fault> {
        self.daemon.api.call(Method::PATCH, path, &self.directory, Some(body)).await
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            let daemon = self.daemon.clone();
            runtime.spawn(async move {
                sleep(LINGER).await;
                drop(daemon);
            });
        }
    }
}
