//! A pull request as one read of GitHub saw it. The modules beside this one work out what follows from that: events,
//! rounds, items and facts.

mod aim;
mod checks;
mod context;
mod facts;
mod feedback;
mod items;
pub mod log;
pub mod round;
#[cfg(test)]
mod tests;
mod tracked;

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use self::checks::{Check, Outcome};
pub use self::facts::Surroundings;
pub use self::tracked::{Change, Sight, Tracked};
use crate::task::link::PullState;
use crate::workflow::settings::Github;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PullRequest {
    /// GitHub's node id, which outlives a change of the repository's name.
    pub id: String,
    /// The login of the account that read it.
    pub me: String,
    /// `owner/name`.
    pub repo: String,
    pub repo_url: String,
    pub visibility: String,
    pub number: u64,
    pub url: String,
    pub title: String,
    pub description: String,
    pub author: String,
    pub association: String,
    pub state: PullState,
    pub draft: bool,
    pub base: String,
    pub branch: String,
    pub head: String,
    pub fork: bool,
    pub labels: Vec<String>,
    pub changed_files: i64,
    /// `None` while GitHub has not worked it out.
    pub mergeable: Option<bool>,
    /// The base branch's rules want a review that it lacks.
    pub review_required: bool,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub merged_at: Option<Timestamp>,
    pub merged_by: String,
    pub closed_at: Option<Timestamp>,
    /// The newest few, oldest first.
    pub commits: Vec<Commit>,
    /// The head's; `None` if they could not be read.
    pub checks: Option<Vec<Check>>,
    pub requests: Vec<Request>,
    /// Reviews and comments of both kinds, oldest first.
    pub notes: Vec<Note>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Commit {
    pub id: String,
    pub merge: bool,
    pub author: String,
    pub at: Timestamp,
}

/// A request for a review that has not been met.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Request {
    /// New each time that a reviewer is asked.
    pub id: String,
    /// A login, or a team as `org-slug`.
    pub reviewer: String,
    pub team: bool,
    pub by: String,
    pub at: Timestamp,
}

/// Something that a person or a bot wrote on a pull request.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Note {
    pub id: u64,
    pub kind: NoteKind,
    pub author: String,
    pub bot: bool,
    /// sluice posted it.
    pub own: bool,
    pub text: String,
    pub at: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum NoteKind {
    Comment,
    /// The verdict is GitHub's word for it, such as `APPROVED`.
    Review {
        verdict: String,
        commit: String,
    },
    /// A comment in a review thread, which is known by the id of its first comment.
    Line {
        thread: u64,
        path: String,
        line: Option<u64>,
        resolved: bool,
    },
}

pub const APPROVED: &str = "APPROVED";
pub const CHANGES_REQUESTED: &str = "CHANGES_REQUESTED";
pub const COMMENTED: &str = "COMMENTED";
pub const PENDING: &str = "PENDING";

/// A note's id together with its kind, since each kind is numbered apart: `comment/12`, `review/12`, `line/12`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum NoteId {
    Comment(u64),
    Review(u64),
    Line(u64),
}

impl NoteId {
    /// Reads one from the start of a text, such as an item's key.
    pub fn parse(text: &str) -> Option<Self> {
        let mut parts = text.trim().split('/');
        let (kind, id) = (parts.next()?, parts.next()?.parse().ok()?);
        match kind {
            "comment" => Some(Self::Comment(id)),
            "review" => Some(Self::Review(id)),
            "line" => Some(Self::Line(id)),
            _ => None,
        }
    }
}

impl fmt::Display for NoteId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Comment(id) => write!(f, "comment/{id}"),
            Self::Review(id) => write!(f, "review/{id}"),
            Self::Line(id) => write!(f, "line/{id}"),
        }
    }
}

impl Note {
    pub fn key(&self) -> NoteId {
        match self.kind {
            NoteKind::Comment => NoteId::Comment(self.id),
            NoteKind::Review { .. } => NoteId::Review(self.id),
            NoteKind::Line { .. } => NoteId::Line(self.id),
        }
    }

    /// Empty unless it is a review.
    pub fn verdict(&self) -> &str {
        if let NoteKind::Review { verdict, .. } = &self.kind { verdict } else { "" }
    }

    pub fn thread(&self) -> Option<u64> {
        if let NoteKind::Line { thread, .. } = self.kind { Some(thread) } else { None }
    }
}

impl PullRequest {
    pub fn slug(&self) -> String {
        format!("{}#{}", self.repo, self.number)
    }

    pub fn is_mine(&self) -> bool {
        self.author == self.me
    }

    pub fn is_open(&self) -> bool {
        self.state == PullState::Open
    }

    pub fn finished_at(&self) -> Option<Timestamp> {
        (!self.is_open()).then(|| self.merged_at.max(self.closed_at).unwrap_or(self.updated_at))
    }

    pub fn request_of(&self, login: &str) -> Option<&Request> {
        self.requests.iter().find(|request| !request.team && request.reviewer == login)
    }

    /// One person's reviews, newest first.
    fn reviews_by<'a>(&'a self, login: &'a str) -> impl Iterator<Item = &'a Note> {
        self.notes.iter().rev().filter(move |note| note.author == login && !note.verdict().is_empty())
    }

    /// The user's latest review that others can see.
    fn last_review(&self) -> Option<&Note> {
        self.reviews_by(&self.me).find(|review| review.verdict() != PENDING)
    }

    /// Where a reviewer stands: their latest review that does more than comment, else their latest.
    fn decision_of<'a>(&'a self, login: &'a str) -> Option<&'a Note> {
        let decided = self.reviews_by(login).find(|review| ![COMMENTED, PENDING].contains(&review.verdict()));
        decided.or_else(|| self.reviews_by(login).next())
    }

    fn is_approved_by_me(&self) -> bool {
        self.decision_of(&self.me).is_some_and(|review| review.verdict() == APPROVED)
    }
}

/// Whether `owners` and `scope.repos` let a repository in. Each list that is set narrows the scope.
pub fn in_scope(repo: &str, settings: &Github) -> bool {
    let admits = |names: &[String], name| names.is_empty() || is_listed(names, name);
    admits(&settings.owners, repo.split('/').next().unwrap_or(repo)) && admits(&settings.scope_repos, repo)
}

fn is_listed(names: &[String], name: &str) -> bool {
    names.iter().any(|listed| listed.eq_ignore_ascii_case(name))
}

/// A pull request as people name it: `acme/api#12`, or the URL of any of its tabs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reference<'a> {
    /// The host in a URL.
    pub host: Option<&'a str>,
    pub owner: &'a str,
    pub name: &'a str,
    pub number: u32,
}

impl<'a> Reference<'a> {
    pub fn parse(typed: &'a str) -> Option<Self> {
        let typed = typed.trim();
        let path = typed.split_once("://").map_or(typed, |(_, rest)| rest);
        let (host, owner, name, number) = match path.split(['/', '#', '?']).collect::<Vec<_>>()[..] {
            [host, owner, name, "pull", number, ..] => (Some(host), owner, name, number),
            [owner, name, number] if typed.ends_with(&format!("#{number}")) => {
                (None, owner.strip_prefix("github:").unwrap_or(owner), name, number)
            }
            _ => return None,
        };
        let is_name =
            |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        (is_name(owner) && is_name(name)).then_some(Self { host, owner, name, number: number.parse().ok()? })
    }

    pub fn slug(&self) -> String {
        format!("{}/{}#{}", self.owner, self.name, self.number)
    }
}
