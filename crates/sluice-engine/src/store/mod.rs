//! The one SQLite file that every sluice process shares. Each module beside this one holds the queries of one table
//! or a few; they take a connection, so that a caller can put several in one transaction.

pub mod answers;
pub mod attempts;
pub mod cursors;
pub mod drafts;
pub mod events;
pub mod gates;
pub mod items;
pub mod ledger;
pub mod links;
pub mod marks;
pub mod overview;
pub mod pauses;
pub mod plan;
pub mod polls;
pub mod pulls;
pub mod runs;
pub mod sessions;
pub mod slack;
mod sql;
pub mod tasks;
pub mod turns;
pub mod workspaces;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
pub use rusqlite::Connection;
use rusqlite::TransactionBehavior;
use rusqlite::config::DbConfig;

pub use self::sql::{Json, Millis, Word};
use crate::bell::Bell;
use crate::home::{Home, create_private};
use crate::lock::Lock;
use crate::process::ProcessId;

/// Entry `n` takes a store from version `n` to `n + 1`.
const MIGRATIONS: &[&[&str]] = &[
    &[
        include_str!("schema/shared.sql"),
        include_str!("schema/runs.sql"),
        include_str!("schema/drafts.sql"),
        include_str!("schema/answers.sql"),
        include_str!("schema/slack.sql"),
        include_str!("schema/units.sql"),
        include_str!("schema/github.sql"),
        include_str!("schema/sweep.sql"),
    ],
    &[include_str!("schema/format-2.sql")],
];

/// SQLite's default for `wal_autocheckpoint`.
const FOLDED_AT_PAGES: u32 = 1000;

pub struct Store {
    connection: Connection,
    home: Home,
    path: PathBuf,
    bell: Bell,
}

impl Store {
    pub fn open(home: &Home) -> Result<Self> {
        create_private(home.state())?;
        let path = home.state().join("sluice.db");
        let connection = connect(&path, home).with_context(|| format!("cannot open the store {}", path.display()))?;
        Ok(Self { connection, home: home.clone(), path, bell: Bell::of(home) })
    }

    pub fn read(&self) -> &Connection {
        &self.connection
    }

    /// One transaction, after which the other processes are told. Keep it short: it holds the write lock, so it must
    /// not wait for a process or a request.
    pub fn write<T>(&mut self, change: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let before = self.connection.total_changes();
        let value = self.write_quietly(change)?;
        if self.connection.total_changes() != before {
            self.bell.ring();
        }
        Ok(value)
    }

    /// The same for a busy writer, which rings the bell itself now and then.
    pub fn write_quietly<T>(&mut self, change: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let commit = || -> Result<T> {
            let transaction = self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let value = change(&transaction)?;
            transaction.commit()?;
            Ok(value)
        };
        commit().map_err(|error| match error.is::<rusqlite::Error>() {
            true => error.context(format!("cannot write to the store {}", self.path.display())),
            false => error,
        })
    }

    /// The same for what must outlive a power cut, such as the intent to post.
    pub fn write_synced<T>(&mut self, change: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.connection.pragma_update(None, "synchronous", "FULL")?;
        let value = self.write(change);
        self.connection.pragma_update(None, "synchronous", "NORMAL")?;
        value
    }

    /// A transaction that is always undone, for a command that shows what would happen.
    pub fn rehearse<T>(&mut self, change: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let transaction = self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        change(&transaction)
    }

    /// A number that moves when another connection commits, and never for this one's own writes.
    pub fn version(&self) -> Result<i64> {
        Ok(self.connection.pragma_query_value(None, "data_version", |row| row.get(0))?)
    }

    pub fn home(&self) -> &Home {
        &self.home
    }

    pub fn bell(&self) -> &Bell {
        &self.bell
    }
}

/// SQLite starts its log afresh at the first write after it has folded it, but forgets that it has when the last
/// process leaves. Without this, commands that each write once would make the log, and their start, ever longer.
impl Drop for Store {
    fn drop(&mut self) {
        let db = &self.connection;
        let pages_in_log = || db.query_row("PRAGMA wal_checkpoint(NOOP)", [], |row| row.get::<_, u32>(1));
        if db.total_changes() > 0 && pages_in_log().is_ok_and(|pages| pages >= FOLDED_AT_PAGES) {
            let _ = db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false);
        }
    }
}

fn connect(path: &Path, home: &Home) -> Result<Connection> {
    if !path.exists() {
        create(path, home)?;
    }
    let mut connection = Connection::open(path)?;
    connection.busy_timeout(Duration::from_secs(60))?;
    connection.set_prepared_statement_cache_capacity(128);
    // The log is folded into the file as it grows. Doing so at every exit too would cost each command two syncs.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    // Otherwise a statement that meets a partial index, or has a `LIMIT ?`, is compiled anew for each value.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    migrate(&mut connection, home)?;
    connection.pragma_update(None, "synchronous", "NORMAL")?;
    Ok(connection)
}

/// Builds the store aside and moves it in whole: two first commands at once would otherwise race to turn on WAL,
/// which does not wait for a lock.
fn create(path: &Path, home: &Home) -> Result<()> {
    let file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    let mut connection = Connection::open(file.path())?;
    // Most commits change a few short rows, and each writes whole pages to the log.
    connection.pragma_update(None, "page_size", 2048)?;
    connection.execute_batch("PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY")?;
    migrate(&mut connection, home)?;
    connection.pragma_update(None, "journal_mode", "WAL")?;
    drop(connection);
    file.as_file().sync_all()?;
    match file.persist_noclobber(path) {
        Err(lost) if lost.error.kind() != std::io::ErrorKind::AlreadyExists => Err(lost.error.into()),
        _ => Ok(()),
    }
}

fn migrate(connection: &mut Connection, home: &Home) -> Result<()> {
    let version =
        |connection: &Connection| connection.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0));
    let latest = MIGRATIONS.len() as u32;
    match version(connection)? {
        found if found == latest => return Ok(()),
        found if found > latest => {
            bail!("a newer sluice wrote it (format {found}; this one reads {latest}): upgrade sluice")
        }
        _ => {}
    }
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let found = version(&transaction)?;
    if (1..latest).contains(&found) {
        refuse_while_in_use(&transaction, home)?;
    }
    for script in MIGRATIONS.iter().skip(found as usize).copied().flatten() {
        transaction.execute_batch(script)?;
    }
    // Last, since this code knows only the latest format.
    tasks::open(&transaction)?.iter().try_for_each(|task| tasks::index_ties(&transaction, task))?;
    transaction.pragma_update(None, "user_version", latest)?;
    Ok(transaction.commit()?)
}

/// An older sluice that is still at work would go on writing its own format, and fail at its next connection.
fn refuse_while_in_use(db: &Connection, home: &Home) -> Result<()> {
    if Lock::try_take(&home.daemon_lock())?.is_none() {
        bail!("it needs an upgrade, and an older `sluice serve` is using it: restart that first");
    }
    let owners = "SELECT owner FROM runs WHERE owner IS NOT NULL UNION SELECT owner FROM turns WHERE owner IS NOT NULL";
    let owners: Vec<Json<ProcessId>> = sql::query(db, owners, [], |row| row.get(0))?;
    match owners.iter().find(|owner| owner.0.is_alive()) {
        Some(Json(ProcessId { pid, .. })) => {
            bail!(
                "it needs an upgrade, and an older sluice is at work on a run: let process {pid} end, or interrupt it"
            )
        }
        None => Ok(()),
    }
}
