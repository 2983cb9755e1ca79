//! The files that set a project up: a starter pipeline, and what lets a chat start runs. None replaces another.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::bundled;
use crate::catalog::{FILE, IN_PROJECT};

pub const STARTER: &str = "starter";

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Chat {
    Opencode,
    Claude,
}

pub struct NewFile {
    /// From the project directory.
    pub path: String,
    pub purpose: String,
    pub content: String,
    /// It is a setting. If the file exists, the person has to add the content to it.
    pub is_setting: bool,
}

impl NewFile {
    fn new(path: impl Into<String>, purpose: impl Into<String>, content: String) -> Self {
        Self { path: path.into(), purpose: purpose.into(), content, is_setting: false }
    }

    pub fn exists(&self, project: &Path) -> bool {
        project.join(&self.path).symlink_metadata().is_ok()
    }

    /// Whether its file is there, but with no entry for sluice.
    pub fn needs_merging(&self, project: &Path) -> bool {
        self.is_setting && fs::read_to_string(project.join(&self.path)).is_ok_and(|text| !text.contains("\"sluice\""))
    }

    pub fn create(&self, project: &Path) -> Result<()> {
        let file = project.join(&self.path);
        let folder = fs::create_dir_all(file.parent().unwrap_or(project));
        let written = folder.and_then(|()| File::create_new(&file)?.write_all(self.content.as_bytes()));
        written.with_context(|| format!("cannot write {}", file.display()))
    }
}

pub fn starter() -> Vec<NewFile> {
    vec![
        NewFile::new(format!("{IN_PROJECT}/{STARTER}/{FILE}"), "a pipeline to start from", text(FILE)),
        NewFile::new(
            ".sluice/pipeline.schema.json",
            "lets an editor check it",
            pretty(&sluice_core::pipeline::schema()),
        ),
    ]
}

pub fn for_chat(chat: Chat) -> Vec<NewFile> {
    let (path, entry) = match chat {
        // OpenCode merges this file with the project's own opencode.json, which can so stay as it is.
        Chat::Opencode => (
            ".opencode/opencode.json",
            json!({
                "$schema": "https://opencode.ai/config.json",
                "mcp": { "sluice": { "type": "local", "command": ["sluice", "mcp"] } },
            }),
        ),
        Chat::Claude => (".mcp.json", json!({ "mcpServers": { "sluice": { "command": "sluice", "args": ["mcp"] } } })),
    };
    let command = |name: &str| {
        let file = format!("commands/sluice.{name}.md");
        NewFile::new(format!(".{chat}/{file}"), format!("the command /sluice.{name}"), text(&file))
    };
    let setting = NewFile { is_setting: true, ..NewFile::new(path, "the MCP entry", pretty(&entry)) };
    std::iter::once(setting).chain(["spec", "plan", "clarify"].map(command)).collect()
}

fn text(file: &str) -> String {
    bundled::read(&format!("init/{file}")).map(|source| source.text.clone()).unwrap_or_default()
}

fn pretty(json: &Value) -> String {
    format!("{json:#}\n")
}
