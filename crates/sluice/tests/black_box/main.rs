//! The built binary, used as a person would use it. One test program, since each more would be linked on its own.

mod agents;
mod background;
mod catalog;
mod cockpit;
mod code_pipelines;
mod commands;
mod daemon;
mod expressions;
mod formats;
mod github;
mod isolation;
mod manifest;
mod manual;
mod profile;
pub mod repository;
mod runs;
mod sandbox;
mod slack;
mod store;
mod units;
