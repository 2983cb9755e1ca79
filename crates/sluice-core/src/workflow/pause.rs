//! What the user has paused: every workflow, or those on one repository or one unit.

use std::collections::BTreeSet;

use super::facts::{Key, kind, pr, session, task, workspace};
use super::unit::{Unit, reference};

/// The facts that say which repository a unit belongs to.
pub const REPOSITORY: [Key<kind::Text>; 4] = [pr::REPO, task::REPO, session::REPO, workspace::REPO];

/// Each scope is a unit's id, `owner/repo`, or [`Pauses::EVERYTHING`], in lower case as GitHub ignores case.
#[derive(Debug, Clone, Default)]
pub struct Pauses(pub BTreeSet<String>);

impl Pauses {
    pub const EVERYTHING: &str = "";

    /// Whether this very unit was paused.
    pub fn holds_unit(&self, id: &str) -> bool {
        !self.0.is_empty() && self.0.contains(&id.to_lowercase())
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
