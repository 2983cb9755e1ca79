//! What a sent draft changes. It commits together with the record that the draft was sent, and so happens once.

use anyhow::Result;
use sluice_core::draft::Draft;
use sluice_core::task::PropValue;
use sluice_core::task::item::ME;
use sluice_core::workflow::step::Effect;

use super::subject::outlet_of;
use crate::store::events::{self, NewEvent};
use crate::task;
use crate::world::Scene;

pub fn apply(scene: Scene, Draft { origin, post, progress, .. }: &Draft) -> Result<()> {
    let Scene { db, now, .. } = scene;
    let its_task = || task::of_unit(db, origin.task.as_ref().unwrap_or(&origin.unit));
    if let Some(opened) = progress.receipt.as_ref().and_then(|receipt| receipt.opened.as_ref()) {
        crate::turn::attach(scene, &origin.unit, opened)?;
    }
    for effect in &origin.effects {
        match effect {
            Effect::TaskNudged => {
                let when = Some(PropValue::Text(now.to_string()));
                if let Some(mut task) = its_task()? {
                    task::update(db, &mut task, |task| task.write("last_nudge", when, "workflow", now))?;
                }
            }
            Effect::UnitClosed => {
                task::derive::close_out(db, &post.unit, now)?;
                outlet_of(&post.unit).map_or(Ok(()), |outlet| outlet.close(scene, &post.unit))?;
            }
            Effect::PrNudged if post.unit.starts_with("github:") => {
                let (unit, key) = (&post.unit, post.head.as_deref().unwrap_or_default());
                events::record(db, NewEvent { kind: "nudged", unit, key, data: ME, chain: &origin.chain }, now)?;
            }
            Effect::PrNudged => {}
        }
    }
    Ok(())
}
