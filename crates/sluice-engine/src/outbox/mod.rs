//! The outbox: drafts from their proposal, through a person's approval, to the one request that posts each.

pub(crate) mod approval;
pub mod decide;
mod deliver;
mod effects;
pub mod outlet;
pub(crate) mod subject;
mod turn;
pub mod view;
pub(crate) mod withdraw;

pub use self::deliver::{deliver, deliver_to, next_due};
pub use self::turn::from_turn;
pub use self::withdraw::withdraw;
