//! Asks the person directly, through the client's own form. The model sees the outcome and has no say in it.

use anyhow::Result;
use jiff::Timestamp;
use rmcp::schemars::{self, JsonSchema};
use serde::Deserialize;
use sluice_core::gate::GateKind;
use sluice_engine::gate::{self, Decision};
use sluice_engine::run::view::{self, RunView};
use sluice_engine::run::{Invocation, RunStatus, node_of};
use sluice_engine::store::Store;
use sluice_engine::store::gates::{self, Gate};

use super::follow::Chat;
use super::reports::{LONGEST_SUMMARY, head};
use crate::terminal::{figures, inert_lines};

#[derive(Deserialize, JsonSchema)]
struct Consent {
    /// Go ahead
    approve: bool,
}

#[derive(Deserialize, JsonSchema)]
struct Answer {
    /// Your answer
    answer: String,
}

rmcp::elicit_safe!(Consent, Answer);

impl Chat<'_> {
    pub async fn gates(self) -> Result<String> {
        let (mut lines, mut unanswered) = (Vec::new(), false);
        let mut decided: Vec<RunView> = Vec::new();
        for (run, gate) in self.open_gates()? {
            unanswered = unanswered || !self.ask(&run, &gate).await?;
            let about = format!("{} {}", run.name, node_of(&gate.request).unwrap_or_default());
            if unanswered {
                lines.push(format!(
                    "gate {} ({}, {about}) waits on the person: {}",
                    gate.id, gate.request.kind, gate.request.ask
                ));
            } else {
                lines.push(format!("The person decided gate {} ({about}), and the run goes on.", gate.id));
                decided.extend(decided.iter().all(|other| other.id != run.id).then_some(run));
            }
        }
        decided.iter().try_for_each(|run| self.proceed(run, &run.invocation).map(drop))?;
        let text =
            if lines.is_empty() { "Nothing waits on the person.".to_owned() } else { inert_lines(&lines.join("\n")) };
        let how = if unanswered {
            "\nThey can decide with `sluice gates` in their own terminal. Do not decide for them."
        } else {
            ""
        };
        Ok(head(&text, LONGEST_SUMMARY - how.len()) + how)
    }

    /// Asks about all that a run waits for. Returns the terms to continue on, if the person settled anything.
    pub async fn ask_about(&self, run: &RunView) -> Result<Option<Invocation>> {
        if !matches!(run.status, RunStatus::Waiting | RunStatus::Failed) {
            return Ok(None);
        }
        let mut next = None;
        for (_, gate) in self.open_gates()?.into_iter().filter(|(of, _)| of.id == run.id) {
            if !self.ask(run, &gate).await? {
                break;
            }
            next = Some(run.invocation.clone());
        }
        if let Some(raised) = run.summary.next.as_ref().filter(|next| next.limits != run.invocation.limits) {
            let (used, limits) = (figures::usage(run.summary.used), figures::limits(raised.limits));
            let ask = format!("The run {} has spent its budget ({used}). Continue up to {limits}?", run.name);
            if matches!(self.call.peer.elicit(ask).await, Ok(Some(Consent { approve: true }))) {
                gate::require_person("raise a budget")?;
                next = Some(raised.clone());
            }
        }
        Ok(next)
    }

    fn open_gates(&self) -> Result<Vec<(RunView, Gate)>> {
        let (store, mut found) = (Store::open(&self.server.home)?, Vec::new());
        for gate in gates::all_open(store.read())?.into_iter().filter(|gate| gate.request.unit.is_none()) {
            let run = gate.request.run.map(|run| view::get(store.read(), run)).transpose()?.flatten();
            found.extend(run.filter(|run| run.project == self.server.project).map(|run| (run, gate)));
        }
        Ok(found)
    }

    /// False if the client cannot ask, or the person would rather not say now.
    async fn ask(&self, run: &RunView, gate: &Gate) -> Result<bool> {
        let (peer, request) = (&self.call.peer, &gate.request);
        let message =
            inert_lines(&format!("sluice, {} {}: {}", run.name, node_of(request).unwrap_or_default(), request.ask));
        let said = match request.kind {
            GateKind::Approval => peer
                .elicit(message)
                .await
                .ok()
                .flatten()
                .map(|Consent { approve }| (if approve { "approve" } else { "reject" }, None)),
            _ => peer.elicit(message).await.ok().flatten().map(|Answer { answer }| ("answer", Some(answer))),
        };
        let Some((intent, text)) = said else { return Ok(false) };
        let decision = Decision { gate: gate.id, intent, text: text.as_deref(), version: Some(&request.version) };
        gate::resolve(&mut Store::open(&self.server.home)?, decision, Timestamp::now())?;
        Ok(true)
    }
}
