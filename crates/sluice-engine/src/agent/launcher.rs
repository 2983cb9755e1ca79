//! Finds an agent's program, once, and starts it.

use std::ffi::OsStr;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, OnceLock};

use sluice_core::agent::{AgentConfig, Ending};

use super::Call;
use crate::process::{Marker, Program, Streams};

pub struct Launcher {
    pub config: Arc<AgentConfig>,
    on_path: OnceLock<PathBuf>,
}

impl Launcher {
    pub fn new(config: Arc<AgentConfig>) -> Self {
        Self { config, on_path: OnceLock::new() }
    }

    /// A name with a `/` in it is a path from `directory`; any other is looked for on `PATH`.
    pub fn locate(&self, directory: &Path) -> Result<PathBuf, String> {
        let name = self.config.command.first().map_or("", String::as_str);
        if name.contains('/') {
            return Ok(directory.join(name));
        }
        if let Some(path) = self.on_path.get() {
            return Ok(path.clone());
        }
        let paths = self.config.env.get("PATH").map(Into::into).or_else(|| std::env::var_os("PATH"));
        let found = which::which_in(name, paths, directory).map_err(|_| format!("`{name}` is not on PATH"))?;
        Ok(self.on_path.get_or_init(|| found).clone())
    }

    /// The configured command with its own arguments and variables.
    pub fn command(&self, directory: &Path) -> Result<Command, String> {
        let mut command = Command::new(self.locate(directory)?);
        command.args(self.config.command.iter().skip(1)).envs(&self.config.env).current_dir(directory);
        Ok(command)
    }

    pub fn start(
        &self,
        call: &Call,
        args: impl IntoIterator<Item = impl AsRef<OsStr>>,
        streams: Streams,
    ) -> Result<Program, Ending> {
        let mut command = self.command(&call.job.directory).map_err(Ending::Unusable)?;
        command.args(args).envs(call.job.env.iter().map(|(name, value)| (name, value)));
        Program::start(command, Marker::new(&call.job.marker), streams).map_err(|error| {
            let reason = format!("cannot start `{}`: {error}", self.config.command[0]);
            let is_the_program = matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied);
            if is_the_program && call.job.directory.is_dir() {
                Ending::Unusable(reason)
            } else {
                Ending::Failed(reason)
            }
        })
    }
}
