//! Compiles an approval block, and refuses every rule by which outside text could release a gate.

use super::marks::KnownMarks;
use super::scope::FactScope;
use crate::diagnostic::{Diagnostic, Report};
use crate::gate::GateKind;
use crate::predicate::Predicate;
use crate::workflow::facts::{Fact, Group, draft, gate};
use crate::workflow::rules::{Approval, Mode, Rule, WrittenApproval, WrittenRule};

/// Whose block it is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    /// A workflow's, and whether any step of it can lead to a draft.
    Workflow {
        proposes: bool,
    },
    Intent,
    GatesFile,
}

pub struct Compiler<'a> {
    pub owner: Owner,
    pub scope: FactScope<'a>,
    pub marks: &'a KnownMarks,
    pub report: &'a Report,
}

impl Compiler<'_> {
    pub fn block(&self, written: &WrittenApproval) -> Approval {
        Approval {
            rules: written.rules.iter().flatten().filter_map(|rule| self.rule(rule)).collect(),
            mode: self.report.keep(written.mode.resolve()).flatten(),
        }
    }

    fn rule(&self, written: &WrittenRule) -> Option<Rule> {
        let (when, mode) = (self.scope.compile(&written.when, self.report)?, written.mode);
        self.marks.check(&when, self.report);
        if mode.releases() {
            let help = "other people or a model can sway it; test it in `when`, or in a rule whose mode is `wait`";
            self.marks.require_trust(&when, "a rule that releases a gate", help, self.report);
        }
        let pinned = when.confines(gate::KIND.fact().slot());
        let pinned = pinned.map(|kinds| kinds.iter().filter_map(|kind| kind.parse().ok()).collect::<Vec<GateKind>>());
        if let Some(kind) = pinned.iter().flatten().find(|kind| mode == Mode::DryRun && **kind != GateKind::Draft) {
            let problem = Diagnostic::new(format!("`dry_run` is for drafts, and this rule is for {kind} gates"));
            self.report
                .add(problem.at(written.mode_span.clone()).help("to watch without running, set `observe = true`"));
        }
        let reads_draft = when.reads().iter().any(|read| self.group(read.slot) == Group::Draft);
        let kinds = pinned.or((reads_draft || mode == Mode::DryRun).then(|| vec![GateKind::Draft]));
        let meets_drafts = self.owner != Owner::Workflow { proposes: false };
        if kinds.as_ref().map_or(meets_drafts, |kinds| kinds.contains(&GateKind::Draft)) {
            self.check_draft_rule(&when, kinds.is_some());
        }
        let delivery = when.pins().find(|(slot, _)| Fact::at(*slot) == draft::DELIVERY.fact());
        let delivery = delivery.and_then(|(_, delivery)| delivery.parse().ok());
        Some(Rule { when, mode, kinds, delivery })
    }

    /// A draft is decided long after it was planned, and perhaps outside any workflow, so its rules see less.
    fn check_draft_rule(&self, when: &Predicate, meant_for_drafts: bool) {
        let of_a_step = |slot| [draft::PURPOSE.fact(), draft::EFFECTS.fact()].contains(&Fact::at(slot));
        let facts = when.reads().iter().filter_map(|read| match self.group(read.slot) {
            Group::Brief | Group::Trigger | Group::Config => Some(("a rule for drafts", &*read.name, &read.range)),
            _ if self.owner == Owner::Intent && of_a_step(read.slot) => {
                Some(("an intent's rule", &*read.name, &read.range))
            }
            _ => None,
        });
        let marks = when.marks().iter().map(|read| ("a rule for drafts", "handled()", &read.range));
        for (subject, name, range) in facts.chain(marks) {
            let problem = Diagnostic::new(format!("{subject} cannot read `{name}`")).at(when.locate(range));
            self.report.add(match meant_for_drafts || self.owner == Owner::Intent {
                true => problem,
                false => problem.help("the rule is for every kind of gate; begin it with `gate.kind == \"plan\" &&`"),
            });
        }
    }

    fn group(&self, slot: usize) -> Group {
        self.scope.vocabulary[Fact::at(slot)].group
    }
}
