//! Runs a verb on a stored task for a person, an agent or a workflow: at once, or as a proposal behind a gate.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use sluice_core::diagnostic::{Diagnostic, Problems};
use sluice_core::gate::{GateKind, GateStatus};
use sluice_core::task::verb::{self, Leave};
use sluice_core::task::{Relation, Task, pair};
use sluice_core::workflow::events::VERB_PREFIX;
use sluice_core::workflow::facts::{FactSet, task as fact};
use sluice_core::workflow::tasks::{Actor, Handler, Verb, VerbArguments};
use sluice_core::workflow::unit::Unit;

use super::{find, update};
use crate::gate::{self, Ask};
use crate::provider;
use crate::step::{self, Call};
use crate::store::events::{self, NewEvent};
use crate::store::gates::{self, Gate};
use crate::store::tasks;
use crate::world::Scene;

/// What a proposal's subject starts with. The rest is its order, as JSON.
const SUBJECT: &str = "verb:";

/// A verb with all that it is to be run on.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Order {
    pub verb: String,
    pub task: String,
    /// The second task of `merge`, `split`, `relate` and `unrelate`.
    pub other: Option<String>,
    pub arguments: VerbArguments,
    pub actor: Actor,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Changed,
    Unchanged,
    /// It waits at this gate.
    Proposed(i64),
}

impl Order {
    /// An order from what someone typed: a task, and arguments by their names in `task.verb`.
    pub fn typed(scene: Scene, verb: &str, task: &str, given: &[(String, String)], actor: Actor) -> Result<Self> {
        let verb = scene.world.profile.tasks.verb(verb).map_err(Problems::from)?;
        let (task, mut other, mut arguments) = (find(scene.db, task)?, None, VerbArguments::default());
        for (name, text) in given {
            verb.read_argument(&mut arguments, name, text).map_err(Problems::from)?;
            if name == "task" {
                other = Some(find(scene.db, text)?.id);
            }
        }
        verb.check_complete(&arguments).map_err(Problems::from)?;
        if verb.handler == Some(Handler::Split) && other.is_none() {
            other = tasks::merged_into(scene.db, &task.id)?.pop().map(|taken| taken.id);
        }
        Ok(Self { verb: verb.name.clone(), task: task.id, other, arguments, actor })
    }

    /// Whether it may run on the task, which `unit` is; the inner error says why not.
    pub fn admit(&self, scene: Scene, unit: &Unit) -> Result<Result<Leave, Diagnostic>> {
        let verb = self.definition(scene)?;
        let leave = verb::admit(&scene.world.profile.tasks, verb, self.actor, &unit.facts);
        if leave.is_err() || !verb.arguments().contains(&"task") {
            return Ok(leave);
        }
        let refuse = |why: String| Ok(Err(Diagnostic::new(why)));
        let Some(id) = &self.other else {
            return Ok(Err(Diagnostic::new(format!("`{}` needs another task", verb.name)).help("name it with --task")));
        };
        let Some(other) = tasks::get(scene.db, id)? else { return refuse(format!("there is no task `{id:.40}`")) };
        let joins = matches!(verb.handler, Some(Handler::Merge | Handler::Relate));
        if other.id == self.task {
            refuse(format!("`{}` needs two different tasks", verb.name))
        } else if verb.handler == Some(Handler::Split) && other.merged_into.as_ref() != Some(&self.task) {
            refuse(format!("{id} was not merged into {}", self.task))
        } else if joins && other.closed {
            refuse(format!("{id} is closed"))
        } else if joins && self.actor != Actor::Person && unit.facts.read(fact::REFUSED_PAIRS).contains(&id.as_str()) {
            refuse(format!("you kept {id} apart from it, and no item has changed since"))
        } else {
            Ok(leave)
        }
    }

    /// Runs it, or opens its gate. A workflow gives its `call`. A refusal is an error.
    pub fn run(&self, scene: Scene, call: Option<Call>) -> Result<Outcome> {
        let unit = self.unit(scene, &call.map_or_else(FactSet::all, |call| step::reads(call.workflow)))?;
        match self.admit(scene, &unit)?.map_err(Problems::from)? {
            Leave::AtOnce => {
                let workflow = call.map(|call| call.workflow.name.as_str());
                self.carry_out(scene, workflow, call.map_or(&[], |call| call.chain))
            }
            Leave::ThroughGate => self.propose(scene, &unit, call),
        }
    }

    fn propose(&self, scene: Scene, unit: &Unit, call: Option<Call>) -> Result<Outcome> {
        let verb = self.definition(scene)?;
        let mut text = format!("{}: {}", verb.label, unit.label());
        let mut same_both_ways = self.clone();
        if let Some(other) = &self.other {
            if verb.handler == Some(Handler::Relate) && tasks::are_related(scene.db, [&self.task, other])? {
                return Ok(Outcome::Unchanged);
            }
            text += &format!(" ({}) with {} ({other})", self.task, find(scene.db, other)?.title);
            if verb.handler != Some(Handler::Split) && *other < self.task {
                (same_both_ways.task, same_both_ways.other) = (other.clone(), Some(self.task.clone()));
            }
        }
        let subject = format!("{SUBJECT}{}", serde_json::to_string(&same_both_ways)?);
        let undone = unit.facts.read(fact::UNDONE);
        let ask = Ask {
            kind: GateKind::Proposal,
            name: verb.gate.as_deref().unwrap_or(&verb.name),
            subject: &subject,
            version: &verb.name,
            text: &text,
            unit,
            workflow: call.map(|call| call.workflow),
            intent: None,
            chain: call.map_or(&[], |call| call.chain),
            draft: None,
            always_waits: self.other.as_deref().is_some_and(|other| undone.contains(&other)),
        };
        match call {
            Some(call) => call.ask(scene, ask)?,
            None => gate::ask(scene, ask)?,
        };
        Ok(gates::open_on(scene.db, &subject)?.map_or(Outcome::Changed, |gate| Outcome::Proposed(gate.id)))
    }

    fn carry_out(&self, scene: Scene, workflow: Option<&str>, chain: &[String]) -> Result<Outcome> {
        let Scene { db, world, now } = scene;
        let verb = self.definition(scene)?;
        let mut task = find(db, &self.task)?;
        let before = task.clone();
        let local = now.to_zoned_datetime(world.zone.clone());
        verb::apply(&world.profile.tasks, verb, &self.arguments, self.actor, &mut task, &local)
            .map_err(Problems::from)?;
        let mut changed = task != before;
        if changed {
            tasks::save(db, &task)?;
        }
        if let Some(other) = &self.other {
            changed |= self.join_or_part(scene, verb, [task, find(db, other)?])?;
        }
        if !changed {
            return Ok(Outcome::Unchanged);
        }
        let kind = &format!("{VERB_PREFIX}{}", verb.name);
        let key = &workflow.map_or_else(|| self.actor.to_string(), |name| format!("workflow:{name}"));
        events::record(db, NewEvent { kind, unit: &before.unit(), key, data: &before.state, chain }, now)?;
        Ok(Outcome::Changed)
    }

    fn join_or_part(&self, Scene { db, now, .. }: Scene, verb: &Verb, both: [Task; 2]) -> Result<bool> {
        let ids = both.each_ref().map(|task| task.id.clone());
        let ids = ids.each_ref().map(String::as_str);
        let related = tasks::are_related(db, ids)?;
        match verb.handler {
            Some(Handler::Merge) => {
                let [mut survivor, mut taken] = pair::survivor_first(both);
                tasks::keep_undo(db, &taken.id.clone(), &pair::merge(&mut survivor, &mut taken, now))?;
                [survivor, taken].iter().try_for_each(|task| tasks::save(db, task))?;
            }
            Some(Handler::Split) => {
                let [mut survivor, mut taken] = both;
                let undo = tasks::take_undo(db, &taken.id)?;
                update(db, &mut survivor, |survivor| pair::split(survivor, &mut taken, undo, now))?;
                tasks::save(db, &taken)?;
            }
            Some(Handler::Relate) if !related => tasks::pair(db, ids, Relation::Related, now)?,
            Some(Handler::Unrelate) if related => tasks::unpair(db, ids, Relation::Related)?,
            _ => return Ok(false),
        }
        if self.actor == Actor::Person && matches!(verb.handler, Some(Handler::Split | Handler::Unrelate)) {
            tasks::pair(db, ids, Relation::Apart, now)?;
        }
        Ok(true)
    }

    fn definition<'a>(&self, scene: Scene<'a>) -> Result<&'a Verb> {
        Ok(scene.world.profile.tasks.verb(&self.verb).map_err(Problems::from)?)
    }

    fn unit(&self, scene: Scene, wanted: &FactSet) -> Result<Unit> {
        let unit = provider::unit(scene, &sluice_core::task::unit_of(&self.task), wanted)?;
        unit.with_context(|| format!("there is no task `{}`", self.task))
    }

    fn of_gate(gate: &Gate) -> Option<Self> {
        serde_json::from_str(gate.request.subject.strip_prefix(SUBJECT)?).ok()
    }
}

/// What follows from a settled proposal.
pub fn decided(scene: Scene, gate: &Gate, by_person: bool) -> Result<()> {
    let Some(order) = Order::of_gate(gate) else { return Ok(()) };
    match (gate.status, &order.other) {
        (GateStatus::Approved, _) => match order.admit(scene, &order.unit(scene, &FactSet::all())?)? {
            Ok(_) => order.carry_out(scene, gate.request.workflow.as_deref(), &gate.request.chain).map(drop),
            Err(why) if by_person => Err(Problems::from(why).into()),
            // Its window ended after the tasks had moved on.
            Err(_) => Ok(()),
        },
        (GateStatus::Rejected, Some(other)) => tasks::pair(scene.db, [&order.task, other], Relation::Apart, scene.now),
        _ => Ok(()),
    }
}

/// Supersedes the proposals that could no longer be approved, as when one of their tasks has ended.
pub fn withdraw_moot_proposals(scene: Scene) -> Result<()> {
    for gate in gates::open_below(scene.db, SUBJECT)? {
        let Some(order) = Order::of_gate(&gate) else { continue };
        let Ok(verb) = order.definition(scene) else { continue };
        let moved = !verb.from.contains(&find(scene.db, &order.task)?.state);
        let other = order.other.as_deref().map(|id| find(scene.db, id)).transpose()?;
        if moved || (verb.handler != Some(Handler::Split) && other.is_some_and(|other| other.closed)) {
            gates::supersede(scene.db, gate.id, scene.now)?;
        }
    }
    Ok(())
}
