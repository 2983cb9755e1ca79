//! Tells a run's own edits from a person's. A plan that read `src/` is not made stale by the node that carries it
//! out, but it is by anyone else who changes `src/`.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use super::globs::Globs;
use super::reading::{Change, Inputs, Listing};
use crate::digest::Digest;

/// What a node did to one file. `None` is a file that is not there.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Edit {
    /// The file before any node of the run touched it.
    pub origin: Option<Digest>,
    pub before: Option<Digest>,
    pub after: Option<Digest>,
}

/// For each content that the run gave a file, what the file was before the run touched it.
#[derive(Default)]
pub struct Journal(HashMap<String, HashMap<Option<Digest>, Option<Digest>>>);

impl Journal {
    pub fn recall(&mut self, edits: &BTreeMap<String, Edit>) {
        for (path, edit) in edits {
            self.0.entry(path.clone()).or_default().insert(edit.after, edit.origin);
        }
    }

    /// Adds an attempt's changes to the edits of its node.
    pub fn record(&mut self, edits: &mut BTreeMap<String, Edit>, changes: Vec<Change>) {
        for Change { path, before, after } in changes {
            let origin = self.origin(&path, before).unwrap_or(before);
            self.0.entry(path.clone()).or_default().insert(after, origin);
            let continued = edits.remove(&path).filter(|earlier| earlier.after == before);
            let before = continued.map_or(before, |earlier| earlier.before);
            if before != after {
                edits.insert(path, Edit { origin, before, after });
            }
        }
    }

    fn origin(&self, path: &str, content: Option<Digest>) -> Option<Option<Digest>> {
        self.0.get(path)?.get(&content).copied()
    }

    /// Turns what some globs match now into what they would match had the run edited nothing.
    pub fn rewind(&self, inputs: &mut Inputs, patterns: &[String]) {
        if self.0.is_empty() || patterns.is_empty() {
            return;
        }
        let globs = Globs::new(patterns);
        for (path, origins) in self.0.iter().filter(|(path, _)| globs.matches(path)) {
            if let Some(origin) = origins.get(&inputs.files().get(path).copied()) {
                inputs.set(path, *origin);
            }
        }
    }

    /// Whether a person has put back every file that a node edited.
    pub fn all_undone(&self, edits: &BTreeMap<String, Edit>, now: &Listing) -> bool {
        let undone = |(path, edit): (&String, &Edit)| {
            let content = now.get(path).copied();
            let by_the_run = content == edit.origin && self.origin(path, content).is_some();
            content != edit.after && (content == edit.before || content == edit.origin) && !by_the_run
        };
        !edits.is_empty() && edits.iter().all(undone)
    }
}

/// What a node's edits count as to the nodes downstream.
pub fn digest(edits: &BTreeMap<String, Edit>) -> Digest {
    Digest::join(edits.iter().flat_map(|(path, edit)| [Digest::of(path), edit.after.unwrap_or_default()]))
}
