//! The facts of the gate that an approval rule decides.

facts! {
    after super::trigger;
    /// The kind of gate being decided.
    KIND = "gate.kind": Text, Trusted.one_of(&["draft", "plan", "question", "post", "proposal", "trust", "step"]);
    /// What `gates.toml` calls it, if anything.
    NAME = "gate.name": Text, Trusted;
    /// Its status, which is `open` whenever a rule is asked.
    STATUS = "gate.status": Text,
        Trusted.one_of(&["open", "approved", "rejected", "answered", "dismissed", "superseded"]);
    /// For a draft gate, where the draft stands: `held`, `queued`, `sending`, `sent`, `failed` or `dropped`.
    DELIVERY = "gate.delivery": Text, Trusted;
}
