//! A patch in the terms of a commit: modes and the names of objects.

use gix::objs::Kind;

use super::GitError;
use super::objects::Objects;
use crate::documents::patch::{Patch, Rewrite};
use crate::model::names::CommitId;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileEdit {
    pub path: String,
    /// The name of the blob that is there. `None` for a new file.
    pub replaces: Option<String>,
    pub is_executable: bool,
    /// `None` to delete it.
    pub content: Option<Vec<u8>>,
}

/// Refuses a patch that was not made from `base`, or that would put a file in the place of a link.
pub fn of(objects: &Objects, base: &CommitId, patch: &Patch) -> Result<Vec<FileEdit>, GitError> {
    let edit = |(path, rewrite): (&String, &Rewrite)| {
        let (item, misfit) = (objects.item_at(base, path)?, || GitError::PatchMisfits(path.clone()));
        let before = match item {
            Some((mode, _)) if !mode.is_blob() => return Err(misfit()),
            Some((_, blob)) => Some(objects.load(blob, Kind::Blob)?.detach().data),
            None => None,
        };
        if before != rewrite.before {
            return Err(misfit());
        }
        Ok(FileEdit {
            path: path.clone(),
            replaces: item.map(|(_, blob)| blob.to_string()),
            is_executable: item.is_some_and(|(mode, _)| mode.is_executable()),
            content: rewrite.after.clone(),
        })
    };
    patch.0.iter().map(edit).collect()
}
