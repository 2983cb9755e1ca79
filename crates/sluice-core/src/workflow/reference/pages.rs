//! The declarations as Markdown. `docs/facts.md`, `docs/steps.md` and the tables of keys are this text.

use super::{Key, Kind, STEPS};
use crate::diagnostic::quoted;
use crate::workflow::events::{FAMILIES, VERB_PREFIX};
use crate::workflow::facts::{Declaration, GITHUB_MARKS, Group};
use crate::workflow::profile::Profile;

const FACTS: &str = "\
# Facts

What predicates and templates can read in [workflows](workflows.md). `sluice workflows facts` prints the same list with
your own properties and classifiers, and with `--markdown` it writes this page.

- **untrusted**: other people or a model can sway the fact. It may select a unit or hold a gate, but a rule that
  releases or withdraws a gate cannot read it.
- **clock**: it changes with nothing but the time, so it cannot be part of a `key`.
- **deadline**: while it is absent, anything but `> timestamp(0)` is an error, so nothing is overdue for want of a date.

Any other absent fact reads as false, 0, empty, or a time long ago.
";

const STEP_LIST: &str = "\
# Steps

What a [workflow](workflows.md) can do. A refused step has not failed: its item stays in the plan with the reason, and
runs when the reason has gone. `sluice workflows steps` prints the same list, and with `--markdown` it writes this page.
";

pub fn facts(profile: &Profile, shown: &[&Declaration]) -> String {
    let mut page = FACTS.to_owned();
    for (heading, facts) in by_heading(shown) {
        let rows =
            facts.iter().map(|fact| [code(&fact.name), fact.ty.to_string(), fact.notes().join(", "), fact.describe()]);
        page += &format!("\n## {heading}\n\n{}", table(["Fact", "Type", "Notes", "Meaning"], rows));
    }
    let marks = GITHUB_MARKS.iter().map(|(name, ty, meaning)| [code(name), ty.to_string(), (*meaning).to_owned()]);
    page += "\n## Marks\n\nsluice leaves these on pull requests. `handled()` reads them as it does a workflow's.\n\n";
    page += &table(["Mark", "Type", "Meaning"], marks);
    page +=
        "\n## Events\n\nThe kinds that `trigger.on` takes. Only `task` workflows get `task.woke` and the verbs.\n\n";
    page + &table(["Kinds", "`trigger.event.key`", "`trigger.event.data`"], events(profile))
}

/// Each family's kinds, key and data.
pub fn events(profile: &Profile) -> Vec<[String; 3]> {
    let verbs = quoted(profile.tasks.verbs.iter().map(|verb| format!("{VERB_PREFIX}{}", verb.name)));
    let verbs = [verbs, "`person`, or `workflow:<name>`".to_owned(), "The state that the task left".to_owned()];
    let families = FAMILIES.iter().map(|family| [quoted(family.kinds), family.key.to_owned(), family.data.to_owned()]);
    families.chain([verbs]).collect()
}

/// Facts under the heading of their group, in the order in which each group first appears.
pub fn by_heading<'a>(facts: &[&'a Declaration]) -> Vec<(String, Vec<&'a Declaration>)> {
    let mut groups: Vec<(String, Vec<_>)> = Vec::new();
    for fact in facts {
        let heading = heading(fact.group);
        match groups.iter_mut().find(|(known, _)| *known == heading) {
            Some((_, members)) => members.push(*fact),
            None => groups.push((heading, vec![*fact])),
        }
    }
    groups
}

fn heading(group: Group) -> String {
    match group {
        Group::Slot(provider) => return format!("Provider {provider}"),
        Group::Any => "Any provider",
        Group::Classify(_) => "Classifiers, on the units that they were asked about",
        Group::Brief => "The brief, on github, slack and task units",
        Group::Trigger => "The trigger",
        Group::Gate | Group::Draft => "Only in approval rules",
        Group::Held => "Only in drafts.withdraw",
        Group::Config => "Configuration",
    }
    .to_owned()
}

pub fn steps() -> String {
    let mut page = STEP_LIST.to_owned();
    for step in STEPS {
        page += &format!("\n## `{}`\n\n{}\n\n- Providers: {}.\n", step.name, step.does, quoted(step.providers));
        if !step.refused.is_empty() {
            page += &format!("- Refused when {}.\n", step.refused);
        }
        if !step.arguments.is_empty() {
            page += &format!("\n{}", keys(step.arguments));
        }
    }
    page
}

/// A table of keys, with those of the tables below them.
pub fn keys(keys: &[Key]) -> String {
    let row = |(path, key): (String, Key)| {
        [code(&path), key.kind.to_string(), key.absent.to_string(), key.meaning.to_owned()]
    };
    table(["Key", "Takes", "Default", "Meaning"], paths(keys).into_iter().map(row))
}

/// Every key by its dotted path, each before those below it.
pub fn paths(keys: &[Key]) -> Vec<(String, Key)> {
    fn below(kind: Kind) -> &'static [Key] {
        match kind {
            Kind::Table(keys) | Kind::Tables(keys) => keys,
            Kind::Either(kinds) => kinds.iter().copied().map(below).find(|keys| !keys.is_empty()).unwrap_or_default(),
            _ => &[],
        }
    }
    let with_children = |key: &Key| {
        let children = paths(below(key.kind)).into_iter().map(|(path, child)| (format!("{}.{path}", key.name), child));
        [(key.name.to_owned(), *key)].into_iter().chain(children).collect::<Vec<_>>()
    };
    keys.iter().flat_map(with_children).collect()
}

fn table<const N: usize>(heading: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let line = |cells: [String; N]| {
        format!("| {} |\n", cells.map(|cell| cell.replace('|', "\\|").replace('\n', " ")).join(" | "))
    };
    format!(
        "{}{}|\n{}",
        line(heading.map(str::to_owned)),
        "|---".repeat(N),
        rows.into_iter().map(line).collect::<String>()
    )
}

fn code(name: &str) -> String {
    format!("`{name}`")
}
