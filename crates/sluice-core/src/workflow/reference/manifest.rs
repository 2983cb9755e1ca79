//! The keys of `workflow.toml`.

use std::ops::RangeInclusive;

use strum::VariantNames;

use super::Absent::{Bool, Number, Word};
use super::{Key, Kind, key};
use crate::workflow::facts::Provider;
use crate::workflow::manifest::WithdrawReason;
use crate::workflow::rules::ModeName;
use crate::workflow::tasks::Actor;

pub const DEFAULT_ORDER: i64 = 100;
pub const DEFAULT_DEPTH: i64 = 3;
pub const DEPTHS: RangeInclusive<i64> = 1..=5;

pub const MANIFEST: &[Key] = &[
    key("summary", Kind::Localized, "What the workflow does, in one line. The plan shows it for each item.").required(),
    key("provider", Kind::OneOf(Provider::VARIANTS), "Whose units it looks at.").required(),
    key("when", Kind::Predicate, "Which units it wants. Reads the unit's facts, `trigger.*` and `config.*`.")
        .required(),
    key("order", Kind::Integer(i64::MIN, i64::MAX), "Workflows go by rising order, then by name.")
        .or(Number(DEFAULT_ORDER)),
    key(
        "key",
        Kind::Facts,
        "The facts whose values tell one occasion from the next. Each set of values runs, or is dismissed, once. The \
         default is the unit's fingerprint. Add `trigger.event.id` to run for every event.",
    ),
    key(
        "marks",
        Kind::FactsByName,
        "Values to leave on the unit when an item finishes or is dismissed, for `handled()` to compare with.",
    ),
    key("observe", Kind::Bool, "Show what it would do, and leave each item for you to apply.").or(Bool(false)),
    key("enabled", Kind::Bool, "With `false` it plans nothing unless the configuration enables it.").or(Bool(true)),
    key(
        "ask",
        Kind::Localized,
        "The question at an item's gate: a template over `.Unit` and `.Facts`. The default is the summary.",
    ),
    key("trigger", Kind::Table(TRIGGER), "Events or a schedule to plan it by. Without one, every sweep plans it."),
    key("limits", Kind::Table(LIMITS), "Caps on how often it runs."),
    key("step", Kind::Steps, "What it does, in order: `use`, with that step's arguments beside it.").required(),
    key("gates", Kind::Table(GATES), "How its gates are decided and withdrawn."),
    key("drafts", Kind::Table(DRAFTS), "What becomes of the drafts that it proposes."),
    key("outbox", Kind::Table(OUTBOX), "The heading over its drafts in the outbox."),
];

const TRIGGER: &[Key] = &[
    key("on", Kind::EventKinds, "The events to react to. Those that arrive while sluice is stopped are kept for it."),
    key("schedule", Kind::Text, "When to plan it: five cron fields, in local time."),
    key("actors", Kind::ListOf(Actor::VARIANTS), "With `on`: whose verbs to react to. The default is everyone's."),
    key(
        "depth",
        Kind::Integer(*DEPTHS.start(), *DEPTHS.end()),
        "With `on`: ignore an event that this many workflows, one after another, led to. From 1 to 5.",
    )
    .or(Number(DEFAULT_DEPTH)),
];

const COUNT: Kind = Kind::Integer(0, u32::MAX as i64);

const LIMITS: &[Key] = &[
    key("per_run", COUNT, "The most runs in one sweep; 0 for any number.").or(Number(0)),
    key("per_day", COUNT, "The most runs in a local day; 0 for any number.").or(Number(0)),
    key("per_unit_per_day", COUNT, "The most runs on any one unit in a local day; 0 for any number.").or(Number(0)),
    key("cooldown", Kind::Duration, "How long to leave a unit alone after a run on it."),
];

const GATES: &[Key] = &[
    key("drafts_wait", Kind::Bool, "Hold every draft of this workflow for you, whatever any rule says.")
        .or(Bool(false)),
    key("approval", Kind::Table(APPROVAL), "Which of its gates need you. `gates.toml` decides those it leaves open."),
    key("withdraw", Kind::Table(GATE_WITHDRAWAL), "When to take back a gate that its `gate.open` opened."),
];

const MODE: Kind = Kind::OneOf(ModeName::VARIANTS);
const WINDOW: Key = key("window", Kind::Duration, "With `delay`, and only then: how long you have to step in.");

pub(super) const APPROVAL: &[Key] = &[
    key("mode", MODE, "The mode of a gate of any kind for which no rule holds."),
    WINDOW,
    key("rule", Kind::Tables(RULE), "Tried in order; the first that holds decides."),
];

const RULE: &[Key] = &[
    key("when", Kind::Predicate, "Which gates the rule is for.").required(),
    key("mode", MODE, "The mode that it gives them.").required(),
    WINDOW,
];

const GATE_WITHDRAWAL: &[Key] = &[
    key("when", Kind::Predicate, "When the gate has lost its point. Reads only trusted facts of the unit.").required(),
    key("reason", Kind::Localized, "What the task's `gate_withdrawn` event says."),
];

const DRAFTS: &[Key] =
    &[key("withdraw", Kind::Table(DRAFT_WITHDRAWAL), "When to take back a held draft of its `draft.propose`.")];

const REASON: Key =
    key("reason", Kind::OneOf(WithdrawReason::VARIANTS), "What is recorded on the draft.").or(Word("moot"));
const DRAFT_IS_MOOT: Key =
    key("when", Kind::Predicate, "When the draft has lost its point. Reads the unit's facts and the held draft's.");

const DRAFT_WITHDRAWAL: &[Key] = &[
    DRAFT_IS_MOOT,
    REASON,
    key(
        "rule",
        Kind::Tables(&[DRAFT_IS_MOOT.required(), REASON]),
        "Conditions with reasons of their own, tried in order ahead of `when`.",
    ),
];

const OUTBOX: &[Key] = &[
    key("title", Kind::Localized, "What its drafts are for. The default is the summary."),
    key("about", Kind::Localized, "A line below the title, on when they are made."),
];
