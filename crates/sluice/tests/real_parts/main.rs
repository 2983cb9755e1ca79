//! The built binary with real outside programs. `scripts/test-real` installs them and runs this.

#[path = "../black_box/background.rs"]
pub mod background;
mod chat;
mod cockpit;
mod contract;
pub mod emulate;
pub mod fleet;
mod github;
pub mod model;
mod opencode;
#[path = "../black_box/repository.rs"]
pub mod repository;
pub mod rig;
#[path = "../black_box/sandbox.rs"]
pub mod sandbox;
pub mod slack;
pub mod tools;
mod workers;
