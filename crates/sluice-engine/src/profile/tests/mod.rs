//! The loader's rules, on profiles held in memory over the bundled `gates.toml`, `tasks.toml` and intents.

mod approval;
mod cases;
mod docs;
mod fuzz;
mod layers;
mod manifest;
mod reference;
mod steps;

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use sluice_core::config::Config;
use sluice_core::diagnostic::{Diagnostic, Problems, Source};
use sluice_core::workflow::load::{self, Layers};
use sluice_core::workflow::{Profile, Workflow};

use crate::bundled;

const MANIFEST: &str = "workflows/w/workflow.toml";

fn bundled_files(wanted: impl Fn(&str) -> bool) -> BTreeMap<String, String> {
    let below = |folder: &'static str| bundled::below(folder).into_iter().map(move |path| format!("{folder}/{path}"));
    let paths = ["workflows", "intents", "pipelines"].into_iter().flat_map(below);
    let paths = paths.chain(["gates.toml", "tasks.toml"].map(String::from)).filter(|path| wanted(path));
    paths.map(|path| (path.clone(), bundled::read(&path).unwrap().text.clone())).collect()
}

/// A user's profile and configuration.
#[derive(Clone, Default)]
struct Setup {
    files: BTreeMap<String, String>,
    config: String,
}

/// The workflow `w`, with any keys of `rest` in place of the plain ones.
fn manifest(provider: &str, rest: &str) -> Setup {
    Setup::default().workflow("w", provider, rest)
}

impl Setup {
    fn file(mut self, path: &str, text: &str) -> Self {
        self.files.insert(path.to_owned(), text.to_owned());
        self
    }

    fn workflow(self, name: &str, provider: &str, rest: &str) -> Self {
        let plain = [("summary", "'S'"), ("provider", &format!("'{provider}'")), ("when", "'true'")];
        let lacking = plain.iter().filter(|(key, _)| !rest.starts_with(&format!("{key} =")));
        let head: String = lacking.map(|(key, value)| format!("{key} = {value}\n")).collect();
        let step = if rest.contains("step") { "" } else { "[[step]]\nuse = 'notify.self'" };
        let with_text = self.file(&format!("workflows/{name}/text.md.tmpl"), "Text");
        with_text.file(&format!("workflows/{name}/workflow.toml"), &format!("{head}{rest}\n{step}\n"))
    }

    fn config(self, text: &str) -> Self {
        Self { config: text.to_owned(), ..self }
    }

    /// Without the bundled workflows, which would only take time.
    fn load(&self) -> Result<Profile, Problems> {
        static BASE: LazyLock<BTreeMap<String, String>> =
            LazyLock::new(|| bundled_files(|path| !path.starts_with("workflows/")));
        let config = Config::load(&Source::new("config.toml", &self.config))?;
        let layers = Layers::new(&*BASE, &self.files, config.workflows.ui_locale.as_deref())?;
        load::profile(&layers, &config.workflows, &super::schema_fault)
    }

    fn problems(&self) -> Vec<Diagnostic> {
        match self.load() {
            Ok(profile) => profile.broken.into_iter().flat_map(|broken| broken.problems.0).collect(),
            Err(problems) => problems.0,
        }
    }

    #[track_caller]
    fn profile(&self) -> Profile {
        assert_eq!(Problems(self.problems()).to_string(), "", "{:#?}", self.files);
        self.load().unwrap()
    }

    /// The workflow `w`.
    #[track_caller]
    fn loads(&self) -> Arc<Workflow> {
        self.profile().workflow("w").unwrap().clone()
    }

    /// Asserts that there is just one problem, that it points at text which starts with `at`, and what it says.
    #[track_caller]
    fn refused(&self, at: &str, says: &str) {
        let problems = self.problems();
        let [problem] = &problems[..] else { panic!("not one problem:\n{}\n{:#?}", Problems(problems), self.files) };
        let pointed = problem.span.as_ref().map_or("", |span| &span.source.text[span.range.start..]);
        assert!(pointed.starts_with(at) && problem.to_string().contains(says), "{}", problem.render(false));
    }
}
