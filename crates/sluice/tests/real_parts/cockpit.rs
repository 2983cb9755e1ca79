//! The cockpit in Chromium. A test here lays out a project, and the script of its name in `cockpit/` uses it.

use sluice_fakes::github::{Github, TOKEN};

use crate::sandbox::Sandbox;
use crate::tools::{in_repository, installed, on_path};

/// Closes an attribute, then opens elements that `markup.js` looks for.
const MARKUP: &str = r#""'></textarea></title><i class=injected><img class=injected src=x>"#;

/// Asks once, and then copies the notes that it was given into its artifact.
const WRITER: &str = r#"
prompt=$(cat)
echo '{"usage":{"tokens":1200,"cost":0.25}}'
notes=$(printf '%s\n' "$prompt" | grep -o 'Use [A-Za-z]*\.' | sort -u)
[ -n "$notes" ] && gaps='[]' || gaps='["Which login provider?"]'
printf -- '---\ncompletion: 100\nblocking_gaps: %s\n---\n# Spec for %s\n\n%s\n' "$gaps" "$topic" "$notes" > "$SLUICE_OUTPUT"
"#;

const SPEC: &str = r#"
params.topic = { help = "What to specify" }
agents.writer = { kind = "command", command = ["sh", "writer.sh"] }
node = [
    { id = "spec", agent = "writer", prompt = "Specify {{.topic}}.", outputs = ["spec.md"] },
    { id = "ship", depends_on = ["spec"], approval = "Ship it?", run = "cp spec.md shipped.md", outputs = ["shipped.md"] },
    { id = "apart", run = "echo ran >> apart.log" },
]"#;

fn play(sandbox: &Sandbox, script: &str) {
    let script = in_repository(&format!("crates/sluice/tests/real_parts/cockpit/{script}.js"));
    let mut node = sandbox.program(on_path("node").to_str().unwrap(), &[script.to_str().unwrap()]);
    node.env("NODE_PATH", installed("browser/node_modules")).env("CHROMIUM", on_path("chromium"));
    node.env("SLUICE", env!("CARGO_BIN_EXE_sluice")).env("GITHUB_TOKEN", TOKEN).env("MARKUP", MARKUP);
    sandbox.finish(&mut node).exits(0);
}

fn with_spec() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("writer.sh", WRITER).write(".sluice/pipelines/spec/pipeline.toml", SPEC);
    sandbox
}

/// A pull request with a comment, and a workflow that drafts a reply to it. `words` are in every text.
fn with_draft(sandbox: &Sandbox, words: &str) -> Github {
    let github = Github::start(&sandbox.root.join("github"));
    github.repo("acme/api", &[("README.md", "API\n")]);
    github.open("acme/api", sluice_fakes::github::ME, words, &[("a.txt", "a\n")]).comment("reviewer-1", words);
    let workflow = sandbox.home.join("profile/workflows/thank");
    let manifest = format!(
        "summary = {words:?}\nprovider = \"github\"\nwhen = 'pr.state == \"OPEN\"'\nkey = [\"pr.state\"]\n\
         step = [{{ use = \"draft.propose\", purpose = \"thanks\" }}]\noutbox = {{ title = {words:?}, about = {words:?} }}\n"
    );
    sandbox.write(workflow.join("workflow.toml"), manifest).write(workflow.join("why.md.tmpl"), words);
    sandbox.write(workflow.join("text.md.tmpl"), format!("Thanks: {words}"));
    sandbox.write(sandbox.home.join("config.toml"), github.config() + "[workflows.address]\nenabled = false\n");
    github
}

#[test]
fn a_run_from_a_terminal_is_watched_to_its_end() {
    let sandbox = Sandbox::new();
    let pipeline = r#"node = [
        { id = "build", run = "echo first line; read _ < one; echo second line; read _ < two" },
        { id = "test-{{.part}}", matrix = { part = ["a", "b", "c", "d", "e", "f"] }, depends_on = ["build"], run = "true" },
    ]"#;
    play(sandbox.write(".sluice/pipelines/steps/pipeline.toml", pipeline), "watch");
}

#[test]
fn a_question_is_answered_and_its_node_resumes() {
    let sandbox = with_spec();
    play(&sandbox, "answer");
    assert!(sandbox.read("shipped.md").contains("# Spec for login\n\nUse OAuth."));
}

#[test]
fn a_node_is_rerun_with_a_note_after_a_preview() {
    let sandbox = with_spec();
    play(&sandbox, "rerun");
    assert!(sandbox.read("spec.md").contains("Use SAML."));
    assert_eq!(sandbox.read("apart.log"), "ran\n");
}

#[test]
fn an_edited_draft_is_posted_once() {
    let sandbox = Sandbox::new();
    let github = with_draft(&sandbox, "Add paging");
    play(&sandbox, "draft");
    let posts = github.posts();
    assert_eq!(Vec::from_iter(posts.iter().map(|post| post.text())), ["Thank you, in my own words."]);
}

#[test]
fn a_page_reconnects_after_the_daemon_restarts() {
    play(&Sandbox::new(), "reconnect");
}

#[test]
fn markup_in_outside_text_stays_text_on_every_page() {
    let sandbox = Sandbox::new();
    let github = with_draft(&sandbox, MARKUP);
    let pipeline = format!(
        r#"summary = {MARKUP:?}
        params.topic = {{ default = {MARKUP:?}, help = {MARKUP:?} }}
        agents.writer = {{ kind = "command", command = ["sh", "writer.sh"] }}
        node = [
            {{ id = "asks", phase = {MARKUP:?}, agent = "writer", prompt = "{{{{.topic}}}}", outputs = ["<i class=injected>.md"] }},
            {{ id = "fails", run = 'echo "$topic" >&2; exit 1' }},
            {{ id = "waits", approval = {MARKUP:?}, run = "true" }},
        ]"#
    );
    let writer = r#"echo "$topic"
        printf -- '---\ncompletion: 100\nblocking_gaps:\n  - |\n    %s\n---\n%s\n\n<script>alert(1)</script>\n\n![x](https://example.com/x.png) [y](javascript:alert(1))\n' "$topic" "$topic" > "$SLUICE_OUTPUT""#;
    sandbox
        .write(".sluice/pipelines/marked/pipeline.toml", pipeline)
        .write("writer.sh", writer)
        .write("notes.md", MARKUP);
    sandbox.write(sandbox.home.join("profile/workflows/broken/workflow.toml"), format!("provider = {MARKUP:?}"));
    play(&sandbox, "markup");
    assert!(github.posts().is_empty());
}
