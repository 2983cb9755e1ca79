//! `sluice init`: a starter pipeline, and the offer to use sluice from a chat.

use std::io::{IsTerminal, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use sluice_engine::catalog::installed_runtimes;
use sluice_engine::init::{self, Chat, NewFile, STARTER};

use super::Context;
use super::values::one_of;
use crate::terminal::{is_yes, print};

/// Set this project up: a starter pipeline, and commands for your chat. It overwrites nothing
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sluice init\n  sluice init --chat opencode")]
pub struct Args {
    /// Add the MCP entry and the commands for this chat, without asking
    #[arg(long, value_parser = one_of::<Chat>(["opencode", "claude"]))]
    chat: Vec<Chat>,
    /// Do so for each chat that is installed
    #[arg(long, short)]
    yes: bool,
    /// Show what it would write, and write nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let project = &context.project;
    let runtimes: Vec<String> = installed_runtimes().map(|kind| kind.to_string()).collect();
    match runtimes.is_empty() {
        true => print("Found none of opencode, claude and codex on PATH.")?,
        false => print(format_args!("Found on PATH: {}.", runtimes.join(", ")))?,
    }

    let starter = init::starter();
    let new = show("A first pipeline:", &starter, project)?;
    if !args.dry_run {
        new.iter().try_for_each(|file| file.create(project))?;
    }

    let installed = || runtimes.iter().filter_map(|name| name.parse().ok()).collect();
    for chat in if args.chat.is_empty() { installed() } else { args.chat.clone() } {
        let files = init::for_chat(chat);
        let new = show(&format!("To start runs from {chat}:"), &files, project)?;
        if args.dry_run || new.is_empty() {
            continue;
        }
        if args.yes || !args.chat.is_empty() || agrees()? {
            new.iter().try_for_each(|file| file.create(project))?;
        } else {
            print(format_args!("  Not written. To write these: sluice init --chat {chat}"))?;
        }
    }

    let has_agent = !runtimes.is_empty() || context.home.config()?.agent.is_some();
    match args.dry_run {
        true => print("\nNothing was written.")?,
        false => {
            print(format_args!("\nNext: sluice run {STARTER}{}", if has_agent { "" } else { " --agent stand-in" }))?
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Lists the files, and returns those that are not there yet.
fn show<'a>(heading: &str, files: &'a [NewFile], project: &Path) -> Result<Vec<&'a NewFile>> {
    print(format_args!("\n{heading}"))?;
    let width = files.iter().map(|file| file.path.len()).max().unwrap_or(0);
    for file in files {
        let fate = if file.exists(project) { "kept" } else { "new " };
        print(format_args!("  {fate}  {:width$}  {}", file.path, file.purpose))?;
    }
    for file in files.iter().filter(|file| file.needs_merging(project)) {
        print(format_args!("\nAdd this to your {}:\n{}", file.path, file.content))?;
    }
    Ok(files.iter().filter(|file| !file.exists(project)).collect())
}

/// With nobody to ask, the answer is no.
fn agrees() -> Result<bool> {
    let mut answer = String::new();
    if std::io::stdin().is_terminal() {
        write!(std::io::stderr(), "  Write the new ones? [y/N] ")?;
        std::io::stdin().read_line(&mut answer)?;
    }
    Ok(is_yes(&answer))
}
