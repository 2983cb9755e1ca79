//! How the store's modules run a statement, and how values sit in columns. Every statement is prepared once.

use std::collections::HashMap;
use std::str::FromStr;

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Connection, OptionalExtension, Params, Row, ToSql};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// What is stored as one row.
pub trait FromRow: Sized {
    /// The query that `read` takes its columns from, up to its `WHERE`.
    const SELECT: &str;

    fn read(row: &Row) -> rusqlite::Result<Self>;
}

/// The rows for which a condition holds. It may end in `ORDER BY` and `LIMIT`. `ORDER BY +id` sorts what an index found,
/// where plain `id` may make SQLite walk the whole table in order.
pub fn select<T: FromRow>(db: &Connection, condition: &str, params: impl Params) -> Result<Vec<T>> {
    query(db, &format!("{} WHERE {condition}", T::SELECT), params, T::read)
}

/// Every row of any query.
pub fn query<T, C: FromIterator<T>>(
    db: &Connection,
    sql: &str,
    params: impl Params,
    read: impl FnMut(&Row) -> rusqlite::Result<T>,
) -> Result<C> {
    Ok(db.prepare_cached(sql)?.query_map(params, read)?.collect::<Result<_, _>>()?)
}

/// The one value of a query that always has a row, such as a count.
pub fn value<T: FromSql>(db: &Connection, sql: &str, params: impl Params) -> Result<T> {
    Ok(db.prepare_cached(sql)?.query_row(params, |row| row.get(0))?)
}

/// The JSON value of a query's first row. `None` with no row, or with NULL there.
pub fn json<T: DeserializeOwned>(db: &Connection, sql: &str, params: impl Params) -> Result<Option<T>> {
    let found = db.prepare_cached(sql)?.query_row(params, |row| row.get::<_, Option<Json<T>>>(0)).optional()?;
    Ok(found.flatten().map(|json| json.0))
}

/// Runs a statement that returns nothing.
pub fn change(db: &Connection, sql: &str, params: impl Params) -> Result<()> {
    changed(db, sql, params).map(drop)
}

/// The same, and whether it touched a row.
pub fn changed(db: &Connection, sql: &str, params: impl Params) -> Result<bool> {
    Ok(db.prepare_cached(sql)?.execute(params)? > 0)
}

/// Rows by their keys, each key's in the order they came.
pub fn grouped<T>(rows: Vec<(String, T)>) -> HashMap<String, Vec<T>> {
    let mut groups = HashMap::<_, Vec<_>>::new();
    for (key, row) in rows {
        groups.entry(key).or_default().push(row);
    }
    groups
}

/// A column that holds a time, as milliseconds since 1970, which sort and subtract in SQL.
pub struct Millis(pub Timestamp);

impl ToSql for Millis {
    fn to_sql(&self, column: Assign) -> rusqlite::Result<()> {
        self.0.as_millisecond().to_sql(column)
    }
}

impl FromSql for Millis {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        Timestamp::from_millisecond(value.as_i64()?).map(Self).map_err(FromSqlError::other)
    }
}

/// A column that holds JSON.
pub struct Json<T>(pub T);

impl<T: Serialize> ToSql for Json<T> {
    fn to_sql(&self, column: Assign) -> rusqlite::Result<()> {
        let json = serde_json::to_string(&self.0);
        json.map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?.to_sql(column)
    }
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?).map(Self).map_err(FromSqlError::other)
    }
}

/// A column that holds one of an enum's words.
pub struct Word<T>(pub T);

impl<T: ToString> ToSql for Word<T> {
    fn to_sql(&self, column: Assign) -> rusqlite::Result<()> {
        self.0.to_string().to_sql(column)
    }
}

impl<T: FromStr> FromSql for Word<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        value.as_str()?.parse().map(Self).map_err(|_| FromSqlError::InvalidType)
    }
}
