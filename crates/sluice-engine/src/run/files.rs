//! Reads and hashes a node's files below some root. It decides nothing about them.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use ignore::WalkBuilder;
use sluice_core::digest::Digest;
use sluice_core::pipeline::definition::Node;
use sluice_core::pipeline::front_matter;
use sluice_core::pipeline::globs::{self, Globs};
use sluice_core::pipeline::reading::{self, File, Listing, Look, Reading};
use tokio::sync::Semaphore;

/// A file up to this size is read sooner than another thread could be woken for it.
const SMALL: u64 = 128 << 10;
/// The coarsest clock that a file system stamps by. A file that changed more recently may change again unseen.
const SETTLED: Duration = Duration::from_secs(2);
const READERS: usize = 4;

#[derive(Clone)]
pub struct Files(Arc<Shared>);

struct Shared {
    /// Content by stamp, so that a tree which many nodes read is hashed once.
    known: Mutex<HashMap<Digest, Digest>>,
    readers: Semaphore,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Inputs,
    /// A glob over the whole project leaves out what git ignores: build products are not an agent's edits.
    Edits,
}

impl Default for Files {
    fn default() -> Self {
        Self(Arc::new(Shared { known: Mutex::default(), readers: Semaphore::new(READERS) }))
    }
}

impl Files {
    pub async fn read(&self, root: &Path, look: &Look) -> Result<Reading> {
        let outputs = self.outputs(root, &look.node, look.front).await?;
        let mut inputs = self.list(root, &look.node.inputs, Purpose::Inputs).await?;
        look.node.outputs.iter().for_each(|output| _ = inputs.remove(&output.path));
        Ok(Reading { outputs, inputs, edited: self.named(root, &look.edited).await? })
    }

    pub async fn outputs(&self, root: &Path, node: &Node, front: bool) -> Result<Vec<Option<File>>> {
        let mut files = Vec::with_capacity(node.outputs.len());
        for output in &node.outputs {
            files.push(self.output(root.join(&output.path), front).await?);
        }
        Ok(files)
    }

    pub async fn output(&self, path: PathBuf, front: bool) -> Result<Option<File>> {
        match present(fs::metadata(&path)).with_context(|| unreadable(&path))? {
            Some(found) if found.is_file() && found.len() <= SMALL => file(&path, &found, front),
            Some(found) if found.is_file() => self.aside(move |_| file(&path, &found, front)).await,
            Some(found) if found.is_dir() => self.aside(move |files| files.folder(&path, &found)).await.map(Some),
            _ => Ok(None),
        }
    }

    /// Every file that the globs match.
    pub async fn list(&self, root: &Path, patterns: &[String], purpose: Purpose) -> Result<Listing> {
        if patterns.is_empty() {
            return Ok(Listing::new());
        }
        let (root, patterns) = (root.to_owned(), patterns.to_vec());
        self.aside(move |files| files.walk(&root, &patterns, purpose)).await
    }

    /// Those of some paths that are files.
    pub async fn named(&self, root: &Path, paths: &[String]) -> Result<Listing> {
        if paths.is_empty() {
            return Ok(Listing::new());
        }
        let (root, paths) = (root.to_owned(), paths.to_vec());
        let entry =
            move |files: &Self, path: String| Ok(files.content(&root.join(&path))?.map(|digest| (path, digest)));
        self.aside(move |files| paths.into_iter().filter_map(|path| entry(files, path).transpose()).collect()).await
    }

    /// Slow reading goes to a few other threads, so that it holds up no attempt and no watchdog.
    async fn aside<T: Send + 'static>(&self, work: impl FnOnce(&Self) -> Result<T> + Send + 'static) -> Result<T> {
        let (_turn, files) = (self.0.readers.acquire().await?, self.clone());
        tokio::task::spawn_blocking(move || work(&files)).await?
    }

    fn walk(&self, root: &Path, patterns: &[String], purpose: Purpose) -> Result<Listing> {
        let mut listing = Listing::new();
        for pattern in patterns {
            let (globs, start) = (Globs::new(std::slice::from_ref(pattern)), globs::root(pattern));
            let mut walk = WalkBuilder::new(root.join(start));
            walk.standard_filters(purpose == Purpose::Edits && start.is_empty()).hidden(false).require_git(false);
            walk.follow_links(true).max_depth(globs::depth(pattern));
            walk.filter_entry(|entry| entry.file_name() != ".git" && !entry.path().ends_with(".sluice/runs"));
            for entry in walk.build() {
                let entry = match entry {
                    Ok(entry) => entry,
                    Err(error) if error.io_error().is_some_and(|error| error.kind() == ErrorKind::PermissionDenied) => {
                        return Err(error.into());
                    }
                    // Not there, a link to nowhere, or a link back up.
                    Err(_) => continue,
                };
                let path = entry.path().strip_prefix(root)?.to_string_lossy();
                if globs.matches(&path) && !listing.contains_key(&*path) {
                    listing.extend(self.content(entry.path())?.map(|digest| (path.into_owned(), digest)));
                }
            }
        }
        Ok(listing)
    }

    fn content(&self, path: &Path) -> Result<Option<Digest>> {
        let found = present(fs::metadata(path)).with_context(|| unreadable(path))?;
        let Some(found) = found.filter(Metadata::is_file) else { return Ok(None) };
        let known = || self.0.known.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(digest) = known().get(&stamp(&found)) {
            return Ok(Some(*digest));
        }
        let settled = age(&found) > SETTLED;
        let digest = file(path, &found, false)?.map(|file| file.digest);
        known().extend(digest.filter(|_| settled).map(|digest| (stamp(&found), digest)));
        Ok(digest)
    }

    /// An output that is a folder counts as all that is in it.
    fn folder(&self, path: &Path, found: &Metadata) -> Result<File> {
        let listing = self.walk(path, &["**".to_owned()], Purpose::Inputs)?;
        let (digest, is_empty) = (reading::digest(&listing), listing.is_empty());
        Ok(File { digest, stamp: stamp(found), is_empty, lines: listing.len() as u64, front: None, foreign: false })
    }
}

/// One pass gives the digest, the line count and the front matter, in memory that does not grow with the file.
fn file(path: &Path, found: &Metadata, wants_front: bool) -> Result<Option<File>> {
    let read = || {
        let (mut source, mut hasher) = (fs::File::open(path)?, blake3::Hasher::new());
        let (mut piece, mut front, mut lines) = (Vec::new(), None, 0);
        let size = front_matter::LIMIT as u64 + 1;
        piece.reserve(size.min(found.len() + 1) as usize);
        loop {
            piece.clear();
            let length = source.by_ref().take(size).read_to_end(&mut piece)?;
            hasher.update(&piece);
            lines += piece.iter().filter(|byte| **byte == b'\n').count() as u64;
            if wants_front && front.is_none() {
                front = Some(front_matter::parse(&piece).map(Arc::new));
            }
            if (length as u64) < size {
                let (digest, is_empty) = (hasher.finalize().into(), hasher.count() == 0);
                return Ok(File { digest, stamp: stamp(found), is_empty, lines, front, foreign: false });
            }
        }
    };
    present(read()).with_context(|| unreadable(path))
}

/// Moves with every write. No program can set the change time back, as it can the modification time.
pub fn stamp(file: &Metadata) -> Digest {
    let times = [file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()].map(i64::cast_unsigned);
    let fields = [file.dev(), file.ino(), file.len(), times[0], times[1], times[2], times[3]];
    Digest::of(fields.map(u64::to_le_bytes).as_flattened())
}

/// How long ago a file last changed.
pub fn age(file: &Metadata) -> Duration {
    let changed = Duration::new(file.ctime().max(0).cast_unsigned(), file.ctime_nsec() as u32);
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().saturating_sub(changed)
}

/// A file that is not there is no error.
pub fn present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        result => result.map(Some),
    }
}

/// The file at a path, or all those in the folder there.
pub fn all_at(path: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let walk = WalkBuilder::new(path).standard_filters(false).filter_entry(|entry| entry.file_name() != ".git").build();
    walk.flatten().map(ignore::DirEntry::into_path).filter(|path| path.is_file())
}

pub fn create_output_folders(root: &Path, node: &Node) -> Result<()> {
    let folder_of = |path: &String| root.join(path).parent().map(PathBuf::from);
    for folder in node.outputs.iter().filter_map(|output| folder_of(&output.path)).filter(|folder| !folder.is_dir()) {
        fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
    }
    Ok(())
}

fn unreadable(path: &Path) -> String {
    format!("cannot read {}", path.display())
}
