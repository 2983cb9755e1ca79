//! The shared store.

use std::fs;

use crate::sandbox::Sandbox;

#[test]
fn first_commands_at_once_share_one_new_store() {
    let sandbox = Sandbox::new();
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| assert_eq!(sandbox.sluice(&["gates", "--json"]).exits(0).json(), serde_json::json!([])));
        }
    });
}

#[test]
fn a_newer_store_is_refused_untouched() {
    let sandbox = Sandbox::new();
    sandbox.sluice(&["gates"]).exits(0);
    let path = sandbox.home.join("state/sluice.db");
    let mut bytes = fs::read(&path).unwrap();
    // SQLite keeps `user_version` in bytes 60 to 63 of its header.
    bytes[63] = 99;
    fs::write(&path, &bytes).unwrap();
    sandbox.sluice(&["gates"]).exits(1).says("a newer sluice wrote it");
    assert_eq!(fs::read(&path).unwrap(), bytes);
}

#[test]
fn a_damaged_store_is_reported_and_left_untouched() {
    let sandbox = Sandbox::new();
    let (path, damage) = (sandbox.home.join("state/sluice.db"), "not a database\n".repeat(400));
    sandbox.write(&path, &damage).sluice(&["gates"]).exits(1).says("$ROOT/home/state/sluice.db");
    assert_eq!(sandbox.read(&path), damage);
}

#[test]
fn commands_that_each_write_once_do_not_grow_the_log_for_ever() {
    let sandbox = Sandbox::new();
    sandbox.write("brief.md", "x".repeat(60_000));
    let log_after_a_command = |number: u32| {
        sandbox.sluice(&["task", "new", "--title", &format!("t{number}"), "--brief-file", "brief.md"]).exits(0);
        fs::metadata(sandbox.home.join("state/sluice.db-wal")).map_or(0, |log| log.len())
    };
    let sizes: Vec<u64> = (0..60).map(log_after_a_command).collect();
    assert!(!sizes.is_sorted() && sizes.iter().all(|size| *size < 5 << 20), "{sizes:?}");
    assert_eq!(sandbox.sluice(&["task", "list", "--json"]).json().as_array().unwrap().len(), 60);
}
