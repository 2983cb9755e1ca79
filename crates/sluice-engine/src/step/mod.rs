//! What a workflow can do to a unit. The sweep decides when; each module here is one step or one family of them.

mod answer;
pub mod budget;
pub(crate) mod classify;
mod draft;
mod gate_open;
mod notify;
mod session;
mod task;
mod turn;
mod workspace;

use anyhow::{Result, anyhow};
use futures::future::BoxFuture;
use sluice_core::predicate::Value;
use sluice_core::template::Template;
use sluice_core::workflow::facts::unit::LABEL;
use sluice_core::workflow::facts::{Fact, FactSet};
use sluice_core::workflow::pause::Pauses;
use sluice_core::workflow::plan::item::Item;
use sluice_core::workflow::unit::Unit;
use sluice_core::workflow::view::View;
use sluice_core::workflow::{Step, Workflow};

use crate::gate::{self, Ask, Asked};
use crate::store::events::{self, NewEvent};
use crate::world::{Record, Scene};

/// One workflow taking a step on one unit.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub workflow: &'a Workflow,
    pub unit: &'a Unit,
    /// The unit's facts as this workflow sees them, with `now`, `trigger.*` and `config.*`.
    pub view: View<'a>,
    /// The workflows behind this run, this one last. Every event, gate and turn that the step causes carries it.
    pub chain: &'a [String],
    /// What a person wrote at the plan gate.
    pub guidance: Option<&'a str>,
    /// sluice died while this step was working outside the store, so that work may be done already.
    pub interrupted: bool,
}

impl<'a> Call<'a> {
    /// The next step of a plan item.
    pub(crate) fn of(workflow: &'a Workflow, item: &'a Item, view: View<'a>) -> Self {
        let (chain, consent, interrupted) = (&item.planned.chain, item.consent.as_ref(), item.progress.working);
        let guidance = consent.and_then(|consent| consent.guidance.as_deref());
        Self { workflow, unit: view.unit, view, chain, guidance, interrupted }
    }

    /// `.Workflow`, `.Unit` and `.Facts`, for a template that has more besides.
    pub fn template_fields(&self, scene: Scene) -> Vec<(String, Value)> {
        self.view.template_fields(&self.workflow.name, self.workflow.provider, &scene.world.profile.vocabulary)
    }

    pub fn render(&self, scene: Scene, template: &Template) -> Result<String> {
        let data = Value::Map(self.template_fields(scene));
        template.render(&(&data, &scene.world.zone)).map_err(|problem| anyhow!("{problem}"))
    }

    /// Records an event on the unit.
    pub fn event(&self, scene: Scene, kind: &str, key: &str, data: &str) -> Result<()> {
        events::record(scene.db, NewEvent { kind, unit: &self.unit.id, key, data, chain: self.chain }, scene.now)
            .map(drop)
    }

    /// As `gate::ask`, with this run's `trigger.*` for the rules to read.
    pub fn ask(&self, scene: Scene, ask: Ask) -> Result<Asked> {
        gate::ask_seeing(scene, ask, &self.view)
    }
}

pub trait Action {
    /// The guard: why the step may not run now. It is asked for every planned item on every sweep, and again in the
    /// transaction of `run`, so it reads only the store. The unit may have no facts but those of [`reads`].
    fn refusal(&self, _scene: Scene, _call: Call) -> Result<Option<String>> {
        Ok(None)
    }

    /// Whether it is also refused once the day's budget is spent.
    fn needs_budget(&self) -> bool {
        false
    }

    /// Why this run must wait for a person, whatever the approval rules say.
    fn waits(&self, _scene: Scene, _call: Call) -> Result<Option<String>> {
        Ok(None)
    }

    /// The facts that its guard and its work read, but for those of a template.
    fn guard_reads(&self) -> &'static [Fact] {
        &[]
    }

    /// What it writes commits together with the record that the step ran. An error undoes it and counts as a failure,
    /// unless it is [`Refused`].
    fn run(&self, scene: Scene, call: Call) -> Result<Effect>;
}

pub enum Effect {
    Done,
    /// Work on the world, which starts once the intent to do it is stored and holds no lock on the store. Its
    /// record commits together with the record that the step ran.
    Outside(BoxFuture<'static, Result<Record>>),
}

/// The error of a step that finds only as it works that it must not go on. Its item is blocked, and has not failed.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Refused(pub String);

pub fn action(step: &Step) -> Box<dyn Action + '_> {
    match step {
        Step::Classify(step) => Box::new(classify::AskModel(step)),
        Step::DraftPropose(step) => Box::new(draft::Propose(step)),
        Step::AnswerRefuse { reason } => Box::new(answer::RefuseAnswer(reason)),
        Step::GateOpen { name } => Box::new(gate_open::OpenGate(name)),
        Step::NotifySelf { text } => Box::new(notify::Notify(text)),
        Step::SessionClose => Box::new(session::SessionStep::Close),
        Step::SessionMarkDormant => Box::new(session::SessionStep::MarkDormant),
        Step::SessionCloseOrphan => Box::new(session::SessionStep::CloseOrphan),
        Step::WorkspaceRemove => Box::new(workspace::Remove),
        Step::WorkspaceUnregister => Box::new(workspace::Unregister),
        Step::TurnStart(step) => Box::new(turn::StartTurn(step)),
        Step::TurnDismiss { reason } => Box::new(turn::DismissTurn(reason)),
        Step::TaskVerb(step) => Box::new(task::RunVerb(step)),
        Step::TaskSet { prop, value } => Box::new(task::SetProp(prop, value)),
        Step::ItemsResolve { resolution } => Box::new(task::ResolveItems(*resolution)),
    }
}

/// The facts that a workflow reads outside its steps' templates, those of their guards included.
pub fn reads(workflow: &Workflow) -> FactSet {
    let mut facts = workflow.reads.clone();
    facts.extend(workflow.steps.iter().map(action).flat_map(|action| action.guard_reads()).copied());
    facts.add_all(&Pauses::reads());
    facts.insert(LABEL);
    facts
}
