//! The built binary with real outside programs. `scripts/test-real` installs them and runs this.

mod cockpit;
pub mod emulate;
mod github;
pub mod model;
#[path = "../black_box/sandbox.rs"]
pub mod sandbox;
pub mod tools;
