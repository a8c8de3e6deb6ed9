//! The work tree that a person or a pipeline applies from.

use std::path::{Path, PathBuf};

use crate::model::names::CommitId;

pub struct WorkTree {
    pub root: PathBuf,
    repository: Option<gix::Repository>,
}

impl WorkTree {
    pub fn around(folder: &Path) -> Option<Self> {
        let root = folder.canonicalize().ok()?.ancestors().find(|folder| folder.join(".git").exists())?.to_owned();
        Some(Self { repository: gix::open_opts(&root, gix::open::Options::isolated()).ok(), root })
    }

    pub fn commit(&self) -> Option<CommitId> {
        self.repository.as_ref()?.head_id().ok()?.to_string().parse().ok()
    }

    pub fn branch(&self) -> Option<String> {
        Some(self.repository.as_ref()?.head_name().ok()??.shorten().to_string())
    }

    /// Whether `content` is the file as the commit has it.
    pub fn has_committed(&self, file: &Path, content: &[u8]) -> bool {
        let compare = |repository: &gix::Repository| {
            let (file, tree) = (file.canonicalize().ok()?, repository.head_commit().ok()?.tree().ok()?);
            let entry = tree.lookup_entry_by_path(file.strip_prefix(&self.root).ok()?).ok()??;
            Some(
                entry.object_id()
                    == gix::objs::compute_hash(repository.object_hash(), gix::objs::Kind::Blob, content).ok()?,
            )
        };
        self.repository.as_ref().and_then(compare) == Some(true)
    }
}
