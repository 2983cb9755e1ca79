//! The built binary with real outside programs. `scripts/test-real` installs them and runs this.

#[path = "../black_box/background.rs"]
pub mod background;
mod cockpit;
pub mod emulate;
pub mod fleet;
mod github;
pub mod model;
#[path = "../black_box/repository.rs"]
pub mod repository;
#[path = "../black_box/sandbox.rs"]
pub mod sandbox;
pub mod tools;
mod workers;
