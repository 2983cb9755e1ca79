//! The examples of the README and the manual, taken from the pages as they stand.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use sluice_fakes::github::{self, Github, Pr};
use sluice_fakes::server::Fault;
use sluice_fakes::slack::{self, Slack};

use crate::background::Background;
use crate::sandbox::{Ran, Sandbox};

/// It passes the `accept` of every bundled node, and adds what `~/result` holds to its front matter.
const AGENT: &str = r#"
printf '%s\n' "$SLUICE_OUTPUTS" | while read -r output; do
    printf '%s\n' --- 'status: complete' 'visual_status: complete' 'designed: true' 'findings: []' 'must_fix: 0' \
        'tasks: [{id: a, work: Pin them.}]' "$(cat ~/result)" --- > "$output"
done"#;
/// The script answers to the names of the runtimes too, so that no example can start a real one.
const CONFIG: &str = r#"
agent = "claude"
agents.claude = { kind = "command", command = ["sh", "-c", ". ~/agent.sh"] }
agents.opencode = { kind = "command", command = ["sh", "-c", ". ~/agent.sh"] }
notify.desktop = false
drafts.pace = "0s"
"#;
/// The reader's own programs. Here each does nothing, and succeeds.
const PROGRAMS: &str = "cargo pytest editor open xdg-open";

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

/// Each code block's language and text.
fn blocks(page: &str) -> Vec<(String, String)> {
    let text = fs::read_to_string(in_repository(page)).unwrap();
    let inside = text.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
    inside.map(|(language, text)| (language.to_owned(), text.to_owned())).collect()
}

fn first_block(page: &str, language: &str) -> String {
    blocks(page).into_iter().find(|block| block.0 == language).unwrap().1
}

/// The lines of a block that run sluice.
fn commands(language: &str, text: &str) -> Vec<String> {
    let text = text.replace("\\\n", "").replace("cargo run --release --", "sluice");
    let command = |line: &str| {
        let prompted = ["$ ", "- run: ", "run: "].iter().find_map(|prompt| line.strip_prefix(prompt));
        let line = prompted.or((language == "sh" || line.starts_with("sluice ")).then_some(line))?;
        let line = line.split(" # ").next()?.trim();
        let mut programs = line
            .split(['|', '&', ';', '('])
            .filter_map(|part| part.split(' ').find(|word| !word.is_empty() && !word.contains('=')));
        programs.any(|program| program == "sluice").then(|| line.to_owned())
    };
    text.lines().map(str::trim).filter_map(command).collect()
}

/// Someone who follows one page from top to bottom, with the things at hand that the pages speak of.
struct Reader {
    sandbox: Sandbox,
    github: Github,
    _slack: Slack,
    pull: Pr,
    daemon: Option<Background>,
}

impl Reader {
    fn of(page: &str) -> Self {
        let sandbox =
            Sandbox::repository(&[("src/paths.py", "import os.path\n"), ("design/login/brief.md", "Log in.")]);
        let (github, slack) = (Github::start(&sandbox.root.join("github")), Slack::start());
        github.repo("acme/api", &[("README.md", "# api\n")]);
        let pull = github.open("acme/api", "colleague", "Add locking", &[("lock.rs", "fn lock() {}\n")]);
        let services = format!("{}[plugins.slack]\nenabled = true\napi_url = '{}'", github.config(), slack.api_url());
        sandbox
            .write(sandbox.home.join("config.toml"), format!("{CONFIG}{services}"))
            .write(sandbox.root.join(".gitconfig"), github.gitconfig())
            .write(sandbox.root.join("agent.sh"), AGENT)
            .write(sandbox.root.join("result"), "summary: Done.")
            .write(sandbox.root.join("answer"), "y\n")
            .write("pipeline.toml", "node = [{ id = 'a', run = 'true' }]")
            .write("paging.md", "Fifty to a page.");
        sandbox.sh(&format!(
            "git clone -q {}/acme/api.git ~/code/api; mkdir ~/bin; cd ~/bin; ln -s '{}' sluice
             for program in {PROGRAMS}; do echo '#!/bin/sh' > $program; chmod +x $program; done",
            github.server.url(),
            env!("CARGO_BIN_EXE_sluice"),
        ));
        let reader = Self { sandbox, github, _slack: slack, pull, daemon: None };
        match page {
            "README.md" => copy_examples(&reader.sandbox),
            "docs/outbox.md" => reader.collect_drafts(),
            "docs/daemon.md" | "docs/turns.md" => {
                _ = reader.run("sluice task new --title Paging --repo acme/api").exits(0)
            }
            _ => {}
        }
        reader
    }

    /// Two that wait, and a third that GitHub refused.
    fn collect_drafts(&self) {
        self.sandbox.write(self.sandbox.root.join("result"), "drafts: [{text: One.}, {text: Two.}, {text: Three.}]");
        self.run(&format!("sluice act {}", self.pull.url())).exits(0);
        self.github.server.inject_once(|request| request.body.contains("Three."), Fault::status(422));
        self.run("sluice outbox approve 3").exits(1);
    }

    fn shell(&self, script: &str) -> Command {
        let mut shell = self.sandbox.program("sh", &["-ec", &format!("PATH=~/bin:$PATH; exec < ~/answer; {script}")]);
        shell.env("GITHUB_TOKEN", github::TOKEN).env("SLACK_TOKEN", slack::TOKEN);
        shell.env("EDITOR", "editor").env("GIT_ALLOW_PROTOCOL", "file");
        shell
    }

    fn run(&self, script: &str) -> Ran {
        self.sandbox.finish(&mut self.shell(script))
    }

    /// Runs a command as it is shown, but for the made-up names in it.
    fn follow(&mut self, shown: &str) {
        let mut line = shown
            .replace("https://github.com/acme/api/pull/12", &self.pull.url())
            .replace("acme/api#12", &self.pull.slug())
            // This asks no server. `scripts/test-real workers` has one.
            .replace("--temporal", "--dry-run --temporal");
        if line.contains("t-3f9a") {
            line = line.replace("t-3f9a", self.run("sluice task list --json").json()[0]["id"].as_str().unwrap());
        }
        if line.starts_with("sluice serve") {
            // The usual port may be a real cockpit's.
            let listen = if line.contains("--listen") { "" } else { "--listen 127.0.0.1:0" };
            self.daemon = None;
            self.daemon.insert(Background::start(&mut self.shell(&format!("exec {line} {listen}")))).says("started");
        } else {
            let ran = self.run(&line);
            assert_eq!(ran.status, Some(0), "{shown}\n{}{}", ran.stderr, ran.stdout);
        }
    }
}

/// Saves each block that begins with its path, runs each command, and returns how many there were.
fn follow_page(page: &str) -> usize {
    let blocks = blocks(page);
    let count = blocks.iter().map(|(language, text)| commands(language, text).len()).sum();
    if count > 0 {
        let mut reader = Reader::of(page);
        for (language, text) in &blocks {
            match text.lines().next().and_then(|line| line.strip_prefix("# ")) {
                Some(path) if path.starts_with("profile/") => {
                    _ = reader.sandbox.write(reader.sandbox.home.join(path), text)
                }
                Some(path) if path.starts_with(".sluice/") => _ = reader.sandbox.write(path, text),
                _ => commands(language, text).iter().for_each(|command| reader.follow(command)),
            }
        }
    }
    count
}

fn copy_examples(sandbox: &Sandbox) {
    let script = "cp -R \"$0\" . && rm -rf examples/*/.sluice examples/*/specs*";
    sandbox.finish(sandbox.program("sh", &["-c", script]).arg(in_repository("examples"))).exits(0);
}

#[test]
fn every_command_that_the_manual_shows_succeeds() {
    let files =
        fs::read_dir(in_repository("docs")).unwrap().map(|file| file.unwrap().file_name().into_string().unwrap());
    let pages =
        files.filter(|name| name.ends_with(".md")).map(|name| format!("docs/{name}")).chain(["README.md".into()]);
    // A thread has its page's name, which a failure then shows.
    let read = |page: String| std::thread::Builder::new().name(page.clone()).spawn(move || follow_page(&page)).unwrap();
    let readers: Vec<_> = pages.map(read).collect();
    let counts: Vec<_> = readers.into_iter().map(|reader| reader.join()).collect();
    let count: usize = counts.into_iter().map(|count| count.expect("a page failed")).sum();
    assert!(count >= 50, "only {count} commands were found");
}

#[test]
fn a_command_is_found_wherever_it_stands_on_its_line() {
    let shown = ["sluice a", "cd x && sluice b", "x=$(sluice c)", "X=1 sluice d", "yes | sluice e"];
    let others = "cargo install --git URL sluice\nsluice-worker -j 4\nls # then; sluice f";
    assert_eq!(commands("sh", &format!("{}\n{others}", shown.join("\n"))), shown);
    assert_eq!(commands("console", "$ sluice a\n  help: see; sluice b"), ["sluice a"]);
    assert_eq!(commands("yaml", "  - run: sluice a"), ["sluice a"]);
}

#[test]
fn the_first_command_of_the_readme_needs_no_set_up_and_redoes_only_what_changed() {
    let sandbox = Sandbox::new();
    copy_examples(&sandbox);
    let command = &commands("sh", &first_block("README.md", "sh"))[0];
    let words: Vec<&str> = command.split(' ').skip(1).collect();
    sandbox.sluice(&words).exits(0).says("15 ran");
    sandbox.write("examples/notes-app/design/pinning/ios/more.md", "A second screen.");
    assert!(!sandbox.sluice(&words).exits(0).says("start  A02-ios").stderr.contains("android"));
}

#[test]
fn the_example_pipelines_run() {
    for (page, params) in [("README.md", ""), ("docs/pipeline-file.md", "-p feature=login")] {
        let reader = Reader::of(page);
        reader.sandbox.write("pipeline.toml", first_block(page, "toml"));
        reader.run(&format!("sluice run pipeline.toml {params}")).exits(0);
    }
}

#[test]
fn every_command_has_a_manual_page() {
    let sandbox = Sandbox::new();
    sandbox.sluice(&["man", "man1"]).exits(0);
    assert!(sandbox.read("man1/sluice-run.1").contains("max\\-cost"));
}
