//! What Slack's messages mean: which are news, which belong together, and what they ask. The engine does the reading.

pub mod extraction;
mod message;
mod thread;
mod watch;

pub use self::message::{Message, Ts, key_of, linked, sighting};
pub use self::thread::{BREAK, Conversation, Thread, place};
pub use self::watch::{Reading, Watch};
