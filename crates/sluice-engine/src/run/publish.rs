//! What a run tells the outside: the bell, the manifest and the summary, while it goes and when it ends.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fs;
use std::time::{Duration, Instant};

use anyhow::Result;
use indexmap::IndexMap;
use jiff::Timestamp;
use sluice_core::budget::Limits;
use sluice_core::digest::Digest;
use sluice_core::pipeline::definition::Isolation;
use sluice_core::pipeline::reading::Listing;
use sluice_core::pipeline::record::Status;

use super::books::Books;
use super::manifest::{self, Budget, Manifest};
use super::site::Site;
use super::summary::{Sample, Summary};
use super::{Run, RunStatus, folder};
use crate::home::read_source;
use crate::store::runs;

const MANIFEST_SPACING: Duration = Duration::from_secs(1);
/// A huge manifest is written less often, so that it takes at most one part in this many of the time.
const MANIFEST_SHARE: u32 = 50;

pub(super) struct Published {
    /// What the manifest on disk says.
    in_manifest: Option<(RunStatus, Limits)>,
    in_store: RunStatus,
    next_manifest: Instant,
    remembered: bool,
}

impl Published {
    pub fn new(last: Option<&Summary>) -> Self {
        let (in_manifest, next_manifest) =
            (last.map(|last| (last.status, last.limits)), Instant::now() + MANIFEST_SPACING);
        Self { in_manifest, in_store: RunStatus::Running, next_manifest, remembered: false }
    }
}

impl Run {
    pub(super) fn needs_pulse(&self, status: RunStatus) -> bool {
        self.books
            .as_ref()
            .is_some_and(|books| !books.rung || !self.manifest_says(status) || self.published.in_store != status)
    }

    fn manifest_says(&self, status: RunStatus) -> bool {
        self.manifest_is_current && self.published.in_manifest == Some((status, self.request.limits))
    }

    pub(super) fn pulse(&mut self, status: RunStatus) -> Result<()> {
        let manifest_due = !self.manifest_says(status) && Instant::now() >= self.published.next_manifest;
        if manifest_due || self.published.in_store != status {
            self.published.in_store = status;
            let summary = self.summary(status);
            if let Some(Books { store, run, rung, .. }) = &mut self.books {
                *rung = false;
                store.write_quietly(|db| runs::set_summary(db, run.id, &summary))?;
            }
        }
        if let Some(books) = self.books.as_mut().filter(|books| !books.rung) {
            books.commit_all(&self.machine, Timestamp::now())?;
            books.rung = true;
            books.store.bell().ring();
        }
        if manifest_due { self.write_manifest(status) } else { Ok(()) }
    }

    pub(super) fn write_manifest(&mut self, status: RunStatus) -> Result<()> {
        let began = Instant::now();
        let written = self.manifest(status).write(&self.request.folder);
        self.published.next_manifest = Instant::now() + MANIFEST_SPACING.max(began.elapsed() * MANIFEST_SHARE);
        (self.published.in_manifest, self.manifest_is_current) = (Some((status, self.request.limits)), written.is_ok());
        written
    }

    fn manifest(&self, status: RunStatus) -> Manifest<'_> {
        let (machine, budget) = (&self.machine, Budget::new(self.machine.spending(), self.request.limits));
        let mut manifest = Manifest::new(self.name(), status, &self.identity, &self.writer, budget);
        let shown = machine.shown().map(|id| (Cow::from(&machine.node(id).id), Cow::Borrowed(machine.record(id))));
        manifest.node_states = shown.collect();
        manifest.retired = machine.retired().map(|(id, record)| (id.into(), Cow::Borrowed(record))).collect();
        manifest.retired.sort_unstable_keys();
        manifest
    }

    /// What `--json` prints.
    pub fn document(&self) -> Manifest<'_> {
        let dispatched = self.dispatched.keys().map(|id| self.machine.node(*id).id.as_str()).collect();
        let would_run = self.request.dry.then(|| self.would_run());
        Manifest { dispatched: Some(dispatched), would_run, ..self.manifest(self.machine.status()) }
    }

    /// After a dry run, the nodes that would start and why. What follows them may be cut off by unchanged outputs.
    pub fn would_run(&self) -> IndexMap<&str, String> {
        let machine = &self.machine;
        let why = |id| match (machine.record(id).status, &machine.record(id).reason) {
            (Status::Pending, reason) => reason.clone().unwrap_or_default(),
            _ if machine.record(id).done.is_some() => "if what it depends on changes".to_owned(),
            _ => "after what it depends on".to_owned(),
        };
        machine.due_or_downstream().into_iter().map(|id| (machine.node(id).id.as_str(), why(id))).collect()
    }

    fn summary(&self, status: RunStatus) -> Summary {
        let machine = &self.machine;
        let changed = self.dispatched.iter().flat_map(|(id, before)| {
            machine.record(*id).outputs.iter().filter(|output| !before.contains(output)).map(|(path, _)| path.clone())
        });
        Summary {
            dispatched: self.dispatched.len(),
            millis: self.began.elapsed().as_millis() as u64,
            changed: changed.collect(),
            isolated: self.request.pipeline.isolation == Isolation::Worktree,
            remarks: self.remarks.iter().cloned().chain(machine.obstacles()).collect(),
            ..Summary::of(machine, status, self.request.limits)
        }
    }

    /// The nodes that ran here on inputs that someone has changed since.
    pub(super) async fn stale_already(&mut self, site: &dyn Site) -> Sample<String> {
        let (machine, mut stale) = (&self.machine, Vec::new());
        for id in self.dispatched.keys().filter(|id| !machine.node(**id).inputs.is_empty() && !machine.is_interrupted())
        {
            if machine.record(*id).status == Status::Success
                && let Ok(reading) = site.read(&machine.look(*id)).await
                && machine.inputs_moved(*id, reading.inputs)
            {
                stale.push(machine.node(*id).id.clone());
            }
        }
        stale.into_iter().collect()
    }

    pub(super) fn conclude(&mut self, stale: Sample<String>) -> Result<Summary> {
        let (status, now, spending) = (self.machine.status(), Timestamp::now(), self.machine.spending());
        self.machine.close_spending();
        self.manifest_is_current &= spending == self.machine.spending();
        if let Some(found) = self.request.found.as_ref().filter(|_| !self.dispatched.is_empty())
            && let Some(file) = &found.file
            && !read_source(file).is_ok_and(|now| now.is_some_and(|now| now.text == found.source.text))
        {
            self.remarks
                .push(format!("{} changed during the run, which kept the definition it loaded", found.source.path));
        }
        let mut summary = Summary { stale, ..self.summary(status) };
        // `sluice run` cannot continue a turn.
        if self.request.origin.unit.is_none() {
            summary.look_ahead(&self.machine, &self.request.pipeline.phases, &self.request.invocation);
        }
        if self.books.is_some() && !self.manifest_says(status) {
            self.write_manifest(status)?;
        }
        if let Some(books) = &mut self.books {
            books.commit_all(&self.machine, now)?;
            let (id, decided, stamp) = (books.run.id, books.decided(), manifest::stamp_in(&self.request.folder));
            books.store.write(|db| {
                Books::close_idle_gates(db, id, &self.machine, now)?;
                runs::set_summary(db, id, &summary)?;
                runs::note_heard(db, id, decided)?;
                runs::close(db, id, stamp, now)
            })?;
            self.forget_old_listings();
        }
        (self.books, self.lock) = (None, None);
        Ok(summary)
    }

    /// Keeps what some inputs were, to name the file that changes. Without it a reason is vaguer, and no less right.
    pub(super) fn remember(&mut self, digest: Digest, listing: &Listing) {
        let path = self.request.folder.listing(digest);
        if !self.request.dry && !path.exists() {
            self.published.remembered = true;
            let _ = serde_json::to_vec(listing).map(|text| folder::replace(&path, &text));
        }
    }

    fn forget_old_listings(&self) {
        if !self.published.remembered {
            return;
        }
        let machine = &self.machine;
        let records = machine.shown().map(|id| machine.record(id)).chain(machine.retired().map(|(_, record)| record));
        let bases =
            records.flat_map(|it| it.done.iter().map(|done| &done.basis).chain(it.due.iter().map(|due| &due.basis)));
        let kept: HashSet<_> = bases.filter_map(|basis| Some(self.request.folder.listing(basis.inputs?))).collect();
        for entry in fs::read_dir(self.request.folder.listings()).into_iter().flatten().flatten() {
            if !kept.contains(&entry.path()) {
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}
