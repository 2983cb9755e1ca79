//! Pipelines: graphs of agent work that are judged by the files they leave.

// The file, and what it loads into.
mod condition;
pub mod definition;
pub mod diagram;
mod for_each;
pub mod front_matter;
#[cfg(test)]
mod fuzz;
mod keys;
pub mod load;
mod mould;
mod params;
mod paths;
mod pattern;
mod values;

// A run of it.
pub mod edits;
pub mod globs;
mod judge;
mod prompt;
pub mod reading;
pub mod record;
mod resume;
pub mod run;

pub use keys::schema;
pub use load::{Options, load};
