//! A run's own folder: the manifest, and each attempt's prompt, transcript and copies of what it might overwrite.

use std::fs::{self, File};
use std::io::{self, BufWriter, IntoInnerError, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use sluice_core::digest::Digest;

use crate::home::create_private;
use crate::lock::Lock;

/// The manifest and the reports may be committed, since with the artifacts they restore the run in another clone.
const IGNORED: &str = "*\n!run-manifest.json\n!reports\n!reports/**\n";

#[derive(Debug, Clone)]
pub struct Folder(pub PathBuf);

impl Folder {
    /// Where a project keeps its runs.
    pub fn all_in(project: &Path) -> PathBuf {
        project.join(".sluice/runs")
    }

    pub fn of(project: &Path, run: &str) -> Self {
        Self(Self::all_in(project).join(run))
    }

    pub fn manifest(&self) -> PathBuf {
        self.0.join("run-manifest.json")
    }

    pub fn prompt(&self, node: &str, number: u32) -> PathBuf {
        self.attempt(node, number, "prompt.md")
    }

    pub fn transcript(&self, node: &str, number: u32) -> PathBuf {
        self.attempt(node, number, "log")
    }

    /// Holds outputs, by their paths, as they were before an attempt.
    pub fn before(&self, node: &str, number: u32) -> PathBuf {
        self.attempt(node, number, "before")
    }

    fn attempt(&self, node: &str, number: u32, ending: &str) -> PathBuf {
        self.attempts().join(format!("{node}.{number}.{ending}"))
    }

    pub fn attempts(&self) -> PathBuf {
        self.0.join("attempts")
    }

    /// The files that only tell what its attempts did.
    pub fn prompts_and_transcripts(&self) -> Vec<PathBuf> {
        let files = fs::read_dir(self.attempts()).into_iter().flatten().flatten().map(|entry| entry.path());
        files.filter(|file| [".prompt.md", ".log"].iter().any(|end| file.to_string_lossy().ends_with(end))).collect()
    }

    pub(super) fn editing(&self) -> PathBuf {
        self.0.join("editing")
    }

    pub(super) fn digests(&self) -> PathBuf {
        self.0.join("digests")
    }

    pub(super) fn listings(&self) -> PathBuf {
        self.0.join("listings")
    }

    pub(super) fn listing(&self, digest: Digest) -> PathBuf {
        self.listings().join(digest.to_string())
    }

    /// Creates it, and keeps other runs out for as long as the lock is held. `None` if one is in it.
    pub(super) fn occupy(&self, committable: bool) -> Result<Option<Lock>> {
        let occupy = || -> Result<_> {
            fs::create_dir_all(&self.0)?;
            let Some(lock) = Lock::try_take_folder(&self.0)? else { return Ok(None) };
            let ignore = self.0.join(".gitignore");
            if !ignore.exists() {
                fs::write(ignore, if committable { IGNORED } else { "*\n" })?;
            }
            create_private(&self.attempts())?;
            Ok(Some(lock))
        };
        occupy().with_context(|| format!("cannot write in {}", self.0.display()))
    }
}

/// Writes a file whole or not at all.
pub(crate) fn replace(path: &Path, content: &[u8]) -> Result<()> {
    replace_with(path, |file| file.write_all(content))
}

/// The same for content that is not worth holding in memory.
pub(super) fn replace_with(path: &Path, write: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>) -> Result<()> {
    let replace = || -> Result<()> {
        let folder = path.parent().unwrap_or(path);
        fs::create_dir_all(folder)?;
        let file = tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o666)).tempfile_in(folder)?;
        let mut writer = BufWriter::with_capacity(64 << 10, file.as_file());
        write(&mut writer)?;
        writer.into_inner().map_err(IntoInnerError::into_error)?;
        Ok(file.persist(path).map(drop)?)
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}

/// For files that only explain or refine, and which the run can do without.
pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}
