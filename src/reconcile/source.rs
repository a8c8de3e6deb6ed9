//! Where a target's manifest, and the files beside it, are read from. All of it blocks.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use sha2::{Digest, Sha256};

use crate::git::Mirror;
use crate::names::{Commit, CommitId};
use crate::secrets::OwnSecrets;
use crate::status::{Problem, ProblemKind};

#[derive(Debug, Clone)]
pub enum ManifestSource {
    Git(Arc<Mirror>),
    /// Read as it is now, whatever the commit.
    Directory(PathBuf, Arc<OwnSecrets>),
}

impl ManifestSource {
    /// A file that is too large may come back with one byte more than `limit`.
    pub fn read(&self, commit: &CommitId, path: &str, limit: u64) -> Result<Vec<u8>, Problem> {
        match self {
            Self::Git(mirror) => mirror.read(commit, path, limit).map_err(|error| match error.is_transient() {
                true => ProblemKind::Repository.because(error),
                false => ProblemKind::Manifest.because(error),
            }),
            Self::Directory(root, own) => {
                read_inside(root, path, own).map_err(|reason| ProblemKind::Manifest.because(reason))
            }
        }
    }

    /// The file on this host, if it is one.
    pub fn host_path(&self, path: &str) -> Option<PathBuf> {
        match self {
            Self::Git(_) => None,
            Self::Directory(root, _) => Some(root.join(path)),
        }
    }

    /// A directory has no commits, so the manifest's content stands for one. It is read with it, so the two agree.
    pub fn snapshot(root: &Path, path: &str, own: &OwnSecrets) -> Result<(Commit, Vec<u8>), Problem> {
        let bytes = read_inside(root, path, own).map_err(|reason| ProblemKind::Manifest.because(reason))?;
        let id = hex::encode(&Sha256::digest(&bytes)[..20])
            .parse()
            .map_err(|reason: String| ProblemKind::Manifest.because(reason))?;
        Ok((Commit { id, subject: "the directory as it is".into() }, bytes))
    }
}

fn read_inside(root: &Path, path: &str, own: &OwnSecrets) -> Result<Vec<u8>, String> {
    let real = |path: &Path| path.canonicalize().map_err(|error| format!("cannot read {}: {error}", path.display()));
    let file = real(&root.join(path))?;
    if !file.starts_with(real(root)?) {
        return Err(format!("{path:?} leads outside the directory; paths and symbolic links must stay inside it"));
    }
    own.read(&file).map_err(|reason| format!("{path:?} {reason}"))
}
