//! Reads a `workflow.toml` under its overlay from the configuration.

use super::approval::{Compiler, Owner};
use super::files::Folder;
use super::layered::Layered;
use super::scope::{FactScope, Place};
use super::step::{Arguments, StepReader};
use super::{Surroundings, trigger};
use crate::diagnostic::Diagnostic;
use crate::document::{Field, Table, Text};
use crate::predicate::Predicate;
use crate::template::Template;
use crate::workflow::facts::{Fact, FactSet, Provider};
use crate::workflow::manifest::{DraftWithdrawal, GateWithdrawal, Mark, RunLimits, Trigger, WithdrawReason, Workflow};
use crate::workflow::reference::DEFAULT_ORDER;
use crate::workflow::rules::{Approval, WrittenApproval};
use crate::workflow::settings::Overlay;
use crate::workflow::shapes::{Reader, shape};
use crate::workflow::step::{ClassifyPrompt, Step};
use crate::workflow::tasks::{Actor, Permission};

pub struct WorkflowReader<'a> {
    pub root: &'a Layered<'a>,
    pub folder: &'a Folder<'a>,
    pub provider: Provider,
    pub overlay: Option<&'a Overlay>,
    pub surroundings: &'a Surroundings<'a>,
}

impl WorkflowReader<'_> {
    pub fn read(&self, marks: Vec<Mark>) -> Option<Workflow> {
        let (root, provider, profile) = (self.root, self.provider, self.surroundings.profile);
        let summary = root.localized("summary").and_then(|field| one_line(&field));
        let when = root.get("when").and_then(|field| self.predicate(&field.text()?, Place::Match));
        let only_when = self.overlay.and_then(|overlay| self.predicate(overlay.only_when.as_ref()?, Place::Match));
        let order = root.get("order").and_then(|field| field.integer(i64::MIN..=i64::MAX));
        let trigger = match root.child("trigger") {
            Some(table) => trigger::read(table.top(), provider, &profile.tasks),
            None => Some(Trigger::Sweep),
        };
        let has_events = matches!(trigger, Some(Trigger::Events(_)) | None);
        let key = root.get("key").and_then(|field| field.list(|fact| self.key_fact(fact, has_events)));
        let limits = root.child("limits").map(|table| limits(table.top())).unwrap_or_default();
        let steps = root.get("step").filter(|field| !field.raw().is_table());
        let steps = steps.and_then(|field| super::some_of(&field, |step| self.step(step, has_events, limits)));
        let steps = steps.unwrap_or_default();
        let ask = root.localized("ask").and_then(|field| {
            root.report()
                .keep(Template::compile(&field.text()?, &shape(Reader::User, &profile.vocabulary, &[provider])))
        });
        let (gates, outbox) = (root.child("gates"), root.child("outbox"));
        let written = gates.as_ref().and_then(|gates| gates.child("approval"));
        let written = written.map(|block| WrittenApproval::read(block.top())).unwrap_or_default();
        let (approval, turn_approvals) = self.approvals(&written, &steps);
        let drafts_wait = gates.as_ref().and_then(|gates| gates.get("drafts_wait")?.bool());
        let gate_withdrawal = gates.and_then(|gates| self.gate_withdrawal(&gates.child("withdraw")?));
        let draft_withdrawals = root.child("drafts").and_then(|drafts| drafts.child("withdraw"));
        let draft_withdrawals = draft_withdrawals.map(|table| self.draft_withdrawals(&table)).unwrap_or_default();
        let [outbox_title, outbox_about] = ["title", "about"].map(|key| outbox.as_ref()?.localized(key)?.string());
        let [observe, enabled] = ["observe", "enabled"].map(|key| root.get(key)?.bool());

        let mut workflow = Workflow {
            name: self.folder.name.clone(),
            bundled: self.folder.bundled,
            outbox_title: outbox_title.or(summary.clone())?,
            outbox_about,
            summary: summary?,
            provider,
            when: when?,
            only_when,
            order: order.unwrap_or(DEFAULT_ORDER),
            key: key.filter(|key| !key.is_empty()).unwrap_or(vec![provider.fingerprint().fact()]),
            marks,
            trigger: trigger?,
            observe: self.overlay.and_then(|overlay| overlay.observe).or(observe).unwrap_or(false),
            enabled: self.overlay.and_then(|overlay| overlay.enabled).or(enabled).unwrap_or(true),
            limits,
            steps,
            ask,
            approval,
            turn_approvals,
            drafts_wait: drafts_wait.unwrap_or(false),
            gate_withdrawal,
            draft_withdrawals,
            reads: FactSet::default(),
        };
        workflow.reads = self.reads(&workflow);
        Some(workflow)
    }

    fn scope(&self, place: Place) -> FactScope<'_> {
        let providers = std::slice::from_ref(&self.provider);
        FactScope { vocabulary: &self.surroundings.profile.vocabulary, providers, place }
    }

    fn predicate(&self, text: &Text, place: Place) -> Option<Predicate> {
        let predicate = self.scope(place).compile(text, self.root.report())?;
        self.surroundings.marks.check(&predicate, self.root.report());
        Some(predicate)
    }

    fn key_fact(&self, field: &Field, has_events: bool) -> Option<Fact> {
        let fact = self.scope(Place::Match).fact(field)?;
        let declaration = &self.surroundings.profile.vocabulary[fact];
        let name = &declaration.name;
        if declaration.clock {
            let problem = Diagnostic::new(format!("`{name}` changes as time passes, so it cannot be part of a key"));
            return field
                .reject(problem.help("the workflow would run again and again; to repeat, use `trigger.schedule`"));
        }
        if name.starts_with("trigger.event.") && !has_events {
            return field.reject(Diagnostic::new(format!("`{name}` can be part of a key only with `trigger.on`")));
        }
        Some(fact)
    }

    fn step(&self, field: &Field, has_events: bool, limits: RunLimits) -> Option<Step> {
        let arguments = Arguments::of(field.table()?, self.folder)?;
        let unbounded = match arguments.step.name {
            "classify" if !has_events => {
                Some(("`trigger.on`", "without it, every unit there is would cost a model call"))
            }
            "turn.start" if self.provider != Provider::Github && limits.per_day.is_none() => {
                Some(("`limits.per_day`", "turns cost money, so say how many a day it may start"))
            }
            _ => None,
        };
        if let Some((needed, why)) = unbounded {
            let problem = Diagnostic::new(format!("this workflow needs {needed} to use `{}`", arguments.step.name));
            arguments.table.get("use")?.reject::<()>(problem.help(why));
        }
        let (provider, surroundings) = (self.provider, self.surroundings);
        StepReader { arguments, provider, scope: self.scope(Place::Match), surroundings }.read()
    }

    /// The workflow's block under the overlay and, if the manifest leaves drafts to them, its intents' blocks too.
    fn approvals(&self, written: &WrittenApproval, steps: &[Step]) -> (Approval, Vec<(String, Approval)>) {
        let proposes = steps.iter().any(|step| matches!(step, Step::TurnStart(_) | Step::DraftPropose(_)));
        let (scope, marks, report) = (self.scope(Place::Rule), self.surroundings.marks, self.root.report());
        let compiler = Compiler { owner: Owner::Workflow { proposes }, scope, marks, report };
        let own = compiler.block(written);
        let Some(overlay) = self.overlay.map(|overlay| &overlay.approval) else { return (own, Vec::new()) };

        let started = steps.iter().filter(|_| !own.names_drafts()).filter_map(|step| match step {
            Step::TurnStart(turn) => self.surroundings.intents.get(&turn.intent),
            _ => None,
        });
        let started: Vec<_> = started.collect();
        let mut merged = written.under(overlay);
        if merged.mode.name.is_none() && !started.is_empty() {
            // A window alone can only be meant for an intent's `delay`.
            merged.mode.window = None;
        }
        let merged = compiler.block(&merged);
        let of_turns = started.into_iter().map(|loaded| {
            let rules = if overlay.rules.is_some() { &merged.rules } else { &loaded.intent.approval.rules };
            let mode = report.keep(loaded.approval.under(overlay).mode.resolve()).flatten();
            (loaded.intent.name.clone(), Approval { rules: rules.clone(), mode })
        });
        let of_turns = of_turns.collect();
        (merged, of_turns)
    }

    fn gate_withdrawal(&self, table: &Layered) -> Option<GateWithdrawal> {
        let reason = table.localized("reason").and_then(|field| field.string());
        let when = self.predicate(&table.get("when")?.text()?, Place::GateWithdrawal)?;
        let help = "other people or a model could make a decision of yours disappear";
        self.surroundings.marks.require_trust(&when, "`gates.withdraw`", help, table.report());
        Some(GateWithdrawal { reason: reason.unwrap_or_else(|| format!("`{}` holds", when.text().trim())), when })
    }

    fn draft_withdrawals(&self, table: &Layered) -> Vec<DraftWithdrawal> {
        let read = |table: &Table| {
            let reason = table.get("reason").and_then(|field| field.choice()).unwrap_or(WithdrawReason::Moot);
            Some(DraftWithdrawal { when: self.predicate(&table.get("when")?.text()?, Place::DraftWithdrawal)?, reason })
        };
        let rules = table.get("rule");
        if rules.is_none() {
            table.require("when");
        }
        let rules = rules.and_then(|field| field.list(|rule| read(&rule.table()?)));
        rules.into_iter().flatten().chain(read(table.top())).collect()
    }

    fn reads(&self, workflow: &Workflow) -> FactSet {
        let profile = self.surroundings.profile;
        if workflow.ask.as_ref().is_some_and(|ask| ask.reads("Facts")) {
            return FactSet::all();
        }
        let mut reads: FactSet = workflow.key.iter().copied().chain(workflow.marks.iter().map(|m| m.fact)).collect();
        let mut predicates: Vec<_> = workflow.predicates().collect();
        predicates.extend(profile.gates.approval.rules.iter().map(|rule| &rule.when));
        for step in &workflow.steps {
            match step {
                Step::TaskVerb(step) => {
                    reads.extend(step.task);
                    let permission = profile.tasks.verb(&step.verb).ok().and_then(|verb| verb.by.get(&Actor::Workflow));
                    if let Some(Permission::When(predicate)) = permission {
                        predicates.push(predicate);
                    }
                }
                Step::Classify(step) => match step.prompt {
                    ClassifyPrompt::With { tasks, .. } => reads.insert(tasks),
                    ClassifyPrompt::Plain(_) => {}
                },
                _ => {}
            }
        }
        reads.extend(predicates.iter().flat_map(|predicate| predicate.reads()).map(|read| Fact::at(read.slot)));
        reads
    }
}

fn one_line(field: &Field) -> Option<String> {
    match field.str()?.trim() {
        "" => field.reject(Diagnostic::new("`summary` is empty")),
        text if text.contains('\n') => field.reject(Diagnostic::new("`summary` must be one line")),
        text => Some(text.to_owned()),
    }
}

fn limits(table: &Table) -> RunLimits {
    let count = |key| table.get(key)?.integer(0..=u32::MAX).filter(|count| *count > 0);
    RunLimits {
        per_run: count("per_run"),
        per_day: count("per_day"),
        per_unit_per_day: count("per_unit_per_day"),
        cooldown: table.get("cooldown").and_then(|field| field.duration()).filter(|time| !time.is_zero()),
    }
}
