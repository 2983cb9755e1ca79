//! Processes on macOS, which has no `/proc`.

use super::ps::ps;
pub use super::ps::{process, processes};

/// `ps` puts spaces between the variables, so a value ends at its first space. A marker has none.
pub fn environment(pid: i32) -> String {
    ps(&["-Eww", "-o", "command=", "-p", &pid.to_string()]).replace([' ', '\n'], "\0")
}

/// Here orphans always go to `launchd`.
pub fn adopt_orphans() {}

/// Its allocator does so by itself.
pub fn return_memory() {}

pub fn children() -> Option<Vec<i32>> {
    None
}
