//! `answer.refuse`: drops a person's answer to the question of a turn that has since ended.

use anyhow::Result;
use sluice_core::turn::Turn;

use super::{Action, Call, Effect, Refused};
use crate::provider::github::with_orphan_answer;
use crate::store::turns;
use crate::world::Scene;

const NONE: &str = "no answer is left over from a turn that has ended";

pub struct RefuseAnswer<'a>(pub &'a str);

fn orphaned(scene: Scene, call: Call) -> Result<Option<Turn>> {
    Ok(with_orphan_answer(scene.db, &turns::of_unit(scene.db, &call.unit.id)?)?.cloned())
}

impl Action for RefuseAnswer<'_> {
    fn refusal(&self, scene: Scene, call: Call) -> Result<Option<String>> {
        Ok(orphaned(scene, call)?.is_none().then(|| NONE.to_owned()))
    }

    fn run(&self, scene: Scene, call: Call) -> Result<Effect> {
        let Self(reason) = *self;
        let turn = orphaned(scene, call)?.ok_or_else(|| Refused(NONE.to_owned()))?;
        call.event(scene, "gate_withdrawn", &format!("question/{}", turn.gate.unwrap_or_default()), reason)?;
        turns::note(scene.db, &Turn { gate: None, ..turn })?;
        Ok(Effect::Done)
    }
}
