//! Tells when `config.toml` or the profile has been edited.
//!
//! The files' own stamps decide. A watch only wakes the daemon to compare them, so a mount or a link that stays silent
//! is still noticed, at the next sweep.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use sluice_core::digest::Digest;
use tokio::sync::Notify;

use crate::home::Home;

/// An editor may save in several moves, with the file missing in between.
const SETTLING: Duration = Duration::from_millis(50);

pub struct ProfileWatch {
    home: Home,
    watcher: Option<RecommendedWatcher>,
    touched: Arc<Notify>,
    seen: Stamps,
    /// The stamp of the configuration that the agents were made from.
    config_in_use: Digest,
}

#[derive(PartialEq)]
struct Stamps {
    config: Digest,
    profile: Digest,
}

impl ProfileWatch {
    /// Start it before the first load, or an edit between the two is missed.
    pub fn start(home: &Home) -> Self {
        let touched = Arc::new(Notify::new());
        let wake = touched.clone();
        // Loading opens the files, which must not count as touching them.
        let watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
            if !event.is_ok_and(|event| event.kind.is_access()) {
                wake.notify_one();
            }
        });
        let seen = Stamps::of(home);
        let mut watch = Self { home: home.clone(), watcher: watcher.ok(), touched, config_in_use: seen.config, seen };
        watch.watch();
        watch
    }

    /// It is safe to cancel.
    pub async fn touched(&self) {
        self.touched.notified().await;
    }

    /// Whether anything was edited since the last call. It returns once the editing has paused.
    pub async fn changed(&mut self) -> bool {
        let mut changed = false;
        loop {
            let now = Stamps::of(&self.home);
            if now == self.seen {
                return changed;
            }
            (self.seen, changed) = (now, true);
            self.watch();
            tokio::time::sleep(SETTLING).await;
        }
    }

    /// Whether `config.toml` was edited since the last call.
    pub fn config_moved(&mut self) -> bool {
        std::mem::replace(&mut self.config_in_use, self.seen.config) != self.seen.config
    }

    /// Again after each change, since the profile's folder may only now exist.
    fn watch(&mut self) {
        let (Some(watcher), profile) = (&mut self.watcher, self.home.profile()) else { return };
        let _ = watcher.watch(profile.parent().unwrap_or(&profile), RecursiveMode::NonRecursive);
        let _ = watcher.watch(&profile, RecursiveMode::Recursive);
    }
}

impl Stamps {
    fn of(home: &Home) -> Self {
        Self { config: stamp(&home.config_file()), profile: stamp(&home.profile()) }
    }
}

/// Of a file, or of a folder and all in it but hidden files and pipelines, which each turn loads anew.
fn stamp(root: &Path) -> Digest {
    let pipelines = root.join("pipelines");
    let mut walk = ignore::WalkBuilder::new(root);
    walk.standard_filters(false).hidden(true).follow_links(true).sort_by_file_name(Ord::cmp);
    let files = walk.filter_entry(move |entry| entry.path() != pipelines).build().flatten();
    Digest::of_fields(files.filter_map(|entry| {
        let file = entry.metadata().ok()?;
        let written = file.is_file().then(|| (file.ino(), file.len(), file.ctime(), file.ctime_nsec()));
        Some(format!("{:?} {written:?}", entry.path()))
    }))
}
