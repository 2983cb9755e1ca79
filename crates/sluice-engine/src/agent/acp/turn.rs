//! What an ACP agent sends while it works on a prompt: its words, its tool calls, and its requests for permission.

use std::collections::HashMap;
use std::path::Path;

use serde_json::{Value, json};
use sluice_core::agent::permission::{Denial, Permissions};
use sluice_core::agent::{Ending, Tokens};
use sluice_core::budget::Usage;

use crate::agent::Call;
use crate::agent::lenient::Lenient;
use crate::attempt::Monitor;

const LONGEST_UNREPORTED: usize = 64 << 10;

pub struct Turn<'t, 'c> {
    pub session: String,
    call: &'t mut Call<'c>,
    monitor: &'t Monitor<'t>,
    /// The reply so far. It comes in scraps, and may turn out to be the text of an error.
    words: String,
    /// All that is known of each open tool call: an update has only the fields that changed.
    tools: HashMap<String, Value>,
    /// What this process has spent.
    spent: Usage,
    /// The size of the context, if it was reported since the last tool call, and the sum of those before.
    context: u64,
    contexts: u64,
}

impl<'t, 'c> Turn<'t, 'c> {
    pub fn new(session: String, call: &'t mut Call<'c>, monitor: &'t Monitor<'t>) -> Self {
        let (words, tools, spent, context, contexts) = Default::default();
        Self { session, call, monitor, words, tools, spent, context, contexts }
    }

    pub fn update(&mut self, update: &Value) {
        match update["sessionUpdate"].text() {
            "agent_message_chunk" => {
                self.words.push_str(update["content"]["text"].text());
                self.monitor.progress();
                if self.words.len() > LONGEST_UNREPORTED {
                    self.report_words();
                }
            }
            "agent_thought_chunk" | "plan" => self.monitor.progress(),
            "tool_call" | "tool_call_update" => self.tool(update),
            "usage_update" => {
                self.context = update["used"].count();
                // An agent that counts from the session's start is overcharged on a resume: the safe way to err.
                if update["cost"]["currency"] == "USD" {
                    self.spend(Usage { tokens: 0, cost: update["cost"]["amount"].dollars() });
                }
            }
            _ => {}
        }
    }

    fn tool(&mut self, update: &Value) {
        self.call.forbid_tools_in_a_question(self.monitor);
        self.report_words();
        let (id, monitor) = (update["toolCallId"].text(), self.monitor);
        let is_news = update["sessionUpdate"] == "tool_call";
        if !is_news && !self.tools.contains_key(id) {
            return;
        }
        if is_news {
            self.estimate();
        }
        let tool = self.merge(update);
        let status = tool["status"].as_str().unwrap_or("pending");
        if is_news && status == "pending" {
            return monitor.tool_announced(id);
        }
        let input = if tool["rawInput"].is_null() { &tool["title"] } else { &tool["rawInput"] };
        monitor.tool_started(id, tool["kind"].as_str().unwrap_or("tool"), input);
        if matches!(status, "completed" | "failed") {
            let texts: Vec<&str> =
                tool["content"].items().filter_map(|part| part["content"]["text"].as_str()).collect();
            monitor.tool_ended(id, &texts.join("\n"));
            self.tools.remove(id);
        }
    }

    /// Tokens are reported only when a turn succeeds. Until then, each model call has at least read the context.
    fn estimate(&mut self) {
        self.contexts = self.contexts.saturating_add(std::mem::take(&mut self.context));
        self.spend(Tokens { cached: self.contexts, ..Tokens::default() }.at(self.call.price()));
    }

    fn merge(&mut self, update: &Value) -> &Value {
        let tool = self.tools.entry(update["toolCallId"].text().to_owned()).or_insert_with(|| json!({}));
        for (key, value) in update.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
            tool[key] = value.clone();
        }
        tool
    }

    /// The outcome for a `session/request_permission`. It is never "always", which would outlive the node.
    pub fn permit(&mut self, request: &Value) -> Value {
        let tool = self.merge(&request["toolCall"]).clone();
        let denial = deny(&self.call.permissions, &tool);
        if let Some(denial) = denial {
            self.monitor.denied(&denial.explain(&self.call.config.name));
        }
        let wanted = if denial.is_some() { "reject_once" } else { "allow_once" };
        match request["options"].items().find(|option| option["kind"] == wanted && !self.monitor.is_halted()) {
            Some(option) => json!({ "outcome": "selected", "optionId": option["optionId"] }),
            None => json!({ "outcome": "cancelled" }),
        }
    }

    pub fn end(mut self, response: Result<Value, Ending>) -> Result<(), Ending> {
        let response = response.inspect_err(|_| self.monitor.log(&self.words))?;
        self.report_words();
        let usage = &response["usage"];
        let input = usage["inputTokens"].count() + usage["cachedWriteTokens"].count();
        let output = usage["outputTokens"].count() + usage["thoughtTokens"].count();
        self.spend(Tokens { input, cached: usage["cachedReadTokens"].count(), output }.at(self.call.price()));
        match response["stopReason"].text() {
            "end_turn" => Ok(()),
            _ if self.monitor.is_halted() => Err(Ending::Stopped),
            reason => Err(Ending::Failed(format!("it stopped early ({reason})"))),
        }
    }

    fn spend(&mut self, so_far: Usage) {
        self.spent = self.spent.max(so_far);
        let mut total = self.call.spent;
        total += self.spent;
        self.monitor.spent(total);
    }

    fn report_words(&mut self) {
        let words = std::mem::take(&mut self.words);
        if !words.is_empty() {
            self.monitor.output(&words);
            self.call.extend_answer(&words);
        }
    }
}

fn deny<'t>(permissions: &Permissions, tool: &'t Value) -> Option<Denial<'t>> {
    let input = &tool["rawInput"];
    let named = tool["locations"].items().chain(tool["content"].items()).map(|place| &place["path"]);
    let named = named.chain(["cwd", "path", "file_path", "filePath", "filepath"].iter().map(|key| &input[key]));
    let paths: Vec<&str> = named.filter_map(Value::as_str).collect();
    if let Some(outside) = paths.iter().find(|path| !permissions.reaches(Path::new(path))) {
        return Some(Denial::Other(outside));
    }
    match (tool["kind"].text(), input["command"].as_str()) {
        ("execute", Some(line)) => permissions.deny_line(line),
        ("read" | "search" | "edit" | "delete" | "move", _) if !paths.is_empty() => None,
        _ => (*permissions != Permissions::Bypass).then_some(Denial::Other(tool["title"].text())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_edits_in_the_project_and_listed_commands_are_permitted() {
        let permissions = Permissions::Project { folders: vec!["/p".into()], commands: vec!["make *".into()] };
        let at = |kind, path| json!({ "kind": kind, "title": "it", "locations": [{ "path": path }] });
        let run = |command, cwd| json!({ "kind": "execute", "rawInput": { "command": command, "cwd": cwd } });
        for (tool, denial) in [
            (at("edit", "/p/a"), None),
            (at("edit", "/p/../a"), Some(Denial::Other("/p/../a"))),
            (at("read", "/q"), Some(Denial::Other("/q"))),
            (at("fetch", "/p"), Some(Denial::Other("it"))),
            (json!({ "kind": "edit", "title": "nowhere" }), Some(Denial::Other("nowhere"))),
            (run("make all", "/p"), None),
            (run("make all", "/q"), Some(Denial::Other("/q"))),
            (run("make; npm test", "/p"), Some(Denial::Command("npm test"))),
        ] {
            assert_eq!(deny(&permissions, &tool), denial, "{tool}");
            assert_eq!(deny(&Permissions::Bypass, &tool), None);
            assert!(deny(&Permissions::None, &tool).is_some());
        }
    }
}
