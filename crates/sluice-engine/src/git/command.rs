//! One call of the `git` program: it never prompts, has a deadline, and leaves no process behind.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncWriteExt;

use crate::secrets;

/// Long enough to check out or fetch a very large repository.
const DEADLINE: Duration = Duration::from_secs(600);

/// Inherited from a hook or an alias, these would point git at another repository or index.
const REDIRECTS: [&str; 7] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_NAMESPACE",
    "GIT_PREFIX",
];

const SETTINGS: [(&str, &str); 8] = [
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_ASKPASS", "false"),
    ("SSH_ASKPASS", "false"),
    ("SSH_ASKPASS_REQUIRE", "force"),
    ("GCM_INTERACTIVE", "never"),
    ("GIT_EDITOR", "false"),
    // Or `git status` would rewrite the user's index, and could make their own command fail on its lock.
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("LC_ALL", "C"),
];

#[must_use]
pub struct Command {
    program: tokio::process::Command,
    verb: String,
    input: Vec<u8>,
    deadline: Duration,
}

pub struct Output {
    /// `None` when a signal ended it.
    pub code: Option<i32>,
    pub stdout: Vec<u8>,
    verb: String,
    stderr: Vec<u8>,
}

impl Command {
    pub(super) fn new(directory: &Path, options: &[&str], verb: &str) -> Self {
        let mut program = tokio::process::Command::new("git");
        program.arg("-C").arg(directory).args(["-c", "gc.auto=0", "-c", "maintenance.auto=false"]);
        program.args(options).arg(verb).envs(SETTINGS);
        for name in REDIRECTS {
            program.env_remove(name);
        }
        Self { program, verb: verb.to_owned(), input: Vec::new(), deadline: DEADLINE }
    }

    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.program.arg(argument);
        self
    }

    pub fn args<S: AsRef<OsStr>>(mut self, arguments: impl IntoIterator<Item = S>) -> Self {
        self.program.args(arguments);
        self
    }

    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.program.env(name, value);
        self
    }

    pub fn input(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.input = input.into();
        self
    }

    /// Paths for `--stdin -z`.
    pub fn input_paths<P: AsRef<Path>>(self, paths: impl IntoIterator<Item = P>) -> Self {
        let terminated = |path: P| [path.as_ref().as_os_str().as_bytes(), b"\0"].concat();
        self.input(paths.into_iter().flat_map(terminated).collect::<Vec<u8>>())
    }

    /// What it printed, whatever its exit status.
    pub async fn output(mut self) -> Result<Output> {
        self.program.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
        let mut child = self.program.spawn().context("cannot run `git`; is it installed?")?;
        let mut group = Group(child.id().and_then(|id| Pid::from_raw(id.cast_signed())));
        let stdin = child.stdin.take();
        let feed = async {
            // A git that stops reading says why in its exit status.
            let _ = stdin?.write_all(&self.input).await;
            Some(())
        };
        let both = async { tokio::join!(feed, child.wait_with_output()).1 };
        let late = |_| anyhow!("`git {}` did not finish in {} s", self.verb, self.deadline.as_secs());
        let output = tokio::time::timeout(self.deadline, both).await.map_err(late)??;
        group.0 = None;
        Ok(Output { code: output.status.code(), stdout: output.stdout, stderr: output.stderr, verb: self.verb })
    }

    /// Its standard output. Any exit status but 0 is an error with git's message.
    pub async fn bytes(self) -> Result<Vec<u8>> {
        let output = self.output().await?;
        if output.code == Some(0) { Ok(output.stdout) } else { Err(output.error()) }
    }

    pub async fn run(self) -> Result<()> {
        self.bytes().await.map(drop)
    }

    /// Its standard output without the last line's end.
    pub async fn text(self) -> Result<String> {
        Ok(line(&self.bytes().await?))
    }

    /// For a question that git answers with 0 or 1: the text on 0, `None` on 1.
    pub async fn answer(self) -> Result<Option<String>> {
        let (yes, stdout) = self.verdict().await?;
        Ok(yes.then(|| line(&stdout)))
    }

    /// Whether it exited with 0 rather than 1, and its standard output.
    pub async fn verdict(self) -> Result<(bool, Vec<u8>)> {
        let output = self.output().await?;
        match output.code {
            Some(code @ (0 | 1)) => Ok((code == 0, output.stdout)),
            _ => Err(output.error()),
        }
    }
}

impl Output {
    /// git's own message, without secrets.
    pub fn error(&self) -> anyhow::Error {
        let said = String::from_utf8_lossy(if self.stderr.is_empty() { &self.stdout } else { &self.stderr });
        let said = secrets::mask(said.trim());
        anyhow!("`git {}` failed: {}", self.verb, &said[said.ceil_char_boundary(said.len().saturating_sub(2000))..])
    }
}

/// The entries of a `-z` listing. They are bytes, since a file's name need not be UTF-8.
pub fn entries(listing: &[u8]) -> impl Iterator<Item = &OsStr> {
    listing
        .split_inclusive(|byte| *byte == 0)
        .map(|entry| OsStr::from_bytes(entry.strip_suffix(b"\0").unwrap_or(entry)))
}

fn line(stdout: &[u8]) -> String {
    String::from_utf8_lossy(stdout.strip_suffix(b"\n").unwrap_or(stdout)).into_owned()
}

/// Ends a git that is late or no longer awaited, with its hooks and helpers. On SIGTERM git removes its lock files.
struct Group(Option<Pid>);

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(leader) = self.0 {
            // One that tried to read the terminal is stopped, and must go on to see the signal.
            for signal in [Signal::TERM, Signal::CONT] {
                let _ = kill_process_group(leader, signal);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::git::Git;

    #[tokio::test]
    async fn a_git_that_hangs_is_ended_at_its_deadline() {
        let folder = tempfile::tempdir().unwrap();
        let hang = Git::at(folder.path()).command("-c").args(["alias.hang=!sleep 600", "hang"]);
        let error = Command { deadline: Duration::from_millis(50), ..hang }.run().await.unwrap_err();
        assert!(error.to_string().contains("did not finish"), "{error}");
    }

    #[tokio::test]
    async fn asking_for_a_password_fails_instead_of_prompting() {
        let folder = tempfile::tempdir().unwrap();
        let ask = Git::at(folder.path()).command("credential").arg("fill").input("url=https://example.invalid\n\n");
        let ask = ask.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
        let error = ask.run().await.unwrap_err();
        assert!(error.to_string().contains("terminal prompts disabled"), "{error}");
    }
}
