//! A node's turn: holds its record against its files, and decides whether it is current, must run, or waits.

use jiff::Timestamp;

use super::product::verify_digest;
use super::{Action, Job, Phase, Run, Surroundings, Ticket};
use crate::pipeline::definition::{NodeId, Work};
use crate::pipeline::judge::{Judgement, judge};
use crate::pipeline::reading::{self, File, Listing, Reading};
use crate::pipeline::record::{Basis, Due, Effort, Standing, Status};

/// What the record and the files say together.
enum Finding {
    /// Its recorded success stands.
    Current,
    /// Its files are accepted, but are not yet recorded as its result.
    Accepted,
    /// It was due already, on the same basis.
    StillDue,
    Stale(String),
}

enum Passage {
    Open,
    Shut(String),
    Skipped(String),
}

impl Run {
    pub(super) fn on_read(
        &mut self,
        id: NodeId,
        reading: Result<Reading, String>,
        now: Timestamp,
        around: &dyn Surroundings,
    ) {
        let Phase::Reading { confirming } = self.slot(id).phase else { return };
        self.in_flight -= 1;
        self.queue.places_taken -= usize::from(confirming);
        if self.slot(id).outdated {
            return self.requeue(id);
        }
        match reading.and_then(|reading| self.reconcile(id, reading, around)) {
            Ok(Some(job)) => self.enqueue(id, Ticket { job, read: (!confirming).then_some((now, self.queue.ended)) }),
            Ok(None) => {}
            Err(why) => self.fail(id, why),
        }
    }

    /// Settles or holds the node, or says what must be started for it.
    fn reconcile(
        &mut self,
        id: NodeId,
        mut reading: Reading,
        around: &dyn Surroundings,
    ) -> Result<Option<Job>, String> {
        match self.passage(id, around)? {
            Passage::Open => {}
            Passage::Shut(why) => {
                self.withdraw(id);
                self.hold(id, Status::Gated, None, why);
                return Ok(None);
            }
            Passage::Skipped(why) => {
                self.skip_unless_undone(id, why, &reading);
                return Ok(None);
            }
        }
        let basis = self.basis(id, self.inputs_digest(id, &mut reading.inputs))?;
        let (finding, judgement) = self.find_out(id, &basis, &reading, around);
        let (node, record) = (self.node(id).clone(), self.record(id));
        let verified = record.done.as_ref().is_some_and(|done| done.verify == verify_digest(&node));
        if matches!(finding, Finding::Current) && (verified || node.rules.verify.is_none()) {
            self.measure(id, &judgement);
            self.show(id, Status::Success, None, None);
            self.settle(id, self.product_of_files(id, &reading));
            return Ok(None);
        }
        if !self.may_proceed(id, &basis, &finding)? {
            return Ok(None);
        }
        if let Some(digest) = basis.inputs {
            self.actions.push(Action::Remember(digest, std::mem::take(&mut reading.inputs)));
        }
        let unmerged = self.isolated && self.record(id).due.is_some();
        Ok(match finding {
            Finding::Accepted if node.rules.verify.is_none() && !unmerged => {
                self.measure(id, &judgement);
                self.succeed(id, basis, &reading);
                None
            }
            Finding::Current | Finding::Accepted => Some(Job::Check(basis.into())),
            Finding::StillDue => {
                self.start_afresh_if_ended(id, judgement);
                Some(Job::Attempt)
            }
            Finding::Stale(why) => {
                self.become_due(id, basis, why, &reading);
                Some(Job::Attempt)
            }
        })
    }

    /// Its gates, then its `when`.
    fn passage(&self, id: NodeId, around: &dyn Surroundings) -> Result<Passage, String> {
        let (node, exists) = (self.node(id), &|path: &str| around.exists(path));
        let mut shut = None;
        for (gate, keeper) in node.gates.iter().flat_map(|gate| self.flatten(gate.node).map(move |up| (gate, up))) {
            let name = &self.node(keeper).id;
            if self.product(keeper).is_some_and(|product| product.skipped) {
                return Ok(Passage::Skipped(format!("it is gated on `{name}`, which was skipped")));
            }
            match gate.when.holds(node, &self.fronts([keeper]), self.meets([keeper]), exists) {
                Ok(true) => {}
                Ok(false) => shut = shut.or(Some(format!("waits for {} in `{name}`", gate.when.text()))),
                Err(error) => shut = shut.or(Some(format!("waits for {} in `{name}`: {error}", gate.when.text()))),
            }
        }
        let (None, Some(when)) = (&shut, &node.rules.when) else {
            return Ok(shut.map_or(Passage::Open, Passage::Shut));
        };
        match when.holds(node, &self.fronts(self.upstream(id)), self.meets(self.upstream(id)), exists) {
            Ok(true) => Ok(Passage::Open),
            Ok(false) => Ok(Passage::Skipped(format!("{} is false", when.text()))),
            Err(error) => Err(format!("`when` cannot be evaluated ({error}): {}", when.text())),
        }
    }

    /// The default verdict on some nodes' documents, each by its own threshold.
    fn meets(&self, ids: impl IntoIterator<Item = NodeId>) -> bool {
        ids.into_iter().all(|id| {
            let (threshold, fronts) = (self.node(id).rules.threshold, self.fronts([id]));
            let mut documents = fronts.iter().filter(|front| front.entries().next().is_some()).peekable();
            documents.peek().is_some() && documents.all(|front| front.grade(threshold).is_ok_and(|grade| grade.meets()))
        })
    }

    /// A loop settled because of what its passes mended. With all that undone, the verdict that ended it is void.
    fn skip_unless_undone(&mut self, id: NodeId, why: String, reading: &Reading) {
        if self.node(id).repeat.is_some() && self.journal.all_undone(&self.record(id).edits, &reading.edited) {
            self.touch(id).edits.clear();
            self.go_round(id);
        } else {
            self.skip(id, why);
        }
    }

    fn find_out(
        &mut self,
        id: NodeId,
        basis: &Basis,
        reading: &Reading,
        around: &dyn Surroundings,
    ) -> (Finding, Judgement) {
        let (node, exists) = (self.node(id).clone(), &|path: &str| around.exists(path));
        let by_agent = matches!(node.work, Work::Agent(_));
        if self.record(id).due.is_some() {
            self.observe(id, reading, false);
        }
        let record = self.record(id);
        let due = record.due.as_deref().filter(|due| due.basis.same(basis) && due.outputs.len() == node.outputs.len());
        let judgement = judge(&node, reading, due, exists);
        let overwritten = |(output, file): (&crate::pipeline::definition::Output, &Option<File>)| {
            let foreign = file.as_ref().filter(|file| file.foreign)?;
            (record.last_written(&output.path) != Some(foreign.digest))
                .then(|| format!("another run wrote {}", output.path))
        };
        let spoiled = node.outputs.iter().zip(&reading.outputs).find_map(overwritten);
        let spoiled = spoiled.or_else(|| judgement.shortfalls.iter().chain(&judgement.gaps).next().cloned());
        let finding = match (due, &record.due, &record.done) {
            // Files can vouch for an agent, but only a recorded exit 0 can for a command.
            (Some(_), ..) if by_agent && judgement.accepted() => Finding::Accepted,
            (Some(_), ..) => Finding::StillDue,
            (None, Some(earlier), _) => {
                Finding::Stale(self.why_stale(id, &earlier.basis, basis, reading.inputs.files(), around))
            }
            (None, None, Some(done)) if !done.basis.same(basis) => {
                Finding::Stale(self.why_stale(id, &done.basis, basis, reading.inputs.files(), around))
            }
            (None, None, Some(_)) if self.journal.all_undone(&record.edits, &reading.edited) => {
                Finding::Stale("its edits were undone".to_owned())
            }
            (None, None, Some(_)) if node.rules.always && !self.slot(id).ran => {
                Finding::Stale("it runs on every start".to_owned())
            }
            (None, None, Some(_)) => spoiled.map_or(Finding::Current, Finding::Stale),
            (None, None, None) if by_agent && spoiled.is_none() && self.may_adopt(id, basis) => Finding::Accepted,
            (None, None, None) => Finding::Stale("it has not run yet".to_owned()),
        };
        (finding, judgement)
    }

    fn may_adopt(&self, id: NodeId, basis: &Basis) -> bool {
        let node = self.node(id);
        let list = self.slot(id).fan.and_then(|fan| super::graph::fan_of(self.node(fan))).map(|fan| fan.source);
        let upstream_changed =
            node.upstream.iter().chain(&list).any(|up| self.product(*up).is_some_and(|product| product.changed));
        let declared = node.outputs.iter().any(|output| output.artifact && !output.report);
        self.options.adopt && declared && !upstream_changed && basis.epoch == 0 && node.repeat.is_none()
    }

    fn why_stale(&self, id: NodeId, was: &Basis, now: &Basis, inputs: &Listing, around: &dyn Surroundings) -> String {
        let node = self.node(id);
        let moved = self.upstream_digests(id).find(|(_, digest)| was.upstream.binary_search(digest).is_err());
        if was.inputs != now.inputs {
            let earlier = was.inputs.map_or(Some(Listing::new()), |digest| around.listing(digest));
            return match earlier.map(|earlier| reading::changes(&earlier, inputs)).as_deref() {
                Some([only]) => format!("{} changed", only.path),
                Some([first, rest @ ..]) => format!("{} and {} more of its inputs changed", first.path, rest.len()),
                Some([]) | None => "its inputs changed".to_owned(),
            };
        }
        match moved.map(|(up, _)| up) {
            _ if was.epoch != now.epoch => "it was asked to run again".to_owned(),
            Some(up) => {
                let (node, edits) = (self.node(up), self.record(up).edits.keys());
                let outputs = node.outputs.iter().filter(|output| !output.report).map(|output| &output.path);
                match outputs.chain(edits).take(3).map(String::as_str).collect::<Vec<_>>().as_slice() {
                    [] => format!("`{}` ran again or changed", node.id),
                    paths => format!("`{}` changed ({})", node.id, paths.join(", ")),
                }
            }
            None if was.upstream != now.upstream => "it depends on fewer nodes".to_owned(),
            None if was.recipe == now.recipe => "a parameter changed".to_owned(),
            None if matches!(node.work, Work::Agent(_)) => "its prompt or its list of outputs changed".to_owned(),
            None => "its command or its list of outputs changed".to_owned(),
        }
    }

    /// Whether this invocation may act on a node that is not current. If not, the node is held.
    fn may_proceed(&mut self, id: NodeId, basis: &Basis, finding: &Finding) -> Result<bool, String> {
        let (slot, record) = (self.slot(id), self.record(id));
        let standing = record.due.as_ref().map(|due| due.standing);
        if slot.failed_on.is_some_and(|failed_on| failed_on == basis.digest()) {
            return Err(record
                .due
                .as_ref()
                .map_or_else(|| record.reason.clone().unwrap_or_default(), |due| due.why.clone()));
        }
        let why = match finding {
            Finding::StillDue if standing == Some(Standing::Partial) => {
                self.ask_for_clarification(id);
                return Ok(false);
            }
            Finding::Accepted if slot.node.rules.verify.is_none() && slot.node.approval.is_none() && !self.isolated => {
                return Ok(true);
            }
            Finding::Current => "its `verify` changed",
            Finding::Accepted => "its files are accepted and must be confirmed",
            Finding::StillDue if standing == Some(Standing::Running) => "its last attempt was interrupted",
            Finding::StillDue => record.due.as_ref().map_or("", |due| &due.why),
            Finding::Stale(why) => why,
        };
        if !slot.wanted || self.options.dry {
            let why = why.to_owned();
            self.withdraw(id);
            self.hold(id, Status::Pending, None, why);
            return Ok(false);
        }
        if let Some(repeat) = slot.node.repeat.as_ref().filter(|repeat| record.passes >= repeat.max) {
            let why = format!("its loop is still due after {} passes", repeat.max);
            // The next start gives the loop new passes, as it gives any failed node new resumes.
            self.touch(id).passes = 0;
            self.slot_mut(id).failed_on = Some(basis.digest());
            return Err(why);
        }
        match finding {
            Finding::Current => Ok(true),
            _ => self.is_approved(id, basis),
        }
    }

    pub(super) fn become_due(&mut self, id: NodeId, basis: Basis, why: String, reading: &Reading) {
        let record = self.touch(id);
        record.due = Some(Due::new(basis, why, reading).into());
        (record.session_id, record.resume_count, record.completion_rate) = (None, 0, 0.0);
    }

    /// A node that failed, or was cut off by a crash, gets fresh resumes. It keeps its session.
    fn start_afresh_if_ended(&mut self, id: NodeId, judgement: Judgement) {
        let Some(due) = self.touch(id).due.as_mut() else { return };
        if due.standing == Standing::Running && due.outputs.iter().any(|watched| watched.written) {
            due.findings = judgement.shortfalls;
        }
        if matches!(due.standing, Standing::Running | Standing::Failed) {
            let ending = if due.standing == Standing::Running { "was interrupted" } else { "failed" };
            due.why = format!("its last attempt {ending}");
            (due.standing, due.effort) = (Standing::Owed, Effort::default());
        }
    }
}
