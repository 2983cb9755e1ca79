//! A workspace is a git worktree that sluice made, or a checkout that the user registered.

pub mod facts;
pub mod unsaved;

use std::path::PathBuf;

use jiff::Timestamp;
use serde::Serialize;
use strum::{Display, EnumString, IntoStaticStr};

use crate::diagnostic::Diagnostic;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Display, EnumString, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    /// On a branch whose commits are meant to be pushed: a pull request's, or a task's new one.
    Author,
    Review,
    #[default]
    None,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Workspace {
    pub id: i64,
    pub path: PathBuf,
    pub role: Role,
    /// It is the repository's primary checkout.
    pub main: bool,
    /// `owner/name` of its remote; empty if that is not known.
    pub repo: String,
    /// Its pull request, as a unit.
    pub pull: Option<String>,
    /// The task that it was made for, as a unit.
    pub task: Option<String>,
    /// The remote branch that its commits are meant for; empty if there is none.
    pub branch: String,
    pub created_at: Timestamp,
    #[serde(skip)]
    pub inspection: Option<unsaved::Inspection>,
}

impl Workspace {
    pub fn unit(&self) -> String {
        format!("workspace:{}", self.id)
    }
}

/// A repository's name becomes part of a path and of a URL, so nothing but `owner/name` passes.
pub fn check_repo(repo: &str) -> Result<(), Diagnostic> {
    let part = |part: &str| {
        let plain = part.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.'));
        plain && !part.trim_matches('.').is_empty() && part.len() <= 100
    };
    match repo.split_once('/') {
        Some((owner, name)) if part(owner) && part(name) => Ok(()),
        _ => Err(Diagnostic::new(format!("`{repo:.80}` is not a repository's name"))
            .help("write OWNER/REPO, such as acme/api")),
    }
}

/// The `owner/name` in a remote's URL. A folder on this machine has none.
pub fn repo_of_remote(url: &str) -> Option<String> {
    let path = match url.trim().split_once("://") {
        Some(("file", _)) => return None,
        Some((_, rest)) => rest.split_once('/')?.1,
        None => url.trim().split_once(':').filter(|(host, _)| !host.contains('/'))?.1,
    };
    let path = path.trim_end_matches('/');
    let mut segments = path.strip_suffix(".git").unwrap_or(path).rsplit('/');
    let (name, owner) = (segments.next()?, segments.next()?);
    Some(format!("{owner}/{name}")).filter(|repo| check_repo(repo).is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remote_names_its_repository_in_every_spelling() {
        for url in
            ["https://u:p@example.com/acme/api.git", "git@example.com:acme/api", "ssh://example.com:22/acme/api.git/"]
        {
            assert_eq!(repo_of_remote(url).as_deref(), Some("acme/api"), "{url}");
        }
        for url in ["/srv/acme/api.git", "file:///srv/acme/api", "../a:b/c", "https://example.com/api", "h:../.."] {
            assert_eq!(repo_of_remote(url), None, "{url}");
        }
    }
}
