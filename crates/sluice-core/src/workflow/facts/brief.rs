//! What a model made of a pull request, a thread or a task before its first turn.

facts! {
    after super::slack;
    /// The unit's aim in a sentence; empty until it has a brief.
    GOAL = "brief.goal": Text, Untrusted;
    /// The sort of work in a word, like `feature` or `fix`.
    KIND = "brief.kind": Text, Untrusted;
    /// How much could go wrong.
    RISK = "brief.risk": Text, Untrusted.one_of(&["low", "medium", "high", ""]);
    /// How large a pull request's change is.
    SIZE = "brief.size": Text, Untrusted.one_of(&["xs", "s", "m", "l", "xl", ""]);
    /// Labels of the form `key:value`, in lower case.
    TAGS = "brief.tags": List, Untrusted;
}
