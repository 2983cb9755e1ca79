//! The provider `task`.

use anyhow::Result;
use sluice_core::task::facts::{self, Outlook};
use sluice_core::task::{Wake, verb};
use sluice_core::workflow::events::TASK_WOKE;
use sluice_core::workflow::facts::FactSet;
use sluice_core::workflow::unit::Unit;

use super::Provider;
use crate::store::{events, tasks};
use crate::task::{self, board};
use crate::world::Scene;

pub struct Tasks;

impl Provider for Tasks {
    fn update(&self, scene: Scene) -> Result<()> {
        for mut task in tasks::sleeping(scene.db, scene.now)? {
            let activity = events::activity(scene.db, &task.units)?.into_values().max();
            if let Some(wake) = task.wake.filter(|wake| verb::wakes(wake, activity, scene.now)) {
                task::update(scene.db, &mut task, |task| task.wake = Some(Wake { fired: true, ..wake }))?;
                task::record(scene.db, TASK_WOKE, &task, scene.now)?;
            }
        }
        task::verb::withdraw_moot_proposals(scene)
    }

    fn units(&self, scene: Scene, wanted: &FactSet) -> Result<Vec<Unit>> {
        let (board, count) = board::of_open(scene.db)?;
        Ok(facts::units(&board, count, outlook(scene, wanted)))
    }

    fn unit(&self, scene: Scene, key: &str, wanted: &FactSet) -> Result<Option<Unit>> {
        let Some(task) = tasks::get(scene.db, key)? else { return Ok(None) };
        let board = board::of_one(scene.db, task, wanted)?;
        Ok(facts::units(&board, 1, outlook(scene, wanted)).pop())
    }

    fn recognise(&self, scene: Scene, typed: &str) -> Result<Option<String>> {
        Ok(task::matching(scene.db, typed)?.map(|task| task.id))
    }
}

fn outlook<'a>(scene: Scene<'a>, wanted: &'a FactSet) -> Outlook<'a> {
    let world = scene.world;
    let (rules, settings) = (&world.profile.tasks, &world.config.workflows.tasks);
    Outlook { rules, settings, wanted, zone: &world.zone, now: scene.now }
}
