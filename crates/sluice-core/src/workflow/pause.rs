//! What the user has paused: every workflow, or those on one repository or one unit.

use std::collections::BTreeSet;

use super::facts::{FactSet, Key, kind, pr, session, task, workspace};
use super::unit::{Unit, reference};

/// The facts that say which repository a unit belongs to.
const REPOSITORY: [Key<kind::Text>; 4] = [pr::REPO, task::REPO, session::REPO, workspace::REPO];

/// Each scope is a unit's id, `owner/repo`, or [`Pauses::EVERYTHING`], in lower case as GitHub ignores case.
#[derive(Debug, Clone, Default)]
pub struct Pauses(pub BTreeSet<String>);

impl Pauses {
    pub const EVERYTHING: &str = "";

    pub fn holds_all(&self) -> bool {
        self.0.contains(Self::EVERYTHING)
    }

    /// The scope of a repository or a pull request, as `owner/repo`, `owner/repo#12` or a URL. It need not be known yet.
    pub fn scope_on_github(typed: &str) -> Option<String> {
        let typed = typed.trim().trim_start_matches("github:").to_lowercase();
        let (path, is_url) = match typed.split_once("://") {
            Some((_, rest)) => (rest.split_once('/')?.1.split(['#', '?']).next()?, true),
            None => (typed.as_str(), false),
        };
        let parts: Vec<&str> = path.trim_end_matches('/').split(['/', '#']).collect();
        let is_name = |part: &&str| {
            part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)) && part.chars().any(|c| c != '.')
        };
        let pull = |owner, repo, number: &str| Some(format!("github:{owner}/{repo}#{}", number.parse::<u64>().ok()?));
        match parts[..] {
            _ if !parts.iter().all(is_name) => None,
            [owner, repo] if !path.contains('#') => Some(format!("{owner}/{}", repo.trim_end_matches(".git"))),
            [owner, repo, number] if path.contains('#') => pull(owner, repo, number),
            [owner, repo, "pull", number, ..] if is_url => pull(owner, repo, number),
            _ => None,
        }
    }

    /// Whether this very unit was paused.
    pub fn holds_unit(&self, id: &str) -> bool {
        !self.0.is_empty() && self.0.contains(&id.to_lowercase())
    }

    /// The facts that [`Self::covering`] needs of a unit.
    pub fn reads() -> FactSet {
        REPOSITORY.into_iter().map(Key::fact).collect()
    }

    /// The widest scope that pauses a unit.
    pub fn covering(&self, unit: &Unit) -> Option<&str> {
        let repositories = REPOSITORY.iter().map(|fact| unit.facts.read(*fact));
        let mut scopes = [Self::EVERYTHING].into_iter().chain(repositories).chain([unit.id.as_str()]);
        self.0.first()?;
        scopes.find_map(|scope| self.0.get(&scope.to_lowercase())).map(String::as_str)
    }

    /// What a scope stops, and the command that undoes it.
    pub fn describe(scope: &str) -> String {
        match reference(scope) {
            Self::EVERYTHING => "workflows are paused; `sluice resume` restarts them".to_owned(),
            scope => format!("{scope} is paused; `sluice resume {scope}` restarts it"),
        }
    }
}
