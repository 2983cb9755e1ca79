//! The steps that a workflow can take, with their arguments checked and their files read.

use std::collections::BTreeMap;

use jiff::SignedDuration;

use super::facts::Fact;
use super::intent::Runner;
use super::tasks::{PropValue, VerbArguments};
use crate::digest::Digest;
use crate::task::item::Resolution;
use crate::template::Template;

#[derive(Debug, Clone)]
pub enum Step {
    SessionClose,
    SessionMarkDormant,
    SessionCloseOrphan,
    WorkspaceRemove,
    WorkspaceUnregister,
    TurnDismiss { reason: String },
    AnswerRefuse { reason: String },
    TurnStart(TurnStart),
    DraftPropose(Box<DraftPropose>),
    Classify(Box<Classify>),
    NotifySelf { text: Template },
    TaskVerb(Box<TaskVerb>),
    TaskSet { prop: String, value: PropValue },
    ItemsResolve { resolution: Resolution },
    GateOpen { name: String },
}

impl Step {
    /// A template may read any fact of the unit.
    pub fn has_template(&self) -> bool {
        matches!(self, Self::DraftPropose(_) | Self::Classify(_) | Self::NotifySelf { .. })
    }

    /// What `use` says.
    pub fn name(&self) -> &'static str {
        match self {
            Self::SessionClose => "session.close",
            Self::SessionMarkDormant => "session.mark_dormant",
            Self::SessionCloseOrphan => "session.close_orphan",
            Self::WorkspaceRemove => "workspace.remove",
            Self::WorkspaceUnregister => "workspace.unregister",
            Self::TurnDismiss { .. } => "turn.dismiss",
            Self::AnswerRefuse { .. } => "answer.refuse",
            Self::TurnStart(_) => "turn.start",
            Self::DraftPropose(_) => "draft.propose",
            Self::Classify(_) => "classify",
            Self::NotifySelf { .. } => "notify.self",
            Self::TaskVerb(_) => "task.verb",
            Self::TaskSet { .. } => "task.set",
            Self::ItemsResolve { .. } => "items.resolve",
            Self::GateOpen { .. } => "gate.open",
        }
    }
}

#[derive(Debug, Clone)]
pub struct TurnStart {
    /// A loaded intent that serves the workflow's provider and builds nothing.
    pub intent: String,
    pub stage: Option<Stage>,
    /// The step's, else the intent's first.
    pub runner: Runner,
    pub open_question: OpenQuestion,
}

#[derive(Debug, Clone)]
pub struct DraftPropose {
    pub purpose: String,
    pub delivery: Delivery,
    /// Absent for a reaction or a deletion.
    pub text: Option<Translated>,
    /// In the user's language.
    pub why: Option<Template>,
    /// Present exactly when the delivery is a reaction.
    pub reaction: Option<String>,
    pub items: ItemChoice,
    pub per: Per,
    pub target: Target,
    pub to: Audience,
    pub effects: Vec<Effect>,
    /// A `config.*` fact is already replaced by its value.
    pub repeat_after: Option<SignedDuration>,
    /// `repeat_after` unless the step sets it.
    pub repeat_after_sent: Option<Spacing>,
    pub ended: Ended,
}

/// A template with its mirrors under `locales/`.
#[derive(Debug, Clone)]
pub struct Translated {
    pub plain: Template,
    pub by_tag: BTreeMap<String, Template>,
}

impl Translated {
    /// The one for a tag such as `pt-BR`, else for its language, else the plain one.
    pub fn in_language(&self, tag: Option<&str>) -> &Template {
        let found = tag.and_then(|tag| super::profile::nearest_locale(tag, self.by_tag.keys()));
        found.map_or(&self.plain, |tag| &self.by_tag[tag])
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Spacing {
    After(SignedDuration),
    Forever,
}

#[derive(Debug, Clone)]
pub struct Classify {
    pub prompt: ClassifyPrompt,
    pub schema: serde_json::Value,
    /// Of the prompt and the schema as written, for the cache key.
    pub digest: Digest,
    /// The answer's top-level fields that predicates can read, each with its `classify.*` fact.
    pub fields: Vec<(String, Fact)>,
}

#[derive(Debug, Clone)]
pub enum ClassifyPrompt {
    /// Instructions, used as written.
    Plain(String),
    /// A template over the tasks that a list fact names.
    With { tasks: Fact, template: Template },
}

#[derive(Debug, Clone)]
pub struct TaskVerb {
    pub verb: String,
    pub arguments: VerbArguments,
    /// The string or list fact that names the other task.
    pub task: Option<Fact>,
    pub each: bool,
}

words! {
    pub enum Stage {
        First,
        #[serde(rename = "follow-up")]
        #[strum(serialize = "follow-up")]
        FollowUp,
    }

    pub enum OpenQuestion { Hold, ReplaceIfMoved }

    /// How a draft posts. Only a turn proposes a review or a push.
    pub enum Delivery { Message, Reaction, Comment, Edit, Delete, Review, Push }

    pub enum ItemChoice { Owed, Resolved, Unowned, UnownedAged, All }

    pub enum Per { Unit, Person }

    pub enum Target { Unit, Item, Person }

    pub enum Audience { All, Members, NonMembers }

    /// What sending a draft applies.
    pub enum Effect {
        #[serde(rename = "task.nudged")]
        #[strum(serialize = "task.nudged")]
        TaskNudged,
        #[serde(rename = "unit.closed")]
        #[strum(serialize = "unit.closed")]
        UnitClosed,
        #[serde(rename = "pr.nudged")]
        #[strum(serialize = "pr.nudged")]
        PrNudged,
    }

    pub enum Ended { Hold, Repeat }
}

impl Delivery {
    /// Whether it puts words or commits in front of people, so that only a rule that names it may release it.
    pub fn posts(self) -> bool {
        self != Self::Reaction
    }
}
