//! Everything that the bundled profile and the user's say, loaded together.

use std::sync::Arc;

use super::facts::{Facts, Vocabulary};
use super::gates::Gates;
use super::intent::Intent;
use super::manifest::Workflow;
use super::rules::Approval;
use super::tasks::Tasks;
use crate::diagnostic::{Diagnostic, Problems};

#[derive(Debug, Clone, Default)]
pub struct Profile {
    /// Those that loaded, enabled or not, by `order` and then name.
    pub workflows: Vec<Arc<Workflow>>,
    pub intents: Vec<Arc<Intent>>,
    pub gates: Gates,
    pub tasks: Tasks,
    /// Every fact, with those of the properties and the classifiers.
    pub vocabulary: Vocabulary,
    /// The values of the `config.*` facts.
    pub settings: Facts,
    /// What did not load. Its stored plan items, gates and drafts are left as they are until it loads again.
    pub broken: Vec<Broken>,
}

#[derive(Debug, Clone)]
pub struct Broken {
    pub part: Part,
    pub name: String,
    pub problems: Problems,
}

words! {
    /// An overlay is the configuration's `workflows.<name>` for a workflow that does not exist.
    pub enum Part { Workflow, Intent, Overlay }
}

impl Profile {
    /// The workflows that are on, in the order to plan them.
    pub fn enabled(&self) -> impl Iterator<Item = &Workflow> + Clone {
        self.workflows.iter().map(Arc::as_ref).filter(|workflow| workflow.enabled)
    }

    pub fn workflow(&self, name: &str) -> Option<&Arc<Workflow>> {
        self.workflows.iter().find(|workflow| workflow.name == name)
    }

    /// The workflow that a person named, or why there is none: its own problems, or a near name.
    pub fn find_workflow(&self, name: &str) -> Result<&Arc<Workflow>, Problems> {
        self.workflow(name).ok_or_else(|| {
            let unknown =
                Diagnostic::new(format!("there is no workflow `{name}`")).help("`sluice workflows` lists them");
            let unknown = unknown.suggest(name, self.workflows.iter().map(|workflow| &workflow.name));
            self.problems_of(Part::Workflow, name).cloned().unwrap_or(unknown.into())
        })
    }

    pub fn intent(&self, name: &str) -> Option<&Arc<Intent>> {
        self.intents.iter().find(|intent| intent.name == name)
    }

    pub fn problems_of(&self, part: Part, name: &str) -> Option<&Problems> {
        self.broken.iter().find(|broken| broken.part == part && broken.name == name).map(|broken| &broken.problems)
    }

    /// The blocks that decide a gate, in the order to ask them. `intent` is given for the draft of a turn.
    pub fn approvals<'a>(&'a self, workflow: Option<&'a Workflow>, intent: Option<&str>) -> Vec<&'a Approval> {
        let mut overlaid = workflow.iter().flat_map(|workflow| &workflow.turn_approvals);
        let blocks = match overlaid.find(|(name, _)| Some(name.as_str()) == intent) {
            Some((_, approval)) => [None, Some(approval)],
            None => [
                workflow.map(|workflow| &workflow.approval),
                intent.and_then(|name| self.intent(name)).map(|intent| &intent.approval),
            ],
        };
        blocks.into_iter().flatten().chain([&self.gates.approval]).collect()
    }
}

/// Of the tags on offer, the one that is `wanted` (`pt-BR`, or `pt_BR.UTF-8` as a system writes it), else its language.
pub fn nearest_locale<'a>(wanted: &str, offered: impl Iterator<Item = &'a String> + Clone) -> Option<&'a String> {
    let normal = |tag: &str| tag.split(['.', '@']).next().unwrap_or(tag).replace('_', "-").to_lowercase();
    let wanted = normal(wanted);
    let language = wanted.split('-').next().unwrap_or(&wanted);
    [&wanted, language].into_iter().find_map(|tag| offered.clone().find(|offer| normal(offer) == tag))
}
