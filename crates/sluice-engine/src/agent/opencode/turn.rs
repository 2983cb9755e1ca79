//! What OpenCode tells of a session and of those below it while they work on a prompt. It makes no request.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use serde_json::Value;
use sluice_core::agent::{Ending, Tokens, excerpt, refusal};
use sluice_core::budget::Usage;

use crate::agent::Call;
use crate::agent::lenient::Lenient;
use crate::attempt::Monitor;

/// A retry that is further off than this was set by the provider, whatever its message says.
const LONGEST_BACKOFF: SignedDuration = SignedDuration::from_secs(60);

/// `Some` once the turn is over.
pub type Step = Option<Result<(), Ending>>;

#[derive(PartialEq)]
enum Phase {
    /// It has not been seen to work on this prompt, so being idle says nothing.
    Prompted,
    Busy,
    Idle,
}

pub struct Turn<'t, 'c> {
    pub call: &'t mut Call<'c>,
    monitor: &'t Monitor<'t>,
    /// The node's own session. Empty until it is created.
    pub session: String,
    /// The total of that session and of each below it.
    pub family: HashMap<String, Usage>,
    pub ran_a_command: bool,
    phase: Phase,
    /// Its last error, unless it has got past that since.
    error: Option<Ending>,
}

impl<'t, 'c> Turn<'t, 'c> {
    pub fn new(call: &'t mut Call<'c>, monitor: &'t Monitor<'t>) -> Self {
        let (session, family) = (call.session.unwrap_or_default().to_owned(), HashMap::new());
        Self { call, monitor, session, family, ran_a_command: false, phase: Phase::Idle, error: None }
    }

    /// Comes before each sending of the prompt.
    pub fn begin(&mut self) {
        (self.phase, self.error) = (Phase::Prompted, None);
    }

    pub fn is_idle(&self) -> bool {
        self.phase == Phase::Idle
    }

    pub fn hear(&mut self, kind: &str, about: &Value) -> Step {
        let session = about["sessionID"].text();
        let is_root = session == self.session;
        match kind {
            "session.status" => return self.status(&about["status"], is_root),
            "session.error" => return self.failed(&about["error"], is_root),
            "message.part.delta" => self.monitor.progress(),
            "message.part.updated" => self.part(&about["part"], session),
            "message.updated" => self.answered(&about["info"]),
            _ => {}
        }
        None
    }

    /// Stands in for missed events, when the daemon lists the session as running.
    pub fn found_running(&mut self, status: &Value) -> Step {
        self.phase = Phase::Busy;
        self.status(status, true)
    }

    /// The same when it does not. The session's last message tells how it ended.
    pub fn found_ended(&mut self, last: &Value) -> Step {
        (self.phase, self.error) = (Phase::Busy, None);
        last["parts"].items().filter(|part| part["type"] == "text").for_each(|part| self.part(part, ""));
        self.answered(&last["info"]);
        match (&last["info"]["error"], last["info"]["finish"].text()) {
            (Value::Null, "stop") => self.idle(),
            (Value::Null, _) => Some(Err(Ending::Failed("the session stopped in the middle of its turn".to_owned()))),
            (error, _) => self.failed(error, true).or_else(|| self.idle()),
        }
    }

    /// Takes the daemon's own count for a session of the family.
    pub fn take_total(&mut self, session: &Value) {
        self.family.insert(session["id"].text().to_owned(), self.usage(session));
        self.report_total();
    }

    /// All sessions share one log, so a line counts only if it names no session outside the family.
    pub fn logged(&self, lines: &str) {
        for line in lines.lines() {
            let words = line.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
            let named: Vec<&str> = words.filter(|word| word.starts_with("ses_")).collect();
            let is_own_error = !named.is_empty() && line.contains("level=ERROR");
            let is_worth_telling = is_own_error || self.call.config.fatal_patterns.find(line).is_some();
            if is_worth_telling && named.iter().all(|session| self.family.contains_key(*session)) {
                self.monitor.log(line);
            }
        }
    }

    fn status(&mut self, status: &Value, is_root: bool) -> Step {
        match status["type"].text() {
            "busy" if is_root => self.phase = Phase::Busy,
            "idle" if is_root && self.phase == Phase::Busy => return self.idle(),
            "retry" => {
                let (message, now) = (status["message"].text(), ZonedDateTime::now());
                let next = status["next"].as_i64().and_then(|next| Timestamp::from_millisecond(next).ok());
                let is_far = next.is_some_and(|next| next.duration_since(now.timestamp()) > LONGEST_BACKOFF);
                match refusal::recognise(message, &now) {
                    Some(Ending::Quota { message, until }) => {
                        return Some(Err(Ending::Quota { message, until: until.max(next) }));
                    }
                    _ if is_far => return Some(Err(Ending::Quota { message: excerpt(message), until: next })),
                    _ => self.monitor.note(&format!("{}; it tries again", excerpt(message))),
                }
            }
            _ => {}
        }
        None
    }

    fn idle(&mut self) -> Step {
        self.phase = Phase::Idle;
        Some(self.error.take().map_or(Ok(()), Err))
    }

    fn failed(&mut self, error: &Value, is_root: bool) -> Step {
        let name = error["name"].text();
        let status = if name == "ProviderAuthError" { Some(401) } else { error["data"]["statusCode"].as_u64() };
        let message = error["data"]["message"].as_str().unwrap_or(name);
        match refusal::ending(message, status, &ZonedDateTime::now()) {
            // That is the end of an earlier prompt.
            _ if name == "MessageAbortedError" && self.phase == Phase::Prompted => {}
            // A model that answers a question in plain text may still have answered it.
            _ if name == "StructuredOutputError" => {}
            Ending::Failed(reason) if !is_root => self.monitor.log(&reason),
            // It may get past this, as it does a full context by summing it up.
            failed @ Ending::Failed(_) if self.phase == Phase::Busy => self.error = Some(failed),
            // A prompt that never started is never followed by `idle`.
            ending => return Some(Err(ending)),
        }
        None
    }

    fn part(&mut self, part: &Value, session: &str) {
        match part["type"].text() {
            "step-start" => self.monitor.model_called(),
            "step-finish" => {
                let usage = self.usage(part);
                *self.family.entry(session.to_owned()).or_default() += usage;
                self.report_total();
                self.error.take_if(|_| session == self.session && usage.tokens > 0);
            }
            // The prompt is a text too, but has no times.
            "text" if !part["time"]["end"].is_null() && !part["text"].text().is_empty() => {
                self.monitor.output(part["text"].text());
                self.call.extend_answer(part["text"].text());
            }
            "tool" => self.tool(part),
            _ => {}
        }
    }

    pub fn tool(&mut self, part: &Value) {
        let (id, tool, state) = (part["id"].text(), part["tool"].text(), &part["state"]);
        self.ran_a_command |= tool == "bash";
        match state["status"].text() {
            // A sub-agent is watched through what it does, not waited for like a command.
            "running" if tool != "task" => self.monitor.tool_started(id, tool, &state["input"]),
            // Dropping old output from the context updates calls that ended long ago.
            "completed" | "error" if state["time"]["compacted"].is_null() => {
                self.monitor.tool_started(id, tool, &state["input"]);
                self.monitor.tool_ended(id, state["output"].as_str().unwrap_or(state["error"].text()));
            }
            _ => self.monitor.progress(),
        }
    }

    fn answered(&mut self, message: &Value) {
        if !message["structured"].is_null() {
            self.call.answer = message["structured"].to_string();
        }
    }

    /// The usage of a session or of one step. OpenCode gives a cost of 0 for a model whose price it does not know.
    fn usage(&self, counted: &Value) -> Usage {
        let tokens = &counted["tokens"];
        let input = tokens["input"].count() + tokens["cache"]["write"].count();
        let output = tokens["output"].count() + tokens["reasoning"].count();
        let usage = Tokens { input, cached: tokens["cache"]["read"].count(), output }.at(self.call.price());
        Usage { cost: Some(counted["cost"].dollars()).filter(|cost| *cost > 0.0).unwrap_or(usage.cost), ..usage }
    }

    fn report_total(&self) {
        let mut total = Usage::default();
        self.family.values().for_each(|usage| total += *usage);
        self.monitor.spent(total.max(self.call.spent));
    }
}

#[cfg(test)]
mod tests {
    use sluice_core::agent::AgentKind;
    use sluice_core::agent::watchdog::Watchdog;
    use tokio_util::sync::CancellationToken;

    use super::*;
    use crate::agent::fuzz::{Spending, damaged, job};
    use crate::agent::opencode::rules;

    const EVENTS: &str = r#"
{"type":"session.status","sessionID":"s","status":{"type":"busy"}}
{"type":"message.part.updated","sessionID":"s","part":{"type":"step-start"}}
{"type":"session.status","sessionID":"s","status":{"type":"retry","message":"Overloaded","next":1000}}
{"type":"permission.asked","sessionID":"s","permission":"bash","patterns":["make; ls '/a'"]}
{"type":"message.part.updated","sessionID":"s","part":{"type":"tool","id":"t","tool":"bash","state":{"status":"running","input":{"command":"ls"}}}}
{"type":"message.part.updated","sessionID":"s","part":{"type":"tool","id":"t","tool":"bash","state":{"status":"completed","output":"a","time":{"end":2}}}}
{"type":"session.error","sessionID":"s","error":{"name":"APIError","data":{"statusCode":500,"message":"Oh"}}}
{"type":"message.part.updated","sessionID":"child","part":{"type":"step-finish","cost":0.5,"tokens":{"input":60,"cache":{"read":20,"write":0}}}}
{"type":"message.part.updated","sessionID":"s","part":{"type":"step-finish","tokens":{"input":20,"output":15,"reasoning":5}}}
{"type":"message.part.updated","sessionID":"s","part":{"type":"text","text":"Done.","time":{"end":3}}}
{"type":"message.updated","sessionID":"s","info":{"structured":{"a":1},"finish":"stop"},"parts":[{"type":"text","text":"Done.","time":{"end":3}}]}
{"type":"session.status","sessionID":"s","status":{"type":"idle"}}
"#;

    fn hear(stream: &str) -> (Step, u64) {
        let ((job, agent), spending) = (job(AgentKind::Opencode, "/".as_ref()), Spending::default());
        let signals = |signal| spending.note(signal, stream);
        let monitor = Monitor::new(Watchdog::new(job.timeout, None), None, None, &signals, &CancellationToken::new());
        let mut call = Call { session: Some("s"), ..Call::for_node(&job, &agent) };
        let mut turn = Turn::new(&mut call, &monitor);
        let events: Vec<Value> = stream.lines().flat_map(serde_json::from_str).collect();
        turn.begin();
        let heard = (events.iter().find_map(|event| turn.hear(event["type"].text(), event)), spending.tokens());
        // The same values again, as the daemon's answers and its requests for permission.
        for event in &events {
            assert!(turn.found_ended(event).is_some(), "{event}");
            turn.found_running(&event["status"]);
            turn.take_total(&event["part"]);
            rules::deny(&turn.call.permissions, event, "it");
        }
        turn.logged(stream);
        heard
    }

    #[test]
    fn damaged_events_end_a_turn_or_leave_it_waiting() {
        assert_eq!(hear(EVENTS), (Some(Ok(())), 120));
        let finished = damaged(EVENTS, 1000).filter(|stream| hear(stream).0 == Some(Ok(()))).count();
        assert!((100..950).contains(&finished), "{finished}");
    }
}
