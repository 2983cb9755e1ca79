//! `isolation = "worktree"`, `sluice diff` and `sluice apply`, on real repositories.

use std::fs;

use crate::repository::dispatched;
use crate::sandbox::{Ran, Sandbox};

impl Sandbox {
    fn isolated(&self, nodes: &str) -> &Self {
        self.write(self.home.join("profile/pipelines/p/pipeline.toml"), format!("isolation = 'worktree'\n{nodes}"))
    }

    fn run_isolated(&self) -> Ran {
        self.sluice(&["run", "p", "--json"])
    }
}

const LINES: &str = "1\n2\n3\n4\n5\n6\n7\n8\n9\n";

#[test]
fn nodes_see_uncommitted_work_and_change_only_the_branch() {
    let sandbox = Sandbox::repository(&[("a", "committed\n"), ("gone", "")]);
    sandbox.write("a", "staged\n").sh("git add a; echo edited >> a; echo new > 'né w'; rm gone");
    sandbox.isolated(
        r#"node = [
          { id = "one", run = "test ! -e gone && cat a né* > one", outputs = ["one"] },
          { id = "two", run = "echo two > two", outputs = ["two"] },
          { id = "both", run = "cat one two > both", outputs = ["both"], depends_on = ["one", "two"] },
        ]"#,
    );
    let before = sandbox.checkout();
    sandbox.sluice(&["run", "p", "--dry-run"]).exits(0);
    assert_eq!(sandbox.sh("git for-each-ref --format='%(refname)'"), "refs/heads/main");

    sandbox.sluice(&["run", "p"]).exits(0).says("`sluice apply p`");
    assert_eq!(sandbox.sh("git show sluice/p:both"), "staged\nedited\nnew\ntwo");
    assert_eq!((sandbox.checkout(), sandbox.worktree_count()), (before, 0));
    assert_eq!(sandbox.sluice(&["diff", "p", "--name-only"]).exits(0).stdout, "both\none\ntwo\n");
    assert_eq!(dispatched(&sandbox.run_isolated().exits(0)), "");
    assert_eq!(sandbox.sh("ls ../home/state/worktrees"), "");
}

#[test]
fn a_later_start_takes_in_the_users_changes_and_keeps_their_commits() {
    let sandbox = Sandbox::repository(&[("in", "1\n"), ("other", "")]);
    sandbox.isolated(
        r#"node = [{ id = "copy", run = "cp in out", inputs = ["in"], outputs = ["out"] },
                   { id = "idle", run = "echo x >> other", edits = ["other"] }]"#,
    );
    sandbox.run_isolated().exits(0);
    sandbox.sh("git switch -q sluice/p");
    sandbox.run_isolated().exits(2).says("sluice/p is checked out");
    let mine =
        sandbox.sh("echo mine > mine; git add mine; git commit -qm mine; git rev-parse HEAD; git switch -q main");
    sandbox.write("in", "2\n");
    assert_eq!(dispatched(&sandbox.run_isolated().exits(0)), "copy");
    assert_eq!(sandbox.sh("git show sluice/p:out sluice/p:mine sluice/p:other"), "2\nmine\nx");
    sandbox.sh(&format!("git merge-base --is-ancestor {mine} sluice/p"));

    let tip = sandbox.write("other", "y\n").sh("git rev-parse sluice/p");
    sandbox.run_isolated().exits(2).says("conflict with the work on sluice/p in `other`");
    assert_eq!(sandbox.sh("git rev-parse sluice/p"), tip);
    sandbox.sh("git branch -D sluice/p");
    assert_eq!(dispatched(&sandbox.run_isolated().exits(0)), "copy");
}

#[test]
fn artifacts_and_ignored_files_stay_in_the_project_and_reach_the_nodes_that_need_them() {
    let sandbox = Sandbox::repository(&[("app/.gitignore", "*.env\ndist/\n"), ("app/old.md", "old")]);
    sandbox.write("app/a.env", "one\n").write("app/b.env", "private\n").script_agent(
        r#"test "$(ls *.env)" = a.env || exit; done_with "env: $(cat a.env)"; cp plan.md old.md; echo code > code"#,
    );
    sandbox.isolated(
        r#"node = [
          { id = "plan", prompt = "Plan.", inputs = ["a.env"], outputs = ["plan.md", "old.md"] },
          { id = "build", run = "mkdir -p dist; grep env plan.md > dist/x", outputs = ["dist"], depends_on = ["plan"] },
          { id = "ship", run = "test ! -e a.env && cat dist/x old.md > shipped", depends_on = ["build"] },
        ]"#,
    );
    let run = || sandbox.sluice(&["-C", "app", "run", "p", "--json"]).exits(0);
    run();
    assert_eq!(sandbox.read("app/dist/x"), "env: one\n");
    assert_eq!(sandbox.read("app/old.md"), sandbox.read("app/plan.md"));
    assert_eq!(sandbox.sh("git diff --name-only main sluice/p"), "app/code\napp/shipped");
    assert_eq!(dispatched(&run()), "");
    sandbox.write("app/a.env", "two\n");
    assert_eq!(dispatched(&run()), "build plan ship");
    assert_eq!(sandbox.sh("git show sluice/p:app/shipped | grep env"), "env: two\nenv: two");
    assert_eq!(sandbox.worktree_count(), 0);
    sandbox.sh("test -z \"$(git ls-tree sluice/p app/plan.md)\"");
    sandbox.run_isolated().exits(2).says("belongs to a run in another folder");
}

/// `late` starts beside `early`, and finishes after it has merged.
const RIVALS: &str = r#"
[[node]]
id = "early"
run = "until test -e ~/began; do sleep 0.02; done; echo early > f"
[[node]]
id = "late"
"#;

const LATE: &str = r#"touch ~/began; until git show sluice/p:f | grep -q early; do sleep 0.02; done; echo late > f"#;

#[test]
fn a_conflict_resumes_the_agent_until_no_marker_is_left() {
    let sandbox = Sandbox::repository(&[("f", "base\n")]);
    sandbox.isolated(&format!("{RIVALS}prompt = 'Edit f.'")).script_agent(&format!(
        r#"case $SLUICE_ATTEMPT in
             1) {LATE}; echo new > new ;;
             2) echo "$prompt" > ~/told; cp f ~/markers ;;
             3) grep -v '^[<=>]' f > g; mv g f ;;
           esac; done_with"#
    ));
    assert_eq!(sandbox.run_isolated().exits(0).json()["nodeStates"]["late"]["resumeCount"], 2);
    assert!(sandbox.read("../told").contains("conflicts with what other nodes merged meanwhile, in f"));
    assert!(sandbox.read("../markers").starts_with("<<<<<<< "));
    assert_eq!(sandbox.sh("git show sluice/p:f sluice/p:new"), "early\nlate\nnew");
    assert_eq!(sandbox.sh("git log --format=%s sluice/p; git branch --list 'sluice-kept/*'"), "late\nearly\nfirst");
}

#[test]
fn a_command_that_conflicts_fails_with_its_work_on_a_branch() {
    let sandbox = Sandbox::repository(&[("f", "base\n")]);
    sandbox.isolated(&format!("{RIVALS}run = '{LATE}'"));
    sandbox.sluice(&["run", "p"]).exits(1).says("in f").says("sluice-kept/p/late");
    assert_eq!(sandbox.sh("git show sluice/p:f sluice-kept/p/late:f"), "early\nlate");
    assert_eq!(sandbox.worktree_count(), 0);
    assert_eq!(dispatched(&sandbox.run_isolated().exits(0)), "late");
    assert_eq!(sandbox.sh("git show sluice/p:f; git branch --list 'sluice-kept/*'"), "late");
}

#[test]
fn failed_agents_share_a_few_worktrees_and_later_go_on_from_their_own_work() {
    let sandbox = Sandbox::repository(&[]);
    sandbox.isolated(
        "[[node]]\nid = 'n..{{.n}}'\nmatrix = { n = ['1', '2', '3', '4', '5'] }\nprompt = 'Go.'\nmax_resume = 0",
    );
    sandbox.script_agent(
        r#"pwd >> ~/places; echo try >> "file$n"; git add -A; git commit -qm "own $n"; test -e ~/go && done_with"#,
    );
    sandbox.sluice(&["run", "p", "-j", "1"]).exits(1);
    assert_eq!(sandbox.sh("sort -u ~/places | wc -l").trim(), "2");
    assert_eq!(sandbox.sh("git ls-tree sluice/p; git branch --list 'sluice-kept/*'").lines().count(), 5);
    sandbox.write("../go", "").run_isolated().exits(0);
    assert_eq!(
        sandbox.sh("git ls-tree --name-only sluice/p; git show sluice/p:file3"),
        "file1\nfile2\nfile3\nfile4\nfile5\ntry\ntry"
    );
    assert!(sandbox.sh("git log --format=%s sluice/p").contains("own 5"));
}

#[test]
fn commits_never_ask_for_a_key_and_one_that_fails_leaves_the_work_in_its_worktree() {
    let sandbox = Sandbox::repository(&[(".gitattributes", "*.big filter=big\n")]);
    sandbox.sh("git config commit.gpgSign true; git config gpg.program false; : > ~/.gitconfig
                git config filter.big.required true; git config filter.big.smudge cat; git config filter.big.clean false");
    sandbox.isolated("node = [{ id = 'a', prompt = 'Go.' }]").script_agent("echo work >> a.big; done_with");
    sandbox.sluice(&["run", "p"]).exits(1).says("clean filter 'big' failed").says("stays");
    assert_eq!(sandbox.sh("cat ../home/state/worktrees/*/0/a.big"), "work");

    sandbox.sh("git config filter.big.clean cat");
    assert_eq!(dispatched(&sandbox.run_isolated().exits(0)), "");
    assert_eq!((&*sandbox.sh("git show sluice/p:a.big"), sandbox.worktree_count()), ("work", 0));
}

#[test]
fn a_worktree_stays_for_an_ignored_file_but_not_for_a_build_folder() {
    let sandbox = Sandbox::repository(&[(".gitignore", ".env\ntarget\n")]);
    sandbox.isolated("node = [{ id = 'a', run = 'mkdir target; touch target/x' }]").run_isolated().exits(0);
    assert_eq!(sandbox.worktree_count(), 0);
    sandbox
        .isolated("node = [{ id = 'a', run = 'echo key > .env' }]")
        .sluice(&["run", "p"])
        .exits(0)
        .says("such as `.env`");
    assert_eq!(sandbox.worktree_count(), 1);

    fs::remove_dir_all(sandbox.home.join("state/worktrees")).unwrap();
    sandbox.isolated("node = [{ id = 'a', run = 'true' }]").run_isolated().exits(0);
    assert_eq!(sandbox.worktree_count(), 0);
}

#[test]
fn apply_joins_uncommitted_changes_or_changes_nothing() {
    let sandbox = Sandbox::repository(&[("f", LINES), ("old", "")]);
    sandbox.isolated(
        r#"node = [{ id = "a", edits = ["**"], run = "sed s/1/one/ f > g; mv g f; rm old; mkdir d; echo x > d/new; chmod +x d/new" }]"#,
    );
    sandbox.run_isolated().exits(0);
    let refused = |why| {
        let before = sandbox.checkout();
        sandbox.sluice(&["apply", "p"]).exits(1).says(why);
        assert_eq!(sandbox.checkout(), before);
    };
    sandbox.write("f", LINES.replace('1', "uno"));
    refused("conflict with the run's in `f`");
    sandbox.write("f", LINES.replace('9', "nine")).write(".git/info/exclude", "d").write("d/new", "precious");
    refused("would overwrite `d/new`");
    sandbox.sh("rm -r d .git/info/exclude; git add f");

    sandbox.sluice(&["apply", "p"]).exits(0).says("3 files");
    assert_eq!(sandbox.read("f"), LINES.replace('1', "one").replace('9', "nine"));
    assert_eq!(sandbox.sh("test -x d/new; git status -s"), "MM f\n D old\n?? d/");
    sandbox.sluice(&["apply", "p"]).exits(0).says("nothing to apply");

    // An edit on top of applied work is no conflict with it.
    sandbox.write("f", LINES.replace('1', "ONE"));
    refused("was applied before, and `f` changed since");
    assert_eq!(dispatched(&sandbox.run_isolated().exits(0)), "");
    assert_eq!(sandbox.sluice(&["diff", "p"]).exits(0).stdout, "");
    sandbox.sh("git reset -q --hard; rm -r d");
    assert_eq!(dispatched(&sandbox.run_isolated().exits(0)), "a");
}

#[test]
fn what_cannot_be_isolated_or_applied_is_refused() {
    let sandbox = Sandbox::new();
    sandbox
        .isolated("node = [{ id = 'a', run = 'touch made' }]")
        .run_isolated()
        .exits(2)
        .says("needs a git repository");
    sandbox.sh("git init -q");
    sandbox.run_isolated().exits(0);
    sandbox.sluice(&["diff", "pp"]).exits(2).says("did you mean `p`?");
    sandbox.write("q/pipeline.toml", "node = [{ id = 'a', run = 'true' }]").sluice(&["run", "q"]).exits(0);
    sandbox.sluice(&["apply", "q"]).exits(2).says("has no branch");
    fs::remove_dir_all(sandbox.home.join("state")).unwrap();
    sandbox.sluice(&["apply", "p"]).exits(0).says("applied to `made`");
}
