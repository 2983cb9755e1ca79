//! The built binary, used as a person would use it. One test program, since each more would be linked on its own.

mod catalog;
mod sandbox;
mod store;
