//! Codex: one `codex exec` for each attempt. Its own sandbox, not a list of commands, keeps it in the project.

mod turn;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use async_trait::async_trait;
use serde_json::json;
use sluice_core::agent::Ending;
use sluice_core::agent::permission::Permissions;
use sluice_core::diagnostic::{Diagnostic, Report};
use sluice_core::document::Document;

use self::turn::Turn;
use super::conversation::{Conversation, Heard};
use super::examine::{one_of, unknown_price};
use super::{Call, Health, Launcher, LogIn, Runtime};
use crate::attempt::Monitor;
use crate::home::read_source;
use crate::process::Streams;

/// Usage reaches the session's file some time after the last line that Codex prints.
const ROLLOUT_SPACING: Duration = Duration::from_secs(2);
/// With these off, and web search, the model has no tool of Codex's own that runs a command or reads a file.
const TOOL_FEATURES: [&str; 10] = [
    "apps",
    "browser_use",
    "computer_use",
    "goals",
    "image_generation",
    "multi_agent",
    "shell_tool",
    "sleep_tool",
    "unified_exec",
    "view_image",
];

pub struct Codex(pub Launcher);

#[async_trait]
impl Runtime for Codex {
    async fn run(&self, call: &mut Call<'_>, monitor: &Monitor<'_>) -> Result<(), Ending> {
        let arguments = self.arguments(call).map_err(|problem| Ending::Failed(problem.message))?;
        let mut codex = Conversation::new(self.0.start(call, arguments, Streams::Messages).await?, monitor);
        codex.program.send(call.prompt);
        codex.program.end_input();
        let mut turn = Turn::new(call, monitor, self.home().join("sessions"));
        loop {
            match tokio::time::timeout(ROLLOUT_SPACING, codex.next()).await {
                Err(_) => turn.read_rollout(),
                Ok(Heard::Message(event)) => turn.hear(&event),
                Ok(Heard::Halt) => codex.program.child().terminate(),
                Ok(Heard::Exit(cut_short)) => {
                    turn.read_rollout();
                    return turn.result.unwrap_or(Err(cut_short));
                }
            }
        }
    }

    async fn check(&self, call: &Call<'_>, _: &Monitor<'_>, needs_price: bool) -> Result<(), Diagnostic> {
        self.instructions(call)?;
        if needs_price { Err(unknown_price(call)) } else { Ok(()) }
    }

    async fn examine(&self, call: &Call<'_>, _: &Monitor<'_>) -> Result<Health, Ending> {
        let version = self.0.version(call).await?;
        let provider = toml_text(&self.home().join("config.toml"), "model_provider").unwrap_or_default();
        let log_in = match provider.filter(|provider| provider != "openai") {
            Some(provider) => LogIn::Unknown(format!("it uses the provider `{provider}`, which has its own key")),
            None if self.0.variable("CODEX_API_KEY").is_some() => LogIn::Present("CODEX_API_KEY is set".to_owned()),
            None if self.0.ask_itself(call, &["login", "status"]).await?.0 => LogIn::Present("logged in".to_owned()),
            None => LogIn::Missing("run `codex login`".to_owned()),
        };
        Ok(Health { version, log_in })
    }
}

impl Codex {
    fn home(&self) -> PathBuf {
        self.0.folder("CODEX_HOME", ".codex")
    }

    fn arguments(&self, call: &Call) -> Result<Vec<OsString>, Diagnostic> {
        let mut words =
            ["exec", "--json", "--skip-git-repo-check", "-capproval_policy=never"].map(str::to_owned).to_vec();
        // A sub-agent is a session of its own, whose usage would reach no budget.
        words.push("-cagents.enabled=false".to_owned());
        match call.permissions {
            Permissions::None => {
                words.extend(["--sandbox=read-only", "--ephemeral", "-cweb_search=disabled"].map(str::to_owned));
                words.extend(TOOL_FEATURES.map(|feature| format!("-cfeatures.{feature}=false")));
            }
            Permissions::Project { .. } => words.push("--sandbox=workspace-write".to_owned()),
            Permissions::Bypass => words.push("--sandbox=danger-full-access".to_owned()),
        }
        words.extend(call.model.map(|model| format!("--model={model}")));
        // A JSON string is a TOML string too.
        words.extend(self.instructions(call)?.map(|text| format!("-cdeveloper_instructions={}", json!(text))));
        let folder = call.also_writable.into_iter().flat_map(|folder| ["--add-dir".into(), folder.into()]);
        let resume = call.session.into_iter().flat_map(|session| ["resume".into(), session.into()]);
        Ok(words.into_iter().map(OsString::from).chain(folder).chain(resume).chain(["-".into()]).collect())
    }

    /// `codex exec` cannot be started as one of Codex's custom agents, so it is given that agent's instructions.
    fn instructions(&self, call: &Call) -> Result<Option<String>, Diagnostic> {
        let Some(persona) = call.persona else { return Ok(None) };
        let folders = [call.job.directory.join(".codex/agents"), self.home().join("agents")];
        let files: Vec<PathBuf> = folders.iter().flat_map(|folder| newest_first(folder)).collect();
        let personas =
            || files.iter().filter_map(|file| Some((file.file_name()?.to_str()?.strip_suffix(".toml")?, file)));
        one_of("persona", persona, personas().map(|(name, _)| name)).map_err(|problem| match problem.help {
            Some(_) => problem,
            None => problem.help(format!("write its `developer_instructions` in .codex/agents/{persona}.toml")),
        })?;
        let Some((_, file)) = personas().find(|(name, _)| *name == persona) else { return Ok(None) };
        let lacking = || Diagnostic::new(format!("{} has no `developer_instructions`", file.display()));
        toml_text(file, "developer_instructions")?.ok_or_else(lacking).map(Some)
    }
}

fn toml_text(file: &Path, key: &'static str) -> Result<Option<String>, Diagnostic> {
    let report = Report::default();
    Ok(read_source(file)?.and_then(|source| Document::parse(&source, &report).root().get(key)?.string()))
}

/// A folder's entries, by name, from last to first.
fn newest_first(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let mut entries: Vec<PathBuf> = fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path()).collect();
    entries.sort();
    entries.into_iter().rev()
}
