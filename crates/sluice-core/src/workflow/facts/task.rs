//! The facts of a task. Those of its properties come from `tasks.toml`.

facts! {
    after super::workspace;
    /// `t-` and 16 hex digits. As a unit it is `task:<id>`.
    ID = "task.id": Text, Trusted;
    /// Its title.
    TITLE = "task.title": Text, Untrusted;
    /// One of the states in `tasks.toml`.
    STATE = "task.state": Text, Untrusted;
    /// The category that `tasks.toml` gives its state.
    CATEGORY = "task.category": Text,
        Untrusted.one_of(&["inbox", "ready", "active", "waiting", "deferred", "done", "dropped"]);
    /// You made it, and sluice did not derive it from a unit's items or for a gate.
    CAPTURED_BY_USER = "task.captured_by_user": Bool, Trusted;
    /// You have changed its state or one of its properties.
    CLARIFIED = "task.clarified": Bool, Untrusted;
    /// The repository it was created with, or else its pull request's, as `owner/repo`.
    REPO = "task.repo": Text, Trusted;
    /// The first unit it holds, if any.
    UNIT = "task.unit": Text, Trusted;
    /// The provider of that unit.
    UNIT_PROVIDER = "task.unit_provider": Text, Trusted.one_of(&["github", "session", "slack", "task", "workspace", ""]);
    /// The units it holds, as `provider:key`, starting with the one it came from.
    UNITS = "task.units": List, Trusted;
    /// Their providers, each once.
    UNIT_PROVIDERS = "task.unit_providers": List, Trusted;
    /// Their kinds, each once: `pull-request`, `thread`.
    UNIT_KINDS = "task.unit_kinds": List, Trusted;
    /// The kinds of those that are still going.
    OPEN_UNIT_KINDS = "task.open_unit_kinds": List, Trusted.clock();
    /// It has units, and every one has ended.
    LINK_ENDED = "task.link_ended": Bool, Trusted.clock();
    /// You started its first unit.
    LINK_STARTED_BY_ME = "task.link_started_by_me": Bool, Untrusted;
    /// Its first unit is a thread that has had its closing message.
    LINK_CLOSURE_POSTED = "task.link_closure_posted": Bool, Untrusted;
    /// Whom its open items wait on, each once: `me`, or keys like `slack:U0123` and `github:login`.
    LINK_OWES = "task.link_owes": List, Untrusted;
    /// Which of the `task.link_signal.*` facts apply to its kinds of unit.
    LINK_SIGNALS = "task.link_signals": List, Untrusted;
    /// A pull request of it has gone past a limit in `plugins.github.stalled`.
    SIGNAL_STALLED = "task.link_signal.stalled": Bool, Untrusted.clock();
    /// An open pull request of it is checked out for review.
    SIGNAL_IN_LOOP = "task.link_signal.in_loop": Bool, Untrusted;
    /// A pull request of it has your approval on its head, or is yours and mergeable.
    SIGNAL_READY = "task.link_signal.ready": Bool, Untrusted;
    /// Your standing decision on someone else's pull request of it is an approval.
    SIGNAL_APPROVED_BY_ME = "task.link_signal.approved_by_me": Bool, Untrusted;
    /// A worktree still exists for a pull request of it, open or not.
    SIGNAL_WORKSPACE = "task.link_signal.workspace": Bool, Untrusted;
    /// In a thread of it, the other side of every open item has since reacted with a check mark.
    SIGNAL_ASKED_REACTED = "task.link_signal.asked_reacted": Bool, Untrusted;
    /// In a thread of it, yours is the last message, at least 3 days old and later than every open ask, and all your
    /// own asks got a reply.
    SIGNAL_REPLIED_LAST = "task.link_signal.replied_last": Bool, Untrusted.clock();
    /// The pull requests whose review or merge its items ask for.
    LINK_TARGET_UNITS = "task.link_target_units": List, Untrusted;
    /// The other open tasks of those pull requests, by id, without `task.refused_pairs`.
    LINK_TARGET_TASKS = "task.link_target_tasks": List, Untrusted;
    /// Open tasks that could be the same work, by id, likeliest first: they share a unit, else a link target, else
    /// another person. Bounded by `tasks.candidate_window` and `tasks.candidate_cap`, without `task.refused_pairs`.
    CANDIDATES = "task.candidates": List, Untrusted;
    /// Those of `task.candidates` that have a unit or a link target in common with it.
    LINKED_CANDIDATES = "task.linked_candidates": List, Untrusted;
    /// Tasks that you separated from it or declined to join to it, until an item of either changes.
    REFUSED_PAIRS = "task.refused_pairs": List, Untrusted;
    /// Every task that you have ever separated from it. Joining such a pair again always asks you.
    UNDONE = "task.undone": List, Untrusted;
    /// How many items of its units are open.
    ITEMS_OPEN = "task.items_open": Int, Untrusted;
    /// How many items of its units are resolved.
    ITEMS_RESOLVED = "task.items_resolved": Int, Untrusted;
    /// When an item of it last changed, if it has any.
    ITEMS_CHANGED_AT = "task.items_changed_at": Time, Untrusted;
    /// Who is waiting on you, each once.
    ASKERS = "task.askers": List, Untrusted;
    /// How long the first of them has waited, or 0.
    ASK_AGE = "task.ask_age": Duration, Untrusted.clock();
    /// Who has the next move: `me`, a person's key, or empty for nobody.
    OWED_BY = "task.owed_by": Text, Untrusted;
    /// Since when they have had it: the oldest item or gate that waits on them, or else the task's creation.
    OWED_SINCE = "task.owed_since": Time, Untrusted;
    /// When to look at it again: its `check_on`, or else, while only others owe something,
    /// `tasks.stale_waiting_days` working days after the oldest item.
    CHECK_ON = "task.check_on": Time, Untrusted.deadline();
    /// Its `promised` property.
    PROMISED = "task.promised": Time, Untrusted.deadline();
    /// When it comes back from being scheduled.
    WAKE_UNTIL = "task.wake_until": Time, Untrusted.deadline();
    /// `activity` if news on its unit brings it back too.
    WAKE_WHEN = "task.wake_when": Text, Untrusted;
    /// The time since it changed state, had a turn, or something happened on a unit of it.
    SINCE_MOVEMENT = "task.since_movement": Duration, Trusted.clock();
    /// How many gates are open on it and its units, apart from the reading workflow's own plan gate.
    GATES_OPEN = "task.gates_open": Int, Trusted;
    /// How many turns the task itself has had.
    TURNS = "task.turns": Int, Trusted;
    /// How many turns are at work on it and its units.
    TURNS_RUNNING = "task.turns_running": Int, Trusted;
    /// How many turns that you started are open on it and its units.
    TURNS_OPEN_BY_HAND = "task.turns_open_by_hand": Int, Trusted;
    /// When you started the newest of them.
    TURN_BY_HAND_AT = "task.turn_by_hand_at": Time, Trusted;
    /// When the reading workflow's last draft on it was sent, discarded or withdrawn.
    SETTLED_AT = "task.settled_at": Time, Trusted;
    /// Changes with its state, properties and units. Gates, and writes that change nothing, leave it alone.
    FINGERPRINT = "task.fingerprint": Text, Untrusted;
}
