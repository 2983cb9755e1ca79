//! Keeps the store small and safe: forgets old history, and makes copies.
//!
//! Only what explains the past is ever forgotten. What prevents a repeat stays for good: spent keys, marks, cursors,
//! drafts, turns, a run's records and a model's answers.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use jiff::{SignedDuration, Timestamp};
use rusqlite::{Connection, params};
use serde::Serialize;
use sluice_core::diagnostic::{Diagnostic, Problems};

use crate::run::Folder;
use crate::store::{Millis, Store, slack};

/// How many events one transaction looks at. More would keep writers waiting, and fewer would write the pages of every
/// unit's indexes more often.
const BATCH: i64 = 50_000;
/// Room for the pages that one batch changes.
const CACHE_KIB: i64 = 16_000;
/// Daily limits count the runs of one local day, however little history is kept.
const DAILY_LIMITS_NEED: SignedDuration = SignedDuration::from_hours(48);
/// No Slack search reaches this far back, so what is forgotten is not found again and taken for news.
const SLACK_NEEDS: SignedDuration = SignedDuration::from_hours(60 * 24);

/// An event goes once every workflow has seen it. Facts such as a unit's last activity read the newest of a kind.
const OLD_EVENTS: &str = "events WHERE id > ?1 AND id <= ?2 AND at < ?3 AND (kind GLOB 'workflow_*' OR EXISTS (
    SELECT 1 FROM events AS later INDEXED BY events_of_kind WHERE later.kind NOT GLOB 'workflow_*'
    AND later.unit = events.unit AND later.kind = events.kind AND later.id > events.id))";
/// Other kinds of gate are read again by their run, turn or draft.
const OLD_GATES: &str = "gates WHERE kind IN ('plan', 'step') AND resolved_at < ?1";
/// A cooldown, however long, needs only a unit's newest run.
const OLD_RUNS: &str = "workflow_runs WHERE at < ?1 AND at < (
    SELECT max(at) FROM workflow_runs AS it WHERE it.workflow = workflow_runs.workflow AND it.unit = workflow_runs.unit)";

#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Forgotten {
    pub events: usize,
    pub gates: usize,
    /// The prompts and transcripts of runs that have ended.
    pub transcripts: usize,
    pub transcript_bytes: u64,
}

/// Forgets what is older than `keep`; with `dry`, only counts it.
pub fn forget(store: &mut Store, now: Timestamp, keep: SignedDuration, dry: bool) -> Result<Forgotten> {
    let ago = |time| Millis(now.checked_sub(time).unwrap_or(Timestamp::MIN));
    let remove = |db: &Connection, rows: &str, values: &[&dyn rusqlite::ToSql]| -> Result<usize> {
        Ok(match dry {
            true => db.query_row(&format!("SELECT count(*) FROM {rows}"), values, |row| row.get::<_, u32>(0))? as usize,
            false => db.execute(&format!("DELETE FROM {rows}"), values)?,
        })
    };
    let mut forgotten = Forgotten::default();
    let span = "SELECT ifnull(min(id), 1) - 1, ifnull(max(id), 0) FROM events
                WHERE at < ? AND id <= (SELECT min(event) FROM cursors)";
    let (first, last): (i64, i64) = store.read().query_row(span, [ago(keep)], |row| Ok((row.get(0)?, row.get(1)?)))?;
    store.read().pragma_update(None, "cache_size", -CACHE_KIB)?;
    for from in (first..last).step_by(BATCH as usize) {
        let batch = params![from, last.min(from + BATCH), ago(keep)];
        forgotten.events += store.write_quietly(|db| remove(db, OLD_EVENTS, batch))?;
    }
    forgotten.gates = store.write_quietly(|db| remove(db, OLD_GATES, params![ago(keep)]))?;
    store.write_quietly(|db| remove(db, OLD_RUNS, params![ago(keep.max(DAILY_LIMITS_NEED))]))?;
    if !dry {
        store.write_quietly(|db| slack::forget_before(db, ago(keep.max(SLACK_NEEDS)).0))?;
    }

    let ended = "SELECT folder FROM runs WHERE ended_at < ? AND owner IS NULL AND status != 'waiting'";
    let folders: Vec<String> =
        store.read().prepare(ended)?.query_map([ago(keep)], |row| row.get(0))?.collect::<Result<_, _>>()?;
    for file in folders.into_iter().flat_map(|folder| Folder(folder.into()).prompts_and_transcripts()) {
        let size = fs::metadata(&file).map_or(0, |file| file.len());
        if dry || fs::remove_file(&file).is_ok() {
            forgotten.transcripts += 1;
            forgotten.transcript_bytes += size;
        }
    }
    Ok(forgotten)
}

/// Gives the room of deleted rows back to the disk. Writers wait while it works.
pub fn compact(store: &Store) -> Result<()> {
    store.read().execute_batch("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)").context("cannot compact the store")
}

/// Copies one consistent state of the store, while others go on writing. The copy is whole or not there.
pub fn backup(store: &Store, to: &Path) -> Result<()> {
    if to.symlink_metadata().is_ok() {
        let problem = Diagnostic::new(format!("{} already exists", to.display()));
        return Err(Problems::from(problem.help("a backup replaces nothing; name a new file")).into());
    }
    let copy = || -> Result<()> {
        let file = tempfile::NamedTempFile::new_in(to.parent().unwrap_or(to))?;
        store.read().execute("VACUUM INTO ?", [file.path().to_str().context("its path is not UTF-8")?])?;
        let copy = Connection::open(file.path())?;
        let verdict: String = copy.pragma_query_value(None, "quick_check", |row| row.get(0))?;
        ensure!(verdict == "ok", "the copy is damaged: {verdict}");
        copy.pragma_update(None, "journal_mode", "WAL")?;
        drop(copy);
        file.as_file().sync_all()?;
        Ok(file.persist_noclobber(to).map(drop)?)
    };
    copy().with_context(|| format!("cannot back the store up to {}", to.display()))
}
