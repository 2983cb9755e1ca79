//! A scratch project and home in which the binary sees nothing of the machine's own settings.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

pub struct Sandbox {
    _folder: TempDir,
    pub root: PathBuf,
    pub project: PathBuf,
    pub home: PathBuf,
}

impl Sandbox {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        // A space and an accent, so that every test also tries a path that needs quoting.
        let (project, home) = (root.join("my projét"), root.join("home"));
        fs::create_dir(&project).unwrap();
        Self { _folder: folder, root, project, home }
    }

    /// Writes a file, by a path that is absolute or relative to the project.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> &Self {
        let path = self.project.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.project.join(&path))
            .unwrap_or_else(|error| panic!("{}: {error}", path.as_ref().display()))
    }

    pub fn program(&self, program: &str, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(args).current_dir(&self.project).stdin(Stdio::null()).env_clear();
        command.env("PATH", "/usr/local/bin:/usr/bin:/bin").env("HOME", &self.root).env("SLUICE_HOME", &self.home);
        command.env("TZ", "UTC").env("GIT_CONFIG_NOSYSTEM", "1");
        command
    }

    pub fn command(&self, args: &[&str]) -> Command {
        self.program(env!("CARGO_BIN_EXE_sluice"), args)
    }

    pub fn sluice(&self, args: &[&str]) -> Ran {
        self.finish(&mut self.command(args))
    }

    /// The same with at most 500 MB of memory and 30 s of processor time.
    pub fn capped(&self, args: &[&str]) -> Ran {
        let script = ["-c", r#"ulimit -d 500000; ulimit -t 30; exec "$0" "$@""#, env!("CARGO_BIN_EXE_sluice")];
        self.finish(self.program("sh", &script).args(args))
    }

    /// Runs a command to its end. The sandbox's path reads as `$ROOT` in what it printed.
    pub fn finish(&self, command: &mut Command) -> Ran {
        let output = command.output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).replace(self.root.to_str().unwrap(), "$ROOT");
        Ran { status: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

#[derive(Debug)]
pub struct Ran {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "\n{}{}", self.stderr, self.stdout);
        self
    }

    /// Asserts that it printed this text, on either stream.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no {text:?} in\n{}{}",
            self.stderr,
            self.stdout
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in\n{}{}", self.stdout, self.stderr))
    }
}
