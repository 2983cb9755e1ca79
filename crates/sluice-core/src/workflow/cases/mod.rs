//! A workflow's `tests.toml`: made-up units, and what the workflow should make of each. No store is involved.

mod read;

use std::sync::Arc;

use jiff::tz::TimeZone;

use super::approval::{self, Question};
use super::facts::{self, Facts, Provider};
use super::marks::Marks;
use super::step::{Delivery, DraftPropose};
use super::unit::Unit;
use super::view::View;
use super::{Profile, Step, Workflow, withdraw};
use crate::diagnostic::{Diagnostic, Problems, Source, Span};
use crate::gate::GateKind;
use crate::predicate::Value;
use crate::template::Template;

pub const FILE: &str = "tests.toml";

words! {
    /// What a case can expect.
    enum Aspect { Match, Gate, Ask, Text, Why, DraftGate, GateWithdrawn, DraftWithdrawn }
}

struct Case {
    name: String,
    facts: Facts,
    marks: Marks,
    /// The `.People` and the `.Items` of a draft.
    people: Vec<Value>,
    items: Vec<Value>,
    expected: Vec<(Aspect, String, Span)>,
}

#[derive(Debug)]
pub struct Outcome {
    pub case: String,
    /// Empty if it passed.
    pub failures: Vec<Diagnostic>,
}

/// Runs every case of a file. The error is a mistake in the file itself.
pub fn run(profile: &Profile, workflow: &Workflow, source: &Arc<Source>) -> Result<Vec<Outcome>, Problems> {
    let outcome = |case: Case| {
        let unit = Unit::new(String::new(), case.facts.clone());
        let view = View::new(&workflow.name, &unit, &profile.settings, &case.marks);
        let trial = Trial { profile, workflow, case: &case, view };
        let failures = case.expected.iter().filter_map(|(aspect, expected, span)| {
            let failure = trial.compare(*aspect, expected).err()?;
            Some(Diagnostic { message: format!("{}: {}", case.name, failure.message), ..failure }.at(span.clone()))
        });
        Outcome { failures: failures.collect(), case: case.name.clone() }
    };
    Ok(read::cases(profile, workflow, source)?.into_iter().map(outcome).collect())
}

struct Trial<'a> {
    profile: &'a Profile,
    workflow: &'a Workflow,
    case: &'a Case,
    view: View<'a>,
}

impl Trial<'_> {
    fn compare(&self, aspect: Aspect, expected: &str) -> Result<(), Diagnostic> {
        let found = self.observe(aspect)?;
        let differs = Diagnostic::new(format!("`{aspect}` is `{found}`"));
        match aspect {
            _ if visible(&found).eq(visible(expected)) => Ok(()),
            Aspect::Ask | Aspect::Text | Aspect::Why => {
                Err(Diagnostic::new(format!("`{aspect}` is different")).help(format!("it reads:\n{}", found.trim())))
            }
            Aspect::Match => {
                Err(Diagnostic { help: self.workflow.when.miss(&self.view).map(|term| term.to_string()), ..differs })
            }
            _ => Err(differs),
        }
    }

    fn observe(&self, aspect: Aspect) -> Result<String, Diagnostic> {
        let Self { workflow, view, .. } = self;
        let failed = |error| Diagnostic::new(format!("`{aspect}` cannot be evaluated: {error}"));
        let lacks = |what: &str| Diagnostic::new(format!("the workflow has no {what}"));
        let mode = |question| match approval::decide(self.profile, question, view) {
            approval::Verdict { error: Some(error), .. } => Err(failed(error)),
            verdict => Ok(verdict.mode.to_string()),
        };
        let proposal = workflow.steps.iter().find_map(|step| match step {
            Step::DraftPropose(proposal) => Some(&**proposal),
            _ => None,
        });
        match aspect {
            Aspect::Match => Ok(workflow.when.holds(view).map_err(failed)?.to_string()),
            Aspect::Gate => mode(Question::plan(workflow)),
            Aspect::Ask => workflow.ask.as_ref().map_or(Ok(workflow.summary.clone()), |ask| self.render(ask)),
            Aspect::Text => self.render(workflow.steps.iter().find_map(text_of).ok_or_else(|| lacks("text"))?),
            Aspect::Why => self.render(proposal.and_then(|step| step.why.as_ref()).ok_or_else(|| lacks("why"))?),
            Aspect::DraftGate => {
                let draft = self.draft(proposal.ok_or_else(|| lacks("`draft.propose` step"))?);
                mode(Question { kind: GateKind::Draft, name: "draft", draft: Some(&draft), ..Question::plan(workflow) })
            }
            Aspect::GateWithdrawn => Ok(withdraw::gate(workflow, view).map_err(failed)?.is_some().to_string()),
            Aspect::DraftWithdrawn => {
                Ok(withdraw::draft(workflow, view).map_or("false".to_owned(), |reason| reason.to_string()))
            }
        }
    }

    fn render(&self, template: &Template) -> Result<String, Diagnostic> {
        let Self { profile, workflow, case, view } = self;
        let mut fields = view.template_fields(&workflow.name, workflow.provider, &profile.vocabulary);
        let nobody = || Value::map([("Key", "".into()), ("Name", "".into())]);
        fields.push(("Person".to_owned(), case.people.first().cloned().unwrap_or_else(nobody)));
        fields.push(("People".to_owned(), Value::List(case.people.clone())));
        fields.push(("Items".to_owned(), Value::List(case.items.clone())));
        template.render(&(&Value::Map(fields), &TimeZone::UTC)).map_err(|problem| Diagnostic::new(problem.to_string()))
    }

    fn draft(&self, step: &DraftPropose) -> approval::Draft {
        let service = self.case.facts.read(facts::task::UNIT_PROVIDER).parse().unwrap_or(self.workflow.provider);
        approval::Draft {
            delivery: match (step.delivery, service) {
                (Delivery::Message, Provider::Github) => Delivery::Comment,
                (delivery, _) => delivery,
            },
            purpose: step.purpose.clone(),
            effects: step.effects.clone(),
            proposer: format!("workflow:{}", self.workflow.name),
            approves: false,
        }
    }
}

fn text_of(step: &Step) -> Option<&Template> {
    match step {
        Step::NotifySelf { text } => Some(text),
        Step::DraftPropose(proposal) => proposal.text.as_ref().map(|text| &text.plain),
        _ => None,
    }
}

/// A text's lines without the spaces that nobody can see, and that editors add and strip.
fn visible(text: &str) -> impl Iterator<Item = &str> {
    text.trim().lines().map(str::trim_end)
}
