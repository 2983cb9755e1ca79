//! Decides a gate's mode: whether it waits for a person, is released after a window, or is released at once.

use super::facts::{Facts, draft, gate};
use super::rules::{Mode, Rule};
use super::step::{Delivery, Effect};
use super::view::Over;
use super::{Profile, Workflow};
use crate::gate::GateKind;
use crate::predicate::{Env, EvalError};

/// A gate that is about to open.
#[derive(Clone, Copy)]
pub struct Question<'a> {
    pub kind: GateKind,
    /// Its name in `gates.toml`.
    pub name: &'a str,
    pub workflow: Option<&'a Workflow>,
    /// For the draft of a turn.
    pub intent: Option<&'a str>,
    pub draft: Option<&'a Draft>,
}

#[derive(Debug, Clone)]
pub struct Draft {
    /// How it will really post.
    pub delivery: Delivery,
    /// Empty for a turn's draft, as are the effects: an agent chose them.
    pub purpose: String,
    pub effects: Vec<Effect>,
    /// `workflow:<name>` or `intent:<name>`.
    pub proposer: String,
    /// It is a review that approves.
    pub approves: bool,
}

#[derive(Debug, Clone)]
pub struct Verdict<'a> {
    pub mode: Mode,
    /// The rule that decided, if one did.
    pub rule: Option<&'a Rule>,
    /// That rule could not be evaluated, and so the gate waits.
    pub error: Option<EvalError>,
}

impl Verdict<'_> {
    fn plain(mode: Mode) -> Self {
        Self { mode, rule: None, error: None }
    }
}

/// `unit` has the facts of the gate's unit.
pub fn decide<'a>(profile: &'a Profile, question: Question<'a>, unit: &dyn Env) -> Verdict<'a> {
    let is_draft = question.kind == GateKind::Draft;
    if is_draft && question.workflow.is_some_and(|workflow| workflow.drafts_wait) {
        return Verdict::plain(Mode::Wait);
    }
    let posted = question.draft.map(|draft| draft.delivery).filter(|delivery| delivery.posts());
    let approves = question.draft.is_some_and(|draft| draft.approves);
    let fits = |mode: &Mode| is_draft || *mode != Mode::DryRun;
    let may_decide = |rule: &&Rule| {
        let names_what_it_posts = !rule.mode.releases() || posted.is_none() || rule.delivery == posted;
        rule.applies_to(question.kind) && fits(&rule.mode) && names_what_it_posts
    };
    let own = question.facts();
    for block in profile.approvals(question.workflow, question.intent) {
        for rule in block.rules.iter().filter(may_decide) {
            match rule.when.holds(&Over(&own, unit)) {
                Ok(false) => {}
                Ok(true) if approves && rule.mode.releases() => return Verdict::plain(Mode::Wait),
                Ok(true) => return Verdict { mode: rule.mode, rule: Some(rule), error: None },
                Err(error) => return Verdict { mode: Mode::Wait, rule: Some(rule), error: Some(error) },
            }
        }
        if let Some(mode) = block.mode.filter(fits) {
            return Verdict::plain(if posted.is_some() && mode.releases() { Mode::Wait } else { mode });
        }
    }
    Verdict::plain(if question.kind == GateKind::Plan { Mode::Run } else { Mode::Wait })
}

impl<'a> Question<'a> {
    /// The plan gate of one of a workflow's items.
    pub fn plan(workflow: &'a Workflow) -> Self {
        Self { kind: GateKind::Plan, name: "plan", workflow: Some(workflow), intent: None, draft: None }
    }

    fn facts(&self) -> Facts {
        let mut facts = Facts::default();
        facts.set(gate::KIND, self.kind.to_string()).set(gate::NAME, self.name).set(gate::STATUS, "open");
        if let Some(Draft { delivery, purpose, effects, proposer, .. }) = self.draft {
            facts.set(gate::DELIVERY, "held").set(draft::DELIVERY, delivery.to_string());
            facts.set(draft::PURPOSE, purpose).set(draft::PROPOSER, proposer);
            facts.set(draft::EFFECTS, effects.iter().map(Effect::to_string).collect::<Vec<_>>());
        }
        facts
    }
}
