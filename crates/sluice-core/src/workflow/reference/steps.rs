//! Every step, with its arguments.

use strum::VariantNames;

use super::Absent::{Bool, Word};
use super::{Key, Kind, key};
use crate::task::item::Resolution;
use crate::workflow::facts::Provider::{self, Github, Session, Slack, Task, Workspace};
use crate::workflow::intent::Runner;
use crate::workflow::step::{Audience, Effect, Ended, ItemChoice, OpenQuestion, Per, Stage, Target};

pub struct StepDeclaration {
    pub name: &'static str,
    /// The providers whose workflows may use it.
    pub providers: &'static [Provider],
    pub does: &'static str,
    /// When its guard holds it back; empty if it has none.
    pub refused: &'static str,
    pub arguments: &'static [Key],
}

const ANY: &[Provider] = &[Github, Session, Slack, Task, Workspace];

pub const STEPS: &[StepDeclaration] = &[
    StepDeclaration {
        name: "turn.start",
        providers: ANY,
        does: "Starts a turn of an intent on the unit, and goes on without waiting for it. Except on pull requests, the \
               workflow must set `limits.per_day`.",
        refused: "a daily limit of turns or of spend is reached; a pull request is paused, busy or waiting for its \
                  brief; any other unit already has an open turn of the intent; or the intent takes its repository from an input",
        arguments: TURN_START,
    },
    StepDeclaration {
        name: "turn.dismiss",
        providers: &[Github, Session],
        does: "Stops the unit's open turn and takes back its question.",
        refused: "no turn is open",
        arguments: &[key("reason", Kind::Text, "What to record on the turn.")],
    },
    StepDeclaration {
        name: "answer.refuse",
        providers: &[Github],
        does: "Gives up on delivering the answer in `pr.orphan_answer_id`.",
        refused: "there is no such answer",
        arguments: &[key("reason", Kind::Text, "What to record on the answer.")],
    },
    StepDeclaration {
        name: "draft.propose",
        providers: ANY,
        does: "Writes drafts from a template and puts them in the outbox, each behind its gate.",
        refused: "its previous draft is not settled yet, or was settled too recently",
        arguments: DRAFT_PROPOSE,
    },
    StepDeclaration {
        name: "classify",
        providers: ANY,
        does: "Asks the `low` model one question, with no tools. Each field of the answer becomes the fact \
               `classify.<workflow>.<field>`. The workflow must have `trigger.on`.",
        refused: "`classify.per_day` or the daily spend is used up",
        arguments: CLASSIFY,
    },
    StepDeclaration {
        name: "notify.self",
        providers: ANY,
        does: "Tells you, and nobody else: on the desktop, through `notify.command`, and as a `notified` event.",
        refused: "",
        arguments: &[key("text", Kind::File, "A template over `.Workflow`, `.Unit` and `.Facts`.").or(TEXT_FILE)],
    },
    StepDeclaration {
        name: "gate.open",
        providers: ANY,
        does: "Puts a decision before you, unless the same one is open already, and goes on without waiting.",
        refused: "",
        arguments: &[key("name", Kind::Text, "A gate in `gates.toml` whose kind is `step`.").required()],
    },
    StepDeclaration {
        name: "task.verb",
        providers: &[Task],
        does: "Runs a verb on the task. A gated verb opens its gate instead.",
        refused: "the verb's `from` or `by` does not allow it, it would close a task that has open items, or `task` \
                  names no task",
        arguments: TASK_VERB,
    },
    StepDeclaration {
        name: "task.set",
        providers: &[Task],
        does: "Writes a property of the task.",
        refused: "",
        arguments: &[
            key("prop", Kind::Text, "A property in `tasks.toml` that has `workflow` among its writers.").required(),
            key(
                "value",
                Kind::Value,
                "Its new value. A date is `YYYY-MM-DD` or a time from now, like `+2d`; a list has commas; an empty \
                 string unsets it.",
            )
            .required(),
        ],
    },
    StepDeclaration {
        name: "items.resolve",
        providers: &[Task],
        does: "Resolves all the open items of a derived task, which ends the task.",
        refused: "a person made the task, or it has no open item",
        arguments: &[key("resolution", Kind::OneOf(Resolution::VARIANTS), "What became of them.").or(Word("done"))],
    },
    StepDeclaration {
        name: "session.close",
        providers: &[Session],
        does: "Closes the session, so that it is never resumed.",
        refused: "an attempt is running in it, or its turn is sent or started",
        arguments: &[],
    },
    StepDeclaration {
        name: "session.mark_dormant",
        providers: &[Session],
        does: "Records the session as dormant. No process is touched.",
        refused: "its process is alive and has its owner",
        arguments: &[],
    },
    StepDeclaration {
        name: "session.close_orphan",
        providers: &[Session],
        does: "Ends the processes that a dead sluice left behind for the session.",
        refused: "the session is not active, or `session.orphan_durable` is false",
        arguments: &[],
    },
    StepDeclaration {
        name: "workspace.remove",
        providers: &[Workspace],
        does: "Closes the workspace's sessions and removes its worktree. It cannot be forced.",
        refused: "it is the main checkout, a session is busy in it, or it holds unsaved work",
        arguments: &[],
    },
    StepDeclaration {
        name: "workspace.unregister",
        providers: &[Workspace],
        does: "Drops the workspace from sluice's records.",
        refused: "its folder still exists",
        arguments: &[],
    },
];

const TEXT_FILE: super::Absent = Word("text.md.tmpl");

const TURN_START: &[Key] = &[
    key("intent", Kind::Text, "An intent that serves the workflow's provider.").required(),
    key("stage", Kind::OneOf(Stage::VARIANTS), "Whether this is the first pass or a later one, for the prompt."),
    key("runner", Kind::OneOf(Runner::VARIANTS), "One of the intent's runners. The default is its first."),
    key(
        "open_question",
        Kind::OneOf(OpenQuestion::VARIANTS),
        "What to do while the intent's last turn waits for your answer. `hold` waits too. `replace_if_moved` starts \
         over once the head has changed, and tells the new turn the question. An answer already given always holds.",
    )
    .or(Word("hold")),
];

const DRAFT_PROPOSE: &[Key] = &[
    key("purpose", Kind::Text, "A word for what the draft is for, which rules read as `draft.purpose`.").required(),
    key("delivery", Kind::OneOf(&["message", "reaction", "comment", "edit", "delete"]), "How it is posted.")
        .or(Word("message")),
    key("text", Kind::File, "The template of what is posted. A reaction or a deletion needs none.").or(TEXT_FILE),
    key("why", Kind::File, "The template of the explanation that only you see. It need not exist.")
        .or(Word("why.md.tmpl")),
    key("reaction", Kind::Text, "With the delivery `reaction`: the emoji's name."),
    key("items", Kind::OneOf(ItemChoice::VARIANTS), "Which items the templates get as `.Items`.").or(Word("all")),
    key("per", Kind::OneOf(Per::VARIANTS), "One draft in all, or one for each person who is waited on.")
        .or(Word("unit")),
    key(
        "target",
        Kind::OneOf(Target::VARIANTS),
        "Where it goes: to the unit, to each item, or, with `per = \"person\"`, to that person as a direct message.",
    )
    .or(Word("unit")),
    key(
        "to",
        Kind::OneOf(Audience::VARIANTS),
        "Which of the people who are waited on it addresses, by whether they are in the conversation. Someone whose \
         membership is not known counts only for `all`.",
    )
    .or(Word("all")),
    key("effects", Kind::ListOf(Effect::VARIANTS), "What to record once it is sent."),
    key(
        "repeat_after",
        Kind::Text,
        "How long after a draft to someone is settled the next may be made: a duration, or a `config.*` fact that is \
         one.",
    ),
    key("repeat_after_sent", Kind::Text, "Replaces `repeat_after` when that draft was sent. It may be `forever`."),
    key(
        "ended",
        Kind::OneOf(Ended::VARIANTS),
        "After a draft is withdrawn because its task ended: `hold` makes no more while the task stays ended, and \
         `repeat` waits only for `repeat_after`.",
    )
    .or(Word("hold")),
];

const CLASSIFY: &[Key] = &[
    key("prompt", Kind::File, "What to ask.").or(Word("prompt.md")),
    key("schema", Kind::File, "The JSON Schema that the answer must meet.").or(Word("schema.json")),
    key(
        "with",
        Kind::Fact,
        "A list of task ids, like `task.candidates`, to show beside the unit. It makes the prompt a template. With an \
         empty list nothing is asked.",
    ),
];

const TASK_VERB: &[Key] = &[
    key("verb", Kind::Text, "A verb in `tasks.toml` that has `by.workflow`.").required(),
    key("until", Kind::Date, "Handler `schedule`: when the task comes back."),
    key("on_activity", Kind::Flag, "Handler `schedule`: bring it back when something happens on its unit."),
    key("on", Kind::Several, "Handler `waiting`: whom it waits for."),
    key("resurface", Kind::Date, "Handler `waiting`: when to check on it."),
    key("set", Kind::Several, "Handler `context`: the contexts. Handler `area`: the area."),
    key("by", Kind::Date, "Handler `promise`: when it is promised for. An empty string takes the promise back."),
    key(
        "task",
        Kind::Fact,
        "Handlers `merge`, `split`, `relate` and `unrelate`: the fact with the other task's id. Of a list, the first.",
    ),
    key("each", Kind::Flag, "Run the verb with every task in that list, each behind its own gate.").or(Bool(false)),
];
