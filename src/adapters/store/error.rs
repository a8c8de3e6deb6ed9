use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::model::names::ConfigName;

#[derive(Debug, Clone, thiserror::Error)]
pub enum StoreError {
    #[error("another agent is using {0}: stop it, or give this one a `state_dir` of its own")]
    InUse(PathBuf),
    #[error("cannot use {path}: {reason}; check that it is this user's to write, and that the disk has room")]
    Unusable { path: PathBuf, reason: String },
    /// There is no connection, or it was lost. A commit that fails so may have been made.
    #[error("cannot reach the database {place}: {reason}; check that it runs, and that this host may connect to it")]
    Unreachable { place: Place, reason: String },
    /// The reason ends with its remedy.
    #[error("cannot use the database {place}: {reason}")]
    Refused { place: Place, reason: String },
    #[error(
        "the store {place} is damaged ({reason}), and was left as it is: restore it from a backup, or {} to start without its history, suspensions and pins",
        place.way_to_start_afresh()
    )]
    Damaged { place: Place, reason: String },
    #[error("the store {0} was written by a newer version: upgrade noust-agent")]
    Newer(Place),
    #[error("the store {0} has been restored or replaced since this agent started: restart the agent")]
    Replaced(Place),
    #[error(
        "the database {place} is empty, and {folder} has a store: move it with `noust-agent state export FILE --state-dir {folder}` and `noust-agent state import FILE --config CONFIG`, or move state.db away to start without its history, suspensions and pins"
    )]
    LeftBehind { folder: PathBuf, place: Place },
    #[error("there is no store at {0}: give the --config of an agent that has run")]
    Absent(Place),
    #[error("an agent is using the store {0}: stop every agent first, and wait until a killed one's lease has ended")]
    Busy(Place),
    #[error("the store {0} is not empty: add --replace to drop what it holds")]
    Occupied(Place),
    #[error("cannot {act} {path}: {reason}")]
    Archive { act: &'static str, path: PathBuf, reason: String },
    #[error("the thread of the store {0} has ended: restart the agent")]
    Ended(Place),
    #[error("this agent's lease has lapsed, so it stores nothing")]
    LeaseLost,
    #[error("the target {0} is being removed from the configuration")]
    Retired(ConfigName),
}

/// Where a store is. It holds no secret.
#[derive(Debug, Clone, PartialEq)]
pub enum Place {
    File(Arc<Path>),
    /// `host:port/database`
    Database(Arc<str>),
}

impl Place {
    pub(super) fn damaged(&self, reason: impl ToString) -> StoreError {
        StoreError::Damaged { place: self.clone(), reason: reason.to_string() }
    }

    pub(super) fn refused(&self, reason: impl ToString) -> StoreError {
        StoreError::Refused { place: self.clone(), reason: reason.to_string() }
    }

    fn way_to_start_afresh(&self) -> &'static str {
        match self {
            Self::File(_) => "move it away",
            Self::Database(_) => "give the agents an empty database",
        }
    }
}

impl From<&Path> for Place {
    fn from(path: &Path) -> Self {
        Self::File(path.into())
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Database(name) => name.fmt(f),
        }
    }
}
