//! `classify`: one model call, whose answer becomes facts of the unit.

use anyhow::{Context, Result, anyhow};
use serde_json::Value as Json;
use sluice_core::predicate::{Env, Value};
use sluice_core::turn::prompt::fenced_facts;
use sluice_core::workflow::Step;
use sluice_core::workflow::classify::{self, Question, Reading};
use sluice_core::workflow::facts::{Fact, FactSet, Provider, pr, session, slack, workspace};
use sluice_core::workflow::step::{Classify, ClassifyPrompt};
use sluice_core::workflow::unit::Unit;

use super::{Action, Call, Effect, Refused};
use crate::headless::{self, Purpose, Unanswered};
use crate::store::events::{self, NewEvent};
use crate::store::{Store, answers, items, tasks};
use crate::turn;
use crate::world::{Record, Scene};

pub struct AskModel<'a>(pub &'a Classify);

impl AskModel<'_> {
    /// `None` if `with` names no task.
    fn question<'a>(&'a self, scene: Scene, call: Call<'a>) -> Result<Option<Question<'a>>> {
        let read = |id: &str| {
            let task = tasks::get(scene.db, sluice_core::task::id_of(id))?;
            task.map(|task| Ok(Reading::of(&task, &items::of_units(scene.db, &task.units)?))).transpose()
        };
        let mut others = Vec::new();
        if let ClassifyPrompt::With { tasks, .. } = &self.0.prompt {
            let Some(Value::List(ids)) = call.view.get(tasks.slot()) else { return Ok(None) };
            others = ids.iter().filter_map(|id| read(id.as_str()?).transpose()).collect::<Result<_>>()?;
            if others.is_empty() {
                return Ok(None);
            }
        }
        let (unit, provider) = (&call.unit.id, call.workflow.provider);
        let own = if provider == Provider::Task { read(unit)? } else { None };
        Ok(Some(Question {
            step: self.0,
            unit,
            own,
            fingerprint: call.unit.facts.read(provider.fingerprint()),
            others,
        }))
    }
}

impl Action for AskModel<'_> {
    fn refusal(&self, scene: Scene, call: Call) -> Result<Option<String>> {
        let Some(reason) = headless::refusal(scene, Purpose::Classify)? else { return Ok(None) };
        let Some(question) = self.question(scene, call)? else { return Ok(None) };
        Ok(answers::cached(scene.db, &question.key())?.is_none().then_some(reason))
    }

    fn guard_reads(&self) -> &'static [Fact] {
        const {
            &[
                pr::FINGERPRINT.fact(),
                slack::FINGERPRINT.fact(),
                session::FINGERPRINT.fact(),
                workspace::FINGERPRINT.fact(),
            ]
        }
    }

    fn run(&self, scene: Scene, call: Call) -> Result<Effect> {
        let Some(question) = self.question(scene, call)? else { return Ok(Effect::Done) };
        let (key, workflow) = (question.key(), call.workflow);
        let cached = answers::cached(scene.db, &key)?;
        let (asker, unit, chain) = (workflow.name.clone(), call.unit.id.clone(), call.chain.to_vec());
        let keep = move |scene: Scene, answer: &Json| {
            answers::save(scene.db, &asker, &unit, &key, answer)?;
            let event = NewEvent { kind: "classified", unit: &unit, key: &key, data: &asker, chain: &chain };
            events::record(scene.db, event, scene.now).map(drop)
        };
        if let Some(answer) = cached {
            return keep(scene, &answer).map(|()| Effect::Done);
        }
        let (world, fence, schema) = (scene.world.clone(), headless::fence(), self.0.schema.clone());
        let facts = fenced_facts(&world.profile.vocabulary, workflow.provider, &call.view, &fence, false);
        let context = question.own.as_ref().map_or_else(|| turn::context(scene, call.unit), |task| Ok(task.text()))?;
        let prompt = question.prompt(&workflow.name, facts, &context, &fence, &world.zone);
        let prompt = prompt.map_err(|problem| anyhow!("{problem}"))?;
        Ok(Effect::Outside(Box::pin(async move {
            let store = &mut Store::open(&world.home)?;
            match headless::ask(&world, store, Purpose::Classify, &prompt, &schema).await? {
                Ok(answer) => Ok(Box::new(move |scene: Scene| keep(scene, &answer)) as Record),
                Err(Unanswered::NotNow(reason)) => Err(Refused(reason).into()),
                Err(failure) => Err(failure).context("the model gave no answer"),
            }
        })))
    }
}

/// Gives units the `classify.*` facts that are wanted.
pub fn add_facts(scene: Scene, provider: Provider, units: &mut [Unit], wanted: &FactSet) -> Result<()> {
    let profile = &scene.world.profile;
    for workflow in profile.workflows.iter().filter(|workflow| workflow.provider == provider) {
        let steps =
            workflow.steps.iter().filter_map(|step| if let Step::Classify(step) = step { Some(step) } else { None });
        let fields: Vec<_> = steps.flat_map(|step| &step.fields).filter(|(_, fact)| wanted.contains(*fact)).collect();
        if !fields.is_empty() {
            answers::each_latest(scene.db, &workflow.name, units, |unit, answer| {
                for (field, fact) in &fields {
                    classify::set(&mut unit.facts, *fact, profile.vocabulary[*fact].ty.zero(), &answer[field]);
                }
            })?;
        }
    }
    Ok(())
}
