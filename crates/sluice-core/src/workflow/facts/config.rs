//! The settings of `config.toml` that predicates can read.

facts! {
    after super::held;
    /// How long a finished session may sit idle before it is closed. By default 2h.
    CLEANUP_IDLE = "config.cleanup.idle": Duration, Trusted;
    /// How long a session with an unanswered question may sit idle. By default 4h.
    CLEANUP_ASKED_IDLE = "config.cleanup.asked_idle": Duration, Trusted;
    /// How long the session of a run by hand may sit idle. By default 1d.
    CLEANUP_MANUAL_IDLE = "config.cleanup.manual_idle": Duration, Trusted;
    /// The working time for which a workspace outlives its pull request. By default 1d.
    CLEANUP_WORKSPACE_GRACE = "config.cleanup.workspace_grace": Duration, Trusted;
    /// How long a workspace without a pull request may stay quiet. By default 14d.
    CLEANUP_STALE_WORKSPACE = "config.cleanup.stale_workspace": Duration, Trusted;
    /// How long a workflow normally leaves a person alone after a draft to them. By default 7d.
    DRAFTS_REPEAT_AFTER = "config.drafts.repeat_after": Duration, Trusted;
    /// The working days that a task waits on others before it is checked on. By default 2.
    TASKS_STALE_WAITING_DAYS = "config.tasks.stale_waiting_days": Int, Trusted;
    /// How many turns workflows may start in a day, apart from those on pull requests. By default 20.
    TURNS_PER_DAY = "config.turns.per_day": Int, Trusted;
    /// The days that a pull request may be silent before it is nudged. By default 30.
    GITHUB_NUDGE_SILENT_DAYS = "config.plugins.github.nudge.silent_days": Int, Trusted;
}
