//! Any agent that speaks the Agent Client Protocol: JSON-RPC on standard input and output, a process for each attempt.

mod turn;

use async_trait::async_trait;
use jiff::ZonedDateTime;
use serde_json::{Value, json};
use sluice_core::agent::{Ending, refusal};
use sluice_core::diagnostic::Diagnostic;

use self::turn::Turn;
use super::conversation::{Conversation, Heard};
use super::examine::{one_of, problem, unknown_price};
use super::lenient::Lenient;
use super::{Call, Health, Launcher, LogIn, Runtime};
use crate::attempt::Monitor;
use crate::process::Streams;

const AUTHENTICATION_REQUIRED: i64 = -32000;
const METHOD_NOT_FOUND: i64 = -32601;
/// Agents list these among their modes, but they are ways to stop asking for permission, not personas.
const UNASKING_MODES: [&str; 5] = ["auto", "bypassPermissions", "full-access", "agent-full-access", "yolo"];

pub struct Acp(pub Launcher);

#[async_trait]
impl Runtime for Acp {
    async fn run(&self, call: &mut Call<'_>, monitor: &Monitor<'_>) -> Result<(), Ending> {
        let mut client = Client::start(&self.0, call, monitor).await?;
        let (session, offered) = client.open(call).await?;
        monitor.session(&session);
        for (method, mut setting) in settings(&offered, call).map_err(|problem| Ending::Failed(problem.message))? {
            setting["sessionId"] = json!(session);
            client.request(method, setting, None).await?;
        }
        let prompt = json!({ "sessionId": session, "prompt": [{ "type": "text", "text": call.prompt }] });
        let mut turn = Turn::new(session, call, monitor);
        let response = client.request("session/prompt", prompt, Some(&mut turn)).await;
        let result = turn.end(response);
        client.agent.close().await;
        result
    }

    /// The protocol has no way to ask whether a cost will be reported, so a cost limit needs a configured price.
    async fn check(&self, call: &Call<'_>, monitor: &Monitor<'_>, needs_price: bool) -> Result<(), Diagnostic> {
        if needs_price {
            return Err(unknown_price(call));
        }
        if call.model.is_some() || call.persona.is_some() {
            let mut client = Client::start(&self.0, call, monitor).await.map_err(problem)?;
            settings(&client.open(call).await.map_err(problem)?.1, call)?;
        }
        Ok(())
    }

    async fn examine(&self, call: &Call<'_>, monitor: &Monitor<'_>) -> Result<Health, Ending> {
        let mut client = Client::start(&self.0, call, monitor).await?;
        let log_in = match client.open(call).await {
            Ok(_) => LogIn::Unknown("it opens a session; only a prompt would test its log-in".to_owned()),
            Err(Ending::Unusable(_)) => LogIn::Missing("log in with the agent's own program".to_owned()),
            Err(ending) => return Err(ending),
        };
        Ok(Health { version: client.greeting["agentInfo"]["version"].as_str().map(str::to_owned), log_in })
    }
}

/// The requests that choose the call's model and persona among those that a session offers.
fn settings(offered: &Value, call: &Call) -> Result<Vec<(&'static str, Value)>, Diagnostic> {
    if let Some(mode) = call.persona.filter(|persona| UNASKING_MODES.contains(persona)) {
        let help = "to allow everything, set `bypass_permissions = true` for the agent in config.toml";
        return Err(Diagnostic::new(format!("`{mode}` turns permissions off, so it cannot be a persona")).help(help));
    }
    let mut requests = Vec::new();
    for (what, wanted, kinds) in [("model", call.model, &["model"][..]), ("persona", call.persona, &["agent", "mode"])]
    {
        let Some(wanted) = wanted else { continue };
        let is_of_kind = |option: &&Value| ["category", "id"].iter().any(|key| kinds.contains(&option[key].text()));
        let mut choices = Vec::new();
        for option in offered["configOptions"].items().filter(is_of_kind) {
            let grouped = option["options"].items().flat_map(|group| group["options"].items());
            let values = option["options"].items().chain(grouped).filter_map(|choice| choice["value"].as_str());
            let request = |value| ("session/set_config_option", json!({ "configId": option["id"], "value": value }));
            choices.extend(values.map(|value| (value, request(value))));
        }
        // Agents from before `configOptions` have a list and a method for each.
        let (list, id, key, method) = match what {
            "model" => (&offered["models"]["availableModels"], "modelId", "modelId", "session/set_model"),
            _ => (&offered["modes"]["availableModes"], "id", "modeId", "session/set_mode"),
        };
        if choices.is_empty() {
            choices.extend(list.items().map(|choice| (choice[id].text(), (method, json!({ key: choice[id] })))));
        }
        one_of(what, wanted, choices.iter().map(|(value, _)| *value))?;
        requests.extend(choices.into_iter().find(|(value, _)| *value == wanted).map(|(_, request)| request));
    }
    Ok(requests)
}

struct Client<'a> {
    agent: Conversation<'a>,
    requests: u64,
    /// Its answer to `initialize`.
    greeting: Value,
}

impl<'a> Client<'a> {
    async fn start(launcher: &Launcher, call: &Call<'_>, monitor: &'a Monitor<'a>) -> Result<Self, Ending> {
        let agent = Conversation::new(launcher.start(call, [] as [&str; 0], Streams::Messages).await?, monitor);
        let mut client = Self { agent, requests: 0, greeting: Value::Null };
        let about = json!({ "name": "sluice", "version": env!("CARGO_PKG_VERSION") });
        let hello = json!({ "protocolVersion": 1, "clientCapabilities": {}, "clientInfo": about });
        client.greeting = client.request("initialize", hello, None).await?;
        match &client.greeting["protocolVersion"] {
            version if version == 1 => Ok(client),
            version => Err(Ending::Unusable(format!("it speaks version {version} of ACP, and sluice speaks 1"))),
        }
    }

    /// The id of the call's session or of a new one, and what that offers.
    async fn open(&mut self, call: &Call<'_>) -> Result<(String, Value), Ending> {
        let can = &self.greeting["agentCapabilities"];
        let mut place = json!({ "cwd": call.job.directory.to_string_lossy(), "mcpServers": [] });
        let takes_folders = can["sessionCapabilities"]["additionalDirectories"].is_object();
        if let Some(folder) = call.also_writable.filter(|_| takes_folders) {
            place["additionalDirectories"] = json!([folder.to_string_lossy()]);
        }
        let method = match call.session {
            None => "session/new",
            Some(_) if can["sessionCapabilities"]["resume"].is_object() => "session/resume",
            Some(_) if can["loadSession"] == true => "session/load",
            Some(_) => return Err(Ending::Failed("this agent keeps no sessions".to_owned())),
        };
        if let Some(session) = call.session {
            place["sessionId"] = json!(session);
        }
        let offered = self.request(method, place, None).await?;
        Ok((call.session.unwrap_or(offered["sessionId"].text()).to_owned(), offered))
    }

    /// Without a `turn`, what the agent sends meanwhile is history being replayed, and is dropped.
    async fn request(
        &mut self,
        method: &str,
        params: Value,
        mut turn: Option<&mut Turn<'_, '_>>,
    ) -> Result<Value, Ending> {
        self.requests += 1;
        self.send(json!({ "id": self.requests, "method": method, "params": params }));
        loop {
            let mut message = match (self.agent.next().await, &turn) {
                (Heard::Message(message), _) => message,
                (Heard::Exit(ending), _) => return Err(ending),
                (Heard::Halt, None) => return Err(Ending::Stopped),
                (Heard::Halt, Some(turn)) => {
                    self.send(json!({ "method": "session/cancel", "params": { "sessionId": turn.session } }));
                    continue;
                }
            };
            match (message["method"].as_str(), message.get("id"), &mut turn) {
                (Some("session/update"), _, Some(turn)) => turn.update(&message["params"]["update"]),
                (Some("session/request_permission"), Some(id), Some(turn)) => {
                    self.send(json!({ "id": id, "result": { "outcome": turn.permit(&message["params"]) } }));
                }
                (Some(_), Some(id), _) => {
                    self.send(
                        json!({ "id": id, "error": { "code": METHOD_NOT_FOUND, "message": "Method not found" } }),
                    );
                }
                (None, Some(id), _) if *id == self.requests => {
                    return if message["error"].is_null() {
                        Ok(message["result"].take())
                    } else {
                        Err(failure(&message["error"]))
                    };
                }
                _ => {}
            }
        }
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = json!("2.0");
        self.agent.say(&message);
    }
}

/// Most agents give one code for every failure, and put the cause in the text.
fn failure(error: &Value) -> Ending {
    let message = format!("{} {}", error["message"].text(), error["data"]["details"].text());
    let status = match (error["code"].as_i64(), error["data"]["errorKind"].text()) {
        (Some(AUTHENTICATION_REQUIRED), _) | (_, "authentication_failed") => Some(401),
        (Some(429), _) | (_, "rate_limit" | "billing_error") => Some(429),
        _ => None,
    };
    refusal::ending(&message, status, &ZonedDateTime::now())
}
