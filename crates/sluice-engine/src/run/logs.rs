//! Reads a node's transcripts, and follows them as they grow.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::time::Duration;

use anyhow::{Context, Result};
use sluice_core::pipeline::record::{Record, Status};

use super::files::present;
use super::view::{self, RunView};
use super::watch::Watch;
use crate::process::ProcessId;
use crate::store::{Store, runs, sessions};

pub struct Logs {
    run: RunView,
    node: String,
    /// The attempt that is being read, and how far.
    number: u32,
    offset: u64,
}

impl Logs {
    /// From the first attempt at the node's latest piece of work.
    pub fn of(run: &RunView, node: &str, record: &Record) -> Self {
        let number = record.dispatches.saturating_sub(record.resume_count).max(1);
        Self { run: run.clone(), node: node.to_owned(), number, offset: 0 }
    }

    /// What the attempts up to this one printed since the last call.
    pub fn read(&mut self, latest: u32) -> Result<String> {
        let mut text = self.read_on()?;
        while self.number < latest {
            (self.number, self.offset) = (self.number + 1, 0);
            text += &format!("[sluice] attempt {}\n", self.number);
            text += &self.read_on()?;
        }
        Ok(text)
    }

    fn read_on(&mut self) -> Result<String> {
        let path = self.run.folder.transcript(&self.node, self.number);
        let mut read = || {
            let (mut file, mut bytes) = (File::open(&path)?, Vec::new());
            // A transcript that passed its cap has been cut down to its end.
            let start = if file.metadata()?.len() < self.offset { 0 } else { self.offset };
            file.seek(SeekFrom::Start(start))?;
            self.offset = start + file.read_to_end(&mut bytes)? as u64;
            Ok(String::from_utf8_lossy(&bytes).into_owned())
        };
        Ok(present(read()).with_context(|| format!("cannot read {}", path.display()))?.unwrap_or_default())
    }

    /// Hands over what is printed until the node has no more to do, or its run ends.
    pub async fn follow(mut self, store: &mut Store, mut show: impl FnMut(&str) -> Result<()>) -> Result<()> {
        let (mut bell, mut watch) = (store.bell().listen()?, Watch::new(Vec::new(), Duration::ZERO)?);
        watch.add(&self.run.folder.attempts(), false)?;
        let mut followed = 0;
        loop {
            let live = view::get(store.read(), self.run.id)?.is_some_and(|run| run.live);
            let record = runs::record(store.read(), self.run.id, &self.node)?.unwrap_or_default();
            show(&self.read(record.dispatches)?)?;
            if !live || matches!(record.status, Status::Success | Status::Failed) {
                return Ok(());
            }
            if std::mem::replace(&mut followed, record.dispatches) != record.dispatches {
                store.write(|db| sessions::follow(db, self.run.id, &self.node, &ProcessId::current()))?;
            }
            tokio::select! {
                () = watch.changed() => {}
                () = view::news(&mut bell) => {}
            }
        }
    }
}
