//! What happened to a target. Stored as it is serialised, so a field may be added but never renamed.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{Outcome, SyncState};
use crate::documents::yaml::keywords;
use crate::model::names::{Commit, ConfigName};
use crate::plan::{ChangeView, Kind};
use crate::policy::verification::Breakage;

keywords! {
    /// Why a pass ran. It never decides what the pass does.
    pub enum Trigger {
        Start = "start",
        Poll = "poll",
        Webhook = "webhook",
        Check = "check",
        /// The server told of a change.
        Feed = "feed",
        Timer = "timer",
        Command = "command",
        Reload = "reload",
        File = "file",
        /// Another target moved.
        Peer = "peer",
        /// The rollout of its group has moved on.
        Rollout = "rollout",
        /// There is news of an application that is being verified.
        Verification = "verification",
    }
}

impl Trigger {
    /// Whether it comes by itself, with nobody waiting for the pass.
    pub fn is_routine(self) -> bool {
        matches!(self, Self::Poll | Self::Check | Self::Feed | Self::Timer | Self::Peer)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub target: ConfigName,
    pub at: DateTime<Utc>,
    #[serde(flatten)]
    pub event: Event,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    Pass(PassSummary),
    Drift(Drift),
    Command(Action),
}

/// A pass that did or found something.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PassSummary {
    pub triggers: BTreeSet<Trigger>,
    pub commit: Option<Commit>,
    /// The state that it ended in.
    pub state: SyncState,
    pub reason: Option<String>,
    /// The changes that it found.
    pub plan: Vec<ChangeView>,
    pub outcomes: Vec<Outcome>,
    /// The failed verifications of which it had news.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub broken: Vec<Breakage>,
    pub milliseconds: u64,
}

/// A change made on the server, from when it was first seen.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Drift {
    pub kind: Kind,
    pub resource: String,
    pub summary: String,
    pub ended_at: Option<DateTime<Utc>>,
    /// Whether it was the agent that ended it.
    pub healed: bool,
}

/// What a person told the agent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Action {
    pub command: String,
    /// The application, the commit or the digest.
    pub subject: Option<String>,
    pub by: String,
    pub reason: Option<String>,
    pub until: Option<DateTime<Utc>>,
}
