use std::path::Path;

use rusqlite::{Connection, OpenFlags};

use super::{classify, format_1};
use crate::adapters::store::StoreError;

/// Each brings the store from the format of its index to the next. Released ones never change.
const MIGRATIONS: &[fn(&Connection) -> rusqlite::Result<()>] = &[
    |db| db.execute_batch(FORMAT_1),
    |db| db.execute_batch(FORMAT_2).and_then(|()| format_1::convert(db)),
    |db| db.execute_batch(FORMAT_3),
];

pub const FORMAT_1: &str = "
    CREATE TABLE targets (name TEXT PRIMARY KEY, record TEXT, controls TEXT, settled BLOB) STRICT;
    CREATE TABLE history (id INTEGER PRIMARY KEY, target TEXT NOT NULL, event TEXT NOT NULL, at INTEGER NOT NULL,
        open INTEGER NOT NULL, entry TEXT NOT NULL) STRICT;
    CREATE INDEX history_by_target ON history (target, event, open);
    CREATE TABLE refused_tokens (fingerprint TEXT PRIMARY KEY) STRICT;
    CREATE TABLE posts (id INTEGER PRIMARY KEY, series TEXT NOT NULL, key TEXT NOT NULL, at INTEGER NOT NULL,
        entry TEXT NOT NULL, UNIQUE (series, key)) STRICT;
";

const FORMAT_2: &str = "
    ALTER TABLE targets RENAME TO format_1_targets;
    CREATE TABLE targets (name TEXT PRIMARY KEY, is_removed INTEGER NOT NULL DEFAULT 0, controls TEXT, state TEXT) STRICT;
    CREATE TABLE last_plans (target TEXT PRIMARY KEY, plan TEXT) STRICT;
    CREATE TABLE managers (id INTEGER PRIMARY KEY, server TEXT NOT NULL, target TEXT NOT NULL, unnamed_fields BLOB,
                           UNIQUE (server, target)) STRICT;
    CREATE TABLE managed_fields (manager INTEGER NOT NULL REFERENCES managers ON DELETE CASCADE,
                                 resource TEXT NOT NULL, field TEXT NOT NULL, fingerprint INTEGER,
                                 provenance TEXT NOT NULL, acquired_in TEXT NOT NULL,
                                 PRIMARY KEY (manager, resource, field)) STRICT, WITHOUT ROWID;
    CREATE INDEX history_in_order ON history (target);
";

const FORMAT_3: &str = "
    ALTER TABLE managed_fields ADD COLUMN previous TEXT;
    ALTER TABLE managed_fields ADD COLUMN left_as INTEGER;
    ALTER TABLE managed_fields ADD COLUMN source INTEGER NOT NULL DEFAULT 0;
";

pub fn open(path: &Path, is_new: bool) -> Result<Connection, StoreError> {
    let failed = |error: rusqlite::Error| classify(path, &error);
    let damaged = |reason: &str| StoreError::Damaged { place: path.into(), reason: reason.into() };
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
    db.execute_batch("PRAGMA journal_mode = TRUNCATE; PRAGMA synchronous = FULL; PRAGMA cache_size = -512; PRAGMA foreign_keys = ON;")
        .map_err(failed)?;
    for (migration, version) in pending.iter().zip(version + 1..) {
        let transaction = db.transaction().map_err(failed)?;
        migration(&transaction)
            .and_then(|()| transaction.pragma_update(None, "user_version", version))
            .map_err(failed)?;
        transaction.commit().map_err(failed)?;
    }
    Ok(db)
}
