//! Every key of `pipeline.toml`, declared once. The loader can read a key only through these enums, and the JSON
//! Schema for editors is made from them, so the two cannot drift apart.

use serde_json::{Map, Value, json};
use strum::{EnumMessage, IntoStaticStr, VariantArray, VariantNames};

use super::definition::Isolation;
use crate::diagnostic::Diagnostic;
use crate::document::{Field, Table};

/// The keys of one kind of table. A variant's doc comment is what an editor shows.
pub(super) trait Key: Copy + PartialEq + VariantArray + EnumMessage + Into<&'static str> {
    const REQUIRED: &[Self] = &[];

    fn shape(self) -> Value;

    fn name(self) -> &'static str {
        self.into()
    }
}

macro_rules! keys {
    ($table:ident, required [$($required:ident),*], { $($(#[doc = $doc:tt])+ $key:ident: $shape:expr,)+ }) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, EnumMessage, IntoStaticStr, VariantArray)]
        #[strum(serialize_all = "snake_case")]
        pub(super) enum $table { $($(#[doc = $doc])+ $key,)+ }

        impl Key for $table {
            const REQUIRED: &[Self] = &[$(Self::$required),*];

            fn shape(self) -> Value {
                match self { $(Self::$key => $shape,)+ }
            }
        }
    };
}

keys!(FileKey, required [Node], {
    /// One line that says what the pipeline does.
    Summary: text(),
    /// How many nodes run at once. The default is 8.
    Concurrency: json!({ "type": "integer", "minimum": 1 }),
    /// With `worktree`, nodes run in git worktrees and merge into the run's own branch.
    Isolation: json!({ "enum": Isolation::VARIANTS }),
    /// Values given with `-p name=value`. One with no default is required.
    Params: map_of(table::<ParamKey>()),
    /// Any key of a node but `id`. A node's own key wins.
    Defaults: defaults(),
    /// The run stops and waits when it has spent this much.
    Budget: table::<BudgetKey>(),
    /// Programs to use as agents, by name.
    Agents: map_of(json!({
        "type": "object",
        "required": ["kind", "command"],
        "properties": { "kind": { "const": "command" }, "command": list_of(text()) },
    })),
    /// The work, one table for each step.
    Node: list_of(table::<NodeKey>()),
});

keys!(ParamKey, required [], {
    /// What to give, for whoever runs the pipeline.
    Help: text(),
    /// The value when none is given. It also sets the parameter's type.
    Default: value(),
    /// With `true`, a parameter that has no default is a list: `-p name=a,b`.
    List: boolean(),
});

keys!(BudgetKey, required [], {
    /// Tokens, in and out.
    Tokens: json!({ "type": "integer", "minimum": 0 }),
    /// US dollars.
    Cost: json!({ "type": "number", "minimum": 0 }),
});

keys!(NodeKey, required [Id], {
    /// A unique name of letters, digits, `.`, `_` and `-`. A template.
    Id: text(),
    /// A label for `--phase`. It adds no edges.
    Phase: text(),
    /// Ids of the nodes that must succeed first. `*` matches any text. Templates.
    DependsOn: list_of(text()),
    /// Edges that also need a predicate to hold over that node's artifact.
    Gates: list_of(table::<GateKey>()),
    /// A predicate. If it is false when the node's turn comes, the node is skipped.
    When: text(),
    /// A question that a person must approve before the node starts. A template.
    Approval: text(),
    /// One node for each combination. A value is a list, or the name of a list parameter.
    Matrix: map_of(json!({ "anyOf": [text(), list_of(scalar())] })),
    /// One node for each entry of a list in another node's front matter.
    ForEach: table::<ForEachKey>(),
    /// The most entries that `for_each` accepts. The default is 1,000.
    MaxItems: json!({ "type": "integer", "minimum": 1 }),
    /// More values for this node's templates and commands. Its strings are templates.
    Params: map_of(value()),
    /// What the agent is asked to do. A template.
    Prompt: text(),
    /// A file that holds the prompt, relative to the pipeline's folder.
    PromptFile: text(),
    /// A shell command. It is not a template: parameters are environment variables.
    Run: text(),
    /// With `true`, a command runs on every start. If it writes the same outputs, nothing after it runs again.
    Always: boolean(),
    /// The name of a configured agent. A template.
    Agent: text(),
    /// A persona of the agent's runtime. A template.
    Subagent: text(),
    /// `low` (the default), `high` or the name of an allowed model. A template.
    Model: text(),
    /// Shell commands that the agent may run, such as `cargo test *`. Templates.
    Commands: list_of(text()),
    /// Files that the node must leave. An agent's `.md` outputs are judged by their front matter. Templates.
    Outputs: list_of(text()),
    /// Outputs that end in `.md` but have no front matter to judge. Templates.
    Plain: list_of(text()),
    /// With `true`, the node also leaves a report in the run's folder. A command writes it to `$SLUICE_OUTPUT`.
    Report: boolean(),
    /// Globs of other files that the node reads. Templates.
    Inputs: list_of(text()),
    /// Globs of files that the node changes in place. Templates.
    Edits: list_of(text()),
    /// After each run of this node, go back to an upstream node, until `when` is false.
    Loop: table::<LoopKey>(),
    /// The `completion` and `coverage` that an artifact needs. The default is 95.
    Threshold: percentage(),
    /// At this rate or more, a node with no resumes left asks a person and does not fail. The default is 80.
    Near: percentage(),
    /// A predicate that replaces the default verdict on each artifact.
    Accept: text(),
    /// A shell command that must also exit 0. It is not a template.
    Verify: text(),
    /// Further attempts after the first. The default is 3 for an agent and 0 for a command.
    MaxResume: json!({ "type": "integer", "minimum": 0 }),
    /// With `true`, the last resume uses the `high` model.
    Escalate: boolean(),
    /// End an agent's attempt after this long with no progress. The default is `10m`.
    StaleAfter: text(),
    /// End an attempt after this long. The default is `2h`.
    Timeout: text(),
    /// The workers that may take this node, where a run is spread over machines. A template.
    Queue: text(),
});

keys!(GateKey, required [Node, When], {
    /// The id of the upstream node. A template.
    Node: text(),
    /// A predicate over that node's front matter.
    When: text(),
});

keys!(ForEachKey, required [Node, Field], {
    /// The id of the node that writes the list. A template.
    Node: text(),
    /// The key of the list in that node's front matter.
    Field: text(),
    /// The name of the entry in templates and commands. The default is `item`.
    As: text(),
    /// The most entries to accept. The default is 1,000.
    MaxItems: json!({ "type": "integer", "minimum": 1 }),
});

keys!(LoopKey, required [To], {
    /// The id of the upstream node to go back to. A template.
    To: text(),
    /// The most passes. The default is 3.
    Max: json!({ "type": "integer", "minimum": 1 }),
});

/// A table's values by key. Unknown keys are reported as it is read.
pub(super) struct Fields<'a, K> {
    fields: Vec<(K, Field<'a>)>,
}

impl<'a, K: Key> Fields<'a, K> {
    pub fn read(table: &Table<'a>) -> Self {
        let fields = Self::read_partial(table);
        for key in K::REQUIRED.iter().filter(|key| fields.get(**key).is_none()) {
            table.report().add(Diagnostic::new(format!("`{}` is missing", key.name())).at(table.span()));
        }
        fields
    }

    /// The same, for a table that need not have the required keys.
    pub fn read_partial(table: &Table<'a>) -> Self {
        let known = |field: Field<'a>| {
            let key = K::VARIANTS.iter().find(|key| key.name() == field.key());
            if key.is_none() {
                let problem = Diagnostic::new(format!("unknown key `{}`", field.key())).at(field.key_span());
                table.report().add(problem.suggest(field.key(), K::VARIANTS.iter().map(|key| key.name())));
            }
            Some((*key?, field))
        };
        Self { fields: table.fields().filter_map(known).collect() }
    }

    pub fn get(&self, key: K) -> Option<Field<'a>> {
        self.fields.iter().find(|(known, _)| *known == key).map(|(_, field)| *field)
    }
}

impl<K> Default for Fields<'_, K> {
    fn default() -> Self {
        Self { fields: Vec::new() }
    }
}

/// The JSON Schema of `pipeline.toml`.
pub fn schema() -> Value {
    let mut schema = table::<FileKey>();
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = "sluice pipeline".into();
    schema
}

fn table<K: Key>() -> Value {
    let required: Vec<_> = K::REQUIRED.iter().map(|key| key.name()).collect();
    json!({ "type": "object", "properties": properties(K::VARIANTS), "required": required, "additionalProperties": false })
}

fn defaults() -> Value {
    let keys = NodeKey::VARIANTS.iter().filter(|key| **key != NodeKey::Id);
    json!({ "type": "object", "properties": properties(keys), "additionalProperties": false })
}

fn properties<'a, K: Key + 'a>(keys: impl IntoIterator<Item = &'a K>) -> Map<String, Value> {
    let described = |key: &K| {
        let mut shape = key.shape();
        shape["description"] = key.get_documentation().into();
        (key.name().to_owned(), shape)
    };
    keys.into_iter().map(described).collect()
}

fn text() -> Value {
    json!({ "type": "string" })
}

fn boolean() -> Value {
    json!({ "type": "boolean" })
}

fn percentage() -> Value {
    json!({ "type": "number", "minimum": 0, "maximum": 100 })
}

fn scalar() -> Value {
    json!({ "type": ["string", "integer", "boolean"] })
}

fn value() -> Value {
    json!({ "anyOf": [scalar(), list_of(scalar())] })
}

fn list_of(items: Value) -> Value {
    json!({ "type": "array", "items": items })
}

fn map_of(values: Value) -> Value {
    json!({ "type": "object", "additionalProperties": values })
}
