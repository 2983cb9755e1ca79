//! `task.verb`, `task.set` and `items.resolve`.

use anyhow::Result;
use sluice_core::diagnostic::Problems;
use sluice_core::predicate::{Env, Value};
use sluice_core::task::item::Resolution;
use sluice_core::task::{id_of, verb};
use sluice_core::workflow::facts::{Fact, task as fact};
use sluice_core::workflow::step::TaskVerb;
use sluice_core::workflow::tasks::{Actor, PropValue};

use super::{Action, Call, Effect};
use crate::store::tasks;
use crate::task::verb::Order;
use crate::task::{self, derive};
use crate::world::Scene;

pub struct RunVerb<'a>(pub &'a TaskVerb);

impl RunVerb<'_> {
    /// One order, or one for each other task that the step's fact names.
    fn orders(&self, call: Call) -> Vec<Order> {
        let TaskVerb { verb, arguments, task, each } = self.0;
        let order = |other: Option<&str>| Order {
            verb: verb.clone(),
            task: id_of(&call.unit.id).to_owned(),
            other: other.map(|other| id_of(other).to_owned()),
            arguments: arguments.clone(),
            actor: Actor::Workflow,
        };
        let Some(task) = task else { return vec![order(None)] };
        let named = match call.view.get(task.slot()) {
            Some(Value::List(ids)) => ids.as_slice(),
            named => named.map(std::slice::from_ref).unwrap_or_default(),
        };
        let ids = named.iter().filter_map(Value::as_str).filter(|id| !id.is_empty());
        ids.take(if *each { usize::MAX } else { 1 }).map(|id| order(Some(id))).collect()
    }
}

impl Action for RunVerb<'_> {
    fn refusal(&self, scene: Scene, call: Call) -> Result<Option<String>> {
        let mut refusal = None;
        for order in self.orders(call) {
            match order.admit(scene, call.unit)? {
                Ok(_) => return Ok(None),
                Err(why) => refusal = refusal.or(Some(why.message)),
            }
        }
        let named_by = self.0.task.map_or("", |fact| &scene.world.profile.vocabulary[fact].name);
        Ok(refusal.or_else(|| Some(format!("`{named_by}` names no task"))))
    }

    fn guard_reads(&self) -> &'static [Fact] {
        const ALONE: &[Fact] = &[fact::STATE.fact(), fact::ITEMS_OPEN.fact()];
        const PAIRED: &[Fact] = &[ALONE[0], ALONE[1], fact::REFUSED_PAIRS.fact()];
        if self.0.task.is_some() { PAIRED } else { ALONE }
    }

    fn run(&self, scene: Scene, call: Call) -> Result<Effect> {
        for mut order in self.orders(call) {
            // An earlier merge of this step may have put the task into another, or closed the next one on the list.
            order.task = task::successor(scene.db, &order.task)?.id;
            match order.run(scene, Some(call)) {
                Err(refused) if self.0.each && refused.is::<Problems>() => {}
                outcome => _ = outcome?,
            }
        }
        Ok(Effect::Done)
    }
}

pub struct SetProp<'a>(pub &'a str, pub &'a PropValue);

impl Action for SetProp<'_> {
    fn run(&self, Scene { world, db, now }: Scene, call: Call) -> Result<Effect> {
        let prop = world.profile.tasks.prop(self.0).map_err(Problems::from)?;
        let (mut task, now) = (task::find(db, &call.unit.id)?, now.to_zoned_datetime(world.zone.clone()));
        verb::set(prop, self.1, Actor::Workflow, &mut task, &now).map_err(Problems::from)?;
        tasks::save(db, &task)?;
        Ok(Effect::Done)
    }
}

pub struct ResolveItems(pub Resolution);

impl Action for ResolveItems {
    fn refusal(&self, _scene: Scene, call: Call) -> Result<Option<String>> {
        let facts = &call.unit.facts;
        Ok(if facts.read(fact::CAPTURED_BY_USER) {
            Some("you captured this task; only one that was derived from items ends with them".to_owned())
        } else {
            (facts.read(fact::ITEMS_OPEN) == 0).then(|| "it has no open item".to_owned())
        })
    }

    fn guard_reads(&self) -> &'static [Fact] {
        const { &[fact::CAPTURED_BY_USER.fact(), fact::ITEMS_OPEN.fact()] }
    }

    fn run(&self, scene: Scene, call: Call) -> Result<Effect> {
        derive::resolve(scene.db, &mut task::find(scene.db, &call.unit.id)?, self.0, scene.now)?;
        Ok(Effect::Done)
    }
}
