//! How far each workflow has followed the event log and the clock.

use anyhow::Result;
use rusqlite::{Connection, params};
use sluice_core::workflow::plan::trigger::{Cursor, Cursors};

use super::Millis;
use super::sql::{change, query};

/// The name of the last sweep's own row.
const LAST: &str = "";

pub fn load(db: &Connection) -> Result<Cursors> {
    let by_workflow = query(db, "SELECT workflow, event, time FROM cursors", [], |row| {
        Ok((row.get::<_, String>(0)?, Cursor { event: row.get(1)?, time: row.get::<_, Millis>(2)?.0 }))
    })?;
    let mut cursors = Cursors { last: None, by_workflow };
    cursors.last = cursors.by_workflow.remove(LAST);
    Ok(cursors)
}

pub fn save(db: &Connection, cursors: &Cursors) -> Result<()> {
    change(db, "DELETE FROM cursors", [])?;
    let mut insert = db.prepare_cached("INSERT INTO cursors VALUES (?, ?, ?)")?;
    let named = cursors.by_workflow.iter().map(|(name, cursor)| (name.as_str(), cursor));
    for (name, cursor) in named.chain(cursors.last.iter().map(|last| (LAST, last))) {
        insert.execute(params![name, cursor.event, Millis(cursor.time)])?;
    }
    Ok(())
}
