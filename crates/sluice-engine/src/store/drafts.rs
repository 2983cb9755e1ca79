//! Stored drafts. Every list has the oldest first.

use std::collections::HashMap;

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::{Connection, Row, params, params_from_iter};
use sluice_core::draft::delivery::Progress;
use sluice_core::draft::{Draft, Origin, Post};

use super::sql::{FromRow, change, grouped, query, select};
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
    let sql = "UPDATE drafts SET post = ?, progress = ?, settled_at = ? WHERE id = ?";
    change(db, sql, params![Json(post), Json(progress), settled_at.map(Millis), id])
}

pub fn get(db: &Connection, id: i64) -> Result<Option<Draft>> {
    Ok(select(db, "id = ?", [id])?.pop())
}

pub fn all(db: &Connection) -> Result<Vec<Draft>> {
    select(db, "true ORDER BY id", [])
}

pub fn unsettled(db: &Connection) -> Result<Vec<Draft>> {
    select(db, "settled_at IS NULL ORDER BY +id", [])
}

pub fn held(db: &Connection) -> Result<Vec<Draft>> {
    select(db, "settled_at IS NULL AND status = 'held' ORDER BY +id", [])
}

/// The newest of those that were sent or dropped.
pub fn settled(db: &Connection, most: u32) -> Result<Vec<Draft>> {
    select(
        db,
        "id IN (SELECT id FROM drafts WHERE settled_at IS NOT NULL ORDER BY id DESC LIMIT ?) ORDER BY id",
        [most],
    )
}

/// The approved drafts whose turn it is: the oldest for each target, so that posts arrive in order, and none that
/// waits for a push.
pub fn in_line(db: &Connection) -> Result<Vec<Draft>> {
    let first =
        "id IN (SELECT min(id) FROM drafts AS draft WHERE settled_at IS NULL AND status IN ('queued', 'sending')
        AND NOT EXISTS (SELECT 1 FROM drafts WHERE id = draft.progress ->> 'after' AND settled_at IS NULL)
        GROUP BY +target) ORDER BY id";
    select(db, first, [])
}

/// What a workflow has proposed for a unit.
pub fn proposed(db: &Connection, unit: &str, workflow: &str) -> Result<Vec<Draft>> {
    select(db, "unit = ? AND workflow = ? ORDER BY id", [unit, workflow])
}

/// What sluice has posted on a pull request or a thread, or may have. A provider knows these by their receipts and
/// markers, and takes none of them for new activity.
pub fn posted_on(db: &Connection, unit: &str) -> Result<Vec<Draft>> {
    select(db, "target = ? AND (status = 'sent' OR progress ->> 'doubt_since' IS NOT NULL) ORDER BY id", [unit])
}

/// The same for a Slack conversation, with every direct message, since a draft names only the person of one.
pub fn posted_in_slack(db: &Connection, channel: &str) -> Result<Vec<Draft>> {
    let condition = "id IN (SELECT id FROM drafts WHERE target BETWEEN ?1 || '/' AND ?1 || '0'
        UNION SELECT id FROM drafts WHERE post ->> 'direct' IS NOT NULL AND ?1 GLOB 'slack:D*')
        AND (status = 'sent' OR progress ->> 'doubt_since' IS NOT NULL) ORDER BY id";
    select(db, condition, [format!("slack:{channel}")])
}

/// For each unit, when each workflow's latest draft for it was sent or dropped: `task.settled_at` and
/// `slack.settled_at`. With `only`, for that one unit.
pub fn last_settled(db: &Connection, only: Option<&str>) -> Result<HashMap<String, Vec<(String, Timestamp)>>> {
    let which = if only.is_some() { "= ?" } else { "IS NOT NULL" };
    let sql = format!(
        "SELECT unit, workflow, max(settled_at) FROM drafts
         WHERE unit {which} AND workflow IS NOT NULL AND settled_at IS NOT NULL GROUP BY unit, workflow"
    );
    query(db, &sql, params_from_iter(only), |row| Ok((row.get(0)?, (row.get(1)?, row.get::<_, Millis>(2)?.0))))
        .map(grouped)
}

impl FromRow for Draft {
    const SELECT: &str = "SELECT * FROM drafts";

    fn read(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
            id: row.get("id")?,
            marker: row.get("marker")?,
            origin: row.get::<_, Json<_>>("origin")?.0,
            post: row.get::<_, Json<_>>("post")?.0,
            progress: row.get::<_, Json<_>>("progress")?.0,
            created_at: row.get::<_, Millis>("created_at")?.0,
            settled_at: row.get::<_, Option<Millis>>("settled_at")?.map(|time| time.0),
        })
    }
}
