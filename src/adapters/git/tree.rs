//! Reading one file from a commit, as a checkout would show it, but never leaving the commit.

use gix::ObjectId;
use gix::objs::Kind;
use gix::objs::tree::EntryKind;

use super::GitError;
use super::objects::{MAX_OBJECT_BYTES, Objects, malformed};
use crate::documents::compose::{self, Listed};
use crate::model::names::CommitId;

const MAX_LINKS: usize = 16;
const MAX_LINK_BYTES: u64 = 4096;

pub fn read(objects: &Objects, commit: &CommitId, path: &str, max_bytes: u64) -> Result<Vec<u8>, GitError> {
    let Found::File(file) = locate(objects, commit, path)? else { return Err(GitError::NotAFile(path.to_owned())) };
    let (size, limit) = (objects.size(file, Kind::Blob)?, max_bytes.min(MAX_OBJECT_BYTES as u64));
    if size > limit {
        return Err(GitError::FileTooLarge { path: path.to_owned(), limit });
    }
    Ok(objects.load(file, Kind::Blob)?.detach().data)
}

/// Nothing, where there is no such folder.
pub fn list(objects: &Objects, commit: &CommitId, path: &str) -> Result<Vec<Listed>, GitError> {
    let folder = match locate(objects, commit, path) {
        Ok(Found::Folder(folder)) => folder,
        Ok(Found::File(_)) | Err(GitError::MissingFile(_)) => return Ok(Vec::new()),
        Err(error) => return Err(error),
    };
    let tree = objects.load(folder, Kind::Tree)?.try_into_tree().map_err(|_| malformed(folder))?;
    let entries = tree.decode().map_err(|_| malformed(folder))?.entries;
    let kind = |kind| match kind {
        EntryKind::Tree => compose::EntryKind::Folder,
        EntryKind::Blob | EntryKind::BlobExecutable => compose::EntryKind::File,
        EntryKind::Link | EntryKind::Commit => compose::EntryKind::Reference,
    };
    Ok(entries.iter().map(|entry| Listed { name: entry.filename.to_string(), kind: kind(entry.mode.kind()) }).collect())
}

enum Found {
    File(ObjectId),
    Folder(ObjectId),
}

fn locate(objects: &Objects, commit: &CommitId, path: &str) -> Result<Found, GitError> {
    let commit = objects.commit(commit)?;
    let root = commit.tree_id().map_err(|_| malformed(commit.id))?.detach();
    let fault = |kind: fn(String) -> GitError| kind(path.to_owned());
    let mut remaining = steps(path.as_bytes()).ok_or_else(|| fault(GitError::Escapes))?;
    let mut folder = root;
    let mut parents = Vec::new();
    let mut links = 0;
    // The steps of `path` itself lie below those that links add.
    let mut own_steps = remaining.len();
    while let Some(name) = remaining.pop() {
        let is_from_link = remaining.len() >= own_steps;
        own_steps = own_steps.min(remaining.len());
        if name == b".." {
            folder = parents.pop().ok_or_else(|| fault(GitError::Escapes))?;
            continue;
        }
        match entry(objects, folder, &name)? {
            Some((EntryKind::Tree, id)) => parents.push(std::mem::replace(&mut folder, id)),
            Some((EntryKind::Link, id)) => {
                links += 1;
                if links > MAX_LINKS {
                    return Err(fault(GitError::TooManyLinks));
                }
                if objects.size(id, Kind::Blob)? > MAX_LINK_BYTES {
                    return Err(malformed(id));
                }
                remaining.extend(steps(&objects.load(id, Kind::Blob)?.data).ok_or_else(|| fault(GitError::Escapes))?);
            }
            Some((EntryKind::Commit, _)) => return Err(fault(GitError::Submodule)),
            Some((EntryKind::Blob | EntryKind::BlobExecutable, id)) if remaining.is_empty() => {
                return Ok(Found::File(id));
            }
            None if is_from_link => return Err(fault(GitError::BrokenLink)),
            Some((EntryKind::Blob | EntryKind::BlobExecutable, _)) | None => return Err(fault(GitError::MissingFile)),
        }
    }
    Ok(Found::Folder(folder))
}

/// The names along a relative path, as a stack with the first on top.
fn steps(path: &[u8]) -> Option<Vec<Vec<u8>>> {
    let names = path.rsplit(|byte| *byte == b'/').filter(|name| !matches!(*name, b"" | b"."));
    (!path.starts_with(b"/")).then(|| names.map(<[u8]>::to_vec).collect())
}

fn entry(objects: &Objects, folder: ObjectId, name: &[u8]) -> Result<Option<(EntryKind, ObjectId)>, GitError> {
    let tree = objects.load(folder, Kind::Tree)?.try_into_tree().map_err(|_| malformed(folder))?;
    let entries = tree.decode().map_err(|_| malformed(folder))?.entries;
    let mut matches = entries.iter().filter(|entry| entry.filename == name);
    match (matches.next(), matches.next()) {
        (entry, None) => Ok(entry.map(|entry| (entry.mode.kind(), entry.oid.to_owned()))),
        // A reviewer may have been shown the other one.
        (_, Some(_)) => Err(malformed(folder)),
    }
}
