//! Changes to the store's rows that happen together or not at all.

use rusqlite::{Connection, params_from_iter, types::Value};

use super::Database;
use crate::error::Result;

/// Each kind of row adds the methods that write it.
#[derive(Default)]
#[must_use]
pub struct Update(Vec<(&'static str, Vec<Value>)>);

impl Update {
    pub(super) fn add<const N: usize>(&mut self, sql: &'static str, values: [Value; N]) {
        self.0.push((sql, values.into()));
    }

    pub(super) fn run(&self, connection: &Connection) -> rusqlite::Result<()> {
        let mut statements = self.0.iter();
        statements
            .try_for_each(|(sql, values)| connection.prepare_cached(sql)?.execute(params_from_iter(values)).map(drop))
    }
}

pub(super) fn text(text: &str) -> Value {
    Value::Text(text.to_owned())
}

impl Database {
    pub fn commit(&self, update: Update) -> Result<()> {
        if update.0.is_empty() { Ok(()) } else { self.write(|connection| update.run(connection)) }
    }

    /// The same, and it has reached the disk with all that was written before.
    pub(super) fn commit_durably(&self, update: Update) -> Result<()> {
        let usual: i64 =
            self.query(|connection| connection.pragma_query_value(None, "synchronous", |row| row.get(0)))?;
        self.query(|connection| connection.pragma_update(None, "synchronous", "FULL"))?;
        let result = self.commit(update);
        // What is committed must not be reported as failed.
        let _ = self.query(|connection| connection.pragma_update(None, "synchronous", usual));
        result
    }
}
