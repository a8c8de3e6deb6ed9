//! What survives a restart, in one SQLite file. A damaged store is reported and left exactly as it is.

mod folder;
mod history;
mod posts;
mod schema;

use std::fs::File;
use std::path::{Path, PathBuf};

pub use folder::StateDir;
use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode, OptionalExtension, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::adapters::noust::Endpoint;
use crate::model::names::ConfigName;
use crate::model::secret::HashKey;
use crate::plan::ManagedFields;
use crate::policy::gates::Controls;
use crate::policy::target::TargetState;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("another agent is using {0}: stop it, or give this one a `state_dir` of its own")]
    InUse(PathBuf),
    #[error("cannot use {path}: {reason}; check that it is this user's to write, and that the disk has room")]
    Unusable { path: PathBuf, reason: String },
    #[error(
        "the store {path} is damaged ({reason}), and was left as it is: restore it from a backup, or move it away to start without its history, suspensions and pins"
    )]
    Damaged { path: PathBuf, reason: String },
    #[error("the store {0} was written by a newer version: upgrade noust-agent")]
    Newer(PathBuf),
}

pub struct Store {
    path: PathBuf,
    connection: Mutex<Connection>,
    /// For the fingerprints of values. It is a file apart, so that the store alone tells nothing of them.
    pub key: HashKey,
    _lock: File,
}

/// All that is stored of one target.
#[derive(Default)]
pub struct StoredTarget {
    pub record: TargetState,
    pub controls: Controls,
    pub settled: ManagedFields,
}

impl Store {
    pub fn open(folder: &StateDir) -> Result<Self, StoreError> {
        let lock = folder.lock()?;
        let path = folder.database();
        let is_new = !folder.has_key();
        let connection = schema::open(&path, is_new)?;
        Ok(Self { key: folder.key()?, path, connection: Mutex::new(connection), _lock: lock })
    }

    pub fn load(&self, target: &ConfigName) -> Result<StoredTarget, StoreError> {
        let query = "SELECT record, controls, settled FROM targets WHERE name = ?1";
        let row = self.with(|db| {
            db.query_row(query, [&**target], |row| <(Option<String>, Option<String>, Option<Vec<u8>>)>::try_from(row))
                .optional()
        })?;
        let (record, controls, settled) = row.unwrap_or_default();
        let unreadable = || StoreError::Damaged {
            path: self.path.clone(),
            reason: format!("the memory of {target} cannot be read"),
        };
        Ok(StoredTarget {
            record: record.map_or(Ok(TargetState::default()), |text| decode(&self.path, &text))?,
            controls: controls.map_or(Ok(Controls::default()), |text| decode(&self.path, &text))?,
            settled: ManagedFields::from_bytes(&settled.unwrap_or_default()).ok_or_else(unreadable)?,
        })
    }

    pub fn save_record(&self, target: &ConfigName, record: &TargetState) -> Result<(), StoreError> {
        self.save(target, "record", encode(record))
    }

    pub fn save_controls(&self, target: &ConfigName, controls: &Controls) -> Result<(), StoreError> {
        self.save(target, "controls", encode(controls))
    }

    pub fn save_settled(&self, target: &ConfigName, settled: &ManagedFields) -> Result<(), StoreError> {
        self.save(target, "settled", settled.to_bytes())
    }

    fn save(&self, target: &ConfigName, column: &'static str, value: impl rusqlite::ToSql) -> Result<(), StoreError> {
        let upsert = format!(
            "INSERT INTO targets (name, {column}) VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET {column} = ?2"
        );
        self.with(|db| db.execute(&upsert, params![&**target, value])).map(drop)
    }

    /// Remembered, because an agent that restarts in a loop would otherwise lock its host out.
    pub fn is_refused(&self, endpoint: &Endpoint) -> Result<bool, StoreError> {
        self.with(|db| {
            db.prepare("SELECT 1 FROM refused_tokens WHERE fingerprint = ?1")?.exists([self.fingerprint(endpoint)])
        })
    }

    pub fn set_refused(&self, endpoint: &Endpoint, refused: bool) -> Result<(), StoreError> {
        let statement = if refused {
            "INSERT OR IGNORE INTO refused_tokens VALUES (?1)"
        } else {
            "DELETE FROM refused_tokens WHERE fingerprint = ?1"
        };
        self.with(|db| db.execute(statement, [self.fingerprint(endpoint)])).map(drop)
    }

    fn fingerprint(&self, endpoint: &Endpoint) -> String {
        self.key.start().add(&endpoint.url.to_string()).add(endpoint.token.expose()).hex()
    }

    fn with<T>(&self, work: impl FnOnce(&mut Connection) -> rusqlite::Result<T>) -> Result<T, StoreError> {
        work(&mut self.connection.lock()).map_err(|error| classify(&self.path, &error))
    }
}

fn classify(path: &Path, error: &rusqlite::Error) -> StoreError {
    let (path, reason) = (path.to_owned(), error.to_string());
    match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown) | None => {
            StoreError::Damaged { path, reason }
        }
        Some(_) => StoreError::Unusable { path, reason },
    }
}

fn encode(value: &impl Serialize) -> String {
    serde_json::json!(value).to_string()
}

fn decode<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T, StoreError> {
    serde_json::from_str(text).map_err(|error| StoreError::Damaged { path: path.into(), reason: error.to_string() })
}
