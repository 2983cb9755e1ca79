//! Stand-ins for the services that sluice talks to. Each listens on loopback, keeps its world in memory and can be made
//! to fail as the real one does. Nothing here is in the shipped binary.

pub mod day;
pub mod github;
pub mod server;
pub mod slack;
