//! Workflows: when work should start, and what may happen without a person.

// What a profile says.
pub mod brief;
pub mod cases;
pub mod classify;
pub mod events;
pub mod facts;
pub mod gates;
pub mod intent;
pub mod load;
pub mod manifest;
pub mod moment;
pub mod profile;
pub mod reference;
pub mod rules;
pub mod settings;
pub mod shapes;
pub mod step;
pub mod tasks;

// What a sweep makes of it.
pub mod approval;
pub mod marks;
pub mod pause;
pub mod plan;
pub mod unit;
pub mod view;
pub mod withdraw;

pub use self::intent::Intent;
pub use self::manifest::Workflow;
pub use self::profile::Profile;
pub use self::step::Step;
