use std::path::PathBuf;

use crate::model::names::ConfigName;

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
    #[error("the target {0} is being removed from the configuration")]
    Retired(ConfigName),
}
