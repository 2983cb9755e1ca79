//! What the outbox needs of a service. The outbox decides when to send, wait or look; a service only does it.

use std::collections::BTreeMap;

use anyhow::Result;
use async_trait::async_trait;
use jiff::Timestamp;
use sluice_core::draft::Post;
use sluice_core::draft::delivery::{Sent, Sighting};
use sluice_core::workflow::facts::Provider;

use crate::provider::{github, slack};
use crate::world::{Scene, World};

const OUTLETS: &[(Provider, &dyn Outlet)] =
    &[(Provider::Github, &github::PullRequests), (Provider::Slack, &slack::Slack)];

pub fn of(service: Provider) -> Option<&'static dyn Outlet> {
    OUTLETS.iter().find(|(known, _)| *known == service).map(|(_, outlet)| *outlet)
}

/// A service that takes posts, as the store knows it.
#[async_trait]
pub trait Outlet: Sync {
    /// Pins a new post to what its approver will see: the delivery that the service really has, `head` unless it is
    /// set, and the `message` that a reaction, an edit or a deletion acts on. `item` is the key of the item to post
    /// on, if any. Returns the reason if there can be no such post.
    fn aim(&self, scene: Scene, post: &mut Post, item: Option<&str>) -> Result<Option<String>>;

    /// Whether a person is in a unit's conversation, if that is known.
    fn is_member(&self, _scene: Scene, _unit: &str, _person: &str) -> Result<Option<bool>> {
        Ok(None)
    }

    /// Whether a unit has news that its items do not show yet.
    fn items_lag(&self, _scene: Scene, _unit: &str) -> Result<bool> {
        Ok(false)
    }

    /// What a person is called, where their key does not say.
    fn name(&self, _scene: Scene, _person: &str) -> Result<Option<String>> {
        Ok(None)
    }

    /// The language of a unit's conversation, as a tag such as `pt-BR`.
    fn language(&self, _scene: Scene, _unit: &str) -> Result<Option<String>> {
        Ok(None)
    }

    /// A post with the effect `unit.closed` has been sent.
    fn close(&self, _scene: Scene, _unit: &str) -> Result<()> {
        Ok(())
    }

    /// Fails if the provider is off or has no token.
    async fn connect(&self, world: &World) -> Result<Box<dyn Courier>>;
}

/// A connection to a service. A read that fails is an error, a `NotBefore` for a rate limit, and never an answer.
#[async_trait]
pub trait Courier: Send {
    /// By the service's clock.
    fn now(&self) -> Timestamp;

    /// Reads the post's unit again, just before it is sent.
    async fn inspect(&mut self, post: &Post) -> Result<Inspection>;

    /// The hunks of each file that the post's pull request changes, by path.
    async fn patches(&mut self, _post: &Post) -> Result<BTreeMap<String, String>> {
        Ok(BTreeMap::new())
    }

    /// Makes the request once, with the text as it is and the marker out of sight.
    async fn send(&mut self, post: &Post, marker: &str) -> Sent;

    /// Reads every page of the target for a post by this account with the marker. No request left before `since`.
    /// It is not asked about a post that is safe to repeat.
    async fn find(&mut self, post: &Post, marker: &str, since: Timestamp) -> Result<Sighting>;
}

/// What a direct read of a post's unit showed.
pub enum Inspection {
    /// It can take the post. A head other than the one that was approved sends the draft back to the person.
    Present { head: Option<String> },
    /// The post has lost its point, for this reason. The draft is withdrawn.
    Gone(String),
}
