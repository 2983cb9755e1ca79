//! `gc` and `backup`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::{NOTIFY, Station};

#[test]
fn gc_forgets_history_and_nothing_runs_again_or_is_missed() {
    let station = Station::new("");
    let on_focus = "when = 'true'\nkey = ['trigger.event.id']\ntrigger.on = ['verb_focus']";
    station.rule("once", &format!("when = 'true'\nkey = ['task.id']\n{NOTIFY}"));
    station.rule("count", &format!("{on_focus}\n{NOTIFY}"));
    station.write("p/pipeline.toml", "node = [{ id = 'a', run = 'echo ran | tee -a log' }]");
    station.ok(&["run", "p"]);
    let task = station.task("a");
    let focus = || drop(station.ok(&["task", "focus", &task]));
    focus();
    station.ok(&["sweep"]);
    focus();
    focus();

    let gc = |more: &[&str]| station.sluice(&[&["gc", "--json"], more].concat()).exits(0).json();
    assert_eq!(gc(&[])["events"], 0);
    let counted = gc(&["--keep", "0s", "--dry-run"]);
    assert!(counted["events"].as_u64() > Some(0) && counted["transcripts"] == 1, "{counted}");
    assert_eq!(gc(&["--keep", "0s"]), counted);
    assert_eq!(gc(&["--keep", "0s"])["transcripts"], 0);

    let ran = station.sluice(&["sweep", "--json"]).json()["outcomes"].take();
    assert_eq!(ran.as_array().unwrap().iter().map(|it| &it["workflow"]).collect::<Vec<_>>(), ["count", "count"]);
    station.ok(&["run", "p"]);
    assert_eq!(station.read("log"), "ran\n");
}

#[test]
fn a_backup_of_a_store_in_use_is_private_whole_and_replaces_nothing() {
    let station = Station::new("");
    station.rule("tell", &format!("when = 'true'\n{NOTIFY}"));
    let mut daemon = station.serve();
    station.task("kept");
    daemon.says("ran tell");
    station.ok(&["backup", "copy.db"]);
    station.task("after");
    station.sluice(&["backup", "copy.db"]).exits(2).says("already exists");
    station.sluice(&["backup", "no/such/folder.db"]).exits(1).says("no/such/folder.db");
    assert_eq!(fs::metadata(station.project.join("copy.db")).unwrap().permissions().mode() & 0o077, 0);

    let restored = Station::new("");
    restored.rule("tell", &format!("when = 'true'\n{NOTIFY}"));
    restored.write(restored.home.join("state/sluice.db"), fs::read(station.project.join("copy.db")).unwrap());
    restored.sluice(&["sweep"]).says("Nothing to do.");
    assert_eq!(restored.column(&["task", "list"], "title"), ["kept"]);
}
