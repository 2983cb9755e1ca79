//! The facts of a Slack thread.

facts! {
    after super::task;
    /// The id of the conversation it is in, like `C0123`.
    CHANNEL = "slack.channel": Text, Trusted;
    /// What sort of conversation that is.
    CONVERSATION = "slack.conversation": Text, Trusted.one_of(&["channel", "dm", "group"]);
    /// Its first message is yours.
    STARTED_BY_ME = "slack.started_by_me": Bool, Untrusted;
    /// It has a closing message: one found in it, or a sent draft with the effect `unit.closed`.
    CLOSURE_POSTED = "slack.closure_posted": Bool, Untrusted;
    /// It has a closing message, or has been quiet for `plugins.slack.ended_after`.
    ENDED = "slack.ended": Bool, Trusted.clock();
    /// It belongs to a task that is neither closed nor deferred.
    LIVE_TASK = "slack.live_task": Bool, Untrusted;
    /// How many of its items are open.
    ITEMS_OPEN = "slack.items_open": Int, Untrusted;
    /// How many of its items are resolved.
    ITEMS_RESOLVED = "slack.items_resolved": Int, Untrusted;
    /// How many of its open items nobody has taken and nobody owes.
    ITEMS_UNOWNED = "slack.items_unowned": Int, Untrusted;
    /// The full working days that the first of those has been open.
    ITEMS_UNOWNED_AGE_DAYS = "slack.items_unowned_age_days": Int, Untrusted.clock();
    /// When the reading workflow's last draft on it was sent, discarded or withdrawn.
    SETTLED_AT = "slack.settled_at": Time, Trusted;
    /// Changes with each message, and with each change to an item.
    FINGERPRINT = "slack.fingerprint": Text, Untrusted;
}
