//! The provider `workspace`. git runs only in `inspect`; the facts come from what that stored.

use anyhow::Result;
use async_trait::async_trait;
use futures::{StreamExt, stream};
use sluice_core::workflow::facts::FactSet;
use sluice_core::workflow::unit::Unit;
use sluice_core::workspace::Workspace;

use super::Provider;
use crate::store::{Store, workspaces};
use crate::workspace::{self, inspect::Inspector};
use crate::world::{Record, Scene, World};

/// How many checkouts are read at once. Each is a few short-lived git processes.
const AT_ONCE: usize = 4;

pub struct Workspaces;

#[async_trait]
impl Provider for Workspaces {
    async fn inspect(&self, world: &World, store: &mut Store, only: Option<&str>) -> Result<Option<Record>> {
        let known = match only {
            Some(key) => Vec::from_iter(workspace::by_key(store.read(), key)?),
            None => workspaces::all(store.read())?,
        };
        let mut looks = Vec::new();
        for workspace in known {
            let inspector = Inspector::new(world, store.read(), &workspace)?;
            looks.push(async move { (inspector.inspect().await, workspace) });
        }
        let mut found: Vec<_> = stream::iter(looks).buffer_unordered(AT_ONCE).collect().await;
        found.retain(|(inspection, workspace)| workspace.inspection.as_ref() != Some(inspection));
        if found.is_empty() {
            return Ok(None);
        }
        Ok(Some(Box::new(move |scene: Scene| {
            found.iter().try_for_each(|(inspection, workspace)| workspaces::note(scene.db, workspace.id, inspection))
        })))
    }

    fn units(&self, scene: Scene, _wanted: &FactSet) -> Result<Vec<Unit>> {
        workspaces::all(scene.db)?.into_iter().map(|workspace| unit(scene, workspace)).collect()
    }

    fn unit(&self, scene: Scene, key: &str, _wanted: &FactSet) -> Result<Option<Unit>> {
        workspace::by_key(scene.db, key)?.map(|workspace| unit(scene, workspace)).transpose()
    }

    fn recognise(&self, scene: Scene, typed: &str) -> Result<Option<String>> {
        let typed = std::path::Path::new(typed.strip_prefix("workspace:").unwrap_or(typed));
        let path = typed.canonicalize().unwrap_or_else(|_| typed.to_owned());
        Ok(workspaces::at(scene.db, &path)?.map(|workspace| workspace.id.to_string()))
    }
}

fn unit(Scene { world, db, now }: Scene, workspace: Workspace) -> Result<Unit> {
    Ok(workspace::survey(world, db, workspace)?.unit(world.config.workflows.cleanup.idle, &world.zone, now))
}
