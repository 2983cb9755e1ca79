//! `sluice workflows facts` and `sluice workflows steps`.

use anyhow::Result;
use serde_json::{Value, json};
use sluice_core::diagnostic::quoted;
use sluice_core::workflow::Profile;
use sluice_core::workflow::facts::{Declaration, GITHUB_MARKS, Provider};
use sluice_core::workflow::reference::{Absent, Key, STEPS, StepDeclaration, pages};

use crate::terminal::{inert_lines, print, print_json, print_table};

const BOLD: anstyle::Style = anstyle::Style::new().bold();

pub fn facts(profile: &Profile, provider: Option<Provider>, json: bool, markdown: bool) -> Result<()> {
    let facts = profile.vocabulary.iter().map(|(_, fact)| fact);
    let facts: Vec<_> = facts.filter(|fact| provider.is_none_or(|provider| fact.group.concerns(provider))).collect();
    if json {
        return print_json(&facts.iter().copied().map(fact_as_json).collect::<Vec<_>>());
    }
    if markdown {
        return print(inert_lines(&pages::facts(profile, &facts)));
    }
    for (heading, facts) in pages::by_heading(&facts) {
        print(format_args!("{BOLD}{heading}{BOLD:#}"))?;
        let row =
            |fact: &Declaration| [fact.name.to_string(), fact.ty.to_string(), fact.notes().join(", "), fact.describe()];
        print_table(["FACT", "TYPE", "NOTES", "MEANING"], facts.into_iter().map(row))?;
        print("")?;
    }
    if provider.is_none_or(|provider| provider == Provider::Github) {
        print(format_args!("{BOLD}Marks that sluice leaves on pull requests{BOLD:#}"))?;
        let marks =
            GITHUB_MARKS.iter().map(|(name, ty, meaning)| [name.to_string(), ty.to_string(), meaning.to_string()]);
        print_table(["MARK", "TYPE", "MEANING"], marks)?;
        print("")?;
    }
    print(format_args!("{BOLD}Events{BOLD:#}"))?;
    print_table(
        ["KEY", "DATA", "KINDS"],
        pages::events(profile).into_iter().map(|[kinds, key, data]| [key, data, kinds]),
    )
}

fn fact_as_json(fact: &Declaration) -> Value {
    json!({
        "name": fact.name,
        "type": fact.ty,
        "trusted": fact.trusted,
        "clock": fact.clock,
        "one_of": fact.one_of,
        "meaning": fact.meaning,
    })
}

pub fn steps(json: bool, markdown: bool) -> Result<()> {
    match (json, markdown) {
        (true, _) => print_json(&STEPS.iter().map(step_as_json).collect::<Vec<_>>()),
        (_, true) => print(pages::steps().trim_end()),
        _ => print(STEPS.iter().map(step_as_text).collect::<Vec<_>>().join("\n\n")),
    }
}

fn step_as_text(step: &StepDeclaration) -> String {
    let mut text = format!("{BOLD}{}{BOLD:#} on {}\n  {}", step.name, quoted(step.providers), step.does);
    if !step.refused.is_empty() {
        text += &format!("\n  Refused when {}.", step.refused);
    }
    for Key { name, kind, absent, meaning } in step.arguments {
        let note = match absent {
            Absent::Allowed => String::new(),
            Absent::Refused => "; required".to_owned(),
            default => format!("; by default {default}"),
        };
        text += &format!("\n    {BOLD}{name}{BOLD:#} ({kind}{note})\n      {meaning}");
    }
    text
}

fn step_as_json(step: &StepDeclaration) -> Value {
    let argument = |key: &Key| {
        json!({
            "name": key.name,
            "takes": key.kind.to_string(),
            "required": key.absent == Absent::Refused,
            "default": key.absent.default(),
            "meaning": key.meaning,
        })
    };
    json!({
        "name": step.name,
        "providers": step.providers,
        "does": step.does,
        "refused": step.refused,
        "arguments": step.arguments.iter().map(argument).collect::<Vec<_>>(),
    })
}
