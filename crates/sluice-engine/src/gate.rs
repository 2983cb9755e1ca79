//! A person's decision at a gate. Every face goes through here, so the same guards hold for all of them.

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;
use sluice_core::diagnostic::{Diagnostic, Problems};
use sluice_core::gate::{GateKind, GateStatus};

use crate::store::Store;
use crate::store::gates::{self, Gate};

/// An open gate as `gates --json`, the API and the MCP server show it.
#[derive(Debug, Clone, Serialize)]
pub struct GateView {
    pub id: i64,
    pub kind: GateKind,
    pub ask: String,
    pub intents: Vec<String>,
    pub version: String,
    pub unit: Option<String>,
    pub workflow: Option<String>,
    pub release_at: Option<Timestamp>,
}

impl From<Gate> for GateView {
    fn from(Gate { id, request, .. }: Gate) -> Self {
        let gates::Request { kind, ask, intents, version, unit, workflow, release_at, .. } = request;
        let intents = intents.into_iter().map(|intent| intent.name).collect();
        Self { id, kind, ask, intents, version, unit, workflow, release_at }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Decision<'a> {
    pub gate: i64,
    pub intent: &'a str,
    pub text: Option<&'a str>,
    /// The version that the person saw, where the face knows it.
    pub version: Option<&'a str>,
}

pub fn waiting(store: &Store) -> Result<Vec<GateView>> {
    Ok(gates::all_open(store.read())?.into_iter().map(GateView::from).collect())
}

/// Settles a gate and returns it. A waiting run or the daemon hears the bell and goes on.
pub fn resolve(store: &mut Store, decision: Decision, now: Timestamp) -> Result<Gate> {
    let id = decision.gate;
    let refuse = |problem: Diagnostic| anyhow::Error::from(Problems::from(problem));
    if crate::process::started_by_sluice() {
        let problem = Diagnostic::new("a process that sluice started cannot decide a gate");
        return Err(refuse(problem.help("a person decides it, from their own terminal")));
    }
    store.write(|db| {
        let list = "`sluice gates` lists what waits";
        let gate =
            gates::get(db, id)?.ok_or_else(|| refuse(Diagnostic::new(format!("there is no gate {id}")).help(list)))?;
        if gate.status != GateStatus::Open {
            return Err(refuse(Diagnostic::new(format!("gate {id} is already {}", gate.status)).help(list)));
        }
        if decision.version.is_some_and(|seen| seen != gate.request.version) {
            return Err(refuse(
                Diagnostic::new(format!("gate {id} changed since you saw it")).help("look at it again"),
            ));
        }
        let intents = &gate.request.intents;
        let Some(intent) = intents.iter().find(|intent| intent.name == decision.intent) else {
            let problem = Diagnostic::new(format!("gate {id} does not take `{}`", decision.intent));
            return Err(refuse(problem.suggest(decision.intent, intents.iter().map(|intent| &intent.name))));
        };
        let text = decision.text.filter(|text| !text.trim().is_empty());
        if intent.answer && text.is_none() {
            return Err(refuse(Diagnostic::new(format!("`{}` needs text", intent.name)).help("give it with --text")));
        }
        gates::settle(db, id, intent, text, now)?;
        let (status, intent, text) = (intent.status, Some(intent.name.clone()), text.map(str::to_owned));
        Ok(Gate { status, intent, text, resolved_at: Some(now), ..gate })
    })
}
