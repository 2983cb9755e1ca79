//! What the engine saw of a node's files. It is all that the core ever knows of them.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::definition::Node;
use super::front_matter::FrontMatter;
use crate::digest::Digest;

/// Files by their path in the project, each with the digest of its content.
pub type Listing = BTreeMap<String, Digest>;

/// A listing that many nodes can share, with its digest, so that a large tree is not gone through for each of them.
#[derive(Debug, Clone, Default)]
pub struct Inputs(Option<Arc<(Listing, OnceLock<Digest>)>>);

impl From<Listing> for Inputs {
    fn from(listing: Listing) -> Self {
        Self((!listing.is_empty()).then(|| Arc::new((listing, OnceLock::new()))))
    }
}

impl Inputs {
    pub fn files(&self) -> &Listing {
        static NONE: Listing = Listing::new();
        self.0.as_ref().map_or(&NONE, |shared| &shared.0)
    }

    /// `None` takes the file out. The others who share the listing keep it as it is.
    pub fn set(&mut self, path: &str, content: Option<Digest>) {
        if self.files().get(path) != content.as_ref() {
            let (files, digest) = Arc::make_mut(self.0.get_or_insert_default());
            files.remove(path);
            files.extend(content.map(|content| (path.to_owned(), content)));
            digest.take();
        }
    }

    /// `None` if nothing matched.
    pub fn digest(&self) -> Option<Digest> {
        let (files, joined) = &**self.0.as_ref().filter(|shared| !shared.0.is_empty())?;
        Some(*joined.get_or_init(|| digest(files)))
    }
}

/// What to read of a node.
#[derive(Debug, Clone)]
pub struct Look {
    pub node: Arc<Node>,
    /// Something depends on the front matter of its outputs. Otherwise their digests are enough.
    pub front: bool,
    /// The run's own edits do not make it stale, so the files of an editor at work should read as they were before.
    pub shielded: bool,
    /// The files that it has edited.
    pub edited: Vec<String>,
    /// Counts what may have changed a file, such as an attempt's end. Until it moves, a tree need not be walked again.
    pub news: u64,
}

#[derive(Debug, Clone, Default)]
pub struct Reading {
    /// In the order of the node's outputs; `None` for one that is missing.
    pub outputs: Vec<Option<File>>,
    /// What its `inputs` match.
    pub inputs: Inputs,
    /// Those of `Look::edited` that exist.
    pub edited: Listing,
}

#[derive(Debug, Clone)]
pub struct File {
    pub digest: Digest,
    /// Changes whenever the file is written, even with the same bytes.
    pub stamp: Digest,
    pub is_empty: bool,
    pub lines: u64,
    /// `None` when it was not asked for.
    pub front: Option<Result<Arc<FrontMatter>, String>>,
    /// Another run was the last to take it as an output.
    pub foreign: bool,
}

impl Reading {
    /// The front matter of each output that has readable front matter.
    pub fn fronts(&self) -> impl Iterator<Item = &Arc<FrontMatter>> {
        self.outputs.iter().flatten().filter_map(|file| file.front.as_ref()?.as_ref().ok())
    }
}

/// A file that differs between two listings. `None` is a file that is not there.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    pub path: String,
    pub before: Option<Digest>,
    pub after: Option<Digest>,
}

pub fn changes(before: &Listing, after: &Listing) -> Vec<Change> {
    let paths = before.keys().chain(after.keys().filter(|path| !before.contains_key(*path)));
    let differs = |path: &&String| before.get(*path) != after.get(*path);
    let change = |path: &String| Change {
        path: path.clone(),
        before: before.get(path).copied(),
        after: after.get(path).copied(),
    };
    paths.filter(differs).map(change).collect()
}

pub fn digest(listing: &Listing) -> Digest {
    Digest::join(listing.iter().flat_map(|(path, content)| [Digest::of(path), *content]))
}
