//! Pull requests, in a cache of their own: no target reads it, waits for it, or can be given a commit from it.

use std::path::PathBuf;
use std::sync::Arc;

use super::fetch::{self, Request};
use super::{GitError, Merge, Mirror};
use crate::documents::compose::{Files, Listed};
use crate::model::names::{CommitId, Reference};

pub struct PullCache(Arc<Mirror>);

impl PullCache {
    /// Of the same remote as `mirror`.
    pub fn beside(mirror: &Mirror, folder: PathBuf) -> Self {
        Self(Arc::new(mirror.twin_in(folder)))
    }

    /// `pull` is the full name of a ref. Dropping the future kills the fetch.
    pub async fn merge(&self, branch: &str, pull: &str) -> Result<Merge, GitError> {
        let perform = |request| fetch::in_child_process(Request { pull: Some(pull.to_owned()), ..request });
        let answer = self.0.answer(&[Reference::Branch(branch.to_owned())], perform).await?;
        answer.merge.unwrap_or_else(|| Err(GitError::NoSuchReference(format!("branch {branch}"))))
    }

    pub fn files(&self, commit: &CommitId) -> impl Files + Send + use<> {
        Snapshot { mirror: self.0.clone(), commit: commit.clone() }
    }
}

struct Snapshot {
    mirror: Arc<Mirror>,
    commit: CommitId,
}

impl Files for Snapshot {
    fn read(&self, path: &str, limit: u64) -> Result<Vec<u8>, String> {
        self.mirror.read(&self.commit, path, limit).map_err(|error| error.to_string())
    }

    fn list(&self, folder: &str) -> Result<Vec<Listed>, String> {
        self.mirror.list(&self.commit, folder).map_err(|error| error.to_string())
    }
}
