//! Finds an agent's program, once, and starts it.

use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, OnceLock};

use sluice_core::agent::{AgentConfig, Ending, excerpt};

use super::Call;
use crate::process::{Marker, Piece, Program, Streams};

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
        let found =
            which::which_in(name, self.variable("PATH"), directory).map_err(|_| format!("`{name}` is not on PATH"))?;
        Ok(self.on_path.get_or_init(|| found).clone())
    }

    /// A folder that a variable names, as the program will see it; else `fallback` in its home.
    pub fn folder(&self, variable: &str, fallback: &str) -> PathBuf {
        let folder = |name| self.variable(name).map(PathBuf::from);
        folder(variable).unwrap_or_else(|| folder("HOME").unwrap_or_default().join(fallback))
    }

    pub fn variable(&self, name: &str) -> Option<OsString> {
        self.config.env.get(name).map(Into::into).or_else(|| std::env::var_os(name)).filter(|value| !value.is_empty())
    }

    /// Runs it to its end with no input. True if it exited 0, with all that it printed.
    pub async fn ask_itself(&self, call: &Call<'_>, args: &[&str]) -> Result<(bool, String), Ending> {
        let (mut program, mut printed) = (self.start(call, args, Streams::Merged).await?, String::new());
        loop {
            match program.next().await {
                Piece::Output(text) | Piece::Log(text) if printed.len() < 64 << 10 => printed.push_str(&text),
                Piece::Output(_) | Piece::Log(_) => {}
                Piece::Exit(status) => return Ok((status.is_ok_and(|status| status.success()), printed)),
            }
        }
    }

    /// The first word of `--version` that looks like one.
    pub async fn version(&self, call: &Call<'_>) -> Result<Option<String>, Ending> {
        let (succeeded, printed) = self.ask_itself(call, &["--version"]).await?;
        if !succeeded {
            return Err(Ending::Unusable(format!("`--version` failed: {}", excerpt(&printed))));
        }
        let is_version = |word: &&str| word.starts_with(|c: char| c.is_ascii_digit()) && word.contains('.');
        Ok(printed.split_whitespace().find(is_version).map(str::to_owned))
    }

    /// The configured command with its own arguments and variables.
    pub fn command(&self, directory: &Path) -> Result<Command, String> {
        let mut command = Command::new(self.locate(directory)?);
        command.args(self.config.command.iter().skip(1)).envs(&self.config.env).current_dir(directory);
        Ok(command)
    }

    pub async fn start(
        &self,
        call: &Call<'_>,
        args: impl IntoIterator<Item = impl AsRef<OsStr>>,
        streams: Streams,
    ) -> Result<Program, Ending> {
        let mut command = self.command(&call.job.directory).map_err(Ending::Unusable)?;
        command.args(args).envs(call.job.env.iter().map(|(name, value)| (name, value)));
        Program::start(command, Marker::new(&call.job.marker), streams).await.map_err(|error| {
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
