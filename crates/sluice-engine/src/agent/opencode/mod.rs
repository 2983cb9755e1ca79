//! OpenCode: one daemon for the whole sluice process, and a session on it for each node.

mod api;
mod daemon;
mod events;
mod rules;
mod serve;
mod session;
mod shells;
mod turn;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use async_trait::async_trait;
use serde_json::Value;
use sluice_core::agent::Ending;
use sluice_core::diagnostic::Diagnostic;
use tokio::sync::Mutex;

use self::daemon::{Daemon, Visit};
use self::session::Session;
use super::examine::{one_of, problem, unknown_price};
use super::lenient::Lenient;
use super::tail::Tail;
use super::{Call, Health, Launcher, LogIn, Runtime};
use crate::attempt::Monitor;

/// A daemon that dies more often than this in one attempt is probably dying of it.
const MOST_RESTARTS: u32 = 2;

pub struct OpenCode {
    launcher: Launcher,
    state: PathBuf,
    /// Those who use the daemon keep it alive.
    daemon: Mutex<Weak<Daemon>>,
}

impl OpenCode {
    pub fn new(launcher: Launcher, state: &Path) -> Self {
        Self { launcher, state: state.join("opencode"), daemon: Mutex::default() }
    }

    /// The daemon, which is started or attached to if need be, for work in the call's directory.
    async fn visit(&self, call: &Call<'_>) -> Result<Visit, Ending> {
        let mut current = self.daemon.lock().await;
        let daemon = match current.upgrade().filter(|daemon| !daemon.has_ended()) {
            Some(daemon) => daemon,
            None => Arc::new(Daemon::reach(&self.launcher, &call.job.directory, &self.state).await?),
        };
        *current = Arc::downgrade(&daemon);
        drop(current);
        Ok(daemon.visit(&call.job.directory).await)
    }

    fn log(&self) -> PathBuf {
        let usual = || self.launcher.folder("XDG_DATA_HOME", ".local/share").join("opencode/log/opencode.log");
        self.launcher.config.log.as_ref().map_or_else(usual, PathBuf::from)
    }
}

#[async_trait]
impl Runtime for OpenCode {
    async fn run(&self, call: &mut Call<'_>, monitor: &Monitor<'_>) -> Result<(), Ending> {
        let mut session = Session::new(call, monitor, Tail::from_end(self.log()));
        let mut restarts = 0;
        loop {
            let visit = tokio::select! {
                visit = self.visit(session.call()) => visit?,
                () = monitor.halted() => return Err(Ending::Stopped),
            };
            match session.prompt(&visit).await {
                Err(Ending::Failed(_)) if restarts < MOST_RESTARTS && visit.daemon.has_died().await => {
                    monitor.note("the OpenCode daemon died; the session goes on in a new one");
                    monitor.forget_tools();
                    restarts += 1;
                }
                result => return result,
            }
        }
    }

    async fn check(&self, call: &Call<'_>, _: &Monitor<'_>, needs_price: bool) -> Result<(), Diagnostic> {
        if call.model.is_none() && call.persona.is_none() && !needs_price {
            return Ok(());
        }
        let visit = self.visit(call).await.map_err(problem)?;
        let get = async |path| visit.get(path).await.map_err(|fault| problem(fault.into()));
        let personas = get("/agent").await?;
        if let Some(persona) = call.persona {
            let listed = personas.items().filter(|known| known["hidden"] != true || known["name"] == persona);
            one_of("persona", persona, listed.map(|known| known["name"].text()))?;
        }
        let providers = get("/config/providers").await?;
        let models: Vec<(String, &Value)> = models(&providers).map(|model| (name_of(model, "id"), model)).collect();
        let chosen = match (call.model, &rules::persona(&personas, call.persona)["model"]) {
            (Some(model), _) => {
                one_of("model", model, models.iter().map(|(name, _)| &**name)).map(|()| model.into())?
            }
            (None, Value::Null) => get("/config").await?["model"].text().to_owned(),
            (None, model) => name_of(model, "modelID"),
        };
        // With none chosen it takes the last one used, which may be any of them.
        let mut possible = models.iter().filter(|(name, _)| chosen.is_empty() || *name == chosen);
        let is_priced = |model: &Value| model["cost"]["input"].dollars() + model["cost"]["output"].dollars() > 0.0;
        if needs_price && !possible.all(|(_, model)| is_priced(model)) { Err(unknown_price(call)) } else { Ok(()) }
    }

    async fn examine(&self, call: &Call<'_>, _: &Monitor<'_>) -> Result<Health, Ending> {
        let visit = self.visit(call).await?;
        let providers = visit.get("/config/providers").await?;
        let names: Vec<&str> = providers["providers"].items().map(|provider| provider["id"].text()).collect();
        let log_in = match names.is_empty() {
            true => LogIn::Missing("run `opencode auth login`".to_owned()),
            false => LogIn::Present(format!("has the providers {}", names.join(", "))),
        };
        Ok(Health { version: visit.get("/global/health").await?["version"].as_str().map(str::to_owned), log_in })
    }

    async fn shutdown(&self) {
        if let Some(daemon) = self.daemon.lock().await.upgrade() {
            daemon.end().await;
        }
    }
}

fn models(providers: &Value) -> impl Iterator<Item = &Value> {
    providers["providers"].items().filter_map(|provider| provider["models"].as_object()).flat_map(|all| all.values())
}

fn name_of(model: &Value, id: &str) -> String {
    format!("{}/{}", model["providerID"].text(), model[id].text())
}
