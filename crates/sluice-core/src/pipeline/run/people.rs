//! Where a person comes in: approvals, questions, and `rerun`.

use super::graph::fan_of;
use super::{Action, Decision, Question, Run};
use crate::diagnostic::Diagnostic;
use crate::digest::Digest;
use crate::gate::GateKind;
use crate::pipeline::definition::NodeId;
use crate::pipeline::pattern;
use crate::pipeline::record::{Approval, Basis, Effort, Record, Standing, Status, Verdict};

impl Run {
    /// Marks the nodes that the patterns name as stale and hands them the note. This invocation then starts only what
    /// that affects. Call it before the first `advance`.
    pub fn rerun(&mut self, patterns: &[String], note: Option<&str>) -> Result<(), Diagnostic> {
        let fan_with = |entry: &str| {
            self.all().find(|id| fan_of(self.node(*id)).is_some() && pattern::matches(&self.node(*id).id, entry))
        };
        let plain = self.all().filter(|id| fan_of(self.node(*id)).is_none()).map(|id| (self.node(id).id.clone(), id));
        let entries = self.retired.keys().filter_map(|entry| Some((entry.clone(), fan_with(entry)?)));
        let known: Vec<(String, NodeId)> = plain.chain(entries).collect();
        if let Some(miss) = patterns.iter().find(|wanted| !known.iter().any(|(name, _)| pattern::matches(wanted, name)))
        {
            return Err(
                Diagnostic::new(format!("no node is named `{miss}`")).suggest(miss, known.iter().map(|(name, _)| name))
            );
        }
        let mut pending = Vec::new();
        for (name, id) in known.iter().filter(|(name, _)| patterns.iter().any(|wanted| pattern::matches(wanted, name)))
        {
            if let Some(record) = self.record_named(name) {
                record.epoch += 1;
                record.notes.extend(note.map(str::to_owned));
            }
            pending.push(*id);
        }
        if !pending.iter().any(|id| self.is_wanted(*id)) {
            let problem = Diagnostic::new(format!("`{}` is outside the phase that was asked for", patterns.join(" ")));
            return Err(problem.help("give its own with --phase"));
        }
        let affected = self.with_downstream(pending);
        self.want(|id, slot| slot.wanted && affected[id.index()]);
        Ok(())
    }

    /// An approval covers one basis, so whatever would make the node stale voids it.
    pub(super) fn is_approved(&mut self, id: NodeId, basis: &Basis) -> Result<bool, String> {
        let (node, record) = (self.node(id).clone(), self.record(id));
        let Some(ask) = &node.approval else { return Ok(true) };
        let version = |rulings: u32| Digest::join([basis.digest(), Digest::of(ask), rulings.into()]);
        let last = version(record.rulings.wrapping_sub(1));
        match record.approval {
            Some(Approval::Given(given)) if given == last => Ok(true),
            Some(Approval::Refused(refused)) if refused == last => {
                self.touch(id).approval = None;
                self.slot_mut(id).failed_on = Some(basis.digest());
                Err("its approval was rejected".to_owned())
            }
            _ => {
                let question =
                    Question { kind: GateKind::Approval, ask: ask.clone(), version: version(record.rulings) };
                self.ask(id, question);
                self.hold(id, Status::Gated, None, format!("waits for approval: {ask}"));
                Ok(false)
            }
        }
    }

    pub(super) fn ask_for_clarification(&mut self, id: NodeId) {
        let record = self.record(id);
        let Some(due) = &record.due else { return };
        let open = if due.gaps.is_empty() { &due.findings } else { &due.gaps };
        let ask = format!("`{}` needs clarification:\n- {}", self.node(id).id, open.join("\n- "));
        let version = Digest::join([due.basis.digest(), Digest::of(&ask), record.dispatches.into()]);
        let reason = due.why.clone();
        self.ask(id, Question { kind: GateKind::Question, ask, version });
        self.hold(id, Status::Partial, Some(Verdict::NeedsClarification), reason);
    }

    fn ask(&mut self, id: NodeId, question: Question) {
        if self.record(id).asked != Some(question.version) {
            self.touch(id).asked = Some(question.version);
        }
        self.actions.push(Action::Ask(id, question));
    }

    pub(super) fn withdraw(&mut self, id: NodeId) {
        if self.record(id).asked.is_some() {
            self.touch(id).asked = None;
            self.actions.push(Action::Withdraw(id));
        }
    }

    /// A decision applies only to the question that is open, so hearing one twice changes nothing.
    pub(super) fn on_decided(&mut self, node: &str, version: Digest, decision: Decision) {
        let id = self.find(node);
        if self.record_of(node).is_none_or(|record| record.asked != Some(version)) {
            return;
        }
        if let Some(record) = self.record_named(node) {
            decide(record, version, decision);
        }
        if let Some(id) = id {
            self.actions.push(Action::Withdraw(id));
            self.reconsider(id);
        }
    }
}

fn decide(record: &mut Record, version: Digest, decision: Decision) {
    (record.asked, record.status, record.verdict, record.reason) = (None, Status::Pending, None, None);
    record.rulings += u32::from(!matches!(decision, Decision::Answer(_)));
    match decision {
        Decision::Approve => record.approval = Some(Approval::Given(version)),
        Decision::Reject => record.approval = Some(Approval::Refused(version)),
        Decision::Answer(answer) => {
            let Some(due) = record.due.as_mut() else { return };
            let note = match std::mem::take(&mut due.gaps).as_slice() {
                [] => answer,
                gaps => format!("Asked: {}\nAnswer: {answer}", gaps.join("; ")),
            };
            record.notes.push(note);
            (due.standing, due.effort, due.why) =
                (Standing::Owed, Effort::default(), "its question was answered".to_owned());
        }
    }
}
