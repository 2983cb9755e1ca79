//! Pipelines: graphs of agent work that are judged by the files they leave.

pub mod front_matter;
