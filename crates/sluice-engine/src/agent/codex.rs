//! Codex: one `codex exec` for each attempt. Its own sandbox, not a list of commands, keeps it in the project.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use async_trait::async_trait;
use jiff::ZonedDateTime;
use serde_json::{Value, json};
use sluice_core::agent::permission::Permissions;
use sluice_core::agent::{Ending, Tokens, refusal};
use sluice_core::diagnostic::{Diagnostic, Report};
use sluice_core::document::Document;

use super::conversation::{Conversation, Heard, Lenient};
use super::examine::{one_of, unknown_price};
use super::tail::Tail;
use super::{Call, Health, Launcher, LogIn, Runtime};
use crate::attempt::Monitor;
use crate::home::read_source;
use crate::process::Streams;

/// Usage reaches the session's file some time after the last line that Codex prints.
const METER_SPACING: Duration = Duration::from_secs(2);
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
        let mut meter = Meter::new(self.home().join("sessions"));
        let mut result = None;
        loop {
            let Ok(heard) = tokio::time::timeout(METER_SPACING, codex.next()).await else {
                meter.read_rollout(call, monitor);
                continue;
            };
            let event = match heard {
                Heard::Message(event) => event,
                Heard::Halt => {
                    codex.program.child().terminate();
                    continue;
                }
                Heard::Exit(cut_short) => {
                    meter.read_rollout(call, monitor);
                    return result.unwrap_or(Err(cut_short));
                }
            };
            match event["type"].text() {
                "thread.started" => {
                    monitor.session(event["thread_id"].text());
                    meter.thread = event["thread_id"].as_str().filter(|_| call.schema.is_none()).map(str::to_owned);
                }
                "item.started" | "item.updated" | "item.completed" => {
                    report_item(&event["item"], event["type"] == "item.completed", call, monitor);
                    meter.read_rollout(call, monitor);
                }
                "turn.completed" => {
                    meter.count(&event["usage"], call, monitor);
                    result = Some(Ok(()));
                }
                "turn.failed" => {
                    result = Some(Err(refusal::ending(event["error"]["message"].text(), None, &ZonedDateTime::now())));
                }
                // A notice that it tries again. That may mend an expired log-in, but a limit is for the run to wait out.
                "error" => match refusal::recognise(event["message"].text(), &ZonedDateTime::now()) {
                    Some(quota @ Ending::Quota { .. }) => monitor.end(quota),
                    _ => monitor.log(event["message"].text()),
                },
                _ => {}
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

fn report_item(item: &Value, is_complete: bool, call: &mut Call, monitor: &Monitor) {
    let (tool, input) = match item["type"].text() {
        "command_execution" => ("shell", item["command"].clone()),
        "mcp_tool_call" => (item["tool"].text(), item["arguments"].clone()),
        "web_search" => ("search", item["query"].clone()),
        // The item has no patch to tell one edit of a file from the next, so its id does.
        "file_change" => ("edit", json!({ "path": item["changes"][0]["path"], "id": item["id"] })),
        "agent_message" if is_complete => {
            call.answer.clear();
            call.extend_answer(item["text"].text());
            return monitor.output(item["text"].text());
        }
        "error" => return monitor.log(item["message"].text()),
        _ => return monitor.progress(),
    };
    call.forbid_tools_in_a_question(monitor);
    monitor.tool_started(item["id"].text(), tool, &input);
    if is_complete {
        monitor.tool_ended(item["id"].text(), item["aggregated_output"].text());
    }
}

/// Codex prints its usage only when a turn succeeds, but writes it to the session's file after each model call.
struct Meter {
    sessions: PathBuf,
    thread: Option<String>,
    rollout: Option<Tail>,
    highest: u64,
}

impl Meter {
    fn new(sessions: PathBuf) -> Self {
        Self { sessions, thread: None, rollout: None, highest: 0 }
    }

    fn read_rollout(&mut self, call: &Call, monitor: &Monitor) {
        if let (None, Some(thread)) = (&self.rollout, &self.thread) {
            // They are kept by year, month and day.
            let days = newest_first(&self.sessions).flat_map(|year| newest_first(&year)).flat_map(|m| newest_first(&m));
            let is_it = |file: &PathBuf| file.to_string_lossy().ends_with(&format!("{thread}.jsonl"));
            self.rollout = days.flat_map(|day| newest_first(&day)).find(is_it).map(Tail::from_start);
        }
        let lines = self.rollout.as_mut().map(Tail::read).unwrap_or_default();
        let records = lines.lines().rev().filter(|line| line.contains("\"total_token_usage\""));
        let mut records = records.filter_map(|line| serde_json::from_str::<Value>(line).ok());
        if let Some(record) = records.find(|record| record["payload"]["type"] == "token_count") {
            self.count(&record["payload"]["info"]["total_token_usage"], call, monitor);
        }
    }

    /// `usage` is the session's total. What it spent earlier keeps its cost, since that may have been another model's.
    fn count(&mut self, usage: &Value, call: &Call, monitor: &Monitor) {
        let cached = usage["cached_input_tokens"].count();
        let input = usage["input_tokens"].count().saturating_sub(cached);
        let mut total = Tokens { input, cached, output: usage["output_tokens"].count() }.at(call.price());
        if total.tokens > self.highest.max(call.spent.tokens) {
            self.highest = total.tokens;
            total.cost = call.spent.cost + total.cost * (total.tokens - call.spent.tokens) as f64 / total.tokens as f64;
            monitor.spent(total);
        }
    }
}

/// A folder's entries, by name, from last to first.
fn newest_first(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let mut entries: Vec<PathBuf> = fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path()).collect();
    entries.sort();
    entries.into_iter().rev()
}
