//! Holds the examples in the help against the real command line. `tests/black_box/manual.rs` runs those of the manual.

use clap::CommandFactory;
use clap::error::ErrorKind;

use super::*;

const BUNDLED_INTENTS: [&str; 5] = ["act", "address", "nudge", "review", "start"];

fn examples_in_help(command: &clap::Command) -> String {
    let own = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    command.get_subcommands().map(examples_in_help).fold(own, |all, more| all + "\n" + &more)
}

#[test]
fn every_example_in_the_help_is_a_command_that_sluice_takes() {
    let shown = examples_in_help(&Cli::command());
    let commands: Vec<&str> = shown.lines().map(str::trim).filter(|line| line.starts_with("sluice ")).collect();
    assert!(commands.len() > 50, "only {} commands were found", commands.len());
    for line in commands {
        // Three spaces set off a remark.
        let words =
            shlex::split(line.split("   ").next().unwrap()).unwrap_or_else(|| panic!("unbalanced quotes: {line}"));
        let own = words.iter().take_while(|word| !matches!(word.as_str(), "|" | ">" | "<" | "&&" | "||" | "&"));
        match Cli::try_parse_from(own) {
            Ok(Cli { command: Command::Intent(words), .. }) => assert!(BUNDLED_INTENTS.contains(&&*words[0]), "{line}"),
            Ok(_) => {}
            Err(error) => assert_eq!(error.kind(), ErrorKind::DisplayHelp, "{line}\n{error}"),
        }
    }
}
