//! What can go wrong with a forge, each with its remedy.

use std::time::Duration;

use super::refusals::FIRST_REST;
use crate::adapters::sign_in::SignInError;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ForgeError {
    #[error("cannot reach the forge: {0}")]
    Unreachable(String),
    #[error("the forge's rate limit is used up; it is called again in {} s", .0.as_secs().max(1))]
    Limited(Duration),
    #[error("the forge does not know the token ({0}); it may have expired: issue a new one")]
    Unauthenticated(String),
    #[error("the forge refused access ({words}); the token needs {needs}")]
    Forbidden { words: String, needs: &'static str },
    #[error(
        "the forge does not know {0}; check `api` and `project`, and that the token's account may see the repository"
    )]
    NotFound(String),
    #[error(
        "the forge redirects elsewhere, as for a repository that was renamed; correct `url`, or `api` and `project`"
    )]
    Moved,
    #[error("the repository takes no pull requests; switch them on, or set `plans: false` and propose nothing")]
    NoPullRequests,
    /// The same request would be rejected again.
    #[error("the forge rejected the request ({0})")]
    Rejected(String),
    #[error("the forge's reply is unusable: {0}; check `kind` and `api`")]
    Garbled(String),
    #[error(transparent)]
    SignIn(#[from] SignInError),
}

impl ForgeError {
    /// How long the request is not to be sent again.
    pub fn pause(&self) -> Duration {
        match self {
            Self::Limited(pause) => *pause,
            _ if self.is_refusal() => FIRST_REST,
            _ => Duration::ZERO,
        }
    }

    /// Whether it will stay so until a person changes the token, its rights or the configuration.
    pub fn is_refusal(&self) -> bool {
        match self {
            Self::Unauthenticated(_)
            | Self::Forbidden { .. }
            | Self::NotFound(_)
            | Self::Moved
            | Self::NoPullRequests => true,
            // A rejection goes by the state of the commit or the pull request too.
            Self::Unreachable(_) | Self::Limited(_) | Self::Rejected(_) | Self::Garbled(_) => false,
            // The sign-in has its own rests.
            Self::SignIn(_) => false,
        }
    }
}
