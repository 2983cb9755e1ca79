//! What the fake GitHub holds, and the changes that both its API and a test can make.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};

use super::repository::{Commit, Repository};

pub struct Hub {
    pub pulls: Vec<Pull>,
    /// Search finds nothing, as when its index lags.
    pub search_lags: bool,
    /// The token may count check runs and not read them, like a fine-grained one.
    pub checks_hidden: bool,
    /// The most entries on a page of any list, whatever was asked for.
    pub page_size: usize,
    /// A query that costs more points than this times out with a 502.
    pub slowest_query: u64,
    /// GraphQL points, counted as GitHub counts them. Only a test renews them.
    pub points_used: u64,
    pub points_limit: u64,
    /// How far its clock is ahead of this machine's.
    pub skew: SignedDuration,
    pub(super) url: String,
    pub(super) folder: PathBuf,
    pub(super) backdated: SignedDuration,
    last_id: u64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum State {
    #[default]
    Open,
    Closed,
    Merged,
}

#[derive(Debug, Clone, Default)]
pub struct Pull {
    pub id: u64,
    pub repo: String,
    pub number: usize,
    pub title: String,
    pub body: String,
    /// Empty for an account that was deleted.
    pub author: String,
    pub association: String,
    pub state: State,
    pub draft: bool,
    pub fork: bool,
    pub branch: String,
    pub labels: Vec<String>,
    pub mergeable: &'static str,
    pub checks: Vec<Check>,
    pub notes: Vec<Note>,
    /// Review threads, by their first comment's id.
    pub resolved: BTreeSet<u64>,
    /// What the user reacted with, and to which note; 0 is the pull request itself.
    pub reactions: BTreeSet<(u64, String)>,
    /// The token has lost access to it.
    pub hidden: bool,
    /// A GraphQL field of it that gives an error, and that error's type.
    pub broken: Option<(&'static str, &'static str)>,
    pub(super) commits: Vec<Commit>,
    pub(super) changed_files: usize,
    pub(super) requests: Vec<Asked>,
    pub(super) created_at: Timestamp,
    pub(super) updated_at: Timestamp,
    pub(super) ended_at: Option<Timestamp>,
}

#[derive(Debug, Clone)]
pub(super) struct Asked {
    pub id: u64,
    pub reviewer: String,
    pub at: Timestamp,
    pub open: bool,
}

#[derive(Debug, Clone)]
pub struct Check {
    pub id: u64,
    pub name: String,
    pub conclusion: String,
    /// A status shows this. A check run, like one of GitHub Actions, has it only in its log.
    pub summary: String,
    /// It is a commit status, not a check run.
    pub status: bool,
    pub at: Timestamp,
}

#[derive(Debug, Clone)]
pub struct Note {
    pub id: u64,
    pub kind: Kind,
    pub author: String,
    pub body: String,
    pub at: Timestamp,
    /// It came through the API.
    pub posted: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Kind {
    Comment,
    Review { state: String, commit: String },
    Line { review: u64, parent: Option<u64>, path: String, line: u64 },
}

impl Note {
    /// The body as a reader sees it, without an HTML comment at its end.
    pub fn text(&self) -> &str {
        self.body.rsplit_once("<!--").map_or(&*self.body, |(text, _)| text.strip_suffix("\n\n").unwrap_or(text))
    }
}

impl Pull {
    pub fn slug(&self) -> String {
        format!("{}#{}", self.repo, self.number)
    }

    pub fn head(&self) -> String {
        self.commits.last().map_or_else(|| format!("{:040x}", self.id), |commit| commit.id.clone())
    }

    pub(super) fn node_id(&self) -> String {
        format!("PR_{}", self.id)
    }
}

impl Hub {
    pub(super) fn new(folder: &Path) -> Self {
        Self {
            pulls: Vec::new(),
            search_lags: false,
            checks_hidden: false,
            page_size: 100,
            slowest_query: u64::MAX,
            points_used: 0,
            points_limit: 5000,
            skew: SignedDuration::ZERO,
            url: String::new(),
            folder: folder.to_owned(),
            backdated: SignedDuration::ZERO,
            // Past 32 bits, as GitHub's are.
            last_id: 5_000_000_000,
        }
    }

    pub(super) fn clock(&self) -> Timestamp {
        Timestamp::now() + self.skew
    }

    /// The time of what happens now, in whole seconds, as GitHub gives times.
    pub(super) fn now(&self) -> Timestamp {
        Timestamp::from_second((self.clock() - self.backdated).as_second()).unwrap()
    }

    pub(super) fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    pub(super) fn repository(&self, name: &str) -> Repository {
        Repository { path: self.folder.join(format!("{name}.git")) }
    }

    pub(super) fn page(&self, pull: &Pull) -> String {
        format!("{}/{}/pull/{}", self.url, pull.repo, pull.number)
    }

    pub(super) fn open(&mut self, repo: &str, author: &str, title: &str, branch: &str) -> usize {
        let pull = Pull {
            id: self.next_id(),
            repo: repo.to_owned(),
            number: self.pulls.iter().filter(|pull| pull.repo == repo).count() + 1,
            title: title.to_owned(),
            author: author.to_owned(),
            association: "MEMBER".to_owned(),
            branch: branch.to_owned(),
            mergeable: "MERGEABLE",
            created_at: self.now(),
            updated_at: self.now(),
            ..Pull::default()
        };
        self.pulls.push(pull);
        self.follow_branch(self.pulls.len() - 1);
        self.pulls.len() - 1
    }

    /// Notices a push, which reaches the repository without passing through the API.
    pub(super) fn follow_branch(&mut self, index: usize) {
        let (now, repository) = (self.now(), self.repository(&self.pulls[index].repo));
        let pull = &mut self.pulls[index];
        if let Some(tip) = repository.tip(&pull.branch).filter(|tip| *tip != pull.head() && pull.state == State::Open) {
            repository.publish(pull.number, &tip);
            (pull.commits, pull.changed_files) = repository.changes(&tip);
            (pull.checks, pull.updated_at) = (Vec::new(), now);
        }
    }

    pub(super) fn request(&mut self, index: usize, reviewer: &str) {
        let asked = Asked { id: self.next_id(), reviewer: reviewer.to_owned(), at: self.now(), open: true };
        let pull = &mut self.pulls[index];
        pull.requests.iter_mut().for_each(|earlier| earlier.open &= earlier.reviewer != reviewer);
        pull.updated_at = asked.at;
        pull.requests.push(asked);
    }

    pub(super) fn write(&mut self, index: usize, author: &str, kind: Kind, body: &str) -> &mut Note {
        let (id, at) = (self.next_id(), self.now());
        let pull = &mut self.pulls[index];
        if matches!(&kind, Kind::Review { state, .. } if state != "PENDING") {
            pull.requests.iter_mut().for_each(|request| request.open &= request.reviewer != author);
        }
        pull.updated_at = at;
        pull.notes.push(Note { id, kind, author: author.to_owned(), body: body.to_owned(), at, posted: false });
        pull.notes.last_mut().unwrap()
    }

    /// `None` unless `thread` is a thread's first comment. GitHub wraps each reply in an empty review.
    pub(super) fn reply(&mut self, index: usize, thread: u64, author: &str, body: &str) -> Option<&mut Note> {
        let pull = &self.pulls[index];
        let first = pull.notes.iter().find(|note| note.id == thread)?;
        let Kind::Line { parent: None, path, line, .. } = first.kind.clone() else { return None };
        let wrapper = Kind::Review { state: "COMMENTED".to_owned(), commit: pull.head() };
        let review = self.write(index, author, wrapper, "").id;
        Some(self.write(index, author, Kind::Line { review, parent: Some(thread), path, line }, body))
    }
}
