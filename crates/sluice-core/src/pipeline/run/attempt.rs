//! What the end of an attempt leads to: success, a merge, a resume, a question or failure.

use jiff::Timestamp;

use super::product::verify_digest;
use super::{Action, Ended, Job, Landing, Phase, Run, Surroundings, Ticket};
use crate::agent::{Ending, Outcome};
use crate::budget::Usage;
use crate::digest::Digest;
use crate::pipeline::definition::{NodeId, Work};
use crate::pipeline::judge::{Judgement, judge};
use crate::pipeline::reading::{Change, Reading};
use crate::pipeline::record::{Basis, Done, Measure, Standing, Status};
use crate::pipeline::resume::{self, Next, Obstacle};

/// Why a job did not make its node succeed.
struct Shortfall {
    obstacle: Obstacle,
    findings: Vec<String>,
    gaps: Vec<String>,
    /// What the runtime refused to do, each with the line that would allow it.
    denials: Vec<String>,
    verify: Option<Digest>,
}

impl Run {
    pub(super) fn on_session(&mut self, id: NodeId, session: String) {
        let record = self.touch(id);
        if record.session_id.as_ref() != Some(&session) {
            (record.session_id, record.session_usage) = (Some(session), Usage::default());
        }
    }

    /// Has the node's next attempt begin a new session.
    pub fn forget_session(&mut self, id: NodeId) {
        let record = self.touch(id);
        (record.session_id, record.session_usage) = (None, Usage::default());
    }

    /// Gives a node with no session one from earlier work, whose total so far was charged there.
    pub fn inherit_session(&mut self, id: NodeId, session: String, spent: Usage) {
        let record = self.touch(id);
        if record.session_id.is_none() {
            (record.session_id, record.session_usage) = (Some(session), spent);
        }
    }

    pub(super) fn on_ended(&mut self, id: NodeId, ended: Ended, now: Timestamp, around: &dyn Surroundings) {
        let Phase::Running { job, since } = &self.slot(id).phase else { return };
        let (job, since) = (job.clone(), *since);
        let Ended { outcome, reading, changes } = ended;
        self.in_flight -= 1;
        self.vacate(id);
        self.note_edits(id, changes);
        let reading = match reading {
            Ok(reading) => reading,
            Err(why) => return self.give_up(id, &job, why),
        };
        if matches!(job, Job::Attempt) {
            self.observe(id, &reading, true);
            self.note_outputs(id, &reading);
            self.touch(id).millis = now.duration_since(since).as_millis().clamp(1, u32::MAX.into()) as u64;
            self.set_standing(id, Standing::Owed);
        }
        if !self.counts(id, &outcome.ending, now) {
            self.show(id, Status::Pending, None, Some("its attempt was stopped".to_owned()));
            return self.requeue(id);
        }
        let node = self.node(id).clone();
        let judgement = judge(&node, &reading, self.record(id).due.as_deref(), &|path| around.exists(path));
        self.measure(id, &judgement);
        match shortfall(matches!(node.work, Work::Agent(_)), node.rules.verify.is_some(), judgement, outcome) {
            Some(shortfall) => self.fall_short(id, job, shortfall, &reading),
            None if self.isolated => {
                self.slot_mut(id).phase = Phase::Landing { job, reading: reading.into() };
                self.in_flight += 1;
                self.actions.push(Action::Land(id));
            }
            None => self.succeed(id, self.basis_of(id, job), &reading),
        }
    }

    pub(super) fn on_landed(&mut self, id: NodeId, landing: Landing) {
        let Phase::Landing { job, reading } = std::mem::replace(&mut self.slot_mut(id).phase, Phase::Held) else {
            return;
        };
        self.in_flight -= 1;
        match landing {
            Landing::Merged(changes) => {
                self.note_edits(id, changes);
                self.succeed(id, self.basis_of(id, job), &reading);
            }
            Landing::Conflict { files, branch } => {
                let finding = format!(
                    "the work conflicts with what other nodes merged meanwhile, in {}; resolve the conflict markers there \
                     (the work is kept on the branch {branch})",
                    files.join(", ")
                );
                let (verify, findings) = (Some(Digest::of(&finding)), vec![finding]);
                let shortfall =
                    Shortfall { obstacle: Obstacle::Failure, findings, gaps: Vec::new(), denials: Vec::new(), verify };
                self.fall_short(id, job, shortfall, &reading);
            }
            Landing::Failed(why) => self.give_up(id, &job, why),
        }
    }

    /// Whether an ending is the node's own doing. If not, it is the agent's state that changes.
    fn counts(&mut self, id: NodeId, ending: &Ending, now: Timestamp) -> bool {
        let node = self.node(id).clone();
        let Work::Agent(work) = &node.work else { return *ending != Ending::Stopped };
        match ending {
            Ending::Finished | Ending::Failed(_) => self.agent_worked(&work.agent.name),
            Ending::Stopped => {}
            Ending::Quota { message, until } => self.pause_agent(&work.agent.name, message.clone(), *until, now),
            Ending::Unusable(message) => self.stop_agent(&work.agent.name, message.clone()),
        }
        matches!(ending, Ending::Finished | Ending::Failed(_))
    }

    fn fall_short(&mut self, id: NodeId, job: Job, shortfall: Shortfall, reading: &Reading) {
        let Shortfall { obstacle, findings, gaps, denials, verify } = shortfall;
        let node = self.node(id).clone();
        let mut reason = match (obstacle, gaps.len()) {
            (Obstacle::Gaps, 1) => "1 blocking gap".to_owned(),
            (Obstacle::Gaps, count) => format!("{count} blocking gaps"),
            (Obstacle::Files | Obstacle::Failure, _) => {
                findings.iter().chain(&denials).cloned().collect::<Vec<_>>().join("; ")
            }
        };
        if let (Job::Check(basis), None) = (&job, &self.record(id).due) {
            self.become_due(id, (**basis).clone(), reason.clone(), reading);
        }
        let record = self.touch(id);
        let (rate, lines) = (record.completion_rate, record.last_line_count);
        let Some(due) = record.due.as_mut() else { return };
        (due.findings, due.gaps) = (findings, gaps);
        let next = if matches!(job, Job::Attempt) {
            due.briefed = true;
            due.effort.count(Measure { rate, lines, verify });
            resume::next(&node, &due.effort, obstacle, rate)
        } else {
            if due.standing != Standing::Owed {
                due.effort = Default::default();
            }
            Next::Resume
        };
        if next != Next::Resume && due.effort.is_stuck(&node) {
            reason.insert_str(0, "stuck: ");
        }
        due.why = reason.clone();
        match next {
            Next::Fail => return self.give_up(id, &job, reason),
            Next::Resume => self.set_standing(id, Standing::Owed),
            Next::Clarify => self.set_standing(id, Standing::Partial),
        }
        // A failed check of a finished node leads to work that nobody has approved yet.
        let unapproved = matches!(job, Job::Check(_)) && node.approval.is_some() && self.record(id).approval.is_none();
        match next {
            _ if self.slot(id).outdated || unapproved => self.requeue(id),
            Next::Clarify => self.ask_for_clarification(id),
            Next::Resume | Next::Fail => self.enqueue(id, Ticket { job: Job::Attempt, read: None }),
        }
    }

    fn give_up(&mut self, id: NodeId, job: &Job, why: String) {
        self.slot_mut(id).failed_on = Some(self.basis_of(id, job.clone()).digest());
        if let Some(due) = self.touch(id).due.as_mut() {
            (due.standing, due.why) = (Standing::Failed, why.clone());
        }
        if self.slot(id).outdated { self.requeue(id) } else { self.fail(id, why) }
    }

    pub(super) fn succeed(&mut self, id: NodeId, basis: Basis, reading: &Reading) {
        let node = self.node(id).clone();
        let (was_due, is_new) = (self.record(id).due.is_some(), self.record(id).done.is_none());
        if was_due || is_new {
            self.note_outputs(id, reading);
        }
        if self.record(id).dispatches == 0 || reading.outputs.iter().flatten().any(|file| file.foreign) {
            self.actions.push(Action::Claim(id));
        }
        let record = self.touch(id);
        (record.due, record.approval, record.done) = (None, None, Some(Done { basis, verify: verify_digest(&node) }));
        record.generation += u32::from(was_due);
        if was_due && node.repeat.is_some() {
            self.touch(id).passes += 1;
            self.go_round(id);
        } else if self.slot(id).outdated {
            self.requeue(id);
        } else {
            self.show(id, Status::Success, None, (!was_due && is_new).then(|| "adopted".to_owned()));
            self.settle(id, self.product_of_files(id, reading));
        }
    }

    /// Makes a loop's whole body due again, whatever its files say.
    pub(super) fn go_round(&mut self, id: NodeId) {
        let node = self.node(id).clone();
        let Some(repeat) = &node.repeat else { return };
        repeat.body.iter().for_each(|member| self.touch(*member).epoch += 1);
        self.reconsider(repeat.to);
        self.requeue(id);
    }

    fn basis_of(&self, id: NodeId, job: Job) -> Basis {
        match job {
            Job::Check(basis) => *basis,
            Job::Attempt => self.record(id).due.as_ref().map(|due| due.basis.clone()).unwrap_or_default(),
        }
    }

    pub(super) fn observe(&mut self, id: NodeId, reading: &Reading, attempted: bool) {
        let record = self.touch(id);
        record.changed |= record.due.as_mut().is_some_and(|due| due.observe(reading, attempted));
    }

    pub(super) fn measure(&mut self, id: NodeId, judgement: &Judgement) {
        let (record, measured) = (self.record(id), (judgement.rate, judgement.lines));
        if (record.completion_rate, record.last_line_count) != measured {
            let record = self.touch(id);
            (record.completion_rate, record.last_line_count) = measured;
        }
    }

    fn note_outputs(&mut self, id: NodeId, reading: &Reading) {
        let files = self.node(id).outputs.iter().zip(&reading.outputs);
        self.touch(id).outputs =
            files.filter_map(|(output, file)| Some((output.path.clone(), file.as_ref()?.digest))).collect();
    }

    fn note_edits(&mut self, id: NodeId, changes: Vec<Change>) {
        self.worked = true;
        if !changes.is_empty() {
            self.edited = true;
            self.touch(id).changed = true;
            self.journal.record(&mut self.slots[id.index()].record.edits, changes);
        }
    }

    fn set_standing(&mut self, id: NodeId, standing: Standing) {
        if let Some(due) = self.touch(id).due.as_mut() {
            due.standing = standing;
        }
    }
}

/// `None` is success. How an agent ended counts for nothing, though it may explain why its files fall short.
fn shortfall(by_agent: bool, must_verify: bool, judgement: Judgement, outcome: Outcome) -> Option<Shortfall> {
    let Outcome { ending, verified, denials } = outcome;
    let crash = match ending {
        Ending::Failed(why) | Ending::Unusable(why) | Ending::Quota { message: why, .. } => Some(why),
        Ending::Finished | Ending::Stopped => None,
    };
    let verify = verified.as_ref().map(|verified| Digest::of(&verified.output));
    let unverified = match verified {
        Some(verified) => (!verified.passed).then(|| format!("`verify` failed:\n{}", verified.output.trim_end())),
        None => must_verify.then(|| "`verify` did not run".to_owned()),
    };
    let Judgement { shortfalls, gaps, .. } = judgement;
    let (obstacle, findings) = match (crash, unverified) {
        (Some(crash), _) if !by_agent => (Obstacle::Failure, vec![crash]),
        (_, None) if shortfalls.is_empty() && gaps.is_empty() => return None,
        (_, None) if shortfalls.is_empty() => (Obstacle::Gaps, Vec::new()),
        (crash, unverified) => {
            let obstacle = if by_agent && unverified.is_none() { Obstacle::Files } else { Obstacle::Failure };
            let open = gaps.iter().map(|gap| format!("a blocking gap is listed: {gap}"));
            let crash = crash.map(|crash| format!("the attempt ended early: {crash}"));
            (obstacle, shortfalls.into_iter().chain(open).chain(unverified).chain(crash).collect())
        }
    };
    Some(Shortfall { obstacle, findings, gaps, denials, verify })
}
