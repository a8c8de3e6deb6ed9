//! Takes commits back on top of a later one, as `git revert` would. Renames are not followed.

use std::collections::BTreeSet;

use gix::ObjectId;
use gix::objs::Kind;
use gix::objs::tree::EntryKind;

use super::GitError;
use super::objects::{Item, Objects};
use crate::documents::patch::{Patch, Rewrite};
use crate::model::names::CommitId;

/// The patch is held in memory, and sent in one request.
const MAX_FILES: usize = 100;
const MAX_FILE_BYTES: u64 = 1 << 20;

/// What a commit made of one path.
struct Changed {
    path: String,
    before: Option<Item>,
    after: Option<Item>,
}

/// `commits` are the newest first. A merge is taken back to its first parent.
pub fn revert(objects: &Objects, head: &CommitId, commits: &[CommitId]) -> Result<Patch, GitError> {
    let mut patch = Patch::default();
    for commit in commits {
        let refuse = |why: String| GitError::Unrevertable { commit: commit.short().to_owned(), why };
        let parent = objects.first_parent(commit)?.ok_or_else(|| refuse("it is the first commit".into()))?;
        let changes = changes(objects, objects.root(&parent)?, objects.root(commit)?)?;
        for change in changes.ok_or_else(|| refuse(format!("it changes more than {MAX_FILES} files")))? {
            let (path, at_head) = (&change.path, objects.item_at(head, &change.path)?);
            if !change.is_of_content_alone(at_head) {
                return Err(refuse(format!("{path:?} is a link, a submodule, or a file whose mode would change")));
            }
            let read = |item: Option<Item>| match item {
                Some((_, id)) if objects.size(id, Kind::Blob)? > MAX_FILE_BYTES => {
                    Err(refuse(format!("{path:?} is larger than {} MiB", MAX_FILE_BYTES >> 20)))
                }
                Some((_, id)) => Ok(Some(objects.load(id, Kind::Blob)?.detach().data)),
                None => Ok(None),
            };
            let before = read(at_head)?;
            let rewrite = patch.0.entry(path.clone()).or_insert_with(|| Rewrite { after: before.clone(), before });
            rewrite.after = undo(read(change.before)?, read(change.after)?, rewrite.after.take())
                .map_err(|Conflict| refuse(format!("it conflicts with later changes to {path:?}")))?;
        }
    }
    patch.0.retain(|_, rewrite| rewrite.before != rewrite.after);
    Ok(patch)
}

impl Changed {
    /// A patch holds no modes: a file keeps the one that it has, and a new one is not executable.
    fn is_of_content_alone(&self, at_head: Option<Item>) -> bool {
        let kind = |item: Option<Item>| item.map(|(mode, _)| mode.kind());
        let resulting = kind(at_head).unwrap_or(EntryKind::Blob);
        [self.before, self.after, at_head].iter().flatten().all(|(mode, _)| mode.is_blob())
            && kind(self.before).is_none_or(|before| before == kind(self.after).unwrap_or(resulting))
    }
}

struct Conflict;

type Content = Option<Vec<u8>>;

/// `now` without the step from `before` to `after`.
fn undo(before: Content, after: Content, now: Content) -> Result<Content, Conflict> {
    if now == after || now == before {
        return Ok(before);
    }
    match (before, after, now) {
        (Some(before), Some(after), Some(now)) if ![&before, &after, &now].iter().any(|text| text.contains(&0)) => {
            diffy::merge_bytes(&after, &now, &before).map(Some).map_err(|_| Conflict)
        }
        _ => Err(Conflict),
    }
}

/// `None` if there are too many.
fn changes(objects: &Objects, before: ObjectId, after: ObjectId) -> Result<Option<Vec<Changed>>, GitError> {
    let (mut changes, mut folders) = (Vec::new(), vec![(String::new(), [Some(before), Some(after)])]);
    while let Some((folder, sides)) = folders.pop() {
        let [before, after] = sides.map(|side| side.map(|id| objects.items(id)).transpose());
        let sides = [before?.unwrap_or_default(), after?.unwrap_or_default()];
        for name in sides.iter().flat_map(|side| side.keys()).collect::<BTreeSet<_>>() {
            let items = sides.each_ref().map(|side| side.get(name).copied());
            let trees = items.map(|item| item.filter(|(mode, _)| mode.is_tree()).map(|(_, id)| id));
            let [before, after] = items.map(|item| item.filter(|(mode, _)| !mode.is_tree()));
            if trees[0] != trees[1] {
                folders.push((format!("{folder}{name}/"), trees));
            }
            if before != after {
                changes.push(Changed { path: format!("{folder}{name}"), before, after });
            }
        }
        if changes.len().max(folders.len()) > MAX_FILES {
            return Ok(None);
        }
    }
    Ok(Some(changes))
}
