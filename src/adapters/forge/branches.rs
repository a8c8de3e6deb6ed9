//! The branch of a proposal, which holds one commit on top of the branch that it is for.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;

use super::{Forge, ForgeError};
use crate::adapters::git::FileEdit;
use crate::model::names::CommitId;

#[derive(Debug, Clone, Deserialize)]
#[serde(from = "Branch")]
pub struct BranchHead {
    pub commit: CommitId,
    pub message: String,
}

pub struct NewCommit<'a> {
    pub branch: &'a str,
    /// Where `branch` is now. `None` if it does not exist.
    pub replaces: Option<&'a CommitId>,
    /// The branch whose head is `parent`.
    pub base: &'a str,
    pub parent: &'a CommitId,
    pub message: &'a str,
    pub edits: &'a [FileEdit],
}

#[derive(Deserialize)]
struct Branch {
    commit: ListedCommit,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum ListedCommit {
    Flat { id: CommitId, message: String },
    GitHub { sha: CommitId, commit: Details },
}

#[derive(Deserialize)]
struct Details {
    message: String,
}

impl From<Branch> for BranchHead {
    fn from(branch: Branch) -> Self {
        let (ListedCommit::Flat { id: commit, message }
        | ListedCommit::GitHub { sha: commit, commit: Details { message } }) = branch.commit;
        Self { commit, message }
    }
}

impl Forge {
    pub async fn branch(&self, name: &str) -> Result<Option<BranchHead>, ForgeError> {
        self.client.find(&self.route(&(self.client.dialect.branch)(name))).await
    }
}

/// So that no forge takes it for text, and changes its line ends.
pub(super) fn encoded(content: &[u8]) -> String {
    BASE64_STANDARD.encode(content)
}

/// In the word that Gitea and GitLab share.
pub(super) fn operation(edit: &FileEdit) -> &'static str {
    match (&edit.replaces, &edit.content) {
        (_, None) => "delete",
        (None, Some(_)) => "create",
        (Some(_), Some(_)) => "update",
    }
}
