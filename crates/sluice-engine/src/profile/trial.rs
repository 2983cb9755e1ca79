//! Tries things out without running anything: a workflow's `tests.toml`, or one expression.

use std::collections::BTreeMap;

use anyhow::Result;
use sluice_core::config::Config;
use sluice_core::diagnostic::{Diagnostic, Problems, Source};
use sluice_core::document::Text;
use sluice_core::predicate::Value;
use sluice_core::workflow::cases::{self, Outcome};
use sluice_core::workflow::load::{self, Files};
use sluice_core::workflow::profile::Part;
use sluice_core::workflow::unit;
use sluice_core::workflow::view::{self, View};

use super::{Bundled, OnDisk};
use crate::home::Home;
use crate::provider;
use crate::store::{Store, marks};
use crate::sweep::polling;
use crate::world::World;

pub struct Tested {
    pub workflow: String,
    /// An error if the workflow or its cases do not load.
    pub outcomes: Result<Vec<Outcome>, Problems>,
}

/// Runs the cases of one workflow, or of all. They test the manifest: the configuration and the translations are left
/// out, and for a bundled workflow the user's profile is too.
pub fn test(home: &Home, name: Option<&str>) -> Result<Vec<Tested>, Problems> {
    let (folder, config) = (home.profile(), Config::default());
    let own = super::load_over(&OnDisk(&folder), None, &config)?;
    let bundled = super::load_over(&BTreeMap::new(), None, &config)?;
    if let Some(name) = name.filter(|name| own.problems_of(Part::Workflow, name).is_none()) {
        own.find_workflow(name)?;
    }
    let wanted = |workflow: &str| name.is_none_or(|name| name == workflow);
    let mut tested = Vec::new();
    for (profile, files, is_bundled) in [(&bundled, &Bundled as &dyn Files, true), (&own, &OnDisk(&folder), false)] {
        for workflow in profile.workflows.iter().filter(|w| w.bundled == is_bundled && wanted(&w.name)) {
            let source = files.read(&format!("workflows/{}/{}", workflow.name, cases::FILE)).transpose();
            let outcomes = source.map(|source| cases::run(profile, workflow, &source?));
            tested.extend(outcomes.map(|outcomes| Tested { workflow: workflow.name.clone(), outcomes }));
        }
    }
    let broken = own.broken.into_iter().filter(|broken| broken.part == Part::Workflow && wanted(&broken.name));
    tested.extend(broken.map(|broken| Tested { workflow: broken.name, outcomes: Err(broken.problems) }));
    match name {
        Some(name) if tested.is_empty() => {
            let path = OnDisk(&folder).show(&format!("workflows/{name}/{}", cases::FILE));
            Err(Diagnostic::new(format!("`{name}` has no tests")).help(format!("write them in {path}")).into())
        }
        _ => Ok(tested),
    }
}

/// The value of an expression, over a unit's facts if one is named. It fails with `Problems` if it does not compile.
pub async fn evaluate(world: &World, expression: &str, unit: Option<&str>) -> Result<Value> {
    let (profile, text) = (&world.profile, Text::whole(Source::new("expression", expression)));
    let Some(typed) = unit else {
        return Ok(load::expression(profile, None, &text)?.evaluate(&view::ambient(profile, world.now()))?);
    };
    polling::rehearse(world, &mut Store::open(&world.home)?, |scene| {
        let (unit, around) = (provider::find(scene, typed)?, view::ambient(profile, scene.now));
        let expression = load::expression(profile, unit::split(&unit.id).map(|(provider, _)| provider), &text)?;
        Ok(expression.evaluate(&View::new("", &unit, &around, &marks::of(scene.db, &unit.id)?))?)
    })
    .await
}
