//! Events, and the kinds that `trigger.on` may name. The engine's own log, `workflow_*`, is not among them.

use jiff::Timestamp;
use serde::Serialize;

use super::facts::Provider;
use super::tasks::Tasks;

/// What the kind of a verb's event starts with: `verb_done`.
pub const VERB_PREFIX: &str = "verb_";
pub const TASK_WOKE: &str = "task.woke";

/// Something that happened to a unit.
#[derive(Debug, Clone, Serialize)]
pub struct Event {
    pub id: i64,
    pub kind: String,
    pub unit: String,
    pub key: String,
    pub data: String,
    /// The workflows that caused it, oldest first.
    pub chain: Vec<String>,
    pub at: Timestamp,
}

/// Kinds whose key and data mean the same.
pub struct Family {
    pub kinds: &'static [&'static str],
    /// What `trigger.event.key` holds.
    pub key: &'static str,
    /// What `trigger.event.data` holds.
    pub data: &'static str,
}

const fn family(kinds: &'static [&'static str], key: &'static str, data: &'static str) -> Family {
    Family { kinds, key, data }
}

/// Every kind but the verbs', which come from `tasks.toml`.
pub const FAMILIES: &[Family] = &[
    family(&["opened", "push", "ready", "draft", "merged", "closed", "nudged"], "The head commit", "Who did it"),
    family(&["review_requested", "review_request_removed"], "The reviewer's login", ""),
    family(&["review", "comment", "check"], "Its id on GitHub", "The verdict, or the text"),
    family(&["message"], "The Slack message's timestamp", "Its text"),
    family(&["task_created", "task_linked", TASK_WOKE], "The task's id", ""),
    family(
        &["turn_sent", "turn_started", "turn_done", "turn_failed", "turn_asked"],
        "`<intent>/<turn id>`",
        "The turn's summary, or its question",
    ),
    family(&["gate_resolved", "gate_withdrawn"], "`<gate name>/<gate id>`", "The intent chosen, or the reason"),
    family(&["classified"], "The answer's cache key", "The workflow that asked"),
    family(&["session_started", "session_idle", "session_dormant", "session_closed"], "The session's id", ""),
];

/// The only provider whose workflows may react to this kind, if there is such a limit.
pub fn reserved_for(kind: &str) -> Option<Provider> {
    (kind == TASK_WOKE || kind.starts_with(VERB_PREFIX)).then_some(Provider::Task)
}

/// Every kind that a profile with these verbs has.
pub fn kinds(tasks: &Tasks) -> Vec<String> {
    let fixed = FAMILIES.iter().flat_map(|family| family.kinds).map(|kind| (*kind).to_owned());
    fixed.chain(tasks.verbs.iter().map(|verb| format!("{VERB_PREFIX}{}", verb.name))).collect()
}
