//! An approval block: rules and a mode that say how gates are decided. `approval` applies them to a gate.

use std::fmt;

use jiff::SignedDuration;

use super::step::Delivery;
use crate::diagnostic::{Diagnostic, Span};
use crate::document::{Table, Text};
use crate::duration;
use crate::gate::GateKind;
use crate::predicate::Predicate;

#[derive(Debug, Clone, Default)]
pub struct Approval {
    /// The first that applies and holds gives the mode.
    pub rules: Vec<Rule>,
    /// For a gate that no rule decides.
    pub mode: Option<Mode>,
}

impl Approval {
    /// Whether it has anything to say about a draft gate.
    pub fn names_drafts(&self) -> bool {
        self.mode.is_some() || self.rules.iter().any(|rule| rule.applies_to(GateKind::Draft))
    }
}

#[derive(Debug, Clone)]
pub struct Rule {
    /// Reads no untrusted fact if the mode releases.
    pub when: Predicate,
    pub mode: Mode,
    /// The kinds that `when` pins `gate.kind` to, else drafts if it reads a draft's facts; absent, every kind.
    pub kinds: Option<Vec<GateKind>>,
    /// From a top-level term `draft.delivery == "..."`: the one delivery that posts which this rule may release.
    pub delivery: Option<Delivery>,
}

impl Rule {
    pub fn applies_to(&self, kind: GateKind) -> bool {
        self.kinds.as_ref().is_none_or(|kinds| kinds.contains(&kind))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Wait,
    /// Released when this window ends, unless a person acts first.
    Delay(SignedDuration),
    /// `run` or `send`, which mean the same.
    Run,
    /// The draft is stored and never sent. It decides no other kind of gate.
    DryRun,
}

impl Mode {
    /// Whether the gate's consequence follows with no person's say.
    pub fn releases(self) -> bool {
        matches!(self, Self::Run | Self::Delay(_))
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Wait => f.write_str("wait"),
            Self::Delay(window) => write!(f, "delay {}", duration::display(*window)),
            Self::Run => f.write_str("run"),
            Self::DryRun => f.write_str("dry_run"),
        }
    }
}

words! {
    /// A mode as files write it, with its window in a key of its own.
    pub enum ModeName { Wait, Delay, Send, DryRun, Run }
}

/// An approval block as a file has it: not yet merged with another, nor compiled for a provider.
#[derive(Debug, Clone, Default)]
pub struct WrittenApproval {
    pub mode: WrittenMode,
    pub rules: Option<Vec<WrittenRule>>,
}

#[derive(Debug, Clone, Default)]
pub struct WrittenMode {
    pub name: Option<(ModeName, Span)>,
    pub window: Option<(SignedDuration, Span)>,
}

#[derive(Debug, Clone)]
pub struct WrittenRule {
    pub when: Text,
    pub mode: Mode,
    pub mode_span: Span,
}

impl WrittenApproval {
    pub fn read(table: &Table) -> Self {
        let rules = table.get("rule").and_then(|field| field.list(|rule| WrittenRule::read(&rule.table()?)));
        Self { mode: WrittenMode::read(table), rules }
    }

    /// This block with the fields that `overlay` sets replaced. A new mode that is not `delay` takes the window away.
    pub fn under(&self, overlay: &Self) -> Self {
        let keeps_window = overlay.mode.name.as_ref().is_none_or(|(name, _)| *name == ModeName::Delay);
        let window = overlay.mode.window.clone().or(self.mode.window.clone().filter(|_| keeps_window));
        let mode = WrittenMode { name: overlay.mode.name.clone().or(self.mode.name.clone()), window };
        Self { mode, rules: overlay.rules.clone().or(self.rules.clone()) }
    }
}

impl WrittenMode {
    fn read(table: &Table) -> Self {
        Self {
            name: table.get("mode").and_then(|field| Some((field.choice()?, field.span()))),
            window: table.get("window").and_then(|field| Some((field.duration()?, field.span()))),
        }
    }

    pub fn resolve(&self) -> Result<Option<Mode>, Diagnostic> {
        match (&self.name, &self.window) {
            (Some((ModeName::Delay, _)), Some((SignedDuration::ZERO, span))) => {
                Err(Diagnostic::new("`window` must be more than 0s").at(span.clone()).help("for no delay, use `run`"))
            }
            (Some((ModeName::Delay, _)), Some((window, _))) => Ok(Some(Mode::Delay(*window))),
            (Some((ModeName::Delay, span)), None) => Err(Diagnostic::new("the mode `delay` needs a `window`")
                .at(span.clone())
                .help("say how long you have to stop it, such as `window = \"60s\"`")),
            (_, Some((_, span))) => Err(Diagnostic::new("`window` goes only with the mode `delay`").at(span.clone())),
            (Some((ModeName::Wait, _)), None) => Ok(Some(Mode::Wait)),
            (Some((ModeName::Run | ModeName::Send, _)), None) => Ok(Some(Mode::Run)),
            (Some((ModeName::DryRun, _)), None) => Ok(Some(Mode::DryRun)),
            (None, None) => Ok(None),
        }
    }
}

impl WrittenRule {
    fn read(table: &Table) -> Option<Self> {
        let (when, mode) = (table.require("when").and_then(|field| field.text()), table.require("mode"));
        let written = WrittenMode::read(table);
        table.deny_unknown();
        written.name.as_ref()?;
        Some(Self { mode: table.report().keep(written.resolve())??, when: when?, mode_span: mode?.span() })
    }
}
