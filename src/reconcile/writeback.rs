//! Changes to git that the agent works out: drift, and the revisions of applications.

use crate::documents::patch::Patch;
use crate::model::names::CommitId;

/// Its lines are for people, and hold no value.
#[derive(Debug, Clone, PartialEq)]
pub struct Draft {
    /// What the patch applies to.
    pub base: CommitId,
    pub patch: Patch,
    pub made: Vec<String>,
    /// Each with its reason.
    pub left_out: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum WritebackError {
    #[error("{0}")]
    NotAllowed(String),
    /// The repository or the server cannot be read just now.
    #[error("{0}")]
    Unknown(String),
}
