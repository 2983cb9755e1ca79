//! Opens gates and settles them. Every face, rule and window goes through here, so the same guards hold for all of
//! them, and a decision commits together with what follows from it.

use anyhow::{Context, Result};
use jiff::Timestamp;
use rusqlite::Connection;
use serde::Serialize;
use sluice_core::diagnostic::{Diagnostic, Problems};
use sluice_core::gate::{GateIntent, GateKind, GateStatus};
use sluice_core::predicate::Env;
use sluice_core::workflow::approval::{self, Question};
use sluice_core::workflow::rules::Mode;
use sluice_core::workflow::unit::Unit;
use sluice_core::workflow::view::{self, View};
use sluice_core::workflow::{Intent, Workflow};

use crate::store::events::{self, NewEvent};
use crate::store::gates::{self, Gate};
use crate::store::{Store, marks};
use crate::world::{Scene, World};

/// An open gate as `gates --json`, the API and the MCP server show it.
#[derive(Debug, Clone, Serialize)]
pub struct GateView {
    pub id: i64,
    pub kind: GateKind,
    pub ask: String,
    pub intents: Vec<String>,
    pub version: String,
    /// For a pipeline's gate, the id of its run and of its node.
    pub run: Option<i64>,
    pub node: Option<String>,
    pub unit: Option<String>,
    pub workflow: Option<String>,
    pub release_at: Option<Timestamp>,
}

impl From<Gate> for GateView {
    fn from(Gate { id, request, .. }: Gate) -> Self {
        let node = crate::run::node_of(&request).map(str::to_owned);
        let gates::Request { kind, ask, intents, version, run, unit, workflow, release_at, .. } = request;
        let intents = intents.into_iter().map(|intent| intent.name).collect();
        Self { id, kind, ask, intents, version, run, node, unit, workflow, release_at }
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

/// A gate of `gates.toml` to open on a unit.
pub struct Ask<'a> {
    pub kind: GateKind,
    pub name: &'a str,
    /// What it decides, in its opener's own spelling. At most one gate is open on a subject.
    pub subject: &'a str,
    pub version: &'a str,
    pub text: &'a str,
    pub unit: &'a Unit,
    pub workflow: Option<&'a Workflow>,
    /// For the draft of a turn.
    pub intent: Option<&'a Intent>,
    pub chain: &'a [String],
    pub draft: Option<approval::Draft>,
    /// No rule may release it.
    pub always_waits: bool,
}

#[derive(Debug, Clone, Copy)]
pub struct Asked {
    /// A dry run opens no gate.
    pub id: Option<i64>,
    pub mode: Mode,
}

/// Opens a gate in the mode that the approval rules give it. One that they release at once is settled here, so store
/// what it decides first.
pub fn ask(scene: Scene, ask: Ask) -> Result<Asked> {
    let (around, marks) = (view::ambient(&scene.world.profile, scene.now), marks::of(scene.db, &ask.unit.id)?);
    let view = View::new(ask.workflow.map_or("", |workflow| &workflow.name), ask.unit, &around, &marks);
    ask_seeing(scene, ask, &view)
}

pub(crate) fn ask_seeing(scene: Scene, ask: Ask, facts: &dyn Env) -> Result<Asked> {
    let Ask { kind, name, workflow, .. } = ask;
    let profile = &scene.world.profile;
    let definition = profile.gates.get(name).with_context(|| format!("gates.toml has no gate `{name}`"))?;
    let intent = ask.intent.map(|intent| intent.name.as_str());
    let question = Question { kind, name, workflow, intent, draft: ask.draft.as_ref() };
    let mode = match approval::decide(profile, question, facts).mode {
        Mode::DryRun => return Ok(Asked { id: None, mode: Mode::DryRun }),
        _ if ask.always_waits || definition.releasing_intent().is_none() => Mode::Wait,
        mode => mode,
    };
    let request = gates::Request {
        kind,
        name: name.to_owned(),
        subject: ask.subject.to_owned(),
        version: ask.version.to_owned(),
        ask: ask.text.to_owned(),
        intents: definition.intents.clone(),
        run: None,
        unit: Some(ask.unit.id.clone()),
        workflow: workflow.map(|workflow| workflow.name.clone()),
        chain: ask.chain.to_vec(),
        release_at: if let Mode::Delay(window) = mode { scene.now.checked_add(window).ok() } else { None },
    };
    let id = gates::open(scene.db, &request, scene.now)?;
    if mode == Mode::Run
        && let Some(gate) = gates::get(scene.db, id)?
    {
        release(scene, &gate)?;
    }
    Ok(Asked { id: Some(id), mode })
}

/// Settles a gate as a person decided, and returns it. A waiting run or the daemon hears the bell and goes on.
pub fn resolve(store: &mut Store, decision: Decision, now: Timestamp) -> Result<Gate> {
    if gates::get(store.read(), decision.gate)?.is_some_and(|gate| gate.request.unit.is_some()) {
        return World::load(store.home())?.write(store, |scene| decide(Scene { now, ..scene }, decision));
    }
    // A plain run's gate has no consequence here, and must not depend on the profile loading.
    store.write(|db| {
        let (gate, intent, text) = admit(db, decision)?;
        close(db, &gate, &intent, text, now)
    })
}

/// The same, inside a transaction of the caller's.
pub fn decide(scene: Scene, decision: Decision) -> Result<Gate> {
    let (gate, intent, text) = admit(scene.db, decision)?;
    settle(scene, &gate, &intent, text, true)
}

/// Settles an open gate with no person's say, by its first intent that approves.
pub fn release(scene: Scene, gate: &Gate) -> Result<()> {
    let intent = gate.request.intents.iter().find(|intent| intent.status == GateStatus::Approved);
    intent.map_or(Ok(()), |intent| settle(scene, gate, intent, None, false).map(drop))
}

fn settle(scene: Scene, gate: &Gate, intent: &GateIntent, text: Option<&str>, by_person: bool) -> Result<Gate> {
    let gate = close(scene.db, gate, intent, text, scene.now)?;
    announce(scene, &gate, "gate_resolved", &intent.name)?;
    consequence(scene, &gate, by_person)?;
    Ok(gate)
}

/// What follows from a settled gate. An error refuses the decision.
fn consequence(scene: Scene, gate: &Gate, by_person: bool) -> Result<()> {
    match gate.request.kind {
        GateKind::Draft => crate::outbox::approval::consequence(scene, gate),
        GateKind::Question => crate::turn::decided(scene, gate),
        GateKind::Plan if by_person => crate::sweep::gates::decided(scene, gate),
        GateKind::Proposal => crate::task::verb::decided(scene, gate, by_person),
        _ => Ok(()),
    }
}

/// Records an event about a gate on its unit, and on that unit's task.
pub(crate) fn announce(scene: Scene, gate: &Gate, kind: &str, data: &str) -> Result<()> {
    let gates::Request { name, unit: Some(unit), chain, .. } = &gate.request else { return Ok(()) };
    let name = if name.is_empty() { gate.request.kind.into() } else { name.as_str() };
    let key = &format!("{name}/{}", gate.id);
    let holders = crate::store::tasks::holding(scene.db, unit)?;
    let task = holders.first().map(|task| format!("task:{}", task.id)).filter(|task| task != unit);
    for unit in [unit].into_iter().chain(&task) {
        events::record(scene.db, NewEvent { kind, unit, key, data, chain }, scene.now)?;
    }
    Ok(())
}

fn close(db: &Connection, gate: &Gate, intent: &GateIntent, text: Option<&str>, now: Timestamp) -> Result<Gate> {
    gates::settle(db, gate.id, intent, text, now)?;
    let (status, intent, text) = (intent.status, Some(intent.name.clone()), text.map(str::to_owned));
    Ok(Gate { status, intent, text, resolved_at: Some(now), ..gate.clone() })
}

/// Refuses an agent, and anything else that sluice started, a thing that only a person may do.
pub fn require_person(to: &str) -> Result<(), Problems> {
    let problem = Diagnostic::new(format!("a process that sluice started cannot {to}"));
    match crate::process::started_by_sluice() {
        true => Err(problem.help("a person does that, from their own terminal").into()),
        false => Ok(()),
    }
}

/// Checks that a decision can be taken.
fn admit<'a>(db: &Connection, decision: Decision<'a>) -> Result<(Gate, GateIntent, Option<&'a str>)> {
    let (id, list) = (decision.gate, "`sluice gates` lists what waits");
    require_person("decide a gate")?;
    let refuse = |problem: Diagnostic| Err(Problems::from(problem).into());
    let Some(gate) = gates::get(db, id)? else {
        return refuse(Diagnostic::new(format!("there is no gate {id}")).help(list));
    };
    if gate.status != GateStatus::Open {
        return refuse(Diagnostic::new(format!("gate {id} is already {}", gate.status)).help(list));
    }
    if decision.version.is_some_and(|seen| seen != gate.request.version) {
        return refuse(Diagnostic::new(format!("gate {id} changed since you saw it")).help("look at it again"));
    }
    let intents = &gate.request.intents;
    let Some(intent) = intents.iter().find(|intent| intent.name == decision.intent).cloned() else {
        let problem = Diagnostic::new(format!("gate {id} does not take `{}`", decision.intent));
        return refuse(problem.suggest(decision.intent, intents.iter().map(|intent| &intent.name)));
    };
    let text = decision.text.filter(|text| !text.trim().is_empty());
    if intent.answer && text.is_none() {
        return refuse(Diagnostic::new(format!("`{}` needs text", intent.name)).help("give it with --text"));
    }
    Ok((gate, intent, text))
}
