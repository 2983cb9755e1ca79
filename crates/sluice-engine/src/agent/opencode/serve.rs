//! Starts an `opencode serve` of sluice's own: on loopback, with a new password, and unable to outlive sluice.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use reqwest::Url;
use secrecy::SecretString;
use serde_json::{Value, json};
use sluice_core::agent::excerpt;
use tempfile::TempDir;

use super::api::USER;
use crate::agent::Launcher;
use crate::lock::Lock;
use crate::process::{Marker, Piece, Program, Streams, describe_exit};
use crate::{home, secrets};

/// Runs the daemon beside a shell that waits on a pipe from sluice. However sluice ends, even by SIGKILL, the pipe
/// closes, and the shell kills the group: a daemon left behind would go on spending with nobody counting.
const LIFELINE: &str =
    r#"exec 3<&0; (read -r _ <&3; rm -rf "$0"; kill -KILL 0) >/dev/null 2>&1 & exec "$@" </dev/null 3<&-"#;
const CONFIG_VARIABLE: &str = "OPENCODE_CONFIG_CONTENT";
const SLOWEST_START: Duration = Duration::from_secs(120);

pub struct Served {
    pub program: Program,
    pub url: String,
    pub password: SecretString,
    /// Holds the plugin, and the files that it reads.
    pub folder: TempDir,
}

pub async fn start(launcher: &Launcher, directory: &Path, state: &Path) -> Result<Served> {
    home::create_private(state)?;
    let folder = tempfile::tempdir_in(state)?;
    let plugin = folder.path().join("sluice.js");
    fs::write(&plugin, include_str!("plugin.js"))?;
    let password = uuid::Uuid::new_v4().simple().to_string();
    secrets::remember(&password);

    let opencode = launcher.command(directory).map_err(|why| anyhow!(why))?;
    let mut command = Command::new("/bin/sh");
    command.args(["-c", LIFELINE]).arg(folder.path()).arg(opencode.get_program()).args(opencode.get_args());
    command.args(["serve", "--hostname", "127.0.0.1", "--port", "0"]);
    // It serves every project, and must not lose its folder when the first of them is a worktree that gets removed.
    command.current_dir(state).envs(&launcher.config.env).env(CONFIG_VARIABLE, with_plugin(launcher, &plugin)?);
    command.env("OPENCODE_SERVER_USERNAME", USER).env("OPENCODE_SERVER_PASSWORD", &password);
    // Two that start at once can both set out to create or upgrade OpenCode's database, and then one exits.
    let _one_at_a_time = Lock::take(state.with_extension("lock")).await?;
    let mut program = Program::start(command, Marker::new("opencode"), Streams::Text).await?;
    let url =
        tokio::time::timeout(SLOWEST_START, address(&mut program)).await.context("it never began to listen")??;
    Ok(Served { program, url, password: password.into(), folder })
}

/// Whatever configuration the user gives in the same variable, with the plugin added.
fn with_plugin(launcher: &Launcher, plugin: &Path) -> Result<String> {
    let given = launcher.variable(CONFIG_VARIABLE).unwrap_or_else(|| "{}".into());
    let mut config: serde_json::Map<String, Value> = serde_json::from_slice(given.as_encoded_bytes())
        .with_context(|| format!("{CONFIG_VARIABLE} is not a plain JSON object"))?;
    let mut plugins = config.get("plugin").and_then(Value::as_array).cloned().unwrap_or_default();
    plugins.extend(Url::from_file_path(plugin).map(|url| json!(url.as_str())));
    config.insert("plugin".to_owned(), plugins.into());
    Ok(Value::from(config).to_string())
}

async fn address(program: &mut Program) -> Result<String> {
    let mut printed = String::new();
    loop {
        match program.next().await {
            Piece::Output(lines) | Piece::Log(lines) => {
                let mut after = lines.split("listening on ").skip(1);
                if let Some(url) = after.find_map(|rest| rest.split_whitespace().next()) {
                    return Ok(url.to_owned());
                }
                let words = [&printed, &lines].map(|text| text.split_whitespace().collect::<Vec<_>>().join(" "));
                printed = excerpt(&words.join(" "));
            }
            Piece::Exit(status) => bail!("it {}: {printed}", describe_exit(&status).as_deref().unwrap_or("exited")),
        }
    }
}
