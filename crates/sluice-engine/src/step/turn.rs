//! `turn.start`, which records a turn and does not wait for it, and `turn.dismiss`.

use anyhow::{Context, Result};
use sluice_core::turn::Turn;
use sluice_core::turn::admission::Admission;
use sluice_core::workflow::Intent;
use sluice_core::workflow::facts::{Fact, Provider, pr, slack, task};
use sluice_core::workflow::intent::{Placement, Runner};
use sluice_core::workflow::step::TurnStart;
use sluice_core::workflow::unit;

use super::{Action, Call, Effect};
use crate::provider::github::round;
use crate::provider::session::surveyed;
use crate::store::{pulls, turns};
use crate::turn;
use crate::world::Scene;

pub struct StartTurn<'a>(pub &'a TurnStart);

impl StartTurn<'_> {
    fn intent<'a>(&self, scene: Scene<'a>) -> Result<&'a Intent> {
        let name = &self.0.intent;
        Ok(scene.world.profile.intent(name).with_context(|| format!("the intent `{name}` is not loaded"))?)
    }

    fn round_refusal(&self, scene: Scene, call: Call, admission: Admission) -> Result<Option<String>> {
        let facts = &call.unit.facts;
        if facts.read(pr::HELD) {
            return Ok(Some("you paused this pull request".to_owned()));
        } else if let Some(refusal) = round::refusal(scene, &call.unit.id)? {
            return Ok(Some(refusal));
        }
        let answered = match admission.open_turn() {
            Some(open) => turns::unattended(scene.db, Some(&open.unit))?.iter().any(|turn| turn.id == open.id),
            None => false,
        };
        Ok(admission.round_refusal(facts.read(pr::HEAD), answered, scene.today()?))
    }
}

impl Action for StartTurn<'_> {
    fn refusal(&self, scene: Scene, call: Call) -> Result<Option<String>> {
        let intent = self.intent(scene)?;
        if let Some(Placement::RepoInput(input)) = &intent.workspace {
            return Ok(Some(format!(
                "`{}` takes its repository from the input `{input}`, which only you can give",
                intent.name
            )));
        }
        let turns = turns::of_unit(scene.db, &call.unit.id)?;
        let admission = Admission { step: self.0, settings: &scene.world.config.workflows, turns: &turns };
        let refusal = match call.workflow.provider {
            Provider::Github => self.round_refusal(scene, call, admission)?,
            _ => admission.refusal(turns::automatic_since(scene.db, scene.today()?)?),
        };
        if refusal.is_some() {
            return Ok(refusal);
        }
        if let Some(pull) = turn::pull_checked_out(scene.db, &call.unit.id, intent.workspace.as_ref())?
            && let Some(why) = pulls::get(scene.db, &pull)?.and_then(|stored| stored.tracked.distrust())
        {
            return Ok(Some(format!("it would run in the code of {}: {why}", unit::reference(&pull))));
        }
        Ok(crate::brief::awaited(scene, call.unit)?.then(|| "it awaits its brief".to_owned()))
    }

    fn needs_budget(&self) -> bool {
        true
    }

    fn waits(&self, scene: Scene, call: Call) -> Result<Option<String>> {
        match call.workflow.provider {
            Provider::Github => round::waits(scene, &call.unit.id, &self.0.intent, self.0.stage.is_some()),
            _ => Ok(None),
        }
    }

    fn guard_reads(&self) -> &'static [Fact] {
        const { &[pr::HEAD.fact(), pr::HELD.fact(), slack::FINGERPRINT.fact(), task::FINGERPRINT.fact()] }
    }

    fn run(&self, scene: Scene, call: Call) -> Result<Effect> {
        let details = Turn {
            stage: self.0.stage.map(|stage| stage.to_string()).unwrap_or_default(),
            headless: self.0.runner == Runner::Headless,
            guidance: call.guidance.unwrap_or_default().to_owned(),
            workflow: Some(call.workflow.name.clone()),
            chain: call.chain.to_vec(),
            ..Turn::default()
        };
        turn::send(scene, self.intent(scene)?, call.unit, details)?;
        Ok(Effect::Done)
    }
}

pub struct DismissTurn<'a>(pub &'a str);

impl Action for DismissTurn<'_> {
    fn refusal(&self, scene: Scene, call: Call) -> Result<Option<String>> {
        Ok(open_turn(scene, call)?.is_none().then(|| "it has no open turn".to_owned()))
    }

    fn run(&self, scene: Scene, call: Call) -> Result<Effect> {
        let reason = if self.0.is_empty() { &format!("dismissed by {}", call.workflow.name) } else { self.0 };
        open_turn(scene, call)?.iter().try_for_each(|open| turn::dismiss(scene, open, reason))?;
        Ok(Effect::Done)
    }
}

fn open_turn(scene: Scene, call: Call) -> Result<Option<Turn>> {
    let turns = match call.workflow.provider {
        Provider::Session => surveyed(scene.db, &call.unit.id)?.map(|surveyed| surveyed.turns).unwrap_or_default(),
        _ => turns::of_unit(scene.db, &call.unit.id)?,
    };
    Ok(turns.into_iter().rfind(|turn| turn.state.is_open()))
}
