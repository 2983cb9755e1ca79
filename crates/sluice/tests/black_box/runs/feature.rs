//! The bundled `feature` pipeline on the example project, with its stand-in for a model.

use super::*;

const FEATURE: [&str; 5] = ["feature", "-p", "feature=pinning", "--agent", "stand-in"];

fn example() -> Sandbox {
    let (sandbox, example) = (Sandbox::new(), concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/notes-app/."));
    sandbox.finish(&mut sandbox.program("sh", &["-c", "cp -R \"$0\" . && rm -rf .sluice specs*", example])).exits(0);
    sandbox
}

fn feature(sandbox: &Sandbox, verb: &str, more: &[&str]) -> Ran {
    sandbox.sluice(&[&[verb][..], &FEATURE, more].concat())
}

#[test]
fn the_first_run_shows_a_resume_and_leaves_git_clean() {
    let sandbox = example();
    let git = |script| sandbox.finish(&mut sandbox.program("sh", &["-c", script])).exits(0).stdout;
    let before = git("git init -q && git add . && git status --short");
    feature(&sandbox, "run", &[]).exits(0).says("resume  A03-android").says("15 success");
    assert_eq!(git("git status --short"), before);
}

#[test]
fn a_late_design_reruns_only_its_platform_and_opens_the_gate() {
    let sandbox = example();
    let (design, aside) = (sandbox.project.join("design/pinning/ios"), sandbox.root.join("ios"));
    std::fs::rename(&design, &aside).unwrap();
    let first = feature(&sandbox, "run", &["--json"]).exits(3);
    let statuses =
        ["ui-spec-ios", "ui-tasks-ios", "A05-ios", "ui-tasks-android"].map(|node| first.node(node)["status"].take());
    assert_eq!(statuses, ["gated", "gated", "success", "success"]);

    std::fs::rename(&aside, &design).unwrap();
    let ran = feature(&sandbox, "rerun", &["A02-ios", "--phase", "spec", "--note", "The design is in."]).exits(0);
    assert!(!(ran.stdout.clone() + &ran.stderr).contains("android"), "{}{}", ran.stderr, ran.stdout);
    insta::assert_snapshot!(ran.stdout.split_once('\n').unwrap().1.replace("  ", "."), @r"
    .changed.specs/pinning/ios/visual-spec.md
    ..... specs/pinning/ios/interaction-spec.md
    ..... specs/pinning/ios/knowledge.md
    ..... specs/pinning/ios/ui-spec.md
    ..later.phase plan is left to do
    Continue with: sluice run feature -p feature=pinning --agent stand-in
    ");
    sandbox.sluice(&["logs", "feature-pinning", "A02-ios", "--prompt"]).says("The design is in.");
    feature(&sandbox, "run", &["--json"]).exits(0).started(&["A04-ios", "A05-ios", "ui-tasks-ios"]);
}

#[test]
fn a_good_spec_that_is_already_there_is_adopted() {
    let (sandbox, mine) = (example(), "---\nstatus: complete\n---\nMy own spec.\n");
    sandbox.write("specs/pinning/ios/spec.md", mine);
    assert!(!feature(&sandbox, "run", &[]).exits(0).stderr.contains("start  A04-ios"));
    assert_eq!(sandbox.read("specs/pinning/ios/spec.md"), mine);
}
