//! `sluice workflows`: what is loaded, what a manifest may say, and ways to try it out.

mod reference;
mod test;

use std::process::ExitCode;

use anyhow::Result;
use sluice_core::workflow::facts::Provider;
use sluice_engine::profile::{self, Listed, State};
use sluice_engine::world::World;

use super::{Context, block_on, values};
use crate::terminal::{inert, inert_lines, print, print_json, print_table};

/// List the workflows, look up facts and steps, or try a rule out
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sluice workflows\n  sluice workflows show task-wake\n  \
                        sluice workflows facts --provider task\n  \
                        sluice workflows eval 'task.since_movement > duration(\"2d\")' --unit task:ID")]
pub struct Args {
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the workflows in the order that a sweep takes them
    List,
    /// Print the files of a workflow or an intent, bundled or your own
    Show { name: String },
    /// List what predicates and templates can read, and the kinds of event
    Facts {
        /// Only what a workflow of this provider can read
        #[arg(long, value_parser = values::provider())]
        provider: Option<Provider>,
        /// Print Markdown
        #[arg(long)]
        markdown: bool,
    },
    /// List the steps and their arguments
    Steps {
        /// Print Markdown
        #[arg(long)]
        markdown: bool,
    },
    /// Print the value of an expression as JSON; exits 1 if it has none, and 2 if it does not compile
    Eval {
        #[arg(value_name = "EXPR", allow_hyphen_values = true)]
        expression: String,
        /// The unit whose facts it reads
        #[arg(long)]
        unit: Option<String>,
    },
    /// Run the cases in the tests.toml of one workflow, or of all; exits 1 if any fails
    Test { name: Option<String> },
}

pub fn run(Args { json, command }: Args, Context { home, .. }: &Context) -> Result<ExitCode> {
    let loaded = || profile::load(home, &home.config()?);
    match command.unwrap_or(Command::List) {
        Command::List if json => print_json(&profile::list(&loaded()?))?,
        Command::List => {
            let rows = profile::list(&loaded()?).into_iter().map(row);
            print_table(["NAME", "STATE", "FROM", "PROVIDER", "SUMMARY"], rows)?
        }
        Command::Show { name } => {
            let files = profile::files(home, &loaded()?, &name)?;
            if json {
                print_json(
                    &files
                        .iter()
                        .map(|file| serde_json::json!({ "path": file.path, "text": file.text }))
                        .collect::<Vec<_>>(),
                )?;
            } else {
                let shown = files.iter().map(|file| format!("# {}\n{}", inert(&file.path), inert_lines(&file.text)));
                print(shown.collect::<Vec<_>>().join("\n\n"))?;
            }
        }
        Command::Facts { provider, markdown } => reference::facts(&loaded()?, provider, json, markdown)?,
        Command::Steps { markdown } => reference::steps(json, markdown)?,
        Command::Eval { expression, unit } => {
            let value = block_on(profile::evaluate(&World::load(home)?, &expression, unit.as_deref()))?;
            print(serde_json::to_string(&value)?)?
        }
        Command::Test { name } => return test::report(profile::test(home, name.as_deref())?, json),
    }
    Ok(ExitCode::SUCCESS)
}

fn row(listed: Listed) -> [String; 5] {
    let (from, summary) = match listed.state {
        State::Broken => ("", "see `sluice profile check`".to_owned()),
        _ => (if listed.bundled { "bundled" } else { "profile" }, listed.summary),
    };
    let provider = listed.provider.map(|provider| provider.to_string()).unwrap_or_default();
    [listed.name, listed.state.to_string(), from.to_owned(), provider, summary]
}
