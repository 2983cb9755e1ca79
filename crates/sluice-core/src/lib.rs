//! Every decision that sluice makes. Nothing here reads a file, starts a process or looks at a clock: the engine
//! passes in what it saw and the time, and carries out what comes back.

/// Declares an enum whose variants are the snake_case words that users write and the store keeps.
macro_rules! words {
    ($($item:item)*) => {$(
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        #[derive(strum::Display, strum::EnumIter, strum::EnumString, strum::IntoStaticStr, strum::VariantNames)]
        #[serde(rename_all = "snake_case")]
        #[strum(serialize_all = "snake_case")]
        $item
    )*};
}

pub mod agent;
pub mod budget;
pub mod config;
pub mod diagnostic;
pub mod digest;
pub mod document;
pub mod draft;
pub mod duration;
pub mod fence;
pub mod gate;
pub mod pipeline;
pub mod predicate;
pub mod pull;
pub mod question;
pub mod session;
pub mod slack;
pub mod task;
pub mod template;
pub mod turn;
pub mod workflow;
pub mod working_time;
pub mod workspace;
