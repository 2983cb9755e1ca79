//! Tells every other sluice process that the store changed, so that none of them has to poll it.
//!
//! A listener is a named pipe in one folder. Unlike a file watch it costs microseconds to set up and tear down, and a
//! ringer can tell that its owner has died.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use rustix::fs::OFlags;
use rustix::io::Errno;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;

use crate::home::{Home, create_private};

#[derive(Debug, Clone)]
pub struct Bell {
    folder: PathBuf,
}

impl Bell {
    pub fn of(home: &Home) -> Self {
        Self { folder: home.state().join("listeners") }
    }

    /// Wakes every listener. A full pipe means that its owner has yet to hear an earlier ring, which is as good.
    pub fn ring(&self) {
        let pipes = fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|entry| entry.path());
        for path in pipes.filter(|path| path.extension().is_none()) {
            match OpenOptions::new().write(true).custom_flags(OFlags::NONBLOCK.bits() as i32).open(&path) {
                Ok(mut pipe) => drop(pipe.write(&[0])),
                Err(error) if Errno::from_io_error(&error) == Some(Errno::NXIO) => drop(fs::remove_file(path)),
                Err(_) => {}
            }
        }
    }

    /// Listen first and read the store second, or a change between the two is missed.
    pub fn listen(&self) -> Result<Listener> {
        create_private(&self.folder)?;
        let path = self.folder.join(uuid::Uuid::new_v4().simple().to_string());
        // The extension keeps ringers away until both ends are open. With no reader they would take it for a dead
        // process's, and with no writer of our own their leaving would mark it as ended for good.
        let unopened = path.with_extension("new");
        let open = || -> Result<_> {
            nix::unistd::mkfifo(&unopened, nix::sys::stat::Mode::S_IRWXU)?;
            let receiver = pipe::OpenOptions::new().open_receiver(&unopened)?;
            let sender = pipe::OpenOptions::new().open_sender(&unopened)?;
            fs::rename(&unopened, &path)?;
            Ok((receiver, sender))
        };
        let (receiver, _keeps_open) = open().with_context(|| format!("cannot listen in {}", self.folder.display()))?;
        Ok(Listener { path, receiver, _keeps_open })
    }
}

pub struct Listener {
    path: PathBuf,
    receiver: pipe::Receiver,
    /// A pipe with no writer reads as ended, at once and for ever.
    _keeps_open: pipe::Sender,
}

impl Listener {
    /// Returns once the bell has rung since the last call. It is safe to cancel.
    pub async fn rung(&mut self) {
        if self.receiver.read(&mut [0; 4096]).await.is_err() {
            std::future::pending().await
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;

    #[test]
    fn a_pipe_that_is_still_being_set_up_is_left_alone() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("listener.new");
        nix::unistd::mkfifo(&path, nix::sys::stat::Mode::S_IRWXU).unwrap();
        let mut pipe = OpenOptions::new().read(true).custom_flags(OFlags::NONBLOCK.bits() as i32).open(path).unwrap();
        Bell { folder: folder.path().to_owned() }.ring();
        assert_eq!(pipe.read(&mut [0]).unwrap(), 0);
    }
}
