//! `draft.propose`: writes drafts from a template, each behind its gate.

use std::cell::RefCell;

use anyhow::{Result, anyhow};
use sluice_core::draft::audience::{self, Outline, Surroundings};
use sluice_core::draft::delivery::{Dropped, Progress};
use sluice_core::draft::{Draft, Origin, Post, spacing, text};
use sluice_core::predicate::Value;
use sluice_core::task::item::Item;
use sluice_core::template::Template;
use sluice_core::workflow::step::{Delivery, DraftPropose, ItemChoice, Target};

use super::{Action, Call, Effect};
use crate::outbox::subject::{self, Subject};
use crate::outbox::{approval, withdraw};
use crate::secrets::mask;
use crate::store::drafts;
use crate::world::Scene;

pub struct Propose<'a>(pub &'a DraftPropose);

/// The drafts that can be made now, and why another cannot.
#[derive(Default)]
struct Choice<'a> {
    ready: Vec<(Outline<'a>, Post, Progress)>,
    obstacle: Option<String>,
}

impl Action for Propose<'_> {
    fn refusal(&self, scene: Scene, call: Call) -> Result<Option<String>> {
        let subject = Subject::of(scene, &call.unit.id)?;
        let Choice { ready, obstacle } = self.choose(scene, call, &subject)?;
        Ok(obstacle.filter(|_| ready.is_empty()))
    }

    fn run(&self, scene: Scene, call: Call) -> Result<Effect> {
        let (Self(step), subject) = (self, Subject::of(scene, &call.unit.id)?);
        for (outline, mut post, progress) in self.choose(scene, call, &subject)?.ready {
            let mut origin = Origin {
                purpose: step.purpose.clone(),
                people: outline.people.iter().map(|person| (*person).to_owned()).collect(),
                person: outline.person.to_owned(),
                items: outline.items.iter().map(|item| item.id).collect(),
                effects: step.effects.clone(),
                ..subject.origin(Some(&call.workflow.name), call.chain)
            };
            if withdraw::reason(scene, call.workflow, &subject, (&origin, &post), &call.view)?.is_some() {
                continue;
            }
            let data = template_data(scene, call, &outline)?;
            let render = |template: &Template| match template.render(&(&data, &scene.world.zone)) {
                Ok(text) => Ok(mask(text.trim()).into_owned()),
                Err(problem) => Err(anyhow!("{problem}")),
            };
            if let Some(templates) = &step.text {
                let outlet = subject::outlet_of(outline.unit);
                let language = outlet.map_or(Ok(None), |outlet| outlet.language(scene, outline.unit))?;
                let written = render(templates.in_language(language.as_deref()))?;
                post.text = text::compose(post.service(), &written, |person| outline.people.contains(&person));
                // That is how a template says that there is nothing to say.
                if post.text.is_empty() {
                    continue;
                }
            }
            origin.why = step.why.as_ref().map(render).transpose()?.unwrap_or_default();
            approval::submit(scene, call.unit, (origin, post, progress), |ask| call.ask(scene, ask))?;
        }
        Ok(Effect::Done)
    }
}

impl Propose<'_> {
    fn choose<'a>(&self, scene: Scene<'a>, call: Call, subject: &'a Subject) -> Result<Choice<'a>> {
        let (Self(step), mut choice) = (self, Choice::default());
        let stranger = RefCell::new(None);
        let is_member = |unit: &str, person: &str| {
            let known = subject::is_member(scene, unit, person).ok().flatten();
            if known.is_none() {
                stranger.replace(Some(person.to_owned()));
            }
            known
        };
        let around =
            Surroundings { unit: &subject.place, items: &subject.items, zone: &scene.world.zone, now: scene.now };
        let outlines = audience::outlines(step, &around, &is_member);
        if let Some(person) = stranger.take() {
            choice.obstacle =
                Some(format!("it is not known whether {} is in the conversation", subject::name(scene, &person)?));
        }
        let earlier = drafts::proposed(scene.db, &call.unit.id, &call.workflow.name)?;
        let has_live_task = subject.task.as_ref().is_some_and(|task| !task.closed);
        let stays_ended =
            |draft: &Draft| !has_live_task && withdraw::task_has_ended(scene, &draft.origin).unwrap_or(true);
        for outline in outlines {
            // The new message may be the very answer that the draft would ask for.
            if (step.items != ItemChoice::All || !outline.people.is_empty())
                && let Some(outlet) = subject::outlet_of(outline.unit)
                && outlet.items_lag(scene, outline.unit)?
            {
                choice.obstacle = Some("new messages have yet to be read for what they ask or answer".to_owned());
                continue;
            }
            let (mut post, mut progress) = (Post::new(step.delivery, outline.unit), Progress::default());
            post.reaction = step.reaction.clone();
            post.direct = (step.target == Target::Person).then(|| outline.person.to_owned());
            let asking = || subject.asking().filter(|_| step.delivery == Delivery::Reaction);
            let unfit = approval::aim(scene, &mut post, outline.on.map(|item| &*item.ask.key).or_else(asking))?;
            match (spacing::refusal(step, outline.person, &earlier, stays_ended, scene.now), unfit) {
                (None, Some(reason)) if outline.unit.is_empty() => progress.bar(Dropped::Nowhere, &reason),
                (Some(reason), _) | (_, Some(reason)) => {
                    choice.obstacle = Some(reason);
                    continue;
                }
                (None, None) => {}
            }
            choice.ready.push((outline, post, progress));
        }
        Ok(choice)
    }
}

fn template_data(scene: Scene, call: Call, outline: &Outline) -> Result<Value> {
    let person = |key: &str| Ok(Value::map([("Key", key.into()), ("Name", subject::name(scene, key)?.into())]));
    let mut fields = call.template_fields(scene);
    fields.extend([
        ("Person".to_owned(), person(outline.people.first().unwrap_or(&""))?),
        ("People".to_owned(), Value::List(outline.people.iter().copied().map(person).collect::<Result<_>>()?)),
        ("Items".to_owned(), Value::List(outline.items.iter().copied().map(item).collect())),
    ]);
    let mut data = Value::Map(fields);
    text::quote(&mut data);
    Ok(data)
}

fn item(Item { ask, .. }: &Item) -> Value {
    let line = if ask.url.is_empty() { ask.summary.clone() } else { format!("{} ({})", ask.summary, ask.url) };
    let resolution = ask.resolution.map(|resolution| resolution.to_string()).unwrap_or_default();
    Value::map([("Ask", ask.summary.as_str().into()), ("Line", line.into()), ("Resolution", resolution.into())])
}
