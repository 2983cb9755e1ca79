//! Reads and hashes a node's files below some root. It decides nothing about them.

use std::fs::{self, Metadata};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use ignore::WalkBuilder;
use sluice_core::digest::Digest;
use sluice_core::pipeline::definition::Node;
use sluice_core::pipeline::front_matter;
use sluice_core::pipeline::globs::{self, Globs};
use sluice_core::pipeline::reading::{self, File, Listing};
use tokio::sync::Semaphore;

use super::Request;
use super::known::{Content, Known};

/// A file up to this size is read sooner than another thread could be woken for it.
const SMALL: u64 = 128 << 10;
/// The coarsest clock that a file system stamps by. A file that changed more recently may change again unseen.
const SETTLED: Duration = Duration::from_secs(2);
const READERS: usize = 4;
/// A file is read in pieces, of which the first is enough for its front matter.
const PIECE: u64 = front_matter::LIMIT as u64 + 1;

#[derive(Clone)]
pub struct Files(Arc<Shared>);

struct Shared {
    known: Known,
    dry: bool,
    readers: Semaphore,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Inputs,
    /// A glob over the whole project leaves out what git ignores: build products are not an agent's edits.
    Edits,
}

impl Files {
    pub fn of(request: &Request) -> Self {
        let (known, readers) = (Known::kept_in(request.folder.digests()), Semaphore::new(READERS));
        Self(Arc::new(Shared { known, dry: request.dry, readers }))
    }

    /// Keeps the digests for the next start.
    pub fn remember(&self) {
        if !self.0.dry {
            self.0.known.save();
        }
    }

    pub async fn outputs(&self, root: &Path, node: &Node, front: bool) -> Result<Vec<Option<File>>> {
        let mut files = Vec::with_capacity(node.outputs.len());
        for output in &node.outputs {
            files.push(self.output(root.join(&output.path), front).await?);
        }
        Ok(files)
    }

    pub async fn output(&self, path: PathBuf, front: bool) -> Result<Option<File>> {
        let Some((source, found)) = present(open(&path)).with_context(|| unreadable(&path))? else { return Ok(None) };
        match found {
            found if is_small(&found) => file(source, &found, front).with_context(|| unreadable(&path)).map(Some),
            found if found.is_file() => self.aside(move |files| files.known_file(&path, &found, front)).await,
            found if found.is_dir() => self.aside(move |files| files.folder(&path, &found)).await.map(Some),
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
        Ok(self.known_file(path, &found, false)?.map(|file| file.digest))
    }

    /// The same as `file`, but a file that is known by its stamp is read no further than its front matter.
    fn known_file(&self, path: &Path, found: &Metadata, wants_front: bool) -> Result<Option<File>> {
        let stamp = stamp(found);
        let read = |at_most: u64| {
            let read = fs::File::open(path).and_then(|source| file(source.take(at_most), found, wants_front));
            present(read).with_context(|| unreadable(path))
        };
        let Some(Content { digest, lines }) = self.0.known.get(stamp) else {
            let (settled, file) = (age(found) > SETTLED, read(found.len())?);
            if let Some(File { digest, lines, .. }) = file.as_ref().filter(|_| settled) {
                self.0.known.insert(stamp, Content { digest: *digest, lines: *lines });
            }
            return Ok(file);
        };
        let front = if wants_front { read(PIECE)?.and_then(|head| head.front) } else { None };
        Ok(Some(File { digest, stamp, is_empty: found.len() == 0, lines, front, foreign: false }))
    }

    /// An output that is a folder counts as all that is in it.
    fn folder(&self, path: &Path, found: &Metadata) -> Result<File> {
        let listing = self.walk(path, &["**".to_owned()], Purpose::Inputs)?;
        let (digest, is_empty) = (reading::digest(&listing), listing.is_empty());
        Ok(File { digest, stamp: stamp(found), is_empty, lines: listing.len() as u64, front: None, foreign: false })
    }
}

/// The file at a path, if there is one and it takes no time to read.
pub(super) fn small(path: &Path, front: bool) -> Option<File> {
    let (source, found) = open(path).ok().filter(|(_, found)| is_small(found))?;
    file(source, &found, front).ok()
}

fn is_small(found: &Metadata) -> bool {
    found.is_file() && found.len() <= SMALL
}

/// Without waiting, in case it is a named pipe. What is added to it from here on is not read.
fn open(path: &Path) -> io::Result<(io::Take<fs::File>, Metadata)> {
    let source = fs::File::options().read(true).custom_flags(nix::libc::O_NONBLOCK).open(path)?;
    let found = source.metadata()?;
    Ok((source.take(found.len()), found))
}

/// One pass gives the digest, the line count and the front matter, in memory that does not grow with the file.
fn file(mut source: impl Read, found: &Metadata, wants_front: bool) -> io::Result<File> {
    let (mut piece, mut hasher) = (Vec::with_capacity(PIECE.min(found.len() + 1) as usize), blake3::Hasher::new());
    let (mut front, mut lines) = (None, 0);
    loop {
        piece.clear();
        let length = source.by_ref().take(PIECE).read_to_end(&mut piece)?;
        hasher.update(&piece);
        lines += piece.iter().filter(|byte| **byte == b'\n').count() as u64;
        if wants_front && front.is_none() {
            front = Some(front_matter::parse(&piece).map(Arc::new));
        }
        if (length as u64) < PIECE {
            let (digest, is_empty) = (hasher.finalize().into(), hasher.count() == 0);
            return Ok(File { digest, stamp: stamp(found), is_empty, lines, front, foreign: false });
        }
    }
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
