//! The workflows of a profile as the faces list them.

use std::sync::Arc;

use serde::Serialize;
use sluice_core::diagnostic::{Problems, Source};
use sluice_core::workflow::facts::Provider;
use sluice_core::workflow::load::Files;
use sluice_core::workflow::profile::{Broken, Part};
use sluice_core::workflow::{Profile, Step, Workflow};

use super::{Bundled, OnDisk};
use crate::home::Home;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum State {
    On,
    Observe,
    Off,
    Broken,
}

/// One that is broken has only its name and its problems.
#[derive(Debug, Serialize)]
pub struct Listed {
    pub name: String,
    pub state: State,
    pub bundled: bool,
    pub provider: Option<Provider>,
    pub trigger: String,
    pub steps: Vec<&'static str>,
    pub summary: String,
    pub problems: Vec<String>,
}

/// In the order in which a sweep takes them, then the broken ones.
pub fn list(profile: &Profile) -> Vec<Listed> {
    let broken = profile.broken.iter().filter(|broken| broken.part == Part::Workflow);
    profile.workflows.iter().map(|workflow| loaded(workflow)).chain(broken.map(unloaded)).collect()
}

fn loaded(workflow: &Workflow) -> Listed {
    Listed {
        name: workflow.name.clone(),
        state: match (workflow.enabled, workflow.observe) {
            (false, _) => State::Off,
            (true, true) => State::Observe,
            (true, false) => State::On,
        },
        bundled: workflow.bundled,
        provider: Some(workflow.provider),
        trigger: workflow.trigger.to_string(),
        steps: workflow.steps.iter().map(Step::name).collect(),
        summary: workflow.summary.clone(),
        problems: Vec::new(),
    }
}

fn unloaded(broken: &Broken) -> Listed {
    Listed {
        name: broken.name.clone(),
        state: State::Broken,
        bundled: false,
        provider: None,
        trigger: String::new(),
        steps: Vec::new(),
        summary: String::new(),
        problems: broken.problems.0.iter().map(ToString::to_string).collect(),
    }
}

/// The files of a workflow, or failing that of an intent, the manifest first. The bundled ones are in no folder, so
/// this is how a person reads them.
pub fn files(home: &Home, profile: &Profile, name: &str) -> Result<Vec<Arc<Source>>, Problems> {
    let (kind, bundled) = match (profile.find_workflow(name), profile.intent(name)) {
        (Err(_), Some(intent)) => ("intent", intent.bundled),
        (workflow, _) => ("workflow", workflow?.bundled),
    };
    let (root, folder) = (home.profile(), format!("{kind}s/{name}"));
    let files: &dyn Files = if bundled { &Bundled } else { &OnDisk(&root) };
    let mut names = files.list(&folder)?;
    names.sort_by_key(|file| (*file != format!("{kind}.toml"), file.clone()));
    let visible = names.iter().filter(|file| !file.starts_with('.'));
    Ok(visible.filter_map(|file| files.read(&format!("{folder}/{file}")).ok().flatten()).collect())
}
