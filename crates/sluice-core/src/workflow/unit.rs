//! What a workflow looks at: a pull request, a thread, a task, a session or a workspace.

use super::facts::{self, Facts, Provider};

#[derive(Debug, Clone)]
pub struct Unit {
    /// `provider:key`, as events, gates and marks name it: `task:t-…`, `github:acme/api#12`.
    pub id: String,
    /// Its provider's facts, and `unit.*`.
    pub facts: Facts,
    /// A closed task or session. Only an event plans one.
    pub closed: bool,
    /// Facts that one workflow, by name, sees otherwise: it does not count its own plan gate, and `settled_at` is
    /// about its own drafts.
    pub seen_by: Vec<(String, Facts)>,
}

impl Unit {
    pub fn new(id: String, facts: Facts) -> Self {
        Self { id, facts, closed: false, seen_by: Vec::new() }
    }

    /// What people call it.
    pub fn label(&self) -> &str {
        self.facts.read(facts::unit::LABEL)
    }
}

/// The provider and the key in a unit's id.
pub fn split(id: &str) -> Option<(Provider, &str)> {
    let (provider, key) = id.split_once(':')?;
    Some((provider.parse().ok()?, key))
}

/// A unit's id as people type it, which for a pull request is `owner/repo#12`.
pub fn reference(id: &str) -> &str {
    id.strip_prefix("github:").unwrap_or(id)
}
