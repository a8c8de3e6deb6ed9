//! A repository's objects, each checked for size before it is loaded and against its name afterwards.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::path::Path;

use gix::ObjectId;
use gix::bstr::{BString, ByteSlice};
use gix::objs::Kind;
use gix::objs::tree::{EntryKind, EntryMode};

use super::error::{causes, one_line};
use super::{Commit, GitError};
use crate::model::names::{CommitId, GitUrl};

/// A larger file is left out of the cache. Git stores no file as a change to one of over 32 times its size, so none
/// that the agent may read depends on such a file directly.
pub const MAX_OBJECT_BYTES: usize = 32 << 20;

/// In a clone: it lacks files that were too large, so a missing file is no sign of damage.
pub const LACKS_LARGE_FILES: &str = "lacks-large-files";

/// For commits, tags and folders.
const MAX_METADATA_BYTES: u64 = 16 << 20;
const MAX_SUBJECT_CHARS: usize = 200;
const MAX_AUTHOR_CHARS: usize = 100;
const MAX_NESTED_TAGS: usize = 8;

/// What a folder holds under one name.
pub type Item = (EntryMode, ObjectId);

pub struct Objects {
    repository: gix::Repository,
}

impl Objects {
    pub fn open(folder: &Path) -> gix::Result<Self> {
        // Reduced trust, whoever the owner is: nothing in the repository's own configuration is needed.
        let mut repository = gix::open::Options::isolated()
            .with_trust(gix::sec::Trust::Reduced)
            .config_overrides([format!("gitoxide.objects.allocLimit={MAX_OBJECT_BYTES}")])
            .open(folder)?;
        // A replacement would put other content under a signed name.
        repository.objects.ignore_replacements = true;
        Ok(Self { repository })
    }

    /// A repository on this host is read where it is, and needs no cache.
    pub fn open_local(url: &GitUrl) -> Result<Self, GitError> {
        let path = url.parsed().path.to_path_lossy();
        let objects = Self::open(&path).map_err(|error| match (causes(&error), path.read_dir()) {
            (_, Err(error)) => GitError::Unreachable(format!("{}: {error}", path.display())),
            (detail, _) if detail.to_lowercase().contains("sha256") => GitError::sha256(),
            (detail, _) => GitError::Unreachable(format!(
                "{} is not the top folder of a git repository ({detail})",
                path.display()
            )),
        })?;
        // gix would open it, and find no branch.
        if objects.repository.common_dir().join("reftable").is_dir() {
            let remedy = "run `git refs migrate --ref-format=files` in it, or reach it over ssh or https";
            return Err(GitError::Unusable(format!(
                "the local repository keeps its refs in a reftable, which is not supported; {remedy}"
            )));
        }
        Ok(objects)
    }

    pub fn repository(&self) -> &gix::Repository {
        &self.repository
    }

    pub fn kind(&self, id: ObjectId) -> Result<Option<Kind>, GitError> {
        Ok(self.repository.try_find_header(id).map_err(damaged)?.map(|header| header.kind()))
    }

    /// For an object that another one refers to, and that must therefore exist. A file that was left out is endless.
    pub fn size(&self, id: ObjectId, kind: Kind) -> Result<u64, GitError> {
        match self.repository.try_find_header(id).map_err(damaged)? {
            Some(header) if header.kind() == kind => Ok(header.size()),
            None if kind == Kind::Blob && self.repository.git_dir().join(LACKS_LARGE_FILES).exists() => Ok(u64::MAX),
            _ => Err(GitError::Damaged(format!("{kind} {id} is missing"))),
        }
    }

    pub fn load(&self, id: ObjectId, kind: Kind) -> Result<gix::Object<'_>, GitError> {
        let limit = if kind == Kind::Blob { MAX_OBJECT_BYTES as u64 } else { MAX_METADATA_BYTES };
        if self.size(id, kind)? > limit {
            return Err(malformed(id));
        }
        let object = self.repository.find_object(id).map_err(damaged)?;
        match gix::objs::compute_hash(id.kind(), object.kind, &object.data) {
            Ok(hash) if hash == id && object.kind == kind => Ok(object),
            _ => Err(GitError::Damaged(format!("{kind} {id} is corrupt"))),
        }
    }

    pub fn commit(&self, id: &CommitId) -> Result<gix::Commit<'_>, GitError> {
        match object_id(id) {
            Some(id) if self.kind(id)? == Some(Kind::Commit) => self.load_commit(id),
            _ => Err(GitError::UnknownCommit(id.short().to_owned())),
        }
    }

    fn load_commit(&self, id: ObjectId) -> Result<gix::Commit<'_>, GitError> {
        self.load(id, Kind::Commit)?.try_into_commit().map_err(|_| malformed(id))
    }

    /// The commit's top folder.
    pub fn root(&self, id: &CommitId) -> Result<ObjectId, GitError> {
        let commit = self.commit(id)?;
        commit.tree_id().map(gix::Id::detach).map_err(|_| malformed(commit.id))
    }

    pub fn items(&self, folder: ObjectId) -> Result<BTreeMap<BString, Item>, GitError> {
        let tree = self.load(folder, Kind::Tree)?.try_into_tree().map_err(|_| malformed(folder))?;
        let entries = tree.decode().map_err(|_| malformed(folder))?.entries;
        let items: BTreeMap<_, _> =
            entries.iter().map(|entry| (entry.filename.to_owned(), (entry.mode, entry.oid.to_owned()))).collect();
        // Of two entries with one name, a reviewer may have been shown the other.
        if items.len() == entries.len() { Ok(items) } else { Err(malformed(folder)) }
    }

    /// No link is followed.
    pub fn item_at(&self, commit: &CommitId, path: &str) -> Result<Option<Item>, GitError> {
        let mut item = Some((EntryMode::from(EntryKind::Tree), self.root(commit)?));
        for name in path.split('/') {
            let Some((_, folder)) = item.filter(|(mode, _)| mode.is_tree()) else { return Ok(None) };
            item = self.items(folder)?.remove(name.as_bytes());
        }
        Ok(item)
    }

    pub fn first_parent(&self, id: &CommitId) -> Result<Option<CommitId>, GitError> {
        Ok(self.commit(id)?.parent_ids().next().and_then(|parent| parent.to_string().parse().ok()))
    }

    pub fn describe(&self, id: ObjectId) -> Result<Commit, GitError> {
        let commit = self.load_commit(id)?;
        let message = commit.message_raw().map_err(|_| malformed(id))?;
        let first_line = message.trim_start().lines().next().unwrap_or_default();
        let author = commit.author().ok().map(|author| one_line(&author.name.to_str_lossy(), MAX_AUTHOR_CHARS));
        Ok(Commit {
            id: id.to_string().parse().map_err(|_| GitError::sha256())?,
            subject: one_line(&first_line.to_str_lossy(), MAX_SUBJECT_CHARS),
            author: author.filter(|name| !name.is_empty()),
        })
    }

    /// The commit behind any annotated tags, if there is one.
    pub fn peel(&self, mut id: ObjectId) -> Result<Option<ObjectId>, GitError> {
        for _ in 0..MAX_NESTED_TAGS {
            match self.kind(id)? {
                Some(Kind::Commit) => return Ok(Some(id)),
                Some(Kind::Tag) => {
                    let tag = self.load(id, Kind::Tag)?.try_into_tag().map_err(|_| malformed(id))?;
                    id = tag.target_id().map_err(|_| malformed(id))?.detach();
                }
                Some(Kind::Tree | Kind::Blob) => break,
                None => return Err(GitError::Damaged(format!("object {id} is missing"))),
            }
        }
        Ok(None)
    }

    pub fn find(&self, hex_prefix: &str) -> Result<Commit, GitError> {
        let ambiguous = || GitError::AmbiguousCommit(one_line(hex_prefix, 64));
        let prefix = gix::hash::Prefix::from_hex(&hex_prefix.to_ascii_lowercase()).map_err(|_| ambiguous())?;
        let mut candidates = HashSet::new();
        self.repository.objects.lookup_prefix(prefix, Some(&mut candidates)).map_err(damaged)?;
        let mut commits = Vec::new();
        for id in candidates {
            if self.kind(id)? == Some(Kind::Commit) {
                commits.push(id);
            }
        }
        match commits[..] {
            [] => Err(GitError::UnknownCommit(hex_prefix.to_owned())),
            [id] => self.describe(id),
            _ => Err(ambiguous()),
        }
    }

    /// A commit descends from itself.
    pub fn descends_from(&self, commit: &CommitId, ancestor: &CommitId) -> Result<bool, GitError> {
        let ancestor = object_id(ancestor);
        for id in self.history([self.commit(commit)?.id]) {
            if Some(id?) == ancestor {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn ancestors_among(&self, commit: &CommitId, candidates: &[CommitId]) -> Result<Vec<CommitId>, GitError> {
        let mut unseen: HashSet<_> = candidates.iter().map(object_id).collect();
        let mut history = self.history([self.commit(commit)?.id]);
        while !unseen.is_empty()
            && let Some(id) = history.next()
        {
            unseen.remove(&Some(id?));
        }
        Ok(candidates.iter().filter(|candidate| !unseen.contains(&object_id(candidate))).cloned().collect())
    }

    /// The tips and their ancestors, nearest first. It ignores dates, which a committer can set at will.
    pub fn history(
        &self,
        tips: impl IntoIterator<Item = ObjectId>,
    ) -> impl Iterator<Item = Result<ObjectId, GitError>> {
        let mut seen = HashSet::new();
        let mut queue: VecDeque<_> = tips.into_iter().filter(|tip| seen.insert(*tip)).collect();
        // A local repository may be a shallow clone, whose oldest commits name parents that it never had.
        let cut_at = self.repository.shallow_commits().ok().flatten();
        std::iter::from_fn(move || {
            let id = queue.pop_front()?;
            Some(self.load_commit(id).map(|commit| {
                if !cut_at.as_ref().is_some_and(|boundary| boundary.contains(&id)) {
                    queue.extend(commit.parent_ids().map(gix::Id::detach).filter(|parent| seen.insert(*parent)));
                }
                id
            }))
        })
    }
}

pub fn object_id(commit: &CommitId) -> Option<ObjectId> {
    commit.to_string().parse().ok()
}

pub fn malformed(id: ObjectId) -> GitError {
    GitError::Malformed(id.to_string())
}

fn damaged(error: gix::Error) -> GitError {
    GitError::Damaged(causes(&error))
}
