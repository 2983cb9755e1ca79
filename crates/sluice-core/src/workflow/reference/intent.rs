//! The keys of `intent.toml`.

use strum::VariantNames;

use super::Absent::Bool;
use super::manifest::APPROVAL;
use super::{Key, Kind, key};
use crate::workflow::facts::Provider;
use crate::workflow::intent::Runner;
use crate::workflow::step::Effect;

const PROVIDERS: Kind =
    Kind::Either(&[Kind::OneOf(Provider::VARIANTS), Kind::ListOf(Provider::VARIANTS), Kind::OneOf(&["any"])]);

pub const INTENT: &[Key] = &[
    key("summary", Kind::Localized, "What a turn of it does, in one line.").required(),
    key("label", Kind::Localized, "A word or two for its button. The default is its name."),
    key("provider", PROVIDERS, "Whose units it serves.").required(),
    key("prompt", Kind::File, "A template beside the manifest, run as a pipeline of one node."),
    key("pipeline", Kind::Text, "In place of `prompt`: a pipeline of your profile, or a bundled one."),
    key(
        "runners",
        Kind::ListOf(Runner::VARIANTS),
        "How its turns may run, the default first. `session`, which is the default list, resumes the unit's last \
         session; `headless` always starts a new one.",
    ),
    key(
        "workspace",
        Kind::Either(&[Kind::OneOf(&["review", "author", "linked_else_main"]), Kind::Table(REPOSITORY)]),
        "Where a turn runs: a worktree at the pull request's head, one on its branch (for a task, on a new branch), \
         or the unit's workspace and failing that its repository's main checkout.",
    ),
    key("builds", Kind::OneOf(&["brief"]), "Makes it the prompt of the brief. Such an intent has no turns."),
    key("session", Kind::Table(SESSION), "What becomes of a turn's session."),
    key("drafts", Kind::Table(DRAFTS), "What its turns' drafts may do."),
    key("gates", Kind::Table(GATES), "How its turns' drafts are decided."),
];

const REPOSITORY: &[Key] = &[
    key("repo", Kind::Text, "Always run in the checkout of this `owner/name`."),
    key("repo_input", Kind::Text, "Run in the repository that you name when you start the turn. No workflow can."),
];

const SESSION: &[Key] = &[key("close_when_done", Kind::Bool, "Close it as soon as the turn is done.").or(Bool(false))];

const DRAFTS: &[Key] = &[key("allowed_effects", Kind::ListOf(Effect::VARIANTS), "The effects that they may ask for.")];

const GATES: &[Key] =
    &[key("approval", Kind::Table(APPROVAL), "Asked after the workflow's block, and before that of `gates.toml`.")];
