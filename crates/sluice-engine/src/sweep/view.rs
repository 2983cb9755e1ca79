//! The plan, the units and the state of the sweeps, as the command line, the cockpit and the API show them.

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;
use sluice_core::diagnostic::Problems;
use sluice_core::predicate::Value;
use sluice_core::workflow::Profile;
use sluice_core::workflow::facts::{FactSet, Provider};
use sluice_core::workflow::plan::item::{Item, Status};
use sluice_core::workflow::plan::trigger::{Cursor, Cursors};
use sluice_core::workflow::profile::Part;
use sluice_core::workflow::unit::{self, Unit};

use super::planning::{self, Scope};
use super::{Fault, polling};
use crate::provider::{self, PROVIDERS};
use crate::store::events::{self, Filter};
use crate::store::polls::{self, Health};
use crate::store::{cursors, pauses, plan};
use crate::world::Scene;

#[derive(Debug, Clone, Serialize)]
pub struct ItemView {
    pub id: String,
    pub workflow: String,
    pub unit: String,
    pub status: Status,
    pub reason: String,
    /// What people call the unit.
    pub label: String,
    /// The workflow's.
    pub summary: String,
    /// The steps that it has yet to take.
    pub steps: Vec<&'static str>,
    /// When time alone changes its status.
    pub until: Option<Timestamp>,
    /// Its open plan gate.
    pub gate: Option<i64>,
}

impl ItemView {
    pub(super) fn new(profile: &Profile, item: Item) -> Self {
        let workflow = profile.workflow(&item.workflow);
        let steps = workflow.iter().flat_map(|workflow| &workflow.steps).skip(item.progress.steps_done);
        Self {
            id: item.short_id(),
            summary: workflow.map(|workflow| workflow.summary.clone()).unwrap_or_default(),
            steps: steps.map(|step| step.name()).collect(),
            workflow: item.workflow,
            unit: item.unit,
            status: item.standing.status,
            reason: item.standing.reason,
            label: item.planned.label,
            until: item.standing.until,
            gate: item.gate.map(|gate| gate.id),
        }
    }
}

/// The plan that a sweep would make.
#[derive(Debug, Serialize)]
pub struct Preview {
    pub items: Vec<ItemView>,
    /// With the workflows that do not load and the services that are failing.
    pub faults: Vec<Fault>,
}

/// Plans everything, or one unit by its id. Planning writes, so the scene must be a rehearsal's.
pub fn preview(scene: Scene, unit: Option<&str>) -> Result<Preview> {
    let profile = &scene.world.profile;
    if cursors::load(scene.db)?.last.is_none() {
        // Before the first sweep, a look at a later time still shows the schedules that fall due until then.
        let last = Some(Cursor { event: 0, time: scene.now.min(Timestamp::now()) });
        cursors::save(scene.db, &Cursors { last, ..Cursors::default() })?;
    }
    let planned = planning::plan(scene, &unit.map_or(Scope::All, |id| Scope::Unit(id.to_owned())))?;
    let items = planned.plan.entries.into_iter().map(|entry| ItemView::new(profile, entry.item)).collect();
    let mut faults = broken(profile);
    for ServiceView { provider, health } in overview(scene)?.services {
        faults.extend(match health {
            Health { error: Some(error), .. } => Some(Fault::of_provider(provider, &error)),
            Health { read_at: None, .. } => Some(Fault::new(format!("{provider} is first read by `sluice sweep`"))),
            _ => None,
        });
    }
    Ok(Preview { items, faults: faults.into_iter().chain(planned.faults).collect() })
}

/// A line for each part of the profile that does not load.
pub fn broken(profile: &Profile) -> Vec<Fault> {
    let line = |part: Part, name: &str, problems: &Problems| {
        let first = problems.0.first().map_or("", |problem| &problem.message);
        Fault::new(format!("the {part} {name} does not load, so it is off: {first}; see `sluice profile check`"))
    };
    profile.broken.iter().map(|broken| line(broken.part, &broken.name, &broken.problems)).collect()
}

/// The items that the last sweep left, in the order of their workflows. It only reads.
pub fn stored(scene: Scene) -> Result<Vec<ItemView>> {
    let (profile, mut items) = (&scene.world.profile, plan::all(scene.db)?);
    items.sort_by_cached_key(|item| profile.workflows.iter().position(|workflow| workflow.name == item.workflow));
    Ok(items.into_iter().map(|item| ItemView::new(profile, item)).collect())
}

/// The id of the unit that a person means, which may be gone and have left only its events.
pub fn unit_id(scene: Scene, typed: &str) -> Result<String> {
    provider::find(scene, typed).map(|unit| unit.id).or_else(|error| {
        let filter = Filter { unit: Some(typed.trim()), workflow: None };
        events::newest(scene.db, filter, 1)?.pop().map(|event| event.unit).ok_or(error)
    })
}

#[derive(Debug, Clone, Serialize)]
pub struct UnitView {
    /// What to type for it.
    #[serde(rename = "ref")]
    pub reference: String,
    pub id: String,
    pub label: String,
    /// A map from each fact's name.
    pub facts: Value,
}

impl UnitView {
    pub fn new(profile: &Profile, unit: &Unit) -> Self {
        let facts = unit::split(&unit.id).map(|(provider, _)| profile.vocabulary.unit_facts(provider, &unit.facts));
        let (id, label) = (unit.id.clone(), unit.label().to_owned());
        let reference = unit.facts.read(sluice_core::workflow::facts::unit::REF).to_owned();
        Self { reference, id, label, facts: facts.unwrap_or_default() }
    }
}

/// The open units of one provider or of all.
pub fn units(scene: Scene, only: Option<Provider>, wanted: &FactSet) -> Result<Vec<Unit>> {
    let providers = PROVIDERS.iter().map(|(name, _)| *name).filter(|name| only.is_none_or(|only| only == *name));
    let units = providers.map(|name| provider::units(scene, name, wanted)).collect::<Result<Vec<_>>>()?;
    Ok(units.into_iter().flatten().collect())
}

#[derive(Debug, Serialize)]
pub struct Overview {
    pub swept_at: Option<Timestamp>,
    /// Each paused scope: a unit's id, `owner/repo`, or the empty string for everything.
    pub paused: Vec<String>,
    pub services: Vec<ServiceView>,
}

#[derive(Debug, Serialize)]
pub struct ServiceView {
    pub provider: Provider,
    #[serde(flatten)]
    pub health: Health,
}

pub fn overview(scene: Scene) -> Result<Overview> {
    let service = |(provider, _)| Ok(ServiceView { provider, health: polls::get(scene.db, provider)? });
    Ok(Overview {
        swept_at: cursors::load(scene.db)?.last.map(|last| last.time),
        paused: pauses::all(scene.db)?.0.into_iter().collect(),
        services: polling::services(scene.world).map(service).collect::<Result<_>>()?,
    })
}
