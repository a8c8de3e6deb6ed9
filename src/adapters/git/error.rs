//! What can go wrong with git, each with its remedy.

use std::error::Error;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::adapters::sign_in::SignInError;
use crate::model::secret::Scrubber;

const MAX_DETAIL_CHARS: usize = 600;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
pub enum GitError {
    #[error("cannot reach the repository: {0}; check its URL and the network")]
    Unreachable(String),
    #[error("the repository refused access: {0}; check its URL, and that the token or key may read it")]
    Denied(String),
    #[error(
        "the repository refused the app of `github_app`: {0}; give the app read access to Contents, and accept the change where it is installed"
    )]
    AppDenied(String),
    #[error(transparent)]
    SignIn(#[from] SignInError),
    #[error("the git server's certificate is not trusted: {0}")]
    Certificate(String),
    #[error("the git server's host key does not match `known_hosts`: {0}; confirm the server's key, then pin it there")]
    HostKey(String),
    #[error("cannot fetch: {0}")]
    Unusable(String),
    #[error("the fetch timed out after {}; check the git server, or raise the timeout", humantime::format_duration(*.0))]
    TimedOut(Duration),
    #[error("the repository is too large: {0}; keep large files out of the history that holds the manifest")]
    RepositoryTooLarge(String),
    #[error("the download from the repository broke off: {0}; if it keeps failing, check the git server and any proxy")]
    Download(String),
    #[error("the fetch process failed: {0}; if it keeps failing, check the memory and the limits of the service")]
    Process(String),
    #[error("cannot write the git cache: {0}; check the free space and the owner of the state folder")]
    Disk(String),
    #[error("the git cache is missing or damaged: {0}; the next fetch rebuilds it")]
    Damaged(String),
    #[error("the repository has no {0}; push it, or follow something else")]
    NoSuchReference(String),
    #[error("commit {0} is not in the fetched history")]
    UnknownCommit(String),

    #[error("{0:?} does not name one commit: give 4 to 40 hexadecimal digits, enough to tell it from the others")]
    AmbiguousCommit(String),
    #[error("{0} are the same version, and different commits; delete one, or follow it with `tag`")]
    TiedVersions(String),
    #[error("{0} does not point to a commit; follow something else")]
    NotACommit(String),
    #[error("git object {0} is malformed or too large; push a new commit")]
    Malformed(String),
    #[error("{0:?} does not exist in the commit")]
    MissingFile(String),
    #[error("{0:?} is a folder, not a file")]
    NotAFile(String),
    #[error("{0:?} leads outside the repository; paths and symbolic links must stay inside it")]
    Escapes(String),
    #[error(
        "{0:?} is behind a symbolic link to something that the commit does not hold, as git-annex leaves it; commit the file itself, or remove the link"
    )]
    BrokenLink(String),
    #[error("{0:?} goes through too many symbolic links; remove the link that leads in a circle")]
    TooManyLinks(String),
    #[error("{0:?} is in a submodule, which is never read; keep the file in the repository itself")]
    Submodule(String),
    #[error("{path:?} is too large: the limit is {limit} bytes")]
    FileTooLarge { path: String, limit: u64 },
    #[error("cannot merge the pull request: {0}")]
    Unmergeable(String),
    #[error("{commit} cannot be reverted, since {why}; revert it by hand")]
    Unrevertable { commit: String, why: String },
    #[error("{0:?} is not in the commit as the change expects it; make the change by hand")]
    PatchMisfits(String),
    #[error("the commit is not signed; sign it with a trusted key")]
    Unsigned,
    #[error("the commit is signed by unknown key {0}; sign it with a trusted key, or trust this one")]
    UnknownKey(String),
    #[error("the commit has a bad signature: {0}")]
    BadSignature(String),
    #[error(
        "the commit's signature cannot be checked: {0}; sign it with an Ed25519, RSA or NIST P-256 key, in SSH or OpenPGP form"
    )]
    UncheckableSignature(String),
    #[error("the commit is signed by {signer}, whose key {reason}; sign it with a valid key")]
    InvalidKey { signer: String, reason: String },
}

impl GitError {
    /// Whether the same request may succeed later. Otherwise the commit, or the request itself, is at fault.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Unreachable(_)
            | Self::Denied(_)
            | Self::AppDenied(_)
            | Self::SignIn(_)
            | Self::Certificate(_)
            | Self::HostKey(_)
            | Self::Unusable(_)
            | Self::TimedOut(_)
            | Self::RepositoryTooLarge(_)
            | Self::Download(_)
            | Self::Process(_)
            | Self::Disk(_)
            | Self::Damaged(_)
            | Self::NoSuchReference(_)
            | Self::UnknownCommit(_) => true,
            Self::AmbiguousCommit(_)
            | Self::TiedVersions(_)
            | Self::NotACommit(_)
            | Self::Malformed(_)
            | Self::MissingFile(_)
            | Self::NotAFile(_)
            | Self::Escapes(_)
            | Self::BrokenLink(_)
            | Self::TooManyLinks(_)
            | Self::Submodule(_)
            | Self::FileTooLarge { .. }
            | Self::Unmergeable(_)
            | Self::Unrevertable { .. }
            | Self::PatchMisfits(_)
            | Self::Unsigned
            | Self::UnknownKey(_)
            | Self::BadSignature(_)
            | Self::UncheckableSignature(_)
            | Self::InvalidKey { .. } => false,
        }
    }

    /// Whether waiting cannot cure it: someone has to change a credential, a setting or the repository.
    pub fn needs_a_person(&self) -> bool {
        match self {
            Self::Denied(_)
            | Self::AppDenied(_)
            | Self::SignIn(SignInError::Refused(_))
            | Self::Certificate(_)
            | Self::HostKey(_)
            | Self::Unusable(_)
            | Self::RepositoryTooLarge(_)
            | Self::Disk(_) => true,
            _ => !self.is_transient(),
        }
    }

    pub(super) fn sha256() -> Self {
        let remedy = "copy it into one made with `git init --object-format=sha1`, by `git fast-export --all` and `git fast-import`";
        Self::Unusable(format!("the repository names its objects by SHA-256, which is not supported; {remedy}"))
    }

    /// Cleans each text that may quote a server or another program.
    pub(super) fn scrubbed(mut self, scrubber: &Scrubber) -> Self {
        if let Self::Unreachable(detail)
        | Self::Denied(detail)
        | Self::Certificate(detail)
        | Self::HostKey(detail)
        | Self::Unusable(detail)
        | Self::Download(detail)
        | Self::Process(detail)
        | Self::Disk(detail)
        | Self::Damaged(detail) = &mut self
        {
            *detail = one_line(&scrubber.scrub(detail), MAX_DETAIL_CHARS);
        }
        self
    }
}

/// The whole chain of causes: the outermost error of gix seldom says what happened.
pub(super) fn causes(error: &gix::Error) -> String {
    let mut causes: Vec<String> = Vec::new();
    for cause in error.iter_errors().map(<dyn Error>::to_string) {
        if !causes.iter().any(|earlier| earlier.contains(&cause)) {
            causes.push(cause);
        }
    }
    causes.join(": ")
}

pub(super) fn one_line(text: &str, max_chars: usize) -> String {
    let line = crate::model::secret::printable(text).split_whitespace().collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}
