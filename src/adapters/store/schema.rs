use std::path::Path;

use rusqlite::{Connection, OpenFlags};

use super::{StoreError, classify};

/// Each brings the store from the version of its index to the next. Released ones never change.
const MIGRATIONS: &[&str] = &["
    CREATE TABLE targets (name TEXT PRIMARY KEY, record TEXT, controls TEXT, settled BLOB) STRICT;
    CREATE TABLE history (id INTEGER PRIMARY KEY, target TEXT NOT NULL, event TEXT NOT NULL, at INTEGER NOT NULL,
        open INTEGER NOT NULL, entry TEXT NOT NULL) STRICT;
    CREATE INDEX history_by_target ON history (target, event, open);
    CREATE TABLE refused_tokens (fingerprint TEXT PRIMARY KEY) STRICT;
    CREATE TABLE posts (id INTEGER PRIMARY KEY, series TEXT NOT NULL, key TEXT NOT NULL, at INTEGER NOT NULL,
        entry TEXT NOT NULL, UNIQUE (series, key)) STRICT;
"];

/// `is_new`: there has been no store here. Otherwise an empty file is one that was cut short.
pub fn open(path: &Path, is_new: bool) -> Result<Connection, StoreError> {
    let failed = |error: rusqlite::Error| classify(path, &error);
    let damaged = |reason: &str| StoreError::Damaged { path: path.into(), reason: reason.into() };
    if !is_new && path.metadata().is_ok_and(|file| file.len() == 0) {
        return Err(damaged("it is empty"));
    }
    let mut db = Connection::open_with_flags(path, OpenFlags::default().difference(OpenFlags::SQLITE_OPEN_URI))
        .map_err(failed)?;
    let verdict: String = db.query_row("PRAGMA quick_check(1)", [], |row| row.get(0)).map_err(failed)?;
    if verdict != "ok" {
        return Err(damaged(&verdict.replace('\n', " ")));
    }
    let version: u32 = db.pragma_query_value(None, "user_version", |row| row.get(0)).map_err(failed)?;
    let pending = MIGRATIONS.get(version as usize..).ok_or_else(|| StoreError::Newer(path.into()))?;
    // A rollback journal keeps all that is committed in the one file, so that a copy of it is a whole backup.
    db.execute_batch("PRAGMA journal_mode = TRUNCATE; PRAGMA synchronous = FULL; PRAGMA cache_size = -512;")
        .map_err(failed)?;
    for (migration, version) in pending.iter().zip(version + 1..) {
        let transaction = db.transaction().map_err(failed)?;
        transaction
            .execute_batch(migration)
            .and_then(|()| transaction.pragma_update(None, "user_version", version))
            .map_err(failed)?;
        transaction.commit().map_err(failed)?;
    }
    Ok(db)
}
