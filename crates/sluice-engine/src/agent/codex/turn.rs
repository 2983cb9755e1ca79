//! What Codex tells while it works on a prompt: its events, and its usage in the session's file, the rollout.

use std::path::PathBuf;

use jiff::ZonedDateTime;
use serde_json::{Value, json};
use sluice_core::agent::{Ending, Tokens, refusal};

use super::newest_first;
use crate::agent::Call;
use crate::agent::lenient::Lenient;
use crate::agent::tail::Tail;
use crate::attempt::Monitor;

pub struct Turn<'t, 'c> {
    call: &'t mut Call<'c>,
    monitor: &'t Monitor<'t>,
    /// The folder of the rollouts, and the end of the name of this session's.
    sessions: PathBuf,
    rollout_name: Option<String>,
    rollout: Option<Tail>,
    most_tokens: u64,
    pub result: Option<Result<(), Ending>>,
}

impl<'t, 'c> Turn<'t, 'c> {
    pub fn new(call: &'t mut Call<'c>, monitor: &'t Monitor<'t>, sessions: PathBuf) -> Self {
        Self {
            most_tokens: call.spent.tokens,
            call,
            monitor,
            sessions,
            rollout_name: None,
            rollout: None,
            result: None,
        }
    }

    pub fn hear(&mut self, event: &Value) {
        match event["type"].text() {
            "thread.started" => {
                let thread = event["thread_id"].text();
                self.monitor.session(thread);
                // A question leaves no rollout.
                self.rollout_name = self.call.schema.is_none().then(|| format!("-{thread}.jsonl"));
            }
            kind @ ("item.started" | "item.updated" | "item.completed") => {
                self.item(&event["item"], kind == "item.completed");
                self.read_rollout();
            }
            "turn.completed" => {
                self.count(&event["usage"]);
                self.result = Some(Ok(()));
            }
            "turn.failed" => {
                self.result = Some(Err(refusal::ending(event["error"]["message"].text(), None, &ZonedDateTime::now())));
            }
            // A notice that it tries again. That may mend an expired log-in, but a limit is for the run to wait out.
            "error" => match refusal::recognise(event["message"].text(), &ZonedDateTime::now()) {
                Some(quota @ Ending::Quota { .. }) => self.monitor.end(quota),
                _ => self.monitor.log(event["message"].text()),
            },
            _ => {}
        }
    }

    fn item(&mut self, item: &Value, is_complete: bool) {
        let monitor = self.monitor;
        let (tool, input) = match item["type"].text() {
            "command_execution" => ("shell", item["command"].clone()),
            "mcp_tool_call" => (item["tool"].text(), item["arguments"].clone()),
            "web_search" => ("search", item["query"].clone()),
            // The item has no patch to tell one edit of a file from the next, so its id does.
            "file_change" => ("edit", json!({ "path": item["changes"][0]["path"], "id": item["id"] })),
            "agent_message" if is_complete => {
                self.call.answer.clear();
                self.call.extend_answer(item["text"].text());
                return monitor.output(item["text"].text());
            }
            "error" => return monitor.log(item["message"].text()),
            _ => return monitor.progress(),
        };
        self.call.forbid_tools_in_a_question(monitor);
        monitor.tool_started(item["id"].text(), tool, &input);
        if is_complete {
            monitor.tool_ended(item["id"].text(), item["aggregated_output"].text());
        }
    }

    /// Codex prints its usage only when a turn succeeds, but writes it to the rollout after each model call.
    pub fn read_rollout(&mut self) {
        if let (None, Some(name)) = (&self.rollout, &self.rollout_name) {
            // They are kept by year, month and day.
            let days = newest_first(&self.sessions).flat_map(|year| newest_first(&year)).flat_map(|m| newest_first(&m));
            let is_it = |file: &PathBuf| file.to_string_lossy().ends_with(name);
            self.rollout = days.flat_map(|day| newest_first(&day)).find(is_it).map(Tail::from_start);
        }
        let lines = self.rollout.as_mut().map(Tail::read).unwrap_or_default();
        let records = lines.lines().rev().filter(|line| line.contains("\"total_token_usage\""));
        let mut records = records.filter_map(|line| serde_json::from_str::<Value>(line).ok());
        if let Some(record) = records.find(|record| record["payload"]["type"] == "token_count") {
            self.count(&record["payload"]["info"]["total_token_usage"]);
        }
    }

    /// `usage` is the session's total. What it spent earlier keeps its cost, since that may have been another model's.
    fn count(&mut self, usage: &Value) {
        let (cached, earlier) = (usage["cached_input_tokens"].count(), self.call.spent);
        let input = usage["input_tokens"].count().saturating_sub(cached);
        let mut total = Tokens { input, cached, output: usage["output_tokens"].count() }.at(self.call.price());
        if total.tokens > self.most_tokens {
            self.most_tokens = total.tokens;
            total.cost = earlier.cost + total.cost * (total.tokens - earlier.tokens) as f64 / total.tokens as f64;
            self.monitor.spent(total);
        }
    }
}
