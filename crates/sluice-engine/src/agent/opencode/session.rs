//! Opens or resumes one session, prompts it, and answers its requests until it is idle. `turn` reads what it tells.

use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};
use sluice_core::agent::Ending;
use sluice_core::agent::permission::Permissions;
use sluice_core::digest::Digest;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{sleep, timeout};

use super::api::Fault;
use super::daemon::Visit;
use super::events::Event;
use super::rules;
use super::shells::Shells;
use super::turn::{Step, Turn};
use crate::agent::Call;
use crate::agent::lenient::Lenient;
use crate::agent::tail::Tail;
use crate::attempt::Monitor;

const ABORT_PATIENCE: Duration = Duration::from_secs(10);
const LOG_SPACING: Duration = Duration::from_secs(15);
const NOBODY_TO_ASK: &str = "This is not permitted here, and nobody is there to ask. Go on without it if you can.";

pub struct Session<'s, 'c> {
    turn: Turn<'s, 'c>,
    monitor: &'s Monitor<'s>,
    log: Tail,
    shells: Shells,
    /// The stream was down, and what happened meanwhile has not been read yet.
    behind: bool,
    /// Where it was prompted. Unless it is idle, it has to be aborted there when it is left.
    prompted_in: Option<Visit>,
}

impl<'s, 'c> Session<'s, 'c> {
    pub fn new(call: &'s mut Call<'c>, monitor: &'s Monitor<'s>, log: Tail) -> Self {
        let shells = Shells::new(call.job);
        Self { turn: Turn::new(call, monitor), monitor, log, shells, behind: false, prompted_in: None }
    }

    pub fn call(&self) -> &Call<'c> {
        self.turn.call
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
        if self.prompted_in.is_some() && !self.turn.is_idle() && !visit.daemon.has_ended() {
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
        self.prompted_in = None;
        self.stop_commands();
        if result.is_err() {
            self.turn.logged(&self.log.read());
        }
        result
    }

    async fn converse(&mut self, visit: &Visit) -> Result<(), Ending> {
        self.open(visit).await?;
        // The answer to a prompt says only that it was received, so its events must be listened for first.
        let events = visit.daemon.routes.follow(&self.turn.session);
        self.turn.begin();
        (self.behind, self.prompted_in) = (false, Some(visit.clone()));
        if self.turn.family.is_empty() && self.call().session.is_none() {
            self.join(&self.turn.session.clone(), visit);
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
        let is_question = self.call().permissions == Permissions::None;
        let personas = if is_question { Value::Null } else { visit.get("/agent").await? };
        let rules = rules::for_session(&self.call().permissions, &personas, self.call().persona);
        if self.turn.session.is_empty() {
            // With a title, OpenCode does not spend a model call on making one up.
            let created =
                visit.post("/session", &json!({ "title": self.call().job.title, "permission": rules })).await?;
            self.turn.session =
                created["id"].as_str().ok_or(Ending::Failed("OpenCode created no session".to_owned()))?.to_owned();
        } else {
            let session = visit.get(&self.path("")).await?;
            let (its, ours) = (Path::new(session["directory"].text()), &self.call().job.directory);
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
        self.monitor.session(&self.turn.session);
        Ok(())
    }

    /// Its ids follow from the dispatch, and OpenCode runs a message once however often it gets it.
    fn message(&self) -> Value {
        let call = self.call();
        let id = Digest::of_fields([&call.dispatch.to_string(), &self.turn.session, call.prompt]);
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
        let quiet = LOG_SPACING.min(self.call().job.stale_after.unsigned_abs() / 4);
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
                    self.turn.logged(&self.log.read());
                    if self.behind { self.catch_up(visit).await } else { None }
                }
            };
            if let Some(result) = step {
                return result;
            }
        }
    }

    async fn hear(&mut self, kind: &str, about: &Value, visit: &Visit) -> Step {
        match kind {
            "session.created" => self.join(about["sessionID"].text(), visit),
            "permission.asked" | "question.asked" => self.behind |= self.reply(about, visit).await.is_err(),
            _ => return self.turn.hear(kind, about),
        }
        None
    }

    /// Answers a request for permission, or a question for the user. Either would hang the session.
    async fn reply(&self, request: &Value, visit: &Visit) -> Result<Value, Fault> {
        let id = request["id"].text();
        if request["permission"].is_null() {
            self.monitor.note("it asked the user a question, which was declined");
            return visit.post(&format!("/question/{id}/reject"), &json!({})).await;
        }
        let reply = match rules::deny(&self.call().permissions, request, &self.call().config.name) {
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
            for request in waiting.items().filter(|request| self.turn.family.contains_key(request["sessionID"].text()))
            {
                self.reply(request, visit).await?;
            }
        }
        // Idle sessions are left out of this, and so is one that a restarted daemon has forgotten to run.
        let status = visit.get("/session/status").await?[&self.turn.session].clone();
        let is_running = matches!(status["type"].text(), "busy" | "retry");
        let mut last = Value::Null;
        for session in self.turn.family.keys().cloned().collect::<Vec<_>>() {
            let message = visit.get(&format!("/session/{session}/message?limit=1")).await?[0].clone();
            let is_open = |part: &&Value| is_running && part["state"]["status"] == "running";
            message["parts"].items().filter(is_open).for_each(|part| self.turn.tool(part));
            if session == self.turn.session {
                last = message;
            }
        }
        if is_running {
            return Ok(self.turn.found_running(&status));
        }
        // It may have ended just now, with its last steps still unheard.
        self.read_totals(visit).await?;
        Ok(self.turn.found_ended(&last))
    }

    /// Takes the totals from the daemon, and finds the sessions below this one.
    async fn read_totals(&mut self, visit: &Visit) -> Result<(), Fault> {
        let mut sessions = vec![visit.get(&self.path("")).await?];
        while let Some(session) = sessions.pop() {
            let id = session["id"].text();
            self.join(id, visit);
            self.turn.take_total(&session);
            sessions.extend(visit.get(&format!("/session/{id}/children")).await?.items().cloned());
        }
        Ok(())
    }

    /// Follows a session, and has its commands run with the node's variables and this attempt's marker.
    fn join(&mut self, session: &str, visit: &Visit) {
        self.turn.family.entry(session.to_owned()).or_default();
        visit.daemon.routes.adopt(&self.turn.session, session);
        if let Some(Err(ending)) = visit.daemon.folder.as_ref().map(|folder| self.shells.provide(folder, session)) {
            self.monitor.end(ending);
        }
    }

    /// An abort ends the command that is running, but not what an earlier one left in the background.
    fn stop_commands(&mut self) {
        if std::mem::take(&mut self.turn.ran_a_command) {
            self.shells.stop();
        }
    }

    fn path(&self, rest: &str) -> String {
        format!("/session/{}{rest}", self.turn.session)
    }
}

impl Drop for Session<'_, '_> {
    fn drop(&mut self) {
        let running_in = self.prompted_in.take().filter(|_| !self.turn.is_idle());
        if let (Some(visit), Ok(runtime)) = (running_in, tokio::runtime::Handle::try_current()) {
            let path = self.path("/abort");
            runtime.spawn(async move { visit.post(&path, &json!({})).await });
        }
        self.stop_commands();
    }
}
