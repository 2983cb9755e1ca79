//! The commands of a node's sessions. They are the daemon's children, so the plugin gives them the node's variables.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use sluice_core::agent::Ending;

use crate::attempt::Job;
use crate::process::Marker;

pub struct Shells {
    marker: Marker,
    /// The node's variables and the marker, as a JSON object.
    variables: String,
    /// The files from which the plugin reads them.
    files: HashSet<PathBuf>,
}

impl Shells {
    pub fn new(job: &Job) -> Self {
        let marker = Marker::new(&job.marker);
        let variables = job.env.iter().map(|(name, value)| (&**name, &**value)).chain([marker.variable()]);
        Self { variables: variables.collect::<Value>().to_string(), marker, files: HashSet::new() }
    }

    /// Leaves the variables for one session in the plugin's folder.
    pub fn provide(&mut self, folder: &Path, session: &str) -> Result<(), Ending> {
        let file = folder.join(format!("{session}.json"));
        if !self.files.contains(&file) {
            let unwritten = |error| Ending::Failed(format!("cannot write {}: {error}", file.display()));
            fs::write(&file, &self.variables).map_err(unwritten)?;
            self.files.insert(file);
        }
        Ok(())
    }

    pub fn stop(&self) {
        self.marker.stop();
    }
}

impl Drop for Shells {
    fn drop(&mut self) {
        for file in &self.files {
            let _ = fs::remove_file(file);
        }
    }
}
