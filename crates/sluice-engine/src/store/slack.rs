//! What was read from Slack.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::{Connection, Params, params};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sluice_core::slack::{Thread, Ts, Watch};

use super::sql::{change, json, query};
use super::{Json, Millis};

/// Whose workspace this is, and how far it has been read.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Account {
    pub me: String,
    pub team: String,
    /// Such as `https://acme.slack.com/`.
    pub site: String,
    /// When it was first read. What was written before is backlog.
    pub baseline: Ts,
    /// When each search last ran to its end.
    pub searched: BTreeMap<String, Ts>,
    /// Until when each method is rate-limited.
    pub limits: BTreeMap<String, Timestamp>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct User {
    pub name: String,
    pub bot: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Members {
    pub read_at: Timestamp,
    /// Absent if Slack would not list them.
    pub users: Option<BTreeSet<String>>,
}

/// A value that has a table of its own, by key.
pub trait Kept: Serialize + DeserializeOwned {
    const TABLE: &str;
}

impl Kept for Account {
    const TABLE: &str = "slack_account";
}

impl Kept for Watch {
    const TABLE: &str = "slack_watches";
}

impl Kept for User {
    const TABLE: &str = "slack_users";
}

impl Kept for Members {
    const TABLE: &str = "slack_members";
}

pub fn get<T: Kept>(db: &Connection, key: &str) -> Result<Option<T>> {
    json(db, &format!("SELECT value FROM {} WHERE key = ?", T::TABLE), [key])
}

pub fn put<T: Kept>(db: &Connection, key: &str, value: &T) -> Result<()> {
    let sql =
        format!("INSERT INTO {} VALUES (?1, ?2) ON CONFLICT DO UPDATE SET value = ?2 WHERE value != ?2", T::TABLE);
    change(db, &sql, params![key, Json(value)])
}

/// Empty until the first read.
pub fn account(db: &Connection) -> Result<Account> {
    Ok(get(db, "")?.unwrap_or_default())
}

pub fn watches(db: &Connection) -> Result<Vec<Watch>> {
    list(db, "SELECT value FROM slack_watches", [])
}

pub fn save_thread(db: &Connection, thread: &Thread) -> Result<()> {
    let to_read = if thread.unread { 1 } else { 2 * i32::from(!thread.extracted) };
    let sql = "INSERT INTO slack_threads VALUES (?1, ?2, ?3, ?4, ?5)
               ON CONFLICT DO UPDATE SET last_at = ?2, to_read = ?3, outline = ?4, value = ?5 WHERE value != ?5";
    let last_at = Millis(thread.last().time());
    change(db, sql, params![thread.unit(), last_at, to_read, Json(thread.outline()), Json(thread)])
}

pub fn thread(db: &Connection, unit: &str) -> Result<Option<Thread>> {
    json(db, "SELECT value FROM slack_threads WHERE key = ?", [unit])
}

pub fn outline(db: &Connection, unit: &str) -> Result<Option<Thread>> {
    json(db, "SELECT outline FROM slack_threads WHERE key = ?", [unit])
}

/// The outlines of the threads with a message since a time, oldest thread first.
pub fn outlines_since(db: &Connection, since: Timestamp) -> Result<Vec<Thread>> {
    list(db, "SELECT outline FROM slack_threads WHERE last_at >= ? ORDER BY +rowid", [Millis(since)])
}

/// The outlines of the threads whose asks are to be extracted: news first, and the latest of the backlog if it is
/// asked for.
pub fn to_extract(db: &Connection, backlog_since: Option<Timestamp>) -> Result<Vec<Thread>> {
    let sql = "SELECT outline FROM slack_threads WHERE to_read > 0 AND (to_read = 1 OR last_at >= ?)
               ORDER BY to_read, iif(to_read = 1, last_at, -last_at)";
    list(db, sql, [backlog_since.map(Millis)])
}

/// The last unit of a conversation that began no later than a message. Keys sort as their times do until 2286.
pub fn thread_at(db: &Connection, channel: &str, ts: Ts) -> Result<Option<Thread>> {
    let sql = "SELECT value FROM slack_threads WHERE key > ?1 AND key <= ?1 || ?2 ORDER BY key DESC LIMIT 1";
    json(db, sql, [format!("slack:{channel}/"), ts.to_string()])
}

/// Forgets the words of the settled threads that have been quiet since a time, and stops following them. A direct
/// conversation's last unit stays, since it is read again with the next message.
pub fn forget_before(db: &Connection, time: Timestamp) -> Result<()> {
    let old = "SELECT key FROM slack_threads AS thread WHERE last_at < ?1 AND value != outline
        AND NOT EXISTS (SELECT 1 FROM items WHERE unit = thread.key AND ask ->> 'resolution' IS NULL)
        AND key NOT IN (SELECT ifnull(value ->> 'unit', '') FROM slack_watches WHERE value ->> 'parent' IS NULL)";
    db.execute(&format!("DELETE FROM slack_watches WHERE value ->> 'unit' IN ({old})"), [Millis(time)])?;
    db.execute(&format!("UPDATE slack_threads SET value = outline, to_read = 0 WHERE key IN ({old})"), [Millis(time)])?;
    Ok(())
}

fn list<T: DeserializeOwned>(db: &Connection, sql: &str, params: impl Params) -> Result<Vec<T>> {
    query(db, sql, params, |row| Ok(row.get::<_, Json<_>>(0)?.0))
}

#[cfg(test)]
mod tests {
    use sluice_core::slack::Message;
    use sluice_core::task::item::Ask;

    use super::*;
    use crate::home::Home;
    use crate::store::{Store, items};

    #[test]
    fn only_a_thread_that_is_old_and_settled_is_forgotten() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&Home::at(folder.path())).unwrap();
        let (db, at) = (store.read(), |second| Timestamp::from_second(second).unwrap());
        let units = [("COLD", 1), ("CNEW", 9), ("COPEN", 1), ("DLAST", 1)].map(|(channel, second)| {
            let (channel, root) = (channel.to_owned(), Ts::at(at(second)));
            let messages = vec![Message { ts: root, text: "words".into(), ..Message::default() }];
            let thread = Thread { channel: channel.clone(), root, messages, ..Thread::default() };
            let parent = channel.starts_with('C').then_some(root);
            let watch = Watch { channel, parent, unit: Some(thread.unit()), ..Watch::default() };
            save_thread(db, &thread).and_then(|()| put(db, &watch.key(), &watch)).unwrap();
            thread.unit()
        });
        items::save(db, &units[2], &Ask::default(), at(1)).unwrap();
        forget_before(db, at(5)).unwrap();
        let words = units.map(|unit| thread(db, &unit).unwrap().unwrap().messages.remove(0).text);
        assert_eq!(words, ["", "words", "words", "words"]);
        assert_eq!(watches(db).unwrap().len(), 3);
    }
}
