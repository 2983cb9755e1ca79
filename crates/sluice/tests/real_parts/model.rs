//! The scripted model on loopback. Marker lines in a prompt say what it does; `scripts/scripted_model.py` lists them.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::Value;

use crate::tools::{in_repository, on_path};

pub struct Model {
    process: Child,
    log: PathBuf,
    /// While this file exists, every call fails with the status in it, such as `429 2` or `quota`.
    pub outage: PathBuf,
    /// Marker lines for prompts that have none.
    pub script: PathBuf,
    pub url: String,
}

impl Model {
    pub fn start(folder: &Path) -> Self {
        let [log, outage, script] = ["model.jsonl", "outage", "script"].map(|name| folder.join(name));
        let mut command = Command::new(on_path("python3"));
        command.arg(in_repository("scripts/scripted_model.py")).arg("--log").arg(&log);
        command.arg("--outage").arg(&outage).arg("--script").arg(&script);
        let mut process = command.stdout(Stdio::piped()).spawn().unwrap();
        let port = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { process, log, outage, script, url: format!("http://127.0.0.1:{port}") }
    }

    /// The calls that it has had, each with its `model`, whole `conversation`, `prompts`, `tools` and `step`.
    pub fn calls(&self) -> Vec<Value> {
        let log = std::fs::read_to_string(&self.log).unwrap_or_default();
        let requests = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        requests.filter(|request| request["step"] != "refused").collect()
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
