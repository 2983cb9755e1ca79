//! Reads the user's profile folder over the bundled profile. `sluice_core::workflow::load` does the checking.

mod check;
mod listing;
#[cfg(test)]
mod tests;
mod trial;

use std::fs;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;

use sluice_core::config::Config;
use sluice_core::diagnostic::{Diagnostic, Problems, Source};
use sluice_core::workflow::Profile;
use sluice_core::workflow::load::{self, Files, Layers};
use sluice_core::workflow::tasks::Tasks;

pub use self::check::{Checked, check};
pub use self::listing::{Listed, State, files, list};
pub use self::trial::{Tested, evaluate, test};
use crate::bundled;
use crate::home::{Home, read_source};

/// Fails only over `gates.toml` or `tasks.toml`. A workflow or an intent that does not load is in `Profile::broken`.
pub fn load(home: &Home, config: &Config) -> Result<Profile, Problems> {
    load_folder(&home.profile(), config)
}

fn load_folder(folder: &Path, config: &Config) -> Result<Profile, Problems> {
    load_over(&OnDisk(folder), locale(config).as_deref(), config)
}

/// Any files over the bundled profile.
pub fn load_over(files: &dyn Files, locale: Option<&str>, config: &Config) -> Result<Profile, Problems> {
    load::profile(&Layers::new(&Bundled, files, locale)?, &config.workflows, &schema_fault)
}

/// `tasks.toml` alone, untranslated, for a command that needs no more.
pub fn tasks(home: &Home) -> Result<Tasks, Problems> {
    load::tasks(&Layers::new(&Bundled, &OnDisk(&home.profile()), None)?)
}

fn schema_fault(schema: &serde_json::Value) -> Option<String> {
    jsonschema::validator_for(schema).err().map(|error| error.to_string())
}

fn locale(config: &Config) -> Option<String> {
    let system = ["LC_ALL", "LC_MESSAGES", "LANG"].into_iter().filter_map(|name| std::env::var(name).ok());
    config.workflows.ui_locale.clone().into_iter().chain(system).find(|tag| !tag.is_empty())
}

struct Bundled;

impl Files for Bundled {
    fn read(&self, path: &str) -> Result<Option<Arc<Source>>, Diagnostic> {
        Ok(bundled::read(path))
    }

    fn list(&self, folder: &str) -> Result<Vec<String>, Diagnostic> {
        Ok(load::first_segments(bundled::below(folder).iter().map(String::as_str)))
    }

    fn show(&self, path: &str) -> String {
        format!("bundled/{path}")
    }
}

struct OnDisk<'a>(&'a Path);

impl Files for OnDisk<'_> {
    fn read(&self, path: &str) -> Result<Option<Arc<Source>>, Diagnostic> {
        let path = self.0.join(path);
        // A README or a schema lies among the folders of the workflows, and has no files below it.
        if path.parent().is_some_and(Path::is_file) { Ok(None) } else { read_source(&path) }
    }

    fn list(&self, folder: &str) -> Result<Vec<String>, Diagnostic> {
        let names = fs::read_dir(self.0.join(folder))
            .and_then(|entries| entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect());
        match names {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(Vec::new()),
            names => names.map_err(|error| Diagnostic::new(format!("cannot read {}: {error}", self.show(folder)))),
        }
    }

    fn show(&self, path: &str) -> String {
        self.0.join(path).display().to_string()
    }
}
