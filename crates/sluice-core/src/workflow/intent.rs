//! An intent is a kind of turn: what runs, on which units, and where.

use super::facts::Provider;
use super::rules::Approval;
use super::step::Effect;
use crate::template::Template;

#[derive(Debug, Clone)]
pub struct Intent {
    pub name: String,
    pub bundled: bool,
    pub summary: String,
    /// A word or two for a button; by default its name.
    pub label: String,
    /// The providers whose units it serves.
    pub providers: Vec<Provider>,
    pub work: IntentWork,
    /// Never empty; the first is the default.
    pub runners: Vec<Runner>,
    /// Absent, a turn on a workspace or a session runs there, and any other as `LinkedElseMain`.
    pub workspace: Option<Placement>,
    pub close_when_done: bool,
    /// The effects that its turns' drafts may ask for.
    pub allowed_effects: Vec<Effect>,
    pub approval: Approval,
    /// It makes the brief, and is never a turn.
    pub builds_brief: bool,
}

#[derive(Debug, Clone)]
pub enum IntentWork {
    Prompt(Template),
    Pipeline(String),
}

/// Where a turn runs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Placement {
    /// A worktree at the pull request's head.
    Review,
    /// A worktree on the pull request's branch; for a task, on a new branch.
    Author,
    /// The unit's workspace, else its repository's main checkout.
    LinkedElseMain,
    /// The checkout of this `owner/repo`.
    Repo(String),
    /// The checkout of the repository that this input names.
    RepoInput(String),
}

words! {
    pub enum Runner { Session, Headless }
}
