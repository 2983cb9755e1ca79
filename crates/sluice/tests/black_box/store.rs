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
