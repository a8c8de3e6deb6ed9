//! The work tree that a person or a pipeline applies from.

use std::path::Path;

use crate::names::CommitId;

/// The commit that is checked out around `file`, and whether `content` is the file as that commit has it.
pub fn committed_as(file: &Path, content: &[u8]) -> Option<(CommitId, bool)> {
    let file = file.canonicalize().ok()?;
    let root = file.ancestors().skip(1).find(|folder| folder.join(".git").exists())?;
    let repository = gix::open_opts(root, gix::open::Options::isolated()).ok()?;
    let head = repository.head_commit().ok()?;
    let entry = head.tree().ok()?.lookup_entry_by_path(file.strip_prefix(root).ok()?).ok()?;
    let blob = gix::objs::compute_hash(repository.object_hash(), gix::objs::Kind::Blob, content).ok()?;
    Some((head.id.to_string().parse().ok()?, entry.is_some_and(|entry| entry.object_id() == blob)))
}
