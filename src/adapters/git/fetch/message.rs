//! What the daemon and its fetch process say to each other, as JSON over a pipe.
//!
//! An upgrade cannot come between them: both run the same executable, so the format needs no version.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::adapters::git::{GitError, Merge, Remote, Tip};
use crate::model::names::{CommitId, Reference};
use crate::model::secret::Secret;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mode {
    /// Add to the clone in use.
    Update,
    /// Make a fresh clone beside it.
    Rebuild,
}

#[derive(Debug)]
pub struct Request {
    pub folder: PathBuf,
    pub remote: Remote,
    pub wanted: Vec<Reference>,
    /// The full name of a ref to merge into the first of `wanted`.
    pub pull: Option<String>,
    pub mode: Mode,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Answer {
    pub tips: Vec<Result<Tip, GitError>>,
    pub merge: Option<Result<Merge, GitError>>,
    pub has_too_many_packs: bool,
}

impl Request {
    pub fn new(folder: &Path, remote: &Remote, wanted: &[Reference], mode: Mode) -> Self {
        Self { folder: folder.to_owned(), remote: remote.clone(), wanted: wanted.to_vec(), pull: None, mode }
    }

    /// One line, which holds the token.
    pub fn encode(self) -> serde_json::Result<Secret> {
        let Remote { url, username, token, ca_file, proxy, ssh_key, known_hosts, timeout } = self.remote;
        let wire = WireRequest {
            folder: self.folder,
            wanted: self.wanted.into_iter().map(WireReference::from).collect(),
            pull: self.pull,
            mode: self.mode,
            url: url.to_string(),
            token: token.map(|token| token.expose().to_owned()),
            username,
            ca_file,
            proxy,
            ssh_key,
            known_hosts,
            timeout,
        };
        serde_json::to_string(&wire).map(|line| Secret::new(line + "\n"))
    }

    pub fn decode(line: &str) -> Option<Self> {
        let WireRequest {
            folder,
            wanted,
            pull,
            mode,
            url,
            username,
            token,
            ca_file,
            proxy,
            ssh_key,
            known_hosts,
            timeout,
        } = serde_json::from_str(line).ok()?;
        let (url, token) = (url.parse().ok()?, token.map(Secret::new));
        let remote = Remote { url, username, token, ca_file, proxy, ssh_key, known_hosts, timeout };
        let wanted = wanted.into_iter().map(WireReference::parse).collect::<Option<_>>()?;
        Some(Self { folder, remote, wanted, pull, mode })
    }
}

/// Apart from [`Remote`], so that nothing else can serialise a token.
#[derive(Serialize, Deserialize)]
struct WireRequest {
    folder: PathBuf,
    wanted: Vec<WireReference>,
    pull: Option<String>,
    mode: Mode,
    url: String,
    username: Option<String>,
    token: Option<String>,
    ca_file: Option<PathBuf>,
    proxy: Option<String>,
    ssh_key: Option<PathBuf>,
    known_hosts: Option<PathBuf>,
    timeout: Duration,
}

#[derive(Serialize, Deserialize)]
enum WireReference {
    DefaultBranch,
    Branch(String),
    Tag(String),
    Semver(String),
    Commit(CommitId),
}

impl From<Reference> for WireReference {
    fn from(reference: Reference) -> Self {
        match reference {
            Reference::DefaultBranch => Self::DefaultBranch,
            Reference::Branch(name) => Self::Branch(name),
            Reference::Tag(name) => Self::Tag(name),
            Reference::Semver(range) => Self::Semver(range.to_string()),
            Reference::Commit(id) => Self::Commit(id),
        }
    }
}

impl WireReference {
    fn parse(self) -> Option<Reference> {
        Some(match self {
            Self::DefaultBranch => Reference::DefaultBranch,
            Self::Branch(name) => Reference::Branch(name),
            Self::Tag(name) => Reference::Tag(name),
            Self::Semver(range) => Reference::Semver(range.parse().ok()?),
            Self::Commit(id) => Reference::Commit(id),
        })
    }
}
