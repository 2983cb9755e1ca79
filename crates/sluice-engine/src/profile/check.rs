//! Finds every problem of a profile and of the configuration that is laid over it.

use std::fmt;
use std::path::Path;

use sluice_core::diagnostic::{Diagnostic, Problems, near_name};
use sluice_core::workflow::load::Files;
use sluice_core::workflow::profile::Part;

use super::OnDisk;
use crate::catalog;
use crate::home::Home;

/// What a profile folder holds.
const PARTS: [&str; 6] = ["workflows", "intents", "pipelines", "locales", "gates.toml", "tasks.toml"];

/// What loaded, and what did not.
#[derive(Debug, Default)]
pub struct Checked {
    pub workflows: usize,
    pub intents: usize,
    pub pipelines: usize,
    pub bundled_workflows: usize,
    pub problems: Vec<Diagnostic>,
}

/// Checks the user's profile or, under the same configuration, another folder.
pub fn check(home: &Home, other: Option<&Path>) -> Checked {
    let folder = other.map_or_else(|| home.profile(), Path::to_owned);
    let mut checked = Checked::default();
    if other.is_some() && !folder.is_dir() {
        checked.problems.push(Diagnostic::new(format!("{} is not a folder", folder.display())));
        return checked;
    }
    let config = checked.keep(home.config()).unwrap_or_default();
    checked.problems.extend(misplaced(&folder));
    if let Some(profile) = checked.keep(super::load_folder(&folder, &config)) {
        checked.workflows = profile.workflows.iter().filter(|workflow| !workflow.bundled).count();
        checked.bundled_workflows = profile.workflows.len() - checked.workflows;
        checked.intents = profile.intents.iter().filter(|intent| !intent.bundled).count();
        // The configuration may well name a workflow that another folder lacks.
        let broken = profile.broken.into_iter().filter(|broken| other.is_none() || broken.part != Part::Overlay);
        checked.problems.extend(broken.flat_map(|broken| broken.problems.0));
    }
    for pipeline in catalog::check_all(&folder.join("pipelines"), &config) {
        checked.pipelines += usize::from(checked.keep(pipeline).is_some());
    }
    checked
}

/// What the loader would pass over in silence, though it was surely meant to be read.
fn misplaced(folder: &Path) -> Vec<Diagnostic> {
    let files = OnDisk(folder);
    let problem = |name: &String| {
        let help = match name.as_str() {
            "workflow.toml" | "intent.toml" => {
                "a profile keeps it in a folder of its own, under workflows/ or intents/".to_owned()
            }
            "config.toml" => "the configuration belongs beside the profile folder, not in it".to_owned(),
            name if PARTS.contains(&name) => return None,
            name => format!("did you mean `{}`?", near_name(name, PARTS).filter(|part| !folder.join(part).exists())?),
        };
        Some(Diagnostic::new(format!("{} is not read", files.show(name))).help(help))
    };
    let mut names = files.list("").unwrap_or_default();
    names.sort();
    names.iter().filter_map(problem).collect()
}

impl Checked {
    fn keep<T>(&mut self, result: Result<T, Problems>) -> Option<T> {
        result.map_err(|problems| self.problems.extend(problems.0)).ok()
    }
}

/// `2 workflows, 1 intent and 0 pipelines of your own, and 44 bundled workflows`
impl fmt::Display for Checked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
        write!(f, "{}, {} ", count(self.workflows, "workflow"), count(self.intents, "intent"))?;
        write!(f, "and {} of your own, ", count(self.pipelines, "pipeline"))?;
        write!(f, "and {}", count(self.bundled_workflows, "bundled workflow"))
    }
}
