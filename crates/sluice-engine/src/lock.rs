//! A lock that every sluice process respects, and that a crash releases. It is not re-entrant.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub struct Lock(File);

impl Lock {
    /// Waits for it. The file is the lock's own: nothing may replace or delete it.
    pub async fn take(path: PathBuf) -> Result<Self> {
        if let Some(lock) = Self::try_take(&path)? {
            return Ok(lock);
        }
        Self::wait(path, File::lock).await
    }

    /// Waits only for one that was taken, not for others that share it.
    pub async fn share(path: PathBuf) -> Result<Self> {
        Self::wait(path, File::lock_shared).await
    }

    async fn wait(path: PathBuf, lock: fn(&File) -> std::io::Result<()>) -> Result<Self> {
        let wait = move || open(&path).and_then(|file| lock(&file).map(|()| Self(file))).with_context(|| failed(&path));
        tokio::task::spawn_blocking(wait).await?
    }

    /// `None` if it is held.
    pub fn try_take(path: &Path) -> Result<Option<Self>> {
        let file = open(path).with_context(|| failed(path))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).with_context(|| failed(path)),
        }
    }

    /// The same for a folder of a project. That may be on a file system with no locks, where this keeps nobody out.
    pub fn try_take_folder(path: &Path) -> std::io::Result<Option<Self>> {
        let folder = File::open(path)?;
        Ok((!matches!(folder.try_lock(), Err(TryLockError::WouldBlock))).then(|| Self(folder)))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing alone would leave it held by a child that is between fork and exec.
        let _ = self.0.unlock();
    }
}

fn open(path: &Path) -> std::io::Result<File> {
    File::options().append(true).create(true).open(path)
}

fn failed(path: &Path) -> String {
    format!("cannot lock {}", path.display())
}
