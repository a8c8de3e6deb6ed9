//! The writes that bring an application to its `revision`, and keep it there.

use serde::Serialize;

use crate::model::names::Revision;

/// The field of the change that deploys.
pub const REVISION: &str = "revision";

#[derive(Debug, Clone, PartialEq, Serialize)]
pub enum Rollout {
    /// Builds a commit and serves nothing: the server has no other way to say whether one exists.
    TrialBuild(Revision),
    /// Of Noust's own automatic deploys, with the reason.
    Pause(String),
    Resume,
    /// Takes the place of a stand-in's. It holds no credentials.
    Source {
        address: String,
        branch: Option<String>,
    },
    Deploy(Deployment),
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Deployment {
    pub revision: Revision,
    /// The name of the image, if the revision is not a commit.
    pub image: Option<String>,
    /// The pause is ours. Anyone else's makes the server refuse.
    pub passes_pause: bool,
    /// A release of this commit is still on the server, and may have other settings built into it.
    pub builds_anew: bool,
    /// The number of the application's last deployment. No digest covers it.
    #[serde(skip)]
    pub follows: u64,
}

/// What a new application runs first. The server's creation takes no commit.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub enum Seed {
    /// Whatever its source or recipe gives.
    #[default]
    Latest,
    /// The head of its branch, as long as that is this commit.
    Head(Revision),
    /// A reference to one revision of an image.
    Image(String),
    /// A program of ours that only answers, until the revision is deployed.
    StandIn,
}

impl Rollout {
    /// The permission that it takes, and whether it takes sudo mode.
    pub(super) fn rights(&self) -> (&'static str, bool) {
        match self {
            Self::Source { .. } => ("apps.manage", true),
            Self::Deploy(deployment) if deployment.revision.is_digest() => ("apps.manage", false),
            Self::TrialBuild(_) | Self::Pause(_) | Self::Resume | Self::Deploy(_) => ("apps.deploy", false),
        }
    }
}

impl Seed {
    pub fn is_latest(&self) -> bool {
        *self == Self::Latest
    }
}
