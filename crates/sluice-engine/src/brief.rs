//! Makes each unit's brief, once for each head or fingerprint: before a turn on it, and as soon as it has news if a
//! workflow goes by `brief.*`. One that cannot be made holds nothing up.

use anyhow::{Context, Result};
use serde_json::Value;
use sluice_core::digest::Digest;
use sluice_core::turn::Turn;
use sluice_core::turn::prompt::Briefing;
use sluice_core::workflow::Profile;
use sluice_core::workflow::brief::Brief;
use sluice_core::workflow::facts::{Fact, FactSet, Group, Key, Provider, brief, kind, pr};
use sluice_core::workflow::intent::IntentWork;
use sluice_core::workflow::pause::Pauses;
use sluice_core::workflow::unit::{self, Unit};
use sluice_core::workflow::view::{self, View};

use crate::headless::{self, Purpose, Unanswered};
use crate::outbox::subject::Subject;
use crate::store::{Store, answers, events, marks, pauses};
use crate::world::{Scene, World};
use crate::{provider, turn};

/// Its name among those who ask a model, which no workflow can have.
const ASKER: &str = "(brief)";
const LONGEST_CONTEXT: usize = 60_000;

/// Makes the briefs that workflows wait for.
pub async fn refresh(world: &World, store: &mut Store) -> Result<()> {
    for unit in world.read(store, due)? {
        ensure(world, store, &unit).await?;
    }
    Ok(())
}

/// The units that [`refresh`] would make one for.
pub fn due(scene: Scene) -> Result<Vec<String>> {
    let mut due = Vec::new();
    for provider in [Provider::Github, Provider::Slack, Provider::Task] {
        if scene.world.config.workflows.brief_enabled && is_read(&scene.world.profile, provider) {
            let mut wanted = Pauses::reads();
            wanted.insert(version(provider));
            let paused = pauses::all(scene.db)?;
            for unit in provider::units(scene, provider, &wanted)? {
                if paused.covering(&unit).is_none() && awaited(scene, &unit)? {
                    due.push(unit.id);
                }
            }
        }
    }
    Ok(due)
}

/// Whether a workflow goes by a brief that this unit has yet to get. The backlog gets none unasked.
pub fn awaited(scene: Scene, unit: &Unit) -> Result<bool> {
    let Some((provider, key)) = key(scene, unit) else { return Ok(false) };
    if !is_read(&scene.world.profile, provider) || answers::cached(scene.db, &key)?.is_some() {
        return Ok(false);
    }
    let has_news = match crate::task::of_unit(scene.db, &unit.id)?.filter(|_| provider == Provider::Task) {
        Some(task) => task.captured_by_user || !events::activity(scene.db, &task.units)?.is_empty(),
        None => !events::activity(scene.db, std::slice::from_ref(&unit.id))?.is_empty(),
    };
    Ok(has_news && headless::refusal(scene, Purpose::Brief)?.is_none())
}

/// Makes a unit's brief unless it has one, or briefs are off.
pub async fn ensure(world: &World, store: &mut Store, id: &str) -> Result<()> {
    if !world.config.workflows.brief_enabled {
        return Ok(());
    }
    let missing = world.read(store, |scene| {
        let Some(unit) = provider::unit(scene, id, &FactSet::all())? else { return Ok(None) };
        let Some((provider, key)) = key(scene, &unit) else { return Ok(None) };
        Ok(answers::cached(scene.db, &key)?.is_none().then(|| (key, prompt(scene, provider, &unit))))
    })?;
    let Some((key, prompt)) = missing else { return Ok(()) };
    let answer: Result<_, Unanswered> = match prompt {
        Ok(prompt) => headless::ask(world, store, Purpose::Brief, &prompt, &Brief::schema()).await?,
        Err(error) => Err(Unanswered::Failed(format!("{error:#}"))),
    };
    let answer = answer.unwrap_or_else(|why| serde_json::json!({ "failed": why.to_string() }));
    store.write(|db| answers::save(db, ASKER, id, &key, &answer))
}

/// `.Brief`: empty unless the brief is of the unit as it is now.
pub fn text(scene: Scene, unit: &Unit) -> Result<String> {
    let answer = key(scene, unit).map(|(_, key)| answers::cached(scene.db, &key)).transpose()?.flatten();
    Ok(Brief::read(&answer.unwrap_or(Value::Null)).text())
}

/// Gives units the `brief.*` facts of their latest briefs.
pub fn add_facts(scene: Scene, provider: Provider, units: &mut [Unit], wanted: &FactSet) -> Result<()> {
    let facts = [brief::GOAL.fact(), brief::KIND.fact(), brief::RISK.fact(), brief::SIZE.fact(), brief::TAGS.fact()];
    if !scene.world.config.workflows.brief_enabled || !facts.into_iter().any(|fact| wanted.contains(fact)) {
        return Ok(());
    }
    answers::each_latest(scene.db, ASKER, units, |unit, answer| {
        Brief::read(answer).set_facts(provider, &mut unit.facts)
    })
}

fn is_read(profile: &Profile, provider: Provider) -> bool {
    let workflows = profile.workflows.iter().filter(|workflow| workflow.enabled && workflow.provider == provider);
    let mut reads = workflows.flat_map(|workflow| workflow.predicates()).flat_map(|predicate| predicate.reads());
    reads.any(|read| profile.vocabulary[Fact::at(read.slot)].group == Group::Brief)
}

/// What its present brief is stored under, if it can have one.
fn key(scene: Scene, unit: &Unit) -> Option<(Provider, String)> {
    let (provider, _) = unit::split(&unit.id)?;
    let key = Digest::of_fields([ASKER, &unit.id, unit.facts.read(version(provider))]).to_string();
    (scene.world.config.workflows.brief_enabled && Group::Brief.describes(provider)).then_some((provider, key))
}

fn version(provider: Provider) -> Key<kind::Text> {
    if provider == Provider::Github { pr::HEAD } else { provider.fingerprint() }
}

fn prompt(scene: Scene, provider: Provider, unit: &Unit) -> Result<String> {
    let profile = &scene.world.profile;
    let builders = profile.intents.iter().filter(|intent| intent.builds_brief && intent.providers.contains(&provider));
    let builder = builders.min_by_key(|intent| intent.bundled).map(|intent| &intent.work);
    let Some(IntentWork::Prompt(template)) = builder else {
        anyhow::bail!("no intent builds the brief of a {provider} unit")
    };
    let (around, marks) = (view::ambient(profile, scene.now), marks::of(scene.db, &unit.id)?);
    let context = turn::context(scene, unit)?;
    let briefing = Briefing {
        turn: &Turn::default(),
        provider,
        vocabulary: &profile.vocabulary,
        facts: &View::new("", unit, &around, &marks),
        context: &context[..context.floor_char_boundary(LONGEST_CONTEXT)],
        is_users: false,
        brief: "",
        items: &Subject::of(scene, &unit.id)?.items,
        history: &[],
        fence: headless::fence(),
    };
    briefing.render(template, &scene.world.zone).map_err(|problem| anyhow::anyhow!("{problem}")).context("its prompt")
}
