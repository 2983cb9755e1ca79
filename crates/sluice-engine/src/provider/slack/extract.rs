//! Has a model find the asks in each thread that has news and has gone quiet.

use anyhow::{Result, bail};
use sluice_core::slack::extraction::{self, Answer};
use sluice_core::slack::{Thread, Ts};
use sluice_core::task::item::Ask;
use sluice_core::workflow::pause::Pauses;

use crate::headless::{self, Purpose, Unanswered};
use crate::store::{Store, items, pauses, slack};
use crate::world::{Scene, World};

/// The rest wait for the next poll, so that reading never falls far behind.
const MOST_PER_POLL: usize = 20;
const TRIES: u32 = 3;

pub async fn due(world: &World, store: &mut Store, now: Ts) -> Result<()> {
    let settings = &world.config.workflows.slack;
    let paused = pauses::all(store.read())?;
    let backlog_since = settings.extraction_backlog.then(|| now.minus(settings.ended_after).time());
    let is_due = |thread: &Thread| {
        let is_paused = paused.0.contains(Pauses::EVERYTHING) || paused.holds_unit(&thread.unit());
        !is_paused && (settings.extraction_quiet.is_zero() || thread.last() <= now.minus(settings.extraction_quiet))
    };
    for outline in slack::to_extract(store.read(), backlog_since)?.into_iter().filter(is_due).take(MOST_PER_POLL) {
        extract(world, store, &outline.unit()).await?;
    }
    Ok(())
}

async fn extract(world: &World, store: &mut Store, unit: &str) -> Result<()> {
    let (transcript, known) = world.read(store, |scene| Ok((super::context(scene, unit)?, asks(scene, unit)?)))?;
    let answer = match transcript.filter(|transcript| !transcript.is_empty()) {
        None => Ok(Answer::default()),
        Some(transcript) => {
            let prompt = extraction::prompt(&transcript, &known, &headless::fence());
            match headless::ask(world, store, Purpose::Extraction, &prompt, &extraction::schema()).await? {
                Ok(answer) => Ok(serde_json::from_value(answer)?),
                Err(Unanswered::NotNow(reason)) => bail!("new messages are read, but their asks wait: {reason}"),
                Err(Unanswered::Failed(reason)) => Err(reason),
            }
        }
    };
    world.write(store, |scene| {
        let Some(mut thread) = slack::thread(scene.db, unit)? else { return Ok(()) };
        let (slack::Account { me, site, .. }, known) = (slack::account(scene.db)?, asks(scene, unit)?);
        let asks = match answer {
            Ok(answer) => extraction::apply(answer, &mut thread, &known, &me, &site),
            Err(_) if thread.failed_extractions + 1 < TRIES => {
                thread.failed_extractions += 1;
                return slack::save_thread(scene.db, &thread);
            }
            Err(reason) => extraction::unreadable(&mut thread, &known, &reason, &me, &site),
        };
        (thread.unread, thread.extracted, thread.failed_extractions) = (false, true, 0);
        super::report(scene, &thread, Some(&asks))
    })
}

pub fn asks(scene: Scene, unit: &str) -> Result<Vec<Ask>> {
    Ok(items::of_unit(scene.db, unit)?.into_iter().map(|item| item.ask).collect())
}
