//! `workspace.remove`, which never loses work, and `workspace.unregister`.

use anyhow::{Context, Result};
use sluice_core::session::Life;
use sluice_core::workspace::Workspace;

use super::{Action, Call, Effect, Refused};
use crate::git::Git;
use crate::store::{Store, sessions, workspaces};
use crate::workspace::{self, inspect::Inspector};
use crate::world::{Record, Scene, World};

pub struct Remove;

impl Action for Remove {
    fn refusal(&self, scene: Scene, call: Call) -> Result<Option<String>> {
        let workspace = find(scene, call)?;
        if workspace.main {
            return Ok(Some("it is the repository's main checkout".to_owned()));
        }
        let unsaved = workspace.inspection.as_ref().and_then(|seen| seen.unsaved(&workspace.path));
        Ok(user(scene, workspace)?.or(unsaved))
    }

    fn run(&self, scene: Scene, call: Call) -> Result<Effect> {
        let (workspace, chain) = (find(scene, call)?, call.chain.to_vec());
        let (world, inspector) = (scene.world.clone(), Inspector::new(scene.world, scene.db, &workspace)?);
        Ok(Effect::Outside(Box::pin(async move {
            if workspace::is_there(&workspace.path) {
                delete(&world, &workspace, inspector).await?;
            }
            Ok(Box::new(move |Scene { db, now, .. }: Scene| {
                for session in sessions::within(db, &workspace.path)? {
                    sessions::close(db, session.id, &chain, now)?;
                }
                workspaces::forget(db, workspace.id)
            }) as Record)
        })))
    }
}

/// Looks once more, under the lock that a turn needs to move in. git is never forced, so it has the last word.
async fn delete(world: &World, workspace: &Workspace, inspector: Inspector) -> Result<()> {
    let keep = |error: anyhow::Error| Refused(format!("git will not remove it: {error:#}"));
    let location = Git::at(&workspace.path).locate().await.map_err(keep)?;
    let _held = location.lock().await?;
    let unsaved = inspector.inspect().await.unsaved(&workspace.path);
    let user = world.read(&Store::open(&world.home)?, |scene| user(scene, workspace.clone()))?;
    if let Some(reason) = user.or(unsaved) {
        return Err(Refused(reason).into());
    }
    let remove = Git::at(&location.common).command("worktree").args(["remove", "--"]).arg(&workspace.path);
    Ok(remove.run().await.map_err(keep)?)
}

/// Who still needs it.
fn user(scene: Scene, workspace: Workspace) -> Result<Option<String>> {
    let surveyed = workspace::survey(scene.world, scene.db, workspace)?;
    let session = surveyed.sessions.iter().find(|session| session.life != Life::None);
    let turn = surveyed.turns.iter().find(|turn| turn.state.is_open());
    let session = session.map(|session| format!("session:{} is at work in it", session.id));
    Ok(session.or(turn.map(|turn| format!("the turn {} is open and needs it", turn.key()))))
}

pub struct Unregister;

impl Action for Unregister {
    fn refusal(&self, scene: Scene, call: Call) -> Result<Option<String>> {
        Ok(workspace::is_there(&find(scene, call)?.path).then(|| "its folder still exists".to_owned()))
    }

    fn run(&self, scene: Scene, call: Call) -> Result<Effect> {
        workspaces::forget(scene.db, find(scene, call)?.id)?;
        Ok(Effect::Done)
    }
}

fn find(scene: Scene, call: Call) -> Result<Workspace> {
    workspace::by_key(scene.db, &call.unit.id)?.context("the workspace is no longer registered")
}
