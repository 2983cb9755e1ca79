//! The recipes of `docs/recipes.md`, with their files taken from that page.

use jiff::SignedDuration;
use sluice_engine::home::Home;
use sluice_engine::store::{Store, cursors};

use super::Station;

const PAGE: &str = include_str!("../../../../../docs/recipes.md");

/// A registered checkout of `acme/api`, and the files under one heading of the page.
fn recipe(heading: &str, settings: &str) -> Station {
    let station = Station::new(settings);
    let section = PAGE.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
    for block in section.split("```toml\n# profile/").skip(1) {
        let (path, text) = block.split("```").next().unwrap().split_once('\n').unwrap();
        station.profile(path, text);
    }
    let (root, url) = (station.root.display(), "https://github.com/");
    let git = format!("[user]\nname = Test\nemail = test@example.com\n[url \"{root}/\"]\ninsteadOf = {url}\n");
    station.write(station.root.join(".gitconfig"), git);
    station.shell(&format!(
        "git init -q --bare -b main ../acme/api.git; git init -q -b main; git commit -qm 'Add the cart' --allow-empty
         git remote add origin {url}acme/api.git; git push -qu origin main"
    ));
    station.ok(&["workspace", "add", "."]);
    station.ok(&["profile", "check"]);
    station
}

impl Station {
    fn shell(&self, script: &str) {
        self.finish(&mut self.program("sh", &["-ec", script])).exits(0);
    }

    /// Makes it as if the last sweep had been two nights ago.
    fn oversleep(&self) {
        let mut store = Store::open(&Home::at(&self.home)).unwrap();
        let mut all = cursors::load(store.read()).unwrap();
        all.by_workflow.values_mut().for_each(|cursor| cursor.time -= SignedDuration::from_hours(48));
        store.write(|db| cursors::save(db, &all)).unwrap();
    }
}

#[test]
fn a_pipeline_runs_every_night_in_a_registered_repository() {
    let station = recipe("Run a pipeline every night", "");
    assert_eq!(station.column(&["plan", "--at", "+1d", "--workflow", "nightly-digest"], "status"), ["run"]);
    station.sluice(&["sweep"]).exits(0).says("Nothing to do.");

    station.oversleep();
    station.sluice(&["sweep"]).exits(0).says("ran nightly-digest").says("All is well.");
    station.oversleep();
    station.sluice(&["sweep"]).exits(0).says("Nothing to do.");
    assert_eq!(station.column(&["turns"], "outcome"), ["All is well."]);
    assert!(station.read(station.home.join("state/turns/1/reports/commits.md")).contains("Add the cart"));
    station.shell("test -z \"$(git status --porcelain)\"");
}

#[test]
fn a_new_task_waits_for_approval_starts_a_pipeline_and_is_closed_by_its_end() {
    let station = recipe("Start a task", "");
    let new = |title| station.ok(&["task", "new", "--title", title, "--repo", "acme/api"]);
    let (chore, other) = (new("chore: drop the unused flags"), new("Think about caching"));
    station.ok(&["sweep"]);
    assert_eq!(station.column(&["gates"], "ask"), ["Let an agent do “chore: drop the unused flags”?"]);
    assert!(station.entries(&["turns"]).is_empty());

    let mut daemon = station.serve();
    station.ok(&["gates", "resolve", "1", "guide", "--text", "Keep --verbose."]);
    daemon.says("ran start-chore").says("ran close-chore");
    let state = |task: &str| station.sluice(&["task", "show", task, "--json"]).json()["state"].take();
    assert_eq!([state(&chore), state(&other)], ["done", "inbox"]);
    let prompt = station.read(station.root.join("prompts"));
    assert!(prompt.contains("drop the unused flags") && prompt.contains("Keep --verbose."), "{prompt}");
}

#[test]
fn finished_worktrees_are_tidied_while_one_with_unsaved_work_waits() {
    let station = recipe("Tidy up", "cleanup.idle = '0s'");
    for name in ["clean", "unsaved"] {
        station.shell(&format!("git worktree add -q ../{name}"));
        station.ok(&["workspace", "add", &format!("../{name}")]);
    }
    station.write("../unsaved/notes.txt", "an idea");
    station.ok(&["sweep"]);
    assert!(!station.root.join("clean").exists() && station.project.exists());

    let [item] = &station.entries(&["plan", "--workflow", "tidy"])[..] else { panic!() };
    assert_eq!(item["status"], "pending");
    assert!(item["reason"].as_str().unwrap().contains("untracked"), "{item}");
    station.sluice(&["gates"]).says("$ROOT/unsaved is finished with, but holds unsaved work.");
    station.sluice(&["plan", "apply", item["id"].as_str().unwrap()]).exits(1).says("untracked");
    assert_eq!(station.read("../unsaved/notes.txt"), "an idea");

    station.shell("cd ../unsaved; git add -A; git commit -qm notes; git push -q origin HEAD");
    station.ok(&["sweep"]);
    assert!(!station.root.join("unsaved").exists() && station.entries(&["gates"]).is_empty());
}
