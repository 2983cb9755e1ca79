//! `session.close`, `session.mark_dormant` and `session.close_orphan`.

use anyhow::{Context, Result};
use sluice_core::session::{Life, SessionState, Surveyed};

use super::{Action, Call, Effect};
use crate::provider::session::surveyed;
use crate::store::sessions;
use crate::world::{Record, Scene};

#[derive(Clone, Copy)]
pub enum SessionStep {
    Close,
    MarkDormant,
    CloseOrphan,
}

impl Action for SessionStep {
    fn refusal(&self, scene: Scene, call: Call) -> Result<Option<String>> {
        let Surveyed { session, turns, .. } = find(scene, call)?;
        let refusal = match self {
            Self::Close if session.life == Life::Attended => "an attempt runs in it",
            Self::Close if turns.iter().any(|turn| turn.state.is_running()) => "its turn is still at work",
            Self::MarkDormant if !session.process_gone() && session.life != Life::Orphaned => {
                "its process is neither gone nor orphaned"
            }
            Self::CloseOrphan if session.state != SessionState::Active => "it is not active",
            Self::CloseOrphan if !session.orphan_durable(scene.now) => "it has not been a silent orphan for 2 hours",
            _ => return Ok(None),
        };
        Ok(Some(refusal.to_owned()))
    }

    fn run(&self, scene: Scene, call: Call) -> Result<Effect> {
        let session = find(scene, call)?.session;
        let orphan = sessions::process(scene.db, session.id)?.filter(|_| session.life == Life::Orphaned);
        match self {
            Self::Close => sessions::close(scene.db, session.id, call.chain, scene.now)?,
            Self::MarkDormant => sessions::mark_dormant(scene.db, session.id, call.chain, scene.now)?,
            Self::CloseOrphan => {}
        }
        Ok(match orphan.filter(|_| !matches!(self, Self::MarkDormant)) {
            None => Effect::Done,
            Some(process) => Effect::Outside(Box::pin(async move {
                tokio::task::spawn_blocking(move || process.stop_tree()).await?;
                Ok(Box::new(|_: Scene| Ok(())) as Record)
            })),
        })
    }
}

fn find(scene: Scene, call: Call) -> Result<Surveyed> {
    surveyed(scene.db, &call.unit.id)?.context("the session is no longer known")
}
