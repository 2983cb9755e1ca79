//! The examples of the README and the pipeline pages, as they stand there.

use std::path::Path;

use crate::sandbox::Sandbox;

fn first_block(page: &str, language: &str) -> String {
    let text = std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(page)).unwrap();
    text.split(&format!("```{language}\n")).nth(1).unwrap().split("```").next().unwrap().to_owned()
}

#[test]
fn the_first_command_of_the_readme_runs() {
    let (sandbox, examples) = (Sandbox::new(), concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples"));
    sandbox
        .finish(
            &mut sandbox
                .program("sh", &["-c", "cp -R \"$0\" . && rm -rf examples/*/.sluice examples/*/specs*", examples]),
        )
        .exits(0);
    let block = first_block("README.md", "sh");
    let words: Vec<&str> =
        block.lines().next().unwrap().strip_prefix("cargo run --release -- ").unwrap().split(' ').collect();
    sandbox.sluice(&words).exits(0).says("15 ran");
    sandbox.write("examples/notes-app/design/pinning/ios/more.md", "A second screen.");
    assert!(!sandbox.sluice(&words).exits(0).says("start  A02-ios").stderr.contains("android"));
}

#[test]
fn the_example_pipelines_run() {
    let agent = "agent = 'x'\nagents.x.kind = 'command'\nagents.x.command = \
                 ['sh', '-c', 'printf -- \"---\\nstatus: done\\ndesigned: true\\n---\\n\" > \"$SLUICE_OUTPUT\"']";
    for (page, params) in [("README.md", &[][..]), ("docs/pipeline-file.md", &["-p", "feature=login"])] {
        let sandbox = Sandbox::new();
        sandbox
            .write(sandbox.home.join("config.toml"), agent)
            .write(sandbox.root.join(".gitconfig"), "[user]\nname = test");
        sandbox
            .write("pipeline.toml", first_block(page, "toml"))
            .sluice(&[&["run", "pipeline.toml"], params].concat())
            .exits(0);
    }
}

#[test]
fn every_command_has_a_manual_page() {
    let sandbox = Sandbox::new();
    sandbox.sluice(&["man", "man1"]).exits(0);
    assert!(sandbox.read("man1/sluice-run.1").contains("max\\-cost"));
}
