//! What can go wrong with a forge, each with its remedy.

use std::time::Duration;

use crate::policy::messages::ForgeKind;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ForgeError {
    #[error("cannot reach the forge: {0}")]
    Unreachable(String),
    #[error("the forge's rate limit is used up; it is called again in {} s", .0.as_secs().max(1))]
    Limited(Duration),
    #[error("the forge does not know the token ({0}); it may have expired: issue a new one")]
    Unauthenticated(String),
    #[error("the forge refused access ({words}); the token needs {}", needs(*.kind))]
    Forbidden { kind: ForgeKind, words: String },
    #[error(
        "the forge does not know {0}; check `api` and `project`, and that the token's account may see the repository"
    )]
    NotFound(String),
    #[error(
        "the forge redirects elsewhere, as for a repository that was renamed; correct `url`, or `api` and `project`"
    )]
    Moved,
    /// The same request would be rejected again.
    #[error("the forge rejected the request ({0})")]
    Rejected(String),
    #[error("the forge's reply is unusable: {0}; check `kind` and `api`")]
    Garbled(String),
}

impl ForgeError {
    /// How long the forge wants to be left alone.
    pub fn pause(&self) -> Duration {
        if let Self::Limited(pause) = self { *pause } else { Duration::ZERO }
    }
}

fn needs(kind: ForgeKind) -> &'static str {
    match kind {
        ForgeKind::GitHub => "write access to the repository's pull requests and commit statuses",
        ForgeKind::GitLab => "the scope `api`, and at least the role Developer",
        ForgeKind::Gitea | ForgeKind::Forgejo => {
            "the scopes `write:repository`, `write:issue` and `read:user`, and write access to the repository"
        }
    }
}
