//! Finding, checking, drawing and copying pipelines, and setting a project up.

use crate::sandbox::Sandbox;

fn pipeline(summary: &str) -> String {
    format!("summary = '{summary}'\n[[node]]\nid = 'a'\nrun = 'true'\n")
}

#[test]
fn check_shows_every_problem_in_place_and_exits_2() {
    let sandbox = Sandbox::new();
    let toml = "\u{feff}[[node]]\r\nid = 'steward'\r\nrun = 'true'\r\n\r\n\
                [[node]]\r\nid = 'é'\r\ndepends_on = ['stewart']\r\nprompt_file = 'ask.md'\r\n";
    sandbox.write("p/pipeline.toml", toml).write("p/ask.md", "Write\nto {{.Output}}.");
    insta::assert_snapshot!(sandbox.sluice(&["check", "p"]).exits(2).stderr, @r"
    error: unknown name `Output`
     --> p/ask.md:2:6
      |
    2 | to {{.Output}}.
      |      ^^^^^^^
      |
      = help: did you mean `Outputs`?

    error: no node is named `stewart`
     --> p/pipeline.toml:7:15
      |
    7 | depends_on = ['stewart']
      |               ^^^^^^^^^
      |
      = help: did you mean `steward`?
    ");
}

#[test]
fn text_from_a_pipeline_cannot_drive_the_terminal() {
    let sandbox = Sandbox::new();
    sandbox.write("p.toml", "node = [{ id = \"a\\u001b]0;x\\u0007\", run = 'true', depends_on = [\"b\\u001b[2J\"] }]");
    let shown = sandbox.finish(sandbox.command(&["check", "p.toml"]).env("CLICOLOR_FORCE", "1")).exits(2).stderr;
    assert!(!shown.contains("\u{1b}]") && !shown.contains("\u{1b}[2J"), "{shown:?}");
}

#[test]
fn a_name_is_looked_for_in_the_project_then_the_profile_then_the_bundle() {
    let sandbox = Sandbox::new();
    sandbox.write("fix", "a script that happens to have a pipeline's name");
    sandbox.sluice(&["pipelines", "fix"]).exits(0).says("until a command passes").says("(required)");
    sandbox.write(sandbox.home.join("profile/pipelines/fix/pipeline.toml"), pipeline("from the profile"));
    sandbox.sluice(&["pipelines", "fix"]).exits(0).says("from the profile");
    sandbox.write(".sluice/pipelines/fix/pipeline.toml", pipeline("from the project"));
    sandbox.write(".sluice/pipelines/broken/pipeline.toml", "[[node");
    insta::assert_snapshot!(sandbox.sluice(&["pipelines"]).exits(0).stdout, @r"
    NAME       FROM     NEEDS         SUMMARY
    broken     project                has problems; see `sluice check broken`
    feature    bundled  feature       Specify and plan a feature for each platform
    fix        project                from the project
    implement  bundled  goal, test    Plan a change, build its tasks in parallel worktrees, then test and review it until it is clean
    migrate    bundled  change, test  Make one change in many files, with an agent for each file, then test the whole
    review     bundled                Review a change from several sides, check each finding, and write one report
    ");
    sandbox.sluice(&["check", "featur"]).exits(2).says("did you mean `feature`?");
    sandbox.sluice(&["check", "./nowhere"]).exits(2).says("there is no pipeline at `./nowhere`");
}

#[test]
fn every_bundled_pipeline_checks_draws_and_ejects_once() {
    let sandbox = Sandbox::new();
    for name in ["feature", "fix", "implement", "migrate", "review"] {
        let drawn = sandbox.sluice(&["graph", name]).exits(0).says("flowchart LR").stdout;
        sandbox.sluice(&["graph", name, "--format", "svg"]).exits(0).says("</svg>");
        sandbox.sluice(&["eject", name]).exits(0);
        sandbox.sluice(&["check", &format!(".sluice/pipelines/{name}")]).exits(0).says("has no problems");
        assert_eq!(sandbox.sluice(&["graph", name]).stdout, drawn);
    }
    sandbox.write(".sluice/pipelines/fix/pipeline.toml", "mine");
    sandbox.sluice(&["eject", "fix"]).exits(2).says("already exists");
    assert_eq!(sandbox.read(".sluice/pipelines/fix/pipeline.toml"), "mine");
    assert!(!sandbox.home.exists(), "looking at a pipeline writes no state");
}

#[test]
fn init_writes_a_starter_offers_the_chat_and_overwrites_nothing() {
    use std::os::unix::fs::PermissionsExt;
    let sandbox = Sandbox::new();
    let bin = sandbox.root.join("bin");
    sandbox.write(bin.join("claude"), "").write(".mcp.json", "{}");
    std::fs::set_permissions(bin.join("claude"), std::fs::Permissions::from_mode(0o755)).unwrap();
    let init = |args: &[&str]| sandbox.finish(sandbox.command(&["init"]).args(args).env("PATH", &bin)).exits(0);

    init(&["--dry-run", "--yes"]).says("Nothing was written");
    assert!(!sandbox.project.join(".sluice").exists());
    insta::assert_snapshot!(init(&[]).stdout, @r#"
    Found on PATH: claude.

    A first pipeline:
      new   .sluice/pipelines/starter/pipeline.toml  a pipeline to start from
      new   .sluice/pipeline.schema.json             lets an editor check it

    To start runs from claude:
      kept  .mcp.json                           the MCP entry
      new   .claude/commands/sluice.spec.md     the command /sluice.spec
      new   .claude/commands/sluice.plan.md     the command /sluice.plan
      new   .claude/commands/sluice.clarify.md  the command /sluice.clarify

    Add this to your .mcp.json:
    {
      "mcpServers": {
        "sluice": {
          "command": "sluice",
          "args": [
            "mcp"
          ]
        }
      }
    }

      Not written. To write these: sluice init --chat claude

    Next: sluice run starter
    "#);
    assert!(!sandbox.project.join(".claude").exists());
    sandbox.sluice(&["check", "starter"]).exits(0);
    assert_eq!(sandbox.read(".sluice/pipeline.schema.json"), sandbox.sluice(&["schema"]).stdout);

    sandbox.write(".sluice/pipelines/starter/pipeline.toml", "mine");
    init(&["--yes"]);
    assert!(sandbox.read(".claude/commands/sluice.clarify.md").contains("$ARGUMENTS"));
    assert_eq!([sandbox.read(".sluice/pipelines/starter/pipeline.toml"), sandbox.read(".mcp.json")], ["mine", "{}"]);
}

#[test]
fn completions_know_the_commands() {
    Sandbox::new().sluice(&["completions", "bash"]).exits(0).says("--format");
}
