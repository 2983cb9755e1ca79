//! The bare git repositories behind the fake GitHub.

use std::fmt::Write as _;
use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use jiff::Timestamp;

use super::Files;

pub struct Repository {
    pub path: PathBuf,
}

#[derive(Debug, Clone)]
pub struct Commit {
    pub id: String,
    pub parents: usize,
    pub author: String,
    pub at: Timestamp,
}

impl Repository {
    pub fn create(&self) {
        fs::create_dir_all(&self.path).unwrap();
        self.git(&["init", "--bare", "--template=", "--initial-branch=main"], "");
    }

    /// Commits to a branch, on top of another branch or itself.
    pub fn commit(&self, branch: &str, on: Option<&str>, author: &str, message: &str, files: Files, at: Timestamp) {
        let data = |text: &str| format!("data {}\n{text}\n", text.len());
        let who = format!("{author} <{author}@example.com> {} +0000", at.as_second());
        let mut stream = format!("commit refs/heads/{branch}\ncommitter {who}\n{}", data(message));
        stream.extend(on.map(|parent| format!("from refs/heads/{parent}^0\n")));
        for (path, content) in files {
            write!(stream, "M 644 inline {path}\n{}", data(content)).unwrap();
        }
        self.git(&["fast-import", "--quiet"], &stream);
    }

    /// Read without git, since every request asks. Nothing here packs its refs.
    pub fn tip(&self, branch: &str) -> Option<String> {
        Some(fs::read_to_string(self.path.join("refs/heads").join(branch)).ok()?.trim().to_owned())
    }

    pub fn publish(&self, number: usize, head: &str) {
        self.git(&["update-ref", &format!("refs/pull/{number}/head"), head], "");
    }

    /// The commits that a head adds to `main`, oldest first, and how many files they change.
    pub fn changes(&self, head: &str) -> (Vec<Commit>, usize) {
        let commit = |line: &str| {
            let [id, parents, author, at] = line.split('\t').collect::<Vec<_>>()[..] else { panic!("{line}") };
            let at = Timestamp::from_second(at.parse().unwrap()).unwrap();
            Commit { id: id.to_owned(), parents: parents.split(' ').count(), author: author.to_owned(), at }
        };
        let log = self.git(&["log", "--reverse", "--format=%H\t%P\t%an\t%ct", &format!("main..{head}")], "");
        (log.lines().map(commit).collect(), self.patches(head).len())
    }

    /// Each changed file's path and hunks.
    pub fn patches(&self, head: &str) -> Vec<(String, String)> {
        let diff = format!("\n{}", self.git(&["diff", "--no-renames", &format!("main...{head}")], ""));
        let file = |text: &str| {
            let path = text.lines().next()?.rsplit_once(" b/")?.1;
            Some((path.to_owned(), text[text.find("\n@@")? + 1..].trim_end().to_owned()))
        };
        diff.split("\ndiff --git ").filter_map(file).collect()
    }

    fn git(&self, args: &[&str], input: &str) -> String {
        let mut git = Command::new("git");
        git.args(args).env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        git.env("GIT_DIR", &self.path).env("GIT_CONFIG_NOSYSTEM", "1");
        let mut git = git.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("git is installed");
        git.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        let output = git.wait_with_output().unwrap();
        assert!(output.status.success(), "git {args:?} failed");
        String::from_utf8_lossy(&output.stdout).into_owned()
    }
}
