//! The content of files by their stamps, kept between starts, so that a large tree is read only where it changed.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use sluice_core::digest::Digest;

use super::folder;

/// A stamp, a digest and a count of lines.
const ENTRY: usize = 16 + 16 + 8;

#[derive(Clone, Copy)]
pub(super) struct Content {
    pub digest: Digest,
    pub lines: u64,
}

pub(super) struct Known {
    file: PathBuf,
    /// Read when it is first needed: most runs have no large file and no inputs.
    entries: OnceLock<Mutex<Entries>>,
}

#[derive(Default)]
struct Entries {
    /// With whether this start has met it.
    by_stamp: HashMap<Digest, (Content, bool)>,
    grown: bool,
}

impl Known {
    pub fn kept_in(file: PathBuf) -> Self {
        Self { file, entries: OnceLock::new() }
    }

    pub fn get(&self, stamp: Digest) -> Option<Content> {
        let mut entries = self.entries();
        let (content, met) = entries.by_stamp.get_mut(&stamp)?;
        *met = true;
        Some(*content)
    }

    pub fn insert(&self, stamp: Digest, content: Content) {
        let mut entries = self.entries();
        entries.by_stamp.insert(stamp, (content, true));
        entries.grown = true;
    }

    /// Keeps what this start met. It only saves time, so a failure is of no consequence.
    pub fn save(&self) {
        if let Some(entries) = self.entries.get().map(|_| self.entries()).filter(|entries| entries.grown) {
            let mut bytes = Vec::with_capacity(entries.by_stamp.len() * ENTRY);
            for (stamp, (content, _)) in entries.by_stamp.iter().filter(|(_, (_, met))| *met) {
                bytes.extend(
                    stamp.to_bytes().into_iter().chain(content.digest.to_bytes()).chain(content.lines.to_be_bytes()),
                );
            }
            bytes.extend(Digest::of(&bytes).to_bytes());
            let _ = folder::replace(&self.file, &bytes);
        }
    }

    fn entries(&self) -> MutexGuard<'_, Entries> {
        let load = || {
            let bytes = fs::read(&self.file).ok()?;
            let (entries, _) =
                bytes.split_last_chunk().filter(|(entries, sum)| Digest::of(entries).to_bytes() == **sum)?;
            let by_stamp = entries.as_chunks::<ENTRY>().0.iter().map(|entry| decode(entry)).collect::<Option<_>>()?;
            Some(Entries { by_stamp, grown: false })
        };
        self.entries.get_or_init(|| load().unwrap_or_default().into()).lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn decode(entry: &[u8]) -> Option<(Digest, (Content, bool))> {
    let (stamp, rest) = entry.split_first_chunk()?;
    let (digest, lines) = rest.split_first_chunk()?;
    let content = Content { digest: Digest::from_bytes(*digest), lines: u64::from_be_bytes(lines.try_into().ok()?) };
    Some((Digest::from_bytes(*stamp), (content, false)))
}
