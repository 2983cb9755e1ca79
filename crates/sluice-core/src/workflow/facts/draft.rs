//! The facts of a draft that an approval rule decides.

facts! {
    after super::gate;
    /// How it will be posted. On a pull request, a `message` becomes a `comment`.
    DELIVERY = "draft.delivery": Text,
        Trusted.one_of(&["message", "reaction", "comment", "edit", "delete", "review", "push"]);
    /// The `purpose` of the step that proposed it; empty if a turn did. An intent's rules cannot read it.
    PURPOSE = "draft.purpose": Text, Trusted;
    /// The `effects` of the step that proposed it; empty if a turn did. An intent's rules cannot read it.
    EFFECTS = "draft.effects": List, Trusted;
    /// `workflow:<name>` if a step proposed it, `intent:<name>` if a turn did.
    PROPOSER = "draft.proposer": Text, Trusted;
}
