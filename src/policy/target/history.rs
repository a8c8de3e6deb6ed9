//! What happened to a target. Stored as it is serialised, so a field may be added but never renamed.

mod filter;

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
pub use filter::HistoryFilter;
use serde::{Deserialize, Serialize};

use super::{Outcome, SyncState, Work};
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

keywords! {
    /// Why a pass wrote or tried to, or that it did not.
    pub enum Deed {
        /// Git or a secret had changed.
        Commit = "commit",
        /// It only undid drift.
        Heal = "heal",
        Rollback = "rollback",
        /// It only restarted or deployed, or saw the end of an earlier pass's job.
        Activation = "activation",
        Nothing = "nothing",
    }
}

impl Deed {
    /// Of a pass that is no rollback.
    pub fn of(outcomes: &[Outcome]) -> Self {
        let tried = || outcomes.iter().filter(|outcome| !outcome.status.left_untouched()).map(|outcome| &outcome.work);
        if tried().any(|work| matches!(work, Work::Change(change) if !change.drift)) {
            Self::Commit
        } else if tried().any(|work| matches!(work, Work::Change(_))) {
            Self::Heal
        } else if tried().next().is_some() {
            Self::Activation
        } else {
            Self::Nothing
        }
    }
}

/// A pass that did or found something.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PassSummary {
    pub triggers: BTreeSet<Trigger>,
    /// What it went by, which is the cause of its writes only with [`Deed::Commit`].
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
    /// Release 0.1.0 stored none, so [`Self::deed`] is the way to read it.
    pub deed: Option<Deed>,
    /// Its only news is a commit that changed nothing.
    #[serde(default)]
    pub quiet: bool,
    /// All that it touched, also through their cron jobs, and also where the lists above are cut short.
    #[serde(default)]
    pub applications: BTreeSet<String>,
}

impl PassSummary {
    pub fn deed(&self) -> Deed {
        self.deed.unwrap_or_else(|| Deed::of(&self.outcomes))
    }
}

/// A change made on the server, from when it was first seen.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Drift {
    pub kind: Kind,
    pub resource: String,
    /// Of the change that undoes it, as it was last seen.
    pub summary: String,
    pub ended_at: Option<DateTime<Utc>>,
    /// Whether it was the agent that ended it.
    pub healed: bool,
    /// Whose calls or commands in the audit log could have caused it, newest first.
    #[serde(default)]
    pub changed_by: Vec<String>,
    /// The application that it is of. A cron job may have none, or one in git and another on the server.
    #[serde(default)]
    pub applications: BTreeSet<String>,
}

impl Drift {
    pub const MOST_ACTORS: usize = 3;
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
