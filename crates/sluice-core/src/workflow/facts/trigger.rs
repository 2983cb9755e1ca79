//! The facts of what planned an item.

facts! {
    after super::brief;
    /// Whether a sweep, an event or a schedule planned the item.
    KIND = "trigger.kind": Text, Trusted.one_of(&["sweep", "event", "schedule"]);
    /// The event's kind, like `merged` or `verb_done`.
    EVENT_KIND = "trigger.event.kind": Text, Trusted;
    /// The event's number, which no other event ever has; 0 without an event.
    EVENT_ID = "trigger.event.id": Int, Trusted;
    /// The event's subject, such as a head, a login or `<intent>/<turn id>`.
    EVENT_KEY = "trigger.event.key": Text, Trusted;
    /// The text that came with the event.
    EVENT_DATA = "trigger.event.data": Text, Untrusted;
    /// The time in the schedule that this item is for.
    FIRED_AT = "trigger.fired_at": Time, Trusted;
}
