//! What starting a turn needs to know of a pull request. On any other unit these do nothing.

use anyhow::Result;
use sluice_core::pull::log;
use sluice_core::pull::round::Round;
use sluice_core::turn::Turn;
use sluice_core::workflow::marks::MarkValue;
use sluice_core::workflow::unit::Unit;

use super::client::Client;
use super::settings;
use crate::secrets::mask;
use crate::store::pulls::{self, Stored};
use crate::store::{Store, marks};
use crate::world::{Scene, World};

/// The jobs of a matrix mostly fail alike.
const MOST_LOGS: usize = 3;
const LOG_TAIL: usize = 1 << 20;

/// Why no workflow may start a turn on it.
pub fn refusal(scene: Scene, unit: &str) -> Result<Option<String>> {
    let Some(stored) = pulls::get(scene.db, unit)? else { return Ok(None) };
    let is_stale = stored.missing_since.is_some() || scene.world.config.workflows.is_stale(stored.read_at, scene.now);
    Ok(stored.tracked.automatic_bar().or(is_stale.then(|| "it could not be read lately".to_owned())))
}

/// Why a workflow's turn must wait for a person, whatever the approval rules say.
pub fn waits(scene: Scene, unit: &str, intent: &str, staged: bool) -> Result<Option<String>> {
    let Some(stored) = pulls::get(scene.db, unit)? else { return Ok(None) };
    let is_backlog = stored.tracked.is_backlog(Round::of(intent, staged), settings(scene.world), scene.now);
    Ok(is_backlog.then(|| "it was due before sluice first read GitHub".to_owned()))
}

/// Records what a turn takes on, so that the same causes start no other.
pub fn begin(scene: Scene, turn: &Turn) -> Result<()> {
    let round = Round::of(&turn.intent, !turn.stage.is_empty());
    let Some((round, mut stored)) = round.zip(pulls::get(scene.db, &turn.unit)?) else { return Ok(()) };
    if round == Round::Address {
        let work = stored.tracked.work(settings(scene.world));
        let head = |taken: bool| taken.then(|| MarkValue::Version(stored.tracked.pull.head.clone()));
        for (name, value) in [
            ("addressed.reviews", work.feedback.last().map(|newest| MarkValue::Time(newest.at))),
            ("addressed.checks", head(!work.checks.is_empty())),
            ("addressed.conflict", head(work.conflict)),
        ] {
            value.iter().try_for_each(|value| marks::leave(scene.db, &turn.unit, name, value))?;
        }
    }
    stored.tracked.cover(round, settings(scene.world));
    pulls::save(scene.db, &stored)
}

/// For a turn's prompt: puts back into `pr.address.*` what the turn has just taken on.
pub fn show_work(scene: Scene, unit: &mut Unit) -> Result<()> {
    if let Some(stored) = pulls::get(scene.db, &unit.id)? {
        stored.tracked.work(settings(scene.world)).describe(&mut unit.facts);
    }
    Ok(())
}

/// Why the Actions jobs on the user's pull request failed, to follow [`context`]. Such a check says nothing of itself,
/// and an agent has no token with which to look. A log that cannot be read does not stop the turn.
pub async fn failure_logs(world: &World, store: &mut Store, unit: &str) -> Result<String> {
    let Some(Stored { tracked, .. }) = pulls::get(store.read(), unit)? else { return Ok(String::new()) };
    let failed = tracked.work(settings(world)).checks;
    let jobs: Vec<_> = failed.iter().filter_map(|check| Some((&check.name, check.job()?))).take(MOST_LOGS).collect();
    let mut logs = String::new();
    for (name, job) in jobs {
        let path = format!("/repos/{}/actions/jobs/{job}/logs", tracked.pull.repo);
        let tail = async { anyhow::Ok(Client::connect(world).await?.tail_of(&path, LOG_TAIL).await?) };
        let text = match tail.await {
            Ok(tail) => log::excerpt(&mask(&String::from_utf8_lossy(&tail))),
            Err(error) => format!("It could not be read: {error:#}\n"),
        };
        logs += &format!("\n## The end of the log of {name}\n\n{text}");
    }
    Ok(logs)
}

/// The pull request in words, for a prompt. All of it is outside text.
pub fn context(scene: Scene, unit: &str) -> Result<Option<String>> {
    Ok(pulls::get(scene.db, unit)?.map(|stored| stored.tracked.context(settings(scene.world))))
}
