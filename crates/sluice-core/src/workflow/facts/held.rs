//! The facts of a held draft, which say whether it still has a point.

facts! {
    after super::draft;
    /// Its task is still open. For a draft with no task, its unit still exists.
    UNIT_OPEN = "draft.unit_open": Bool, Trusted;
    /// One of its addressees still owes an open item, or it has no addressee.
    PERSON_WAITED = "draft.person_waited": Bool, Trusted;
    /// It has addressees, and each of them is waiting on you for an open item of the unit.
    PERSON_ASKS_YOU = "draft.person_asks_you": Bool, Trusted;
    /// How many of the items it lists its addressees still owe. With no addressee, how many are still unowned.
    ITEMS_OWED = "draft.items_owed": Int, Trusted;
    /// How many of the items it lists have since been resolved or taken by someone.
    ITEMS_ASSIGNED = "draft.items_assigned": Int, Trusted;
    /// How many of its addressees are known to be outside the conversation it would go to.
    PEOPLE_OUTSIDE = "draft.people_outside": Int, Trusted;
    /// It is a direct message about a conversation that its addressee has since joined.
    TARGET_JOINED = "draft.target_joined": Bool, Trusted;
}
