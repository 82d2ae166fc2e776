//! AimDB's SQLite backend, filled beforehand and watched.

use std::path::Path;
use std::time::{Instant, SystemTime};

use aimdb_persistence::backend::{BoxFuture, PersistenceBackend, QueryParams, StoredValue};
use aimdb_persistence::error::PersistenceError;
use aimdb_persistence_sqlite::SqliteBackend;
use serde_json::Value;

use crate::records::{RENAMED, STEADY};
use crate::{view, Flags, Outcome};

pub struct Storage {
    backend: SqliteBackend,
    rows_per_name: u64,
}

pub fn open(flags: &Flags) -> Outcome<Storage> {
    let path = flags.dir.join("history.db");
    if path.exists() {
        return Err(format!("{} exists: give --dir an empty folder", path.display()).into());
    }
    let backend = SqliteBackend::new(&path)?;
    fill(&path, flags)?;
    let rows_per_name = flags.rows_per_name().into();
    Ok(Storage {
        backend,
        rows_per_name,
    })
}

/// Stores `{"n":1}`, `{"n":2}`, ... under each name, the last one millisecond ago.
fn fill(path: &Path, flags: &Flags) -> Outcome {
    let connection = rusqlite::Connection::open(path)?;
    let mut insert = connection.prepare(
        r#"WITH RECURSIVE numbers(n) AS (SELECT 1 WHERE :count > 0 UNION ALL SELECT n + 1 FROM numbers WHERE n < :count)
        INSERT INTO record_history (record_name, value_json, stored_at)
        SELECT :name, '{"n":' || n || '}', :end - (:count - n) * :span / :count FROM numbers"#,
    )?;
    let end = SystemTime::UNIX_EPOCH.elapsed()?.as_millis() as u64 - 1;
    let archives = (1..flags.names).map(|index| format!("archive.{index}"));
    for name in archives.chain([STEADY.to_string()]) {
        insert.execute(rusqlite::named_params! {
            ":name": name, ":count": flags.rows_per_name(), ":span": flags.span_ms, ":end": end,
        })?;
    }
    Ok(())
}

impl Storage {
    fn count_stored(&self, name: &str, value: &Value) {
        let (key, before_start) = match name {
            STEADY => (STEADY, self.rows_per_name),
            _ => (RENAMED, 0),
        };
        let produced = value["n"].as_u64().expect("only ticks are stored") - before_start;
        view::tally(key, |tally| {
            tally.stored += 1;
            tally.holes = produced - tally.stored;
        });
    }
}

type Pending<'a, T> = BoxFuture<'a, Result<T, PersistenceError>>;

impl PersistenceBackend for Storage {
    fn store<'a>(&'a self, name: &'a str, value: &'a Value, timestamp: u64) -> Pending<'a, ()> {
        Box::pin(async move {
            self.backend.store(name, value, timestamp).await?;
            self.count_stored(name, value);
            Ok(())
        })
    }

    fn query<'a>(&'a self, pattern: &'a str, params: QueryParams) -> Pending<'a, Vec<StoredValue>> {
        Box::pin(async move {
            view::lock().queries += 1;
            let start = Instant::now();
            let rows = self.backend.query(pattern, params).await;
            let mut view = view::lock();
            view.longest_query_ns = view.longest_query_ns.max(start.elapsed().as_nanos());
            rows
        })
    }

    /// Keeps everything. AimDB cleans up at the start, which on a large table would itself lose values.
    fn cleanup(&self, _older_than: u64) -> Pending<'_, u64> {
        Box::pin(async { Ok(0) })
    }
}
