//! How an application runs now, whatever its settings say.

use std::fmt;

use borsh::{BorshDeserialize, BorshSerialize};
use serde::{Deserialize, Serialize};

/// What the server says of an application's process.
#[derive(Debug, Clone, PartialEq, BorshSerialize, BorshDeserialize, Serialize, Deserialize)]
pub enum RunState {
    /// A static site counts, which has no process.
    Running,
    Stopped,
    Failed,
    Restarting,
    NoAnswer,
    Unknown,
    /// In the server's own word.
    Other(String),
}

impl From<String> for RunState {
    fn from(word: String) -> Self {
        match word.as_str() {
            "running" | "static" | "running_unmanaged" => Self::Running,
            "stopped" => Self::Stopped,
            "failed" => Self::Failed,
            "restarting" => Self::Restarting,
            "no_answer" => Self::NoAnswer,
            "unknown" => Self::Unknown,
            _ => Self::Other(word),
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub enum Health {
    /// It was not looked at.
    #[default]
    Unknown,
    Healthy,
    /// With the worst of its symptoms.
    Unhealthy(Symptom),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Symptom {
    Process(RunState),
    FailedVerification,
    SiteDisabled,
    NoCertificate,
}

impl Symptom {
    /// Whether it may end with nobody doing anything, as for an application that starts slowly.
    pub fn may_pass(&self) -> bool {
        matches!(
            self,
            Self::Process(RunState::Restarting | RunState::NoAnswer | RunState::Unknown | RunState::Other(_))
        )
    }
}

/// Goes on from the application's name.
impl fmt::Display for Symptom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Process(RunState::Running) => "is running",
            Self::Process(RunState::Stopped) => "is stopped",
            Self::Process(RunState::Failed) => "has failed",
            Self::Process(RunState::Restarting) => "is restarting",
            Self::Process(RunState::NoAnswer) => "runs, but does not answer",
            Self::Process(RunState::Unknown) => "is in a state that the server cannot tell",
            Self::Process(RunState::Other(word)) => return write!(f, "is {}", super::planner::plain(word)),
            Self::FailedVerification => "has failed its verification",
            Self::SiteDisabled => "its site is not enabled in the web server",
            Self::NoCertificate => {
                "has no certificate and serves plain HTTP: issue one in Noust, or write `ssl: false`"
            }
        })
    }
}

/// What a plan found of an application that exists.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Condition {
    pub health: Health,
    /// Something that the manifest names is saved, and is not what the application runs with.
    pub is_behind: bool,
}
