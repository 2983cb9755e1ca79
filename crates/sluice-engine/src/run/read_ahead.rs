//! At the start of a large run, a second thread reads the outputs of finished nodes. It works back from the last
//! node while the loop comes from the first, so a run with little to do takes about half as long to find that out.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use sluice_core::pipeline::reading::{File, Look};

use super::{Machine, files};

/// Fewer nodes are read sooner than a thread starts.
const WORTH_A_THREAD: usize = 50;

/// By node; `None` for one that the loop has come to.
type Readings = HashMap<String, Option<Vec<Option<File>>>>;

/// The thread ends when the readings are dropped.
pub(super) struct ReadAhead(Mutex<Option<Arc<Mutex<Readings>>>>);

impl ReadAhead {
    pub fn start(root: &Path, machine: &Machine) -> Self {
        let finished = machine.shown().filter(|id| !machine.record(*id).outputs.is_empty());
        let looks: Vec<Look> = finished.map(|id| machine.look(id)).collect();
        let readings = (looks.len() >= WORTH_A_THREAD).then(|| {
            let readings = Arc::new(Mutex::new(Readings::with_capacity(looks.len())));
            let (root, shared) = (root.to_owned(), Arc::downgrade(&readings));
            tokio::task::spawn_blocking(move || read_all(root, looks, shared));
            readings
        });
        Self(readings.into())
    }

    /// A node's outputs, if they have been read and the run has had no news since it began.
    pub fn take(&self, look: &Look) -> Option<Vec<Option<File>>> {
        let mut readings = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        readings.take_if(|_| look.news > 0);
        readings.as_ref()?.lock().ok()?.insert(look.node.id.clone(), None)?
    }
}

fn read_all(root: PathBuf, looks: Vec<Look>, readings: Weak<Mutex<Readings>>) -> Option<()> {
    for Look { node, front, .. } in looks.iter().rev() {
        if readings.upgrade()?.lock().ok()?.contains_key(&node.id) {
            continue;
        }
        // What is large, missing or unreadable is left to the loop.
        let small = node.outputs.iter().map(|output| files::small(&root.join(&output.path), *front).map(Some));
        let outputs = small.collect();
        readings.upgrade()?.lock().ok()?.entry(node.id.clone()).or_insert(outputs);
    }
    Some(())
}
