//! Where the user's configuration, profile and state live, and how a user's file is read.

use std::fs::{self, DirBuilder};
use std::io::ErrorKind;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use etcetera::BaseStrategy;
use sluice_core::config::Config;
use sluice_core::diagnostic::{Diagnostic, Problems, Source};

const LARGEST_SOURCE_MIB: u64 = 64;

#[derive(Debug, Clone)]
pub struct Home {
    config: PathBuf,
    state: PathBuf,
}

impl Home {
    /// `SLUICE_HOME`, else the platform's usual places.
    pub fn locate() -> Result<Self> {
        if let Some(root) = std::env::var_os("SLUICE_HOME").filter(|root| !root.is_empty()) {
            return Ok(Self::at(&std::path::absolute(root)?));
        }
        let base = etcetera::choose_base_strategy().context("there is no home folder; set HOME or SLUICE_HOME")?;
        let state = base.state_dir().unwrap_or_else(|| base.data_dir());
        Ok(Self { config: base.config_dir().join("sluice"), state: state.join("sluice") })
    }

    pub fn at(root: &Path) -> Self {
        Self { config: root.to_owned(), state: root.join("state") }
    }

    pub fn config_file(&self) -> PathBuf {
        self.config.join("config.toml")
    }

    pub fn profile(&self) -> PathBuf {
        self.config.join("profile")
    }

    pub fn state(&self) -> &Path {
        &self.state
    }

    /// `sluice serve` holds it.
    pub fn daemon_lock(&self) -> PathBuf {
        self.state.join("daemon.lock")
    }

    /// From here on, no program that this process starts inherits the tokens that it names.
    pub fn config(&self) -> Result<Config, Problems> {
        let config =
            read_source(&self.config_file())?.map_or_else(|| Ok(Config::default()), |source| Config::load(&source))?;
        config.token_envs().for_each(crate::secrets::withhold);
        Ok(config)
    }
}

/// Creates a folder, and any above it, that only the user can enter.
pub fn create_private(folder: &Path) -> Result<()> {
    let created = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    created.with_context(|| format!("cannot create {}", folder.display()))
}

/// A file that the user wrote, or `None` if there is no such file.
pub fn read_source(path: &Path) -> Result<Option<Arc<Source>>, Diagnostic> {
    let name = path.display().to_string();
    if fs::metadata(path).is_ok_and(|file| file.len() > LARGEST_SOURCE_MIB << 20) {
        return Err(Diagnostic::new(format!("{name} is larger than the limit of {LARGEST_SOURCE_MIB} MiB")));
    }
    match fs::read_to_string(path) {
        Ok(text) => Ok(Some(Source::new(name, text))),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) if error.kind() == ErrorKind::InvalidData => {
            Err(Diagnostic::new(format!("{name} is not UTF-8 text")).help("save it again with the encoding UTF-8"))
        }
        Err(error) => Err(Diagnostic::new(format!("cannot read {name}: {error}"))),
    }
}
