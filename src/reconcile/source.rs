//! Where a target's manifest, and the files beside it, are read from. All of it blocks.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use crate::adapters::git::{GitError, Mirror};
use crate::adapters::local_files;
use crate::adapters::sandbox::Sandbox;
use crate::adapters::secret_stores::OwnSecrets;
use crate::documents::compose::{self, Choices, Composed, Files, Listed};
use crate::documents::stand_in;
use crate::model::names::{Commit, CommitId};
use crate::policy::target::{Problem, ProblemKind};

#[derive(Debug, Clone)]
pub enum ManifestSource {
    Git(Arc<Mirror>),
    /// Read as it is now, whatever the commit.
    Directory(PathBuf, Arc<OwnSecrets>),
}

/// The files of one commit, or of a directory, with a record of what was read.
pub struct Tree<'a> {
    source: &'a ManifestSource,
    /// `None` for a directory.
    commit: Option<&'a CommitId>,
    trail: Mutex<Trail>,
}

#[derive(Default)]
struct Trail {
    host_paths: BTreeSet<PathBuf>,
    content: Sha256,
    /// The cache failed, so a fault says nothing of the commit.
    is_cache_at_fault: bool,
}

impl ManifestSource {
    pub fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Git(ours), Self::Git(theirs)) => Arc::ptr_eq(ours, theirs),
            (Self::Directory(ours, _), Self::Directory(theirs, _)) => ours == theirs,
            _ => false,
        }
    }

    /// Even under two names.
    pub fn is_same_repository(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Git(ours), Self::Git(theirs)) => ours.is_of_same_repository(theirs),
            _ => self.is_same(other),
        }
    }

    pub fn tree<'a>(&'a self, commit: Option<&'a CommitId>) -> Tree<'a> {
        Tree { source: self, commit, trail: Mutex::default() }
    }
}

impl Tree<'_> {
    pub fn compose(&self, path: &str, choices: &Choices) -> Result<Composed, Problem> {
        compose::from_repository(self, path, choices, &Sandbox::default()).map_err(|faults| {
            match self.trail.lock().is_cache_at_fault {
                true => ProblemKind::Repository.because(faults),
                false => ProblemKind::Manifest.because(faults),
            }
        })
    }

    /// A directory has no commits, so all that was read of it stands for one.
    pub fn as_commit(&self) -> Result<Commit, Problem> {
        let id = hex::encode(&self.trail.lock().content.clone().finalize()[..20]).parse();
        let id = id.map_err(|reason: String| ProblemKind::Manifest.because(reason))?;
        Ok(Commit { id, subject: "the directory as it is".into(), author: None })
    }

    /// The files and folders of this host that were asked for.
    pub fn host_paths(&self) -> Vec<PathBuf> {
        self.trail.lock().host_paths.iter().cloned().collect()
    }

    fn in_git<T>(&self, look: impl FnOnce(&CommitId) -> Result<T, GitError>) -> Result<T, String> {
        look(self.commit.ok_or("no commit has been fetched")?).map_err(|error| {
            self.trail.lock().is_cache_at_fault |= error.is_transient();
            error.to_string()
        })
    }

    fn on_host(&self, root: &Path, path: &str) -> Result<PathBuf, String> {
        self.trail.lock().host_paths.insert(root.join(path));
        local_files::inside(root, &root.join(path))
    }
}

impl Files for Tree<'_> {
    fn read(&self, path: &str, limit: u64) -> Result<Vec<u8>, String> {
        let bytes = match self.source {
            ManifestSource::Git(mirror) => self.in_git(|commit| mirror.read(commit, path, limit))?,
            ManifestSource::Directory(root, own) => {
                let bytes = own.read(&self.on_host(root, path)?).map_err(|reason| format!("{path:?} {reason}"))?;
                self.trail.lock().content.update([Sha256::digest(path), Sha256::digest(&bytes)].concat());
                bytes
            }
        };
        stand_in::refuse(&bytes).map_err(|reason| format!("{path:?} {reason}"))?;
        Ok(bytes)
    }

    fn list(&self, folder: &str) -> Result<Vec<Listed>, String> {
        match self.source {
            ManifestSource::Git(mirror) => self.in_git(|commit| mirror.list(commit, folder)),
            ManifestSource::Directory(root, _) if !local_files::is_folder(&root.join(folder))? => Ok(Vec::new()),
            ManifestSource::Directory(root, _) => local_files::list(&self.on_host(root, folder)?),
        }
    }
}
