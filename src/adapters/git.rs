//! Git: following a remote, reading files from its commits, and telling who signed them.
//!
//! Only a child process talks to the remote, because a process can be held to a deadline and a memory limit and a
//! thread cannot. Nothing is ever checked out, and the git program is never run.

mod cache;
mod checkout;
mod edits;
mod error;
mod fetch;
mod merge;
mod mirror;
mod objects;
mod pulls;
mod revert;
mod tip;
mod tree;
mod trust;

#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::time::Duration;

pub use checkout::WorkTree;
pub use edits::FileEdit;
pub use error::GitError;
pub use fetch::{FETCH_COMMAND, fetch_child};
pub use merge::Merge;
pub use mirror::Mirror;
pub use pulls::PullCache;
pub use tip::Tip;
pub use trust::TrustedKeys;

use crate::model::names::{Commit, GitUrl};
use crate::model::secret::Secret;

/// A repository, and all that may be used to reach it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Remote {
    pub url: GitUrl,
    pub username: Option<String>,
    pub token: Option<Secret>,
    /// Takes the place of the system's certificate authorities.
    pub ca_file: Option<PathBuf>,
    pub proxy: Option<String>,
    pub ssh_key: Option<PathBuf>,
    pub known_hosts: Option<PathBuf>,
    /// The deadline of one whole fetch.
    pub timeout: Duration,
}
