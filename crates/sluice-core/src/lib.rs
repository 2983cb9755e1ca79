//! Every decision that sluice makes. Nothing here reads a file, starts a process or looks at a clock: the engine
//! passes in what it saw and the time, and carries out what comes back.

pub mod agent;
pub mod budget;
pub mod config;
pub mod diagnostic;
pub mod digest;
pub mod document;
pub mod duration;
pub mod fence;
pub mod gate;
pub mod pipeline;
pub mod predicate;
pub mod task;
pub mod template;
pub mod turn;
pub mod working_time;
pub mod workspace;
