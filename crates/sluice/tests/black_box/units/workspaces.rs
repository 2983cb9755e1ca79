//! Registering checkouts, and removing worktrees without losing work.

use serde_json::json;

use super::Desk;

const TIDY: &str = "when = 'true'\n[[step]]\nuse = 'workspace.remove'";

#[test]
fn a_checkout_is_registered_once_from_any_folder_in_it() {
    let desk = Desk::new();
    desk.sluice(&["workspace", "add", "."]).exits(2).says("give the folder of a git checkout");
    let main = desk.repository();
    desk.write("src/new.rs", "").write("file", "two");
    assert_eq!(desk.line(&["workspace", "add", "src"]), main);
    let facts = &desk.list(&["units"])[0]["facts"];
    let shown = ["main", "repo", "unpushed", "pendency"].map(|name| &facts[format!("workspace.{name}")]);
    assert_eq!(json!(shown), json!([true, "acme/api", 0, ["modified files", "untracked files"]]));
}

#[test]
fn a_worktree_with_unsaved_work_stays_with_the_reason() {
    let commit = "echo two > file; git commit -qam second";
    let cases = [
        ("echo two > file", "modified files (file)"),
        ("echo two > file; git add file; git show HEAD:file > file", "modified files (file)"),
        ("git update-index --assume-unchanged file; echo two > file", "modified files (file)"),
        ("git config status.showUntrackedFiles no; mkdir a; touch a/new", "untracked files (a/new)"),
        ("echo KEY=1 > .env", "ignored files that exist only here (.env)"),
        ("git init -q inner; touch inner/work", "untracked files (inner/)"),
        (commit, "commits on no remote (1)"),
        (&format!("{commit}; git reset -q --hard HEAD~"), "earlier commits on no branch"),
        ("rm .git", "its checkout is unreadable"),
    ];
    let desk = Desk::new();
    desk.repository();
    let made = cases.iter().enumerate().map(|(index, (script, _))| {
        let (path, unit) = desk.worktree(&format!("tree {index}"));
        desk.sh(&path, script);
        (path, unit)
    });
    let made: Vec<_> = made.collect();
    let plan = desk.workflow("tidy", "workspace", TIDY).sweep().list(&["plan", "--workflow", "tidy"]);
    for ((path, unit), (script, reason)) in made.iter().zip(&cases) {
        let item = plan.iter().find(|item| item["unit"] == **unit).unwrap();
        assert!(item["status"] == "blocked" && item["reason"].as_str().unwrap().contains(reason), "{script}: {item}");
        assert!(path.join("file").exists(), "{script}");
    }
    assert_eq!(desk.plan("tidy")[0], "blocked: it is the repository's main checkout");
}

#[test]
fn the_command_in_a_reason_saves_the_work_and_frees_the_worktree() {
    let desk = Desk::new();
    desk.repository();
    let (path, unit) = desk.worktree("it's mine");
    desk.sh(&path, "echo two > file; git commit -qam second; touch new; echo KEY=1 > .env");
    desk.workflow("tidy", "workspace", TIDY);
    for _ in 0..3 {
        let plan = desk.list(&["plan", "--workflow", "tidy"]);
        let reason = plan.iter().find(|item| item["unit"] == unit).unwrap()["reason"].as_str().unwrap().to_owned();
        desk.sh(&desk.root, &reason.split('`').nth(1).unwrap().replace("$ROOT", desk.root.to_str().unwrap()));
    }
    desk.sweep();
    assert!(!path.exists());
    assert_eq!(
        desk.sh(&desk.project, "git show 'stash@{0}^3:.env'; git log --remotes -1 --format=%s --grep=second"),
        "KEY=1\nsecond"
    );
}

#[test]
fn build_folders_and_copies_of_the_main_checkouts_files_are_not_work() {
    let desk = Desk::new();
    desk.repository();
    let (path, _) = desk.worktree("tree");
    desk.write(".env", "KEY=1\n");
    desk.sh(&path, "echo KEY=1 > .env; mkdir target; touch target/built");
    desk.workflow("tidy", "workspace", TIDY).sweep();
    assert!(!path.exists());
    assert_eq!(
        (desk.list(&["workspace", "list"]).len(), desk.sh(&desk.project, "git worktree list").lines().count()),
        (1, 1)
    );
}

#[test]
fn work_that_appears_after_the_plan_still_keeps_the_worktree() {
    let desk = Desk::new();
    desk.repository();
    let (path, _) = desk.worktree("tree");
    desk.workflow("tidy", "workspace", &format!("observe = true\n{}", TIDY.replace("true", "!workspace.main"))).sweep();
    let item = desk.column(&["plan", "--workflow", "tidy"], "id").remove(0);
    desk.sh(&path, "echo KEY=1 > .env");
    desk.sluice(&["plan", "apply", &item]).says("ignored files that exist only here");
    assert!(path.join(".env").exists());
}

#[test]
fn a_worktree_in_use_stays_and_its_sessions_close_with_it() {
    let desk = Desk::new();
    desk.repository();
    let (path, unit) = desk.worktree("tree");
    let (mut turn, _) = desk.intent("", "Go.").agent("hang").hanging(&["work", &unit]);
    desk.workflow("tidy", "workspace", &TIDY.replace("true", "!workspace.main"));
    assert_eq!(desk.sweep().plan("tidy"), ["blocked: session:1 is at work in it"]);
    turn.signal(rustix::process::Signal::INT);
    desk.sweep();
    assert!(!path.exists());
    assert_eq!(desk.fact("session:1", "session.state"), "closed");
}

#[test]
fn only_a_workspace_whose_folder_is_gone_is_unregistered() {
    let desk = Desk::new();
    desk.repository();
    std::fs::remove_dir_all(desk.worktree("tree").0).unwrap();
    desk.workflow("forget", "workspace", "when = 'true'\n[[step]]\nuse = 'workspace.unregister'").sweep();
    assert_eq!(desk.column(&["workspace", "list"], "main"), ["true"]);
    assert_eq!(desk.plan("forget"), ["blocked: its folder still exists"]);
}
