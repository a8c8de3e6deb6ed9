//! Adds a pull request to a clone that holds its branch, and merges the two.

use super::session;
use crate::adapters::git::cache::BareClone;
use crate::adapters::git::merge::{Merge, merge};
use crate::adapters::git::objects::object_id;
use crate::adapters::git::{GitError, Remote};
use crate::model::names::CommitId;

/// With the limit on packs, this bounds the disk that pull requests can take.
const MAX_DOWNLOAD_BYTES: u64 = 16 << 20;

pub fn fetch_and_merge(clone: &BareClone, remote: &Remote, base: &CommitId, name: &str) -> Result<Merge, GitError> {
    let objects = &clone.objects;
    let base = object_id(base).ok_or_else(|| GitError::UnknownCommit(base.short().to_owned()))?;
    // A session of its own, since the branch's download has another limit.
    let head = session::with(remote, |session| {
        let head = session.list_refs(vec![name.to_owned()])?.named(name);
        let head = head.ok_or_else(|| GitError::NoSuchReference(name.to_owned()))?;
        if !objects.repository().has_object(head) {
            session.download(clone, &[head], &[base], MAX_DOWNLOAD_BYTES).map_err(|error| match error {
                GitError::RepositoryTooLarge(what) => GitError::Unmergeable(what),
                error => error,
            })?;
        }
        Ok(head)
    })?;
    merge(objects, base, objects.peel(head)?.ok_or_else(|| GitError::NotACommit(name.to_owned()))?)
}
