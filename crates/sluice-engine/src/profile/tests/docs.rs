//! The examples and the defaults in the docs, held against the loader.

use regex::Regex;
use sluice_core::config::Config;
use sluice_core::diagnostic::Source;
use sluice_core::workflow::cases;

use super::{MANIFEST, Setup, manifest};

const WORKFLOWS: &str = include_str!("../../../../../docs/workflows.md");
const CONFIGURATION: &str = include_str!("../../../../../docs/configuration.md");

fn examples(page: &str) -> Vec<&str> {
    page.split("```toml\n").skip(1).filter_map(|rest| rest.split("```").next()).collect()
}

fn config(text: &str) -> Config {
    Config::load(&Source::new("config.toml", text)).unwrap_or_else(|problems| panic!("{problems}"))
}

#[test]
fn every_example_loads() {
    let [first, marks, trigger, rules, withdrawal, gate, overlays, intent, tests] = examples(WORKFLOWS)[..] else {
        panic!("an example came or went")
    };
    let profile = Setup::default().file(MANIFEST, first).profile();
    let outcomes = cases::run(&profile, &profile.workflows[0], &Source::new("tests.toml", tests)).unwrap();
    assert!(outcomes.iter().all(|outcome| outcome.failures.is_empty()), "{outcomes:?}");
    Setup::default().file("workflows/look-once/workflow.toml", marks).profile();
    manifest("task", &format!("{trigger}{withdrawal}")).file("gates.toml", gate).loads();
    manifest("slack", rules).file("intents/mine/intent.toml", intent).loads();
    for text in examples(CONFIGURATION).into_iter().chain([overlays]) {
        let profile = crate::profile::load_over(&Setup::default().files, None, &config(text)).unwrap();
        assert!(profile.broken.is_empty(), "{:?}", profile.broken);
    }
}

#[test]
fn each_documented_default_is_the_real_one() {
    let row = Regex::new(r"(?m)^\| `([a-z_.]+)` \| `([^`]+)` \|").unwrap();
    let lines: Vec<_> = row.captures_iter(CONFIGURATION).map(|row| format!("{} = {}", &row[1], &row[2])).collect();
    let documented = config(&lines.join("\n"));
    assert!(lines.len() > 30);
    assert_eq!(format!("{:#?}", documented.workflows), format!("{:#?}", Config::default().workflows));
    assert_eq!(documented.budget, sluice_core::budget::Limits::DEFAULT);
}

#[test]
fn every_key_of_the_configuration_is_documented() {
    let readers = [
        include_str!("../../../../sluice-core/src/config.rs"),
        include_str!("../../../../sluice-core/src/agent/config.rs"),
        include_str!("../../../../sluice-core/src/workflow/settings.rs"),
    ];
    let keys = CONFIGURATION.lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next());
    let documented: Vec<_> = keys.flat_map(|key| key.split('.')).collect();
    let read = Regex::new(r#"\.(?:assign|get|require|section)\("(\w+)""#).unwrap();
    let read: Vec<_> = readers.iter().flat_map(|code| read.captures_iter(code)).collect();
    assert!(read.len() > 60);
    for key in read {
        assert!(documented.contains(&&key[1]), "docs/configuration.md lacks `{}`", &key[1]);
    }
}
