//! Holds the manual and the help against the real command line.

use std::fs;
use std::path::Path;

use clap::CommandFactory;
use clap::error::ErrorKind;

use super::*;

const BUNDLED_INTENTS: [&str; 5] = ["act", "address", "nudge", "review", "start"];

fn examples_in_help(command: &clap::Command) -> String {
    let own = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    command.get_subcommands().map(examples_in_help).fold(own, |all, more| all + "\n" + &more)
}

fn shell_blocks_in_manual() -> String {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let pages =
        fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path()).chain([root.join("README.md")]);
    let text: String = pages
        .filter(|page| page.extension() == Some("md".as_ref()))
        .map(|page| fs::read_to_string(page).unwrap())
        .collect();
    text.split("```sh\n").skip(1).filter_map(|block| block.split("```").next()).collect()
}

#[test]
fn every_command_that_is_shown_is_one_that_sluice_takes() {
    let shown = (examples_in_help(&Cli::command()) + "\n" + &shell_blocks_in_manual()).replace("\\\n", " ");
    let commands: Vec<&str> = shown.lines().map(str::trim).filter(|line| line.starts_with("sluice ")).collect();
    assert!(commands.len() > 60, "only {} commands were found", commands.len());
    for line in commands {
        // Two spaces set off a remark in the help.
        let words =
            shlex::split(line.split("   ").next().unwrap()).unwrap_or_else(|| panic!("unbalanced quotes: {line}"));
        let own = words.iter().take_while(|word| !matches!(word.as_str(), "|" | ">" | "<" | "&&" | "||" | "&"));
        match Cli::try_parse_from(own.map(|word| if word == "ID" { "1" } else { word })) {
            Ok(Cli { command: Command::Intent(words), .. }) => assert!(BUNDLED_INTENTS.contains(&&*words[0]), "{line}"),
            Ok(_) => {}
            Err(error) => assert_eq!(error.kind(), ErrorKind::DisplayHelp, "{line}\n{error}"),
        }
    }
}
