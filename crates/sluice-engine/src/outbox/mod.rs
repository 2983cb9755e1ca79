//! The outbox: drafts from their proposal, through a person's approval, to the one request that posts each.

pub mod outlet;
