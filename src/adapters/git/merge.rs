//! What merging one commit into another would leave. Renames are not followed.
//!
//! It works on a stranger's commits, so it runs only in the fetch process, within its deadline and its memory.

use std::collections::{BTreeMap, BTreeSet};

use gix::ObjectId;
use gix::objs::tree::Entry;
use gix::objs::{Commit, Kind, Tree};
use serde::{Deserialize, Serialize};

use super::GitError;
use super::error::{causes, one_line};
use super::objects::{Item, Objects, malformed};
use crate::model::names::CommitId;

/// A larger file that both sides changed counts as a conflict.
const MAX_MERGED_FILE_BYTES: u64 = 4 << 20;
const MAX_CONFLICTS: usize = 50;
const MAX_PATH_CHARS: usize = 200;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Merge {
    pub base: CommitId,
    pub head: CommitId,
    /// A commit that only this cache may have, or the paths in conflict.
    pub merged: Result<CommitId, Vec<String>>,
}

pub(super) fn merge(objects: &Objects, base: ObjectId, head: ObjectId) -> Result<Merge, GitError> {
    let repository = objects.repository();
    let ancestor = repository.merge_base(base, head).map_err(|error| GitError::Unmergeable(causes(&error)))?;
    let ancestor = ancestor.ok_or_else(|| GitError::Unmergeable("it shares no history with the branch".into()))?;
    let root = |id| {
        let commit = objects.load(id, Kind::Commit)?.try_into_commit().map_err(|_| malformed(id))?;
        commit.tree_id().map(gix::Id::detach).map_err(|_| malformed(id))
    };
    let mut merger = Merger { objects, conflicts: Vec::new() };
    let tree = merger.folder("", Some(root(ancestor.detach())?), root(base)?, root(head)?)?;
    let merged = if merger.conflicts.is_empty() {
        // With no name and no time, so that the same merge is the same object.
        let commit = Commit {
            tree,
            parents: [base, head].into_iter().collect(),
            author: Default::default(),
            committer: Default::default(),
            encoding: None,
            message: "merge".into(),
            extra_headers: Vec::new(),
        };
        Ok(name(repository.write_object(commit).map_err(unwritten)?.detach())?)
    } else {
        Err(merger.conflicts)
    };
    Ok(Merge { base: name(base)?, head: name(head)?, merged })
}

struct Merger<'a> {
    objects: &'a Objects,
    conflicts: Vec<String>,
}

impl Merger<'_> {
    /// It descends only where the branch changed too, so a pull request cannot choose the depth.
    fn folder(
        &mut self,
        path: &str,
        ancestor: Option<ObjectId>,
        ours: ObjectId,
        theirs: ObjectId,
    ) -> Result<ObjectId, GitError> {
        if let Some(Some(folder)) = undisputed(ancestor, Some(ours), Some(theirs)) {
            return Ok(folder);
        }
        let ancestor = ancestor.map(|id| self.objects.items(id)).transpose()?.unwrap_or_default();
        let sides = [ancestor, self.objects.items(ours)?, self.objects.items(theirs)?];
        let mut entries = Vec::new();
        for filename in sides.iter().flat_map(BTreeMap::keys).collect::<BTreeSet<_>>() {
            let [ancestor, ours, theirs] = sides.each_ref().map(|side| side.get(filename).copied());
            let item = match undisputed(ancestor, ours, theirs) {
                Some(item) => item,
                None => self.disputed(&format!("{path}{filename}"), ancestor, ours, theirs)?,
            };
            entries.extend(item.map(|(mode, oid)| Entry { mode, filename: filename.clone(), oid }));
        }
        entries.sort();
        Ok(self.objects.repository().write_object(Tree { entries }).map_err(unwritten)?.detach())
    }

    fn disputed(
        &mut self,
        path: &str,
        ancestor: Option<Item>,
        ours: Option<Item>,
        theirs: Option<Item>,
    ) -> Result<Option<Item>, GitError> {
        let merged = match (ancestor, ours, theirs) {
            (_, Some((mode, ours)), Some((other, theirs))) if mode.is_tree() && other.is_tree() => {
                let ancestor = ancestor.filter(|(mode, _)| mode.is_tree()).map(|(_, id)| id);
                Some((mode, self.folder(&format!("{path}/"), ancestor, ours, theirs)?))
            }
            (Some(ancestor), Some(ours), Some(theirs)) => self.file([ancestor, ours, theirs])?,
            _ => None,
        };
        if merged.is_none() && self.conflicts.len() < MAX_CONFLICTS {
            self.conflicts.push(one_line(path, MAX_PATH_CHARS));
        }
        Ok(merged)
    }

    /// `None` for a conflict.
    fn file(&self, sides: [Item; 3]) -> Result<Option<Item>, GitError> {
        let [ancestor, ours, theirs] = sides;
        let are_files = sides.iter().all(|(mode, _)| mode.is_blob());
        let Some(mode) = undisputed(ancestor.0, ours.0, theirs.0).filter(|_| are_files) else { return Ok(None) };
        if let Some(content) = undisputed(ancestor.1, ours.1, theirs.1) {
            return Ok(Some((mode, content)));
        }
        let texts = (self.text(ancestor.1)?, self.text(ours.1)?, self.text(theirs.1)?);
        let (Some(ancestor), Some(ours), Some(theirs)) = texts else { return Ok(None) };
        let Ok(merged) = diffy::merge_bytes(&ancestor, &ours, &theirs) else { return Ok(None) };
        Ok(Some((mode, self.objects.repository().write_blob(merged).map_err(unwritten)?.detach())))
    }

    /// `None` for what cannot be merged by lines.
    fn text(&self, id: ObjectId) -> Result<Option<Vec<u8>>, GitError> {
        if self.objects.size(id, Kind::Blob)? > MAX_MERGED_FILE_BYTES {
            return Ok(None);
        }
        Ok(Some(self.objects.load(id, Kind::Blob)?.detach().data).filter(|bytes| !bytes.contains(&0)))
    }
}

/// The result, unless the two sides changed it in different ways.
fn undisputed<T: PartialEq>(ancestor: T, ours: T, theirs: T) -> Option<T> {
    if ours == theirs || theirs == ancestor { Some(ours) } else { (ours == ancestor).then_some(theirs) }
}

fn name(id: ObjectId) -> Result<CommitId, GitError> {
    id.to_string().parse().map_err(|_| malformed(id))
}

fn unwritten(error: gix::Error) -> GitError {
    GitError::Disk(causes(&error))
}
