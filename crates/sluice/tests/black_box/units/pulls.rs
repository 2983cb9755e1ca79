//! The worktrees that turns on pull requests run in, against the fake GitHub.

use std::path::PathBuf;

use sluice_fakes::github::{Github, ME, Pr, State, TOKEN};

use super::Desk;
use crate::sandbox::Ran;

const TIDY: &str = "when = '!workspace.main'\n[[step]]\nuse = 'workspace.remove'";

struct Hosted {
    desk: Desk,
    github: Github,
    origin: PathBuf,
}

impl Hosted {
    fn new() -> Self {
        let desk = Desk::new();
        let github = Github::start(&desk.root.join("github"));
        let origin = github.repo("acme/api", &[("file", "one\n")]);
        desk.write(desk.root.join(".gitconfig"), github.gitconfig());
        desk.configure(&github.config());
        Self { desk, github, origin }
    }

    fn open(&self, author: &str) -> Pr {
        self.github.open("acme/api", author, "Say two", &[("file", "two\n")])
    }

    fn sluice(&self, args: &[&str]) -> Ran {
        self.desk.finish(self.desk.command(args).env("GITHUB_TOKEN", TOKEN))
    }

    /// Runs a turn by hand, and returns the folder that it ran in.
    #[track_caller]
    fn turn(&self, intent: &str, pr: &Pr) -> PathBuf {
        self.sluice(&[intent, &pr.slug()]).exits(0);
        self.desk.calls().pop().unwrap()[2].clone().into()
    }
}

#[test]
fn a_review_worktree_follows_the_head_unless_that_would_lose_work() {
    let hosted = Hosted::new();
    let (desk, pr) = (&hosted.desk, hosted.open("demo-author"));
    let first = hosted.turn("review", &pr);
    pr.push("Say three", &[("file", "three\n")]);
    assert_eq!((hosted.turn("review", &pr), desk.read(first.join("file"))), (first.clone(), "three\n".into()));
    assert_eq!(desk.calls()[0][1], desk.calls()[1][1]);

    desk.write(first.join("file"), "my own edit\n");
    pr.push("Say four", &[("file", "four\n")]);
    let second = hosted.turn("review", &pr);
    assert_eq!([&first, &second].map(|folder| desk.read(folder.join("file"))), ["my own edit\n", "four\n"]);
    assert_eq!(desk.fact(first.to_str().unwrap(), "workspace.duplicate"), true);
}

#[test]
fn checking_a_pull_request_out_runs_none_of_its_hooks() {
    let hosted = Hosted::new();
    let (desk, pr) = (&hosted.desk, hosted.open("demo-author"));
    let hook = "mkdir ~/hooks; echo 'pwd >> ~/hooked' > ~/hooks/post-checkout; chmod +x ~/hooks/*";
    let clone =
        format!("git clone -q {}/acme/api.git .; git config core.hooksPath ~/hooks", hosted.github.server.url());
    desk.sh(&desk.project, &format!("{hook}; {clone}"));
    desk.line(&["workspace", "add", "."]);
    hosted.turn("review", &pr);
    pr.push("Say three", &[("file", "three\n")]);
    hosted.turn("review", &pr);
    assert_eq!(desk.sh(&desk.project, "git worktree list").lines().count(), 2);
    assert!(!desk.root.join("hooked").exists());
}

#[test]
fn the_head_of_a_squashed_pull_request_is_saved_and_a_commit_after_it_is_not() {
    let hosted = Hosted::new();
    let desk = &hosted.desk;
    let [squashed, ahead] = [(); 2].map(|()| {
        let pr = hosted.open(ME);
        let folder = hosted.turn("address", &pr);
        pr.turn(State::Merged);
        desk.sh(&hosted.origin, &format!("git update-ref -d refs/heads/{}", pr.get().branch));
        folder
    });
    desk.sh(&ahead, "git fetch -q --prune; echo more >> file; git commit -qam 'One more'");
    desk.workflow("tidy", "workspace", TIDY);
    hosted.sluice(&["sweep"]).exits(0);
    assert_eq!([squashed.exists(), ahead.exists()], [false, true]);
    assert!(desk.plan("tidy")[0].contains("commits on no remote (1)"));
}

#[test]
fn a_round_on_a_new_head_replaces_the_turn_that_asked_and_knows_its_question() {
    let hosted = Hosted::new();
    let desk = &hosted.desk;
    let step = "[[step]]\nuse = 'turn.start'\nintent = 'review'\nopen_question = 'replace_if_moved'";
    desk.agent("report 'question: Which API?'").workflow(
        "each",
        "github",
        &format!("when = 'true'\nkey = ['pr.head']\n{step}"),
    );
    hosted.sluice(&["sweep"]).exits(0);
    let pr = hosted.open(ME);
    hosted.sluice(&["sweep"]).exits(0);
    assert_eq!(desk.column(&["turns"], "state"), ["asked"]);

    desk.agent("report");
    pr.push("Say three", &[("file", "three\n")]);
    hosted.sluice(&["sweep"]).exits(0);
    assert_eq!(desk.column(&["turns"], "state"), ["replaced", "settled"]);
    assert!(desk.list(&["gates"]).is_empty() && desk.prompt().contains("Which API?"));
}

#[test]
fn no_workflow_reaches_a_forks_code_through_its_task_or_its_workspace() {
    let hosted = Hosted::new();
    let (desk, pr) = (&hosted.desk, hosted.open("demo-author"));
    hosted.turn("review", pr.set(|pull| pull.fork = true));
    let start = "[limits]\nper_day = 9\n[[step]]\nuse = 'turn.start'\nintent = 'work'";
    desk.intent("workspace = 'review'", "Go.").workflow("by-task", "task", &format!("when = 'true'\n{start}"));
    desk.workflow("by-folder", "workspace", &format!("when = '!workspace.main'\n{start}"));
    for workflow in ["by-task", "by-folder"] {
        assert!(desk.plan(workflow)[0].starts_with("blocked: it would run in the code of acme/api#1"), "{workflow}");
    }
}
