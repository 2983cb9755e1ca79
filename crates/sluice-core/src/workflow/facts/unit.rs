//! The facts that every unit has, and the time.

facts! {
    from 0;
    /// When the sweep started. Every predicate of one sweep sees the same time.
    NOW = "now": Time, Trusted.clock();
    /// What to type for the unit in a command: `provider:key`, or `owner/repo#12` for a pull request.
    REF = "unit.ref": Text, Trusted;
    /// What people call the unit: a slug, a title, a channel, a name or a path. Templates have it as `.Unit`.
    LABEL = "unit.label": Text, Untrusted;
}
