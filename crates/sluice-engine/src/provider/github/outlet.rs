//! GitHub's side of the outbox.

use anyhow::Result;
use async_trait::async_trait;
use sluice_core::draft::Post;

use super::PullRequests;
use super::client::Client;
use super::courier::GithubCourier;
use crate::outbox::outlet::{Courier, Outlet};
use crate::store::{Store, pulls};
use crate::world::{Scene, World};

#[async_trait]
impl Outlet for PullRequests {
    fn aim(&self, scene: Scene, post: &mut Post, item: Option<&str>) -> Result<Option<String>> {
        if post.push.is_some() && post.unit.is_empty() {
            return Ok(None);
        }
        Ok(match pulls::get(scene.db, &post.unit)? {
            Some(stored) => stored.tracked.pull.aim(post, item).err(),
            None => Some("sluice has not read that pull request yet".to_owned()),
        })
    }

    async fn connect(&self, world: &World) -> Result<Box<dyn Courier>> {
        Ok(Box::new(GithubCourier { client: Client::connect(world).await?, store: Store::open(&world.home)? }))
    }
}
