//! Claude Code: one `claude -p` for each attempt, with JSON messages in both directions.

mod turn;

use std::ffi::OsString;

use async_trait::async_trait;
use serde_json::{Value, json};
use sluice_core::agent::Ending;
use sluice_core::agent::permission::Permissions;
use sluice_core::diagnostic::Diagnostic;

use self::turn::Turn;
use super::conversation::{Conversation, Heard};
use super::examine::{one_of, problem};
use super::lenient::{Lenient, json_in};
use super::{Call, Health, Launcher, LogIn, Runtime};
use crate::attempt::Monitor;
use crate::process::Streams;

const HEADLESS: [&str; 6] = ["-p", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json"];

pub struct ClaudeCode(pub Launcher);

#[async_trait]
impl Runtime for ClaudeCode {
    async fn run(&self, call: &mut Call<'_>, monitor: &Monitor<'_>) -> Result<(), Ending> {
        let mut claude = Conversation::new(self.0.start(call, arguments(call), Streams::Messages).await?, monitor);
        // Without `client_composed`, an `@path` in quoted text attaches that file, and a leading `/` is a command.
        let message = json!({ "role": "user", "content": call.prompt });
        claude.say(&json!({ "type": "user", "message": message, "client_composed": true }));
        let mut turn = Turn::new(call, monitor);
        loop {
            match claude.next().await {
                Heard::Message(message) => turn.hear(&message, &mut claude),
                // Unlike a signal, this makes it report what it spent.
                Heard::Halt => {
                    claude.say(&control(json!({ "subtype": "interrupt" })));
                    claude.program.end_input();
                }
                Heard::Exit(Ending::Stopped) => return Err(Ending::Stopped),
                Heard::Exit(cut_short) => return turn.result.unwrap_or(Err(cut_short)),
            }
        }
    }

    /// It prices every model itself, and takes names that only the provider can check.
    async fn check(&self, call: &Call<'_>, monitor: &Monitor<'_>, _: bool) -> Result<(), Diagnostic> {
        let Some(persona) = call.persona else { return Ok(()) };
        let arguments = HEADLESS.iter().chain(&["--no-session-persistence", "--strict-mcp-config"]);
        let mut claude =
            Conversation::new(self.0.start(call, arguments, Streams::Messages).await.map_err(problem)?, monitor);
        claude.say(&control(json!({ "subtype": "initialize" })));
        loop {
            match claude.next().await {
                Heard::Message(message) if message["type"] == "control_response" => {
                    claude.close().await;
                    let personas = message["response"]["response"]["agents"].items();
                    return one_of("persona", persona, personas.map(|persona| persona["name"].text()));
                }
                Heard::Message(_) | Heard::Halt => {}
                Heard::Exit(ending) => return Err(problem(ending)),
            }
        }
    }

    async fn examine(&self, call: &Call<'_>, _: &Monitor<'_>) -> Result<Health, Ending> {
        let version = self.0.version(call).await?;
        let status = json_in(&self.0.ask_itself(call, &["auth", "status"]).await?.1).unwrap_or_default();
        let log_in = match status["loggedIn"].as_bool() {
            Some(true) => LogIn::Present(format!("logged in ({})", status["authMethod"].text())),
            Some(false) => LogIn::Missing("run `claude auth login`, or set ANTHROPIC_API_KEY".to_owned()),
            None => LogIn::Unknown("`claude auth status` did not say whether it is logged in".to_owned()),
        };
        Ok(Health { version, log_in })
    }
}

/// Each value is joined to its flag, so that none can be taken for another flag.
fn arguments(call: &Call) -> Vec<OsString> {
    let mut words: Vec<String> = HEADLESS.map(str::to_owned).to_vec();
    words.extend(["--include-partial-messages", "--permission-prompts=none"].map(str::to_owned));
    words.extend(call.session.map(|session| format!("--resume={session}")));
    words.extend(call.model.map(|model| format!("--model={model}")));
    words.extend(call.persona.map(|persona| format!("--agent={persona}")));
    words.extend(call.object_schema().map(|schema| format!("--json-schema={schema}")));
    match &call.permissions {
        Permissions::None => words.extend(
            ["--tools=", "--strict-mcp-config", "--disable-slash-commands", "--no-session-persistence"]
                .map(str::to_owned),
        ),
        Permissions::Project { commands, .. } => {
            words.push("--permission-mode=acceptEdits".to_owned());
            words.extend(commands.iter().map(|pattern| format!("--allowedTools=Bash({pattern})")));
        }
        Permissions::Bypass => words.push("--permission-mode=bypassPermissions".to_owned()),
    }
    let folder = call.also_writable.into_iter().flat_map(|folder| ["--add-dir".into(), folder.into()]);
    words.into_iter().map(OsString::from).chain(folder).collect()
}

fn control(request: Value) -> Value {
    json!({ "type": "control_request", "request_id": uuid::Uuid::new_v4().to_string(), "request": request })
}
