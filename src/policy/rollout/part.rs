//! What a member has found out for its group. It is in the member's own state, where the group reads it.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::model::names::{Commit, CommitId, ResourceId};
use crate::plan::ChangeView;

/// As of the member's last pass.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Part {
    /// The commit of the rollout that the pass knew of. All the rest is about that rollout, and about no other.
    pub seen: Option<CommitId>,
    /// What the next rollout may be of: the newest commit that is trusted, and that `after` lets through.
    pub offer: Option<Commit>,
    /// The rollout was in progress, and had reached the member.
    pub has_turn: bool,
    /// The pass was work on a rollout that had not finished, so its news is the group's to tell.
    pub is_covered: bool,
    /// The member has a later commit already.
    pub is_ahead: bool,
    /// The newest commit undoes that of the rollout, or its history no longer has it.
    pub is_taken_back: bool,
    /// The commit says the same to this member as that of the last rollout that finished.
    pub changes_nothing: bool,
    /// The last commit of which it has written anything.
    pub written: Option<CommitId>,
    /// The last `sync --retry` of the group that it has heeded.
    pub retried_at: Option<DateTime<Utc>>,
    pub forecast: Option<Arc<Forecast>>,
}

/// The plan of the rollout's commit, made by a member that still waits for its turn.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Forecast {
    pub actions: Vec<ChangeView>,
    /// Its digest, if it takes an approval.
    pub awaiting: Option<String>,
    /// Where it overwrites a value that the server does not tell.
    pub unseen: Vec<ResourceId>,
    /// Why there is no plan.
    pub fault: Option<String>,
}
