//! The part of sluice that touches the world. It reads files, runs agents and writes the store, and leaves every
//! decision to `sluice-core`. The command line, the cockpit and the MCP server are faces over these functions.

pub mod agent;
pub mod attempt;
pub mod bell;
pub mod brief;
pub mod bundled;
pub mod catalog;
pub mod daemon;
pub mod doctor;
pub mod gate;
pub mod git;
pub mod headless;
pub mod home;
pub mod http;
pub mod init;
pub mod isolation;
pub mod lock;
pub mod outbox;
pub mod process;
pub mod profile;
pub mod provider;
pub mod remote;
pub mod run;
pub mod secrets;
pub mod step;
pub mod store;
pub mod sweep;
pub mod task;
pub mod turn;
pub mod upkeep;
pub mod workspace;
pub mod world;
