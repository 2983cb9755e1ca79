//! Where the programs that `scripts/install-tools` installed are.

use std::path::{Path, PathBuf};

/// A path under the tools folder, such as `agents/node_modules/.bin/codex`. One that is missing fails the test.
pub fn installed(path: &str) -> PathBuf {
    let tools = std::env::var_os("SLUICE_TOOLS").expect("run these tests with scripts/test-real");
    let path = Path::new(&tools).join(path);
    assert!(path.exists(), "{} is not installed", path.display());
    path
}

/// An interpreter, which the sandbox's short `PATH` may not hold.
pub fn on_path(name: &str) -> PathBuf {
    let folders = std::env::var_os("PATH").unwrap_or_default();
    let found = std::env::split_paths(&folders).map(|folder| folder.join(name)).find(|path| path.is_file());
    found.unwrap_or_else(|| panic!("{name} is not on PATH"))
}

/// A path from the root of this repository.
pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}
