//! The store as one SQLite file.

mod archive;
mod format_1;
mod history;
mod managed;
mod posts;
mod schema;
mod targets;
#[cfg(test)]
mod tests;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::str::FromStr;

pub use archive::{export, has_content, import};
use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Connection, ErrorCode};
use serde::de::DeserializeOwned;

use super::backend::{Backend, Move};
use super::{Cursor, ManagedEdit, StoreError, StoredTarget, Update};
use crate::model::names::{ConfigName, ResourceId, ServerId};
use crate::plan::ManagedFields;
use crate::policy::target::Entry;

pub struct Sqlite {
    path: PathBuf,
    connection: Connection,
}

impl Sqlite {
    /// `is_new`: there has been no store here. Otherwise an empty file is one that was cut short.
    pub fn open(path: &Path, is_new: bool) -> Result<Self, StoreError> {
        Ok(Self { path: path.into(), connection: schema::open(path, is_new)? })
    }

    fn transaction<T>(&mut self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T, StoreError> {
        let done = self.connection.transaction().and_then(|transaction| {
            let result = work(&transaction)?;
            transaction.commit().map(|()| result)
        });
        done.map_err(|error| classify(&self.path, &error))
    }
}

impl Backend for Sqlite {
    fn names(&mut self) -> Result<Vec<(ConfigName, bool)>, StoreError> {
        self.transaction(targets::names)
    }

    fn target(&mut self, name: &ConfigName) -> Result<StoredTarget, StoreError> {
        self.transaction(|db| targets::load(db, name))
    }

    fn managed_fields(&mut self, server: &ServerId, target: &ConfigName) -> Result<ManagedFields, StoreError> {
        self.transaction(|db| managed::load(db, server, target))
    }

    fn managed_by_others(
        &mut self,
        server: &ServerId,
        target: &ConfigName,
    ) -> Result<Vec<(ConfigName, ResourceId)>, StoreError> {
        self.transaction(|db| managed::of_others(db, server, target))
    }

    fn set_managed(&mut self, edits: &[(ConfigName, ManagedEdit)]) -> Result<(), StoreError> {
        self.transaction(|db| edits.iter().try_for_each(|(target, edit)| managed::save(db, target, edit)))
    }

    fn update(&mut self, update: &Update) -> Result<(), StoreError> {
        self.transaction(|db| {
            targets::save(db, update)?;
            update.post.iter().try_for_each(|(series, key, entry)| posts::set(db, series, key, Some(entry)))?;
            update.managed.iter().try_for_each(|edit| managed::save(db, &update.target, edit))?;
            update.history.iter().try_for_each(|entry| history::record(db, entry))
        })
    }

    fn reorganise(&mut self, moves: &[Move]) -> Result<(), StoreError> {
        self.transaction(|db| moves.iter().try_for_each(|one| targets::carry_out(db, one)))
    }

    fn history(
        &mut self,
        target: Option<&ConfigName>,
        before: Option<Cursor>,
        take: &mut dyn FnMut(Cursor, String) -> bool,
    ) -> Result<(), StoreError> {
        self.transaction(|db| history::read(db, target, before, take))
    }

    fn open_drifts(&mut self, target: &ConfigName) -> Result<Vec<Entry>, StoreError> {
        self.transaction(|db| history::open_drifts(db, target))
    }

    fn is_refused(&mut self, fingerprint: &str) -> Result<bool, StoreError> {
        self.transaction(|db| db.prepare("SELECT 1 FROM refused_tokens WHERE fingerprint = ?1")?.exists([fingerprint]))
    }

    fn set_refused(&mut self, fingerprint: &str, refused: bool) -> Result<(), StoreError> {
        let statement = match refused {
            true => "INSERT OR IGNORE INTO refused_tokens VALUES (?1)",
            false => "DELETE FROM refused_tokens WHERE fingerprint = ?1",
        };
        self.transaction(|db| db.execute(statement, [fingerprint]).map(drop))
    }

    fn post(&mut self, series: &str, key: &str) -> Result<Option<String>, StoreError> {
        self.transaction(|db| posts::one(db, series, key))
    }

    fn posts(&mut self, series: &str) -> Result<Vec<(String, String)>, StoreError> {
        self.transaction(|db| posts::all(db, series))
    }

    fn set_post(&mut self, series: &str, key: &str, entry: Option<&str>) -> Result<(), StoreError> {
        self.transaction(|db| posts::set(db, series, key, entry))
    }
}

fn classify(path: &Path, error: &rusqlite::Error) -> StoreError {
    let (path, reason) = (path.to_owned(), error.to_string());
    match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown) | None => {
            StoreError::Damaged { place: (*path).into(), reason }
        }
        Some(_) => StoreError::Unusable { path, reason },
    }
}

/// A column of JSON.
struct Json<T>(T);

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?).map(Self).map_err(malformed)
    }
}

/// A column of names or keywords.
struct Parsed<T>(T);

impl<T: FromStr<Err = String>> FromSql for Parsed<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        value.as_str()?.parse().map(Self).map_err(malformed)
    }
}

fn malformed(reason: impl Into<Box<dyn Error + Send + Sync>>) -> FromSqlError {
    FromSqlError::Other(reason.into())
}
