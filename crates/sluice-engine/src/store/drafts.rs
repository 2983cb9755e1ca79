//! Stored drafts.

use std::collections::HashMap;

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::{Connection, Params, Row, params};
use sluice_core::draft::delivery::Progress;
use sluice_core::draft::{Draft, Origin, Post};

use super::{Json, Millis};

pub fn insert(db: &Connection, origin: Origin, post: Post, progress: Progress, now: Timestamp) -> Result<Draft> {
    let marker = uuid::Uuid::new_v4().simple().to_string();
    let sql = "INSERT INTO drafts (marker, origin, post, progress, created_at) VALUES (?, ?, ?, ?, ?)";
    let id =
        db.prepare_cached(sql)?.insert(params![marker, Json(&origin), Json(&post), Json(&progress), Millis(now)])?;
    Ok(Draft { id, marker, origin, post, progress, created_at: now, settled_at: None })
}

pub fn save(db: &Connection, draft: &mut Draft, now: Timestamp) -> Result<()> {
    draft.settled_at = draft.progress.status.is_settled().then(|| draft.settled_at.unwrap_or(now));
    let Draft { id, post, progress, settled_at, .. } = &*draft;
    db.prepare_cached("UPDATE drafts SET post = ?, progress = ?, settled_at = ? WHERE id = ?")?.execute(params![
        Json(post),
        Json(progress),
        settled_at.map(Millis),
        id
    ])?;
    Ok(())
}

pub fn get(db: &Connection, id: i64) -> Result<Option<Draft>> {
    Ok(select(db, "id = ?", [id])?.pop())
}

pub fn all(db: &Connection) -> Result<Vec<Draft>> {
    select(db, "true", [])
}

pub fn unsettled(db: &Connection) -> Result<Vec<Draft>> {
    select(db, "settled_at IS NULL", [])
}

pub fn held(db: &Connection) -> Result<Vec<Draft>> {
    select(db, "settled_at IS NULL AND status = 'held'", [])
}

/// The newest of those that were sent or dropped.
pub fn settled(db: &Connection, most: u32) -> Result<Vec<Draft>> {
    select(db, "settled_at IS NOT NULL ORDER BY id DESC LIMIT ?", [most])
}

/// The approved drafts whose turn it is: the oldest for each target, so that posts arrive in order, and none that
/// waits for a push.
pub fn in_line(db: &Connection) -> Result<Vec<Draft>> {
    let first =
        "id IN (SELECT min(id) FROM drafts AS draft WHERE settled_at IS NULL AND status IN ('queued', 'sending')
        AND NOT EXISTS (SELECT 1 FROM drafts WHERE id = draft.progress ->> 'after' AND settled_at IS NULL)
        GROUP BY target)";
    select(db, first, [])
}

/// What a workflow has proposed for a unit.
pub fn proposed(db: &Connection, unit: &str, workflow: &str) -> Result<Vec<Draft>> {
    select(db, "unit = ? AND workflow = ?", [unit, workflow])
}

/// What sluice has posted on a pull request or a thread, or may have. A provider knows these by their receipts and
/// markers, and takes none of them for new activity.
pub fn posted_on(db: &Connection, unit: &str) -> Result<Vec<Draft>> {
    select(db, "target = ? AND (status = 'sent' OR progress ->> 'doubt_since' IS NOT NULL)", [unit])
}

/// The same for a Slack conversation, with every direct message, since a draft names only the person of one.
pub fn posted_in_slack(db: &Connection, channel: &str) -> Result<Vec<Draft>> {
    let condition = "id IN (SELECT id FROM drafts WHERE target BETWEEN ?1 || '/' AND ?1 || '0'
        UNION SELECT id FROM drafts WHERE post ->> 'direct' IS NOT NULL AND ?1 GLOB 'slack:D*')
        AND (status = 'sent' OR progress ->> 'doubt_since' IS NOT NULL)";
    select(db, condition, [format!("slack:{channel}")])
}

/// For each unit, when each workflow's latest draft for it was sent or dropped: `task.settled_at` and
/// `slack.settled_at`. With `only`, for that one unit.
pub fn last_settled(db: &Connection, only: Option<&str>) -> Result<HashMap<String, Vec<(String, Timestamp)>>> {
    let which = if only.is_some() { "= ?" } else { "IS NOT NULL" };
    let mut select = db.prepare_cached(&format!(
        "SELECT unit, workflow, max(settled_at) FROM drafts
         WHERE unit {which} AND workflow IS NOT NULL AND settled_at IS NOT NULL GROUP BY unit, workflow"
    ))?;
    let (mut rows, mut units) = (select.query(rusqlite::params_from_iter(only))?, HashMap::<_, Vec<_>>::new());
    while let Some(row) = rows.next()? {
        units.entry(row.get(0)?).or_default().push((row.get(1)?, row.get::<_, Millis>(2)?.0));
    }
    Ok(units)
}

/// Oldest first.
fn select(db: &Connection, condition: &str, params: impl Params) -> Result<Vec<Draft>> {
    let mut select = db.prepare_cached(&format!("SELECT * FROM drafts WHERE {condition}"))?;
    let mut drafts = select.query_map(params, draft)?.collect::<Result<Vec<_>, _>>()?;
    drafts.sort_by_key(|draft| draft.id);
    Ok(drafts)
}

fn draft(row: &Row) -> rusqlite::Result<Draft> {
    Ok(Draft {
        id: row.get("id")?,
        marker: row.get("marker")?,
        origin: row.get::<_, Json<_>>("origin")?.0,
        post: row.get::<_, Json<_>>("post")?.0,
        progress: row.get::<_, Json<_>>("progress")?.0,
        created_at: row.get::<_, Millis>("created_at")?.0,
        settled_at: row.get::<_, Option<Millis>>("settled_at")?.map(|time| time.0),
    })
}
