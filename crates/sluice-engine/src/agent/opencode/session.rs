//! Opens or resumes one session, prompts it, and follows it and its children until it is idle.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use serde_json::{Map, Value, json};
use sluice_core::agent::permission::Permissions;
use sluice_core::agent::{Ending, Tokens, excerpt, refusal};
use sluice_core::budget::Usage;
use sluice_core::digest::Digest;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{sleep, timeout};

use super::api::Fault;
use super::daemon::Visit;
use super::events::Event;
use super::rules;
use crate::agent::Call;
use crate::agent::conversation::Lenient;
use crate::agent::tail::Tail;
use crate::attempt::Monitor;
use crate::process::Marker;

const ABORT_PATIENCE: Duration = Duration::from_secs(10);
const LOG_SPACING: Duration = Duration::from_secs(15);
/// A retry that is further off than this was set by the provider, whatever its message says.
const LONGEST_BACKOFF: SignedDuration = SignedDuration::from_secs(60);
const NOBODY_TO_ASK: &str = "This is not permitted here, and nobody is there to ask. Go on without it if you can.";

/// `Some` once the turn is over.
type Step = Option<Result<(), Ending>>;

pub struct Session<'s, 'c> {
    pub call: &'s mut Call<'c>,
    monitor: &'s Monitor<'s>,
    log: Tail,
    /// Empty until it is created.
    id: String,
    /// The total of this session and of each below it.
    family: HashMap<String, Usage>,
    /// The files from which the plugin reads their variables.
    files: Vec<PathBuf>,
    marker: Marker,
    ran_a_command: bool,
    /// It has been seen to work on this prompt. Until then, being idle says nothing.
    busy: bool,
    /// Its last error, unless it has got past that since.
    error: Option<Ending>,
    /// The stream was down, and what happened meanwhile has not been read yet.
    behind: bool,
    /// Where it may be running now, and has to be aborted if it is left.
    running_in: Option<Visit>,
}

impl<'s, 'c> Session<'s, 'c> {
    pub fn new(call: &'s mut Call<'c>, monitor: &'s Monitor<'s>, log: Tail) -> Self {
        Self {
            id: call.session.unwrap_or_default().to_owned(),
            marker: Marker::new(&call.job.marker),
            call,
            monitor,
            log,
            family: HashMap::new(),
            files: Vec::new(),
            ran_a_command: false,
            busy: false,
            error: None,
            behind: false,
            running_in: None,
        }
    }

    /// It can be called again, with a new daemon, and the prompt still runs once.
    pub async fn prompt(&mut self, visit: &Visit) -> Result<(), Ending> {
        let monitor = self.monitor;
        let result = tokio::select! {
            biased;
            () = monitor.halted() => Err(Ending::Stopped),
            () = visit.daemon.ended() => Err(Ending::Failed("the OpenCode daemon exited".to_owned())),
            result = self.converse(visit) => result,
        };
        if self.running_in.is_some() && !visit.daemon.has_ended() {
            let abort = async {
                visit.post(&self.path("/abort"), &json!({})).await?;
                self.read_totals(visit).await
            };
            if let Err(fault) =
                timeout(ABORT_PATIENCE, abort).await.unwrap_or(Err(Fault::Unreachable("timed out".into())))
            {
                monitor.note(&format!("the session may still be running: {fault}"));
            }
        }
        self.running_in = None;
        self.stop_commands();
        if result.is_err() {
            self.read_log();
        }
        result
    }

    async fn converse(&mut self, visit: &Visit) -> Result<(), Ending> {
        self.open(visit).await?;
        // The answer to a prompt says only that it was received, so its events must be listened for first.
        let events = visit.daemon.routes.follow(&self.id);
        (self.busy, self.error, self.behind, self.running_in) = (false, None, false, Some(visit.clone()));
        if self.family.is_empty() && self.call.session.is_none() {
            self.join(&self.id.clone(), visit);
        } else {
            self.read_totals(visit).await?;
        }
        let (path, message) = (self.path("/prompt_async"), self.message());
        match visit.post(&path, &message).await {
            Err(Fault::Unreachable(_)) => visit.post(&path, &message).await?,
            sent => sent?,
        };
        self.follow(visit, events).await
    }

    async fn open(&mut self, visit: &Visit) -> Result<(), Ending> {
        let is_question = self.call.permissions == Permissions::None;
        let personas = if is_question { Value::Null } else { visit.get("/agent").await? };
        let rules = rules::for_session(&self.call.permissions, &personas, self.call.persona);
        if self.id.is_empty() {
            // With a title, OpenCode does not spend a model call on making one up.
            let created = visit.post("/session", &json!({ "title": self.call.job.title, "permission": rules })).await?;
            self.id =
                created["id"].as_str().ok_or(Ending::Failed("OpenCode created no session".to_owned()))?.to_owned();
        } else {
            let session = visit.get(&self.path("")).await?;
            let (its, ours) = (Path::new(session["directory"].text()), &self.call.job.directory);
            if its != ours && !ours.canonicalize().is_ok_and(|ours| ours == its) {
                return Err(Ending::Failed(format!("it works in another folder, {}", its.display())));
            }
            // The user's daemon outlives a sluice that was killed, and may still be at the last prompt.
            if visit.daemon.folder.is_none() {
                visit.post(&self.path("/abort"), &json!({})).await?;
            }
            if !session["permission"].items().as_slice().ends_with(&rules) {
                visit.patch(&self.path(""), &json!({ "permission": rules })).await?;
            }
        }
        self.monitor.session(&self.id);
        Ok(())
    }

    /// Its ids follow from the dispatch, and OpenCode runs a message once however often it gets it.
    fn message(&self) -> Value {
        let call = &self.call;
        let id = Digest::of_fields([&call.dispatch.to_string(), &self.id, call.prompt]);
        let part = json!({ "id": format!("prt_{id}"), "type": "text", "text": call.prompt });
        let mut message = json!({ "messageID": format!("msg_{id}"), "parts": [part] });
        if let Some(model) = call.model {
            let (provider, model) = model.split_once('/').unwrap_or(("", model));
            message["model"] = json!({ "providerID": provider, "modelID": model });
        }
        if let Some(persona) = call.persona {
            message["agent"] = json!(persona);
        }
        if let Some(schema) = call.object_schema() {
            message["format"] = json!({ "type": "json_schema", "schema": schema });
        }
        message
    }

    async fn follow(&mut self, visit: &Visit, mut events: UnboundedReceiver<Event>) -> Result<(), Ending> {
        let quiet = LOG_SPACING.min(self.call.job.stale_after.unsigned_abs() / 4);
        loop {
            let step = tokio::select! {
                biased;
                Some(event) = events.recv() => match event {
                    Event::Session(kind, about) => self.hear(&kind, &about, visit).await,
                    Event::Lost => {
                        self.behind = true;
                        // If it never comes back, `stale_after` has to be able to end the attempt.
                        self.monitor.forget_tools();
                        None
                    }
                    Event::Back => self.catch_up(visit).await,
                },
                () = sleep(quiet) => {
                    self.read_log();
                    if self.behind { self.catch_up(visit).await } else { None }
                }
            };
            if let Some(result) = step {
                return result;
            }
        }
    }

    async fn hear(&mut self, kind: &str, about: &Value, visit: &Visit) -> Step {
        let session = about["sessionID"].text();
        let is_root = session == self.id;
        match kind {
            "session.created" => self.join(session, visit),
            "session.status" => return self.status(&about["status"], is_root),
            "session.error" => return self.failed(&about["error"], is_root),
            "message.part.delta" => self.monitor.progress(),
            "message.part.updated" => self.part(&about["part"], session),
            "message.updated" => self.answered(&about["info"]),
            "permission.asked" | "question.asked" => self.behind |= self.reply(about, visit).await.is_err(),
            _ => {}
        }
        None
    }

    fn status(&mut self, status: &Value, is_root: bool) -> Step {
        match status["type"].text() {
            "busy" if is_root => self.busy = true,
            "idle" if is_root && self.busy => return self.idle(),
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
        self.running_in = None;
        Some(self.error.take().map_or(Ok(()), Err))
    }

    fn failed(&mut self, error: &Value, is_root: bool) -> Step {
        let name = error["name"].text();
        let status = if name == "ProviderAuthError" { Some(401) } else { error["data"]["statusCode"].as_u64() };
        let message = error["data"]["message"].as_str().unwrap_or(name);
        match refusal::ending(message, status, &ZonedDateTime::now()) {
            // That is the end of an earlier prompt.
            _ if name == "MessageAbortedError" && !self.busy => {}
            // A model that answers a question in plain text may still have answered it.
            _ if name == "StructuredOutputError" => {}
            Ending::Failed(reason) if !is_root => self.monitor.log(&reason),
            // It may get past this, as it does a full context by summing it up.
            failed @ Ending::Failed(_) if self.busy => self.error = Some(failed),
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
                self.error.take_if(|_| session == self.id && usage.tokens > 0);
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

    fn tool(&mut self, part: &Value) {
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

    /// Answers a request for permission, or a question for the user. Either would hang the session.
    async fn reply(&self, request: &Value, visit: &Visit) -> Result<Value, Fault> {
        let id = request["id"].text();
        if request["permission"].is_null() {
            self.monitor.note("it asked the user a question, which was declined");
            return visit.post(&format!("/question/{id}/reject"), &json!({})).await;
        }
        let reply = match rules::deny(&self.call.permissions, request, &self.call.config.name) {
            None => json!({ "reply": "once" }),
            Some(denial) => {
                self.monitor.denied(&denial);
                // With no message, a rejection ends the whole turn.
                json!({ "reply": "reject", "message": NOBODY_TO_ASK })
            }
        };
        visit.post(&format!("/permission/{id}/reply"), &reply).await
    }

    /// Reads what was missed. If that fails, the session is unknown, not dead, and it is tried again.
    async fn catch_up(&mut self, visit: &Visit) -> Step {
        let read = self.read_state(visit).await;
        self.behind = read.is_err();
        read.unwrap_or_default()
    }

    async fn read_state(&mut self, visit: &Visit) -> Result<Step, Fault> {
        self.read_totals(visit).await?;
        for waiting in [visit.get("/permission").await?, visit.get("/question").await?] {
            for request in waiting.items().filter(|request| self.family.contains_key(request["sessionID"].text())) {
                self.reply(request, visit).await?;
            }
        }
        // Idle sessions are left out of this, and so is one that a restarted daemon has forgotten to run.
        let status = visit.get("/session/status").await?[&self.id].clone();
        let is_running = matches!(status["type"].text(), "busy" | "retry");
        let mut last = Value::Null;
        for session in self.family.keys().cloned().collect::<Vec<_>>() {
            let message = visit.get(&format!("/session/{session}/message?limit=1")).await?[0].clone();
            let is_open = |part: &&Value| is_running && part["state"]["status"] == "running";
            message["parts"].items().filter(is_open).for_each(|part| self.tool(part));
            if session == self.id {
                last = message;
            }
        }
        self.busy = true;
        if is_running {
            return Ok(self.status(&status, true));
        }
        // It may have ended just now, with its last steps still unheard.
        self.read_totals(visit).await?;
        self.error = None;
        last["parts"].items().filter(|part| part["type"] == "text").for_each(|part| self.part(part, ""));
        self.answered(&last["info"]);
        Ok(match (&last["info"]["error"], last["info"]["finish"].text()) {
            (Value::Null, "stop") => self.idle(),
            (Value::Null, _) => Some(Err(Ending::Failed("the session stopped in the middle of its turn".to_owned()))),
            (error, _) => self.failed(error, true).or_else(|| self.idle()),
        })
    }

    /// Takes the totals from the daemon, and finds the sessions below this one.
    async fn read_totals(&mut self, visit: &Visit) -> Result<(), Fault> {
        let mut sessions = vec![visit.get(&self.path("")).await?];
        while let Some(session) = sessions.pop() {
            let id = session["id"].text();
            self.join(id, visit);
            self.family.insert(id.to_owned(), self.usage(&session));
            sessions.extend(visit.get(&format!("/session/{id}/children")).await?.items().cloned());
        }
        self.report_total();
        Ok(())
    }

    /// Follows a session, and has its commands run with the node's variables and this attempt's marker.
    fn join(&mut self, session: &str, visit: &Visit) {
        self.family.entry(session.to_owned()).or_default();
        visit.daemon.routes.adopt(&self.id, session);
        let Some(file) = visit.daemon.folder.as_ref().map(|folder| folder.join(format!("{session}.json"))) else {
            return;
        };
        if self.files.contains(&file) {
            return;
        }
        let variables =
            self.call.job.env.iter().map(|(name, value)| (&**name, &**value)).chain([self.marker.variable()]);
        let variables: Map<String, Value> = variables.map(|(name, value)| (name.into(), value.into())).collect();
        match fs::write(&file, Value::from(variables).to_string()) {
            Ok(()) => self.files.push(file),
            Err(error) => self.monitor.end(Ending::Failed(format!("cannot write {}: {error}", file.display()))),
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

    /// All sessions share one log, so a line counts only if it names no session but this one or those below it.
    fn read_log(&mut self) {
        for line in self.log.read().lines() {
            let words = line.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
            let named: Vec<&str> = words.filter(|word| word.starts_with("ses_")).collect();
            let is_own_error = !named.is_empty() && line.contains("level=ERROR");
            let is_worth_telling = is_own_error || self.call.config.fatal_patterns.find(line).is_some();
            if is_worth_telling && named.iter().all(|session| self.family.contains_key(*session)) {
                self.monitor.log(line);
            }
        }
    }

    /// An abort ends the command that is running, but not what an earlier one left in the background.
    fn stop_commands(&mut self) {
        if std::mem::take(&mut self.ran_a_command) {
            self.marker.stop();
        }
    }

    fn path(&self, rest: &str) -> String {
        format!("/session/{}{rest}", self.id)
    }
}

impl Drop for Session<'_, '_> {
    fn drop(&mut self) {
        if let (Some(visit), Ok(runtime)) = (self.running_in.take(), tokio::runtime::Handle::try_current()) {
            let path = self.path("/abort");
            runtime.spawn(async move { visit.post(&path, &json!({})).await });
        }
        self.stop_commands();
        for file in &self.files {
            let _ = fs::remove_file(file);
        }
    }
}
