//! Where a reference stands.

use serde::{Deserialize, Serialize};

use crate::model::names::{Commit, CommitId};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tip {
    pub commit: Commit,
    /// For a range of versions.
    pub release: Option<Release>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Release {
    pub tag: String,
    /// The commits of the nearest lower versions, in the range or not. One on a branch of its own is no ancestor.
    pub supersedes: Vec<CommitId>,
}
