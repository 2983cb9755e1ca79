//! What Claude Code sends while it works on a prompt: its words, its tool calls, its usage and how it ended.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use serde_json::{Value, json};
use sluice_core::agent::permission::Denial;
use sluice_core::agent::{Ending, Tokens, refusal};
use sluice_core::budget::Usage;

use super::control;
use crate::agent::Call;
use crate::agent::conversation::Conversation;
use crate::agent::lenient::Lenient;
use crate::attempt::Monitor;

const COST_SPACING: Duration = Duration::from_secs(1);

pub struct Turn<'t, 'c> {
    call: &'t mut Call<'c>,
    monitor: &'t Monitor<'t>,
    /// The input of each open tool call, by id, to explain a denial.
    tools: HashMap<String, Value>,
    /// The tokens of each model call of this process, by the id of its message.
    counted: HashMap<String, Usage>,
    /// The session's total by those, and by Claude Code's own reckoning, which misses a process that was killed.
    own_total: Usage,
    reported_total: Usage,
    /// When the cost may be asked for next. Never while an answer is awaited, or where a plan pays.
    ask_cost_at: Option<Instant>,
    quota_resets_at: Option<Timestamp>,
    pub result: Option<Result<(), Ending>>,
}

impl<'t, 'c> Turn<'t, 'c> {
    pub fn new(call: &'t mut Call<'c>, monitor: &'t Monitor<'t>) -> Self {
        Self {
            own_total: call.spent,
            reported_total: Usage::default(),
            call,
            monitor,
            tools: HashMap::new(),
            counted: HashMap::new(),
            ask_cost_at: Some(Instant::now()),
            quota_resets_at: None,
            result: None,
        }
    }

    pub fn hear(&mut self, message: &Value, claude: &mut Conversation) {
        match (message["type"].text(), message["subtype"].text()) {
            ("system", "init") => self.monitor.session(message["session_id"].text()),
            ("system", "api_retry") => self.retrying(message),
            ("system", "permission_denied") => self.denied(message),
            ("stream_event", _) => self.streamed(message, claude),
            // It words an error of the provider as a reply, and repeats it in the result.
            ("assistant", _) if message["error"].is_null() => self.replied(&message["message"]),
            ("user", _) => message["message"]["content"].items().for_each(|block| self.tool_result(block)),
            ("rate_limit_event", _) if message["rate_limit_info"]["status"] == "rejected" => {
                let seconds = message["rate_limit_info"]["resetsAt"].as_i64();
                self.quota_resets_at = seconds.and_then(|seconds| Timestamp::from_second(seconds).ok());
            }
            ("control_response", _) => {
                let answer = &message["response"]["response"];
                self.reported(&answer["session"]["total_cost_usd"], &answer["session"]["model_usage"]);
                // For a plan, each answer costs a request to the provider.
                self.ask_cost_at = (answer["rate_limits_available"] == false).then(|| Instant::now() + COST_SPACING);
            }
            // Work that it left in the background can bring another result before it exits.
            ("result", _) => {
                self.ended(message);
                claude.program.end_input();
            }
            _ => {}
        }
    }

    fn streamed(&mut self, message: &Value, claude: &mut Conversation) {
        let event = &message["event"];
        match event["type"].text() {
            "message_start" => self.monitor.model_called(),
            "content_block_delta" => self.monitor.progress(),
            "message_delta" => {
                if let Some(id) = message["api_message_id"].as_str() {
                    self.count(id, &event["usage"]);
                }
                // Messages carry tokens and no cost, and a cost limit cannot wait for the result.
                if self.ask_cost_at.take_if(|at| *at <= Instant::now()).is_some() {
                    claude.say(&control(json!({ "subtype": "get_usage", "skip_behaviors": true })));
                }
            }
            _ => {}
        }
    }

    fn replied(&mut self, reply: &Value) {
        self.count(reply["id"].text(), &reply["usage"]);
        for block in reply["content"].items() {
            let (id, tool) = (block["id"].text(), block["name"].text());
            match block["type"].text() {
                "text" => self.monitor.output(block["text"].text()),
                "tool_use" => {
                    self.monitor.tool_started(id, tool, &block["input"]);
                    self.tools.insert(id.to_owned(), block["input"].clone());
                    // A sub-agent is watched through what it does, not waited for like a command.
                    if matches!(tool, "Agent" | "Task") {
                        self.monitor.tool_ended(id, "");
                    }
                }
                _ => {}
            }
        }
    }

    fn tool_result(&mut self, block: &Value) {
        if let Some(id) = block["tool_use_id"].as_str() {
            let texts: Vec<&str> = block["content"].items().map(|part| part["text"].text()).collect();
            self.monitor.tool_ended(id, block["content"].as_str().unwrap_or(&texts.join("\n")));
            self.tools.remove(id);
        }
    }

    fn denied(&self, denial: &Value) {
        let input = self.tools.get(denial["tool_use_id"].text()).unwrap_or(&Value::Null);
        let subject = ["file_path", "url", "query"].iter().find_map(|key| input[key].as_str());
        let action = format!("{} {}", denial["tool_name"].text(), subject.unwrap_or_default());
        let denial = match input["command"].as_str() {
            // Its own list of harmless commands is not sluice's, and it reads lines that sluice cannot.
            Some(line) => self.call.permissions.deny_line(line).unwrap_or(Denial::Command(line)),
            None => Denial::Other(action.trim_end()),
        };
        self.monitor.denied(&denial.explain(&self.call.config.name));
    }

    fn retrying(&self, retry: &Value) {
        let status = retry["error_status"].as_u64();
        let message = format!("the provider answered {} ({})", retry["error_status"], retry["error"].text());
        match refusal::ending(&message, status, &ZonedDateTime::now()) {
            Ending::Quota { message, .. } => {
                let delay = SignedDuration::from_millis(retry["retry_delay_ms"].as_f64().unwrap_or(0.0) as i64);
                let until = self.quota_resets_at.or(Timestamp::now().checked_add(delay).ok());
                self.monitor.end(Ending::Quota { message, until });
            }
            // The first retry renews a log-in that has only expired.
            unusable @ Ending::Unusable(_) if retry["attempt"].count() > 1 => self.monitor.end(unusable),
            _ => self.monitor.note(&format!("{message}; it tries again")),
        }
    }

    fn ended(&mut self, result: &Value) {
        self.reported(&result["total_cost_usd"], &result["modelUsage"]);
        match &result["structured_output"] {
            Value::Null => self.call.extend_answer(result["result"].text()),
            answer => self.call.answer = answer.to_string(),
        }
        // An error can come with the subtype `success`.
        if result["is_error"] != true {
            self.result = Some(Ok(()));
            return;
        }
        let message = [&result["result"], &result["errors"][0], &result["subtype"]].into_iter().find_map(Value::as_str);
        let status = result["api_error_status"].as_u64();
        self.result = Some(Err(match refusal::ending(message.unwrap_or_default(), status, &ZonedDateTime::now()) {
            Ending::Quota { message, until } => Ending::Quota { message, until: self.quota_resets_at.or(until) },
            ending => ending,
        }));
    }

    /// A message's usage comes several times, growing.
    fn count(&mut self, message: &str, usage: &Value) {
        let input = usage["input_tokens"].count() + usage["cache_creation_input_tokens"].count();
        let (cached, output) = (usage["cache_read_input_tokens"].count(), usage["output_tokens"].count());
        let known = self.counted.entry(message.to_owned()).or_default();
        let gained = Tokens { input, cached, output }.at(self.call.price()).since(*known);
        *known += gained;
        self.own_total += gained;
        self.monitor.spent(self.own_total.max(self.reported_total));
    }

    fn reported(&mut self, cost: &Value, by_model: &Value) {
        let kinds = ["inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"];
        let models = by_model.as_object().into_iter().flat_map(|models| models.values());
        let tokens = models.flat_map(|model| kinds.map(|kind| model[kind].count())).sum();
        self.reported_total = self.reported_total.max(Usage { tokens, cost: cost.dollars() });
        self.monitor.spent(self.own_total.max(self.reported_total));
    }
}
