//! What is remembered of a group, and what people can tell it.

use std::collections::BTreeMap;
use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::documents::yaml::keywords;
use crate::model::names::{Commit, CommitId, ConfigName};
use crate::policy::gates::{Approval, Attribution};

/// Stored as it is serialised, so a field may be added but never renamed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RolloutState {
    /// The rollout in progress, or else the last.
    pub rollout: Option<Rollout>,
    /// The last before it that came to a verdict. The next may follow too soon for anyone to have seen that.
    pub earlier: Option<Verdict>,
    /// The commits of the last rollouts that finished, newest first.
    pub finished: Vec<CommitId>,
    /// Each is of the one plan that its member had shown, and goes when the member has used or dropped it.
    pub approvals: BTreeMap<ConfigName, Approval>,
    /// For each time that a later target asks for, those of `finished` that have been live for so long.
    pub proved: Vec<(Duration, Vec<CommitId>)>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Rollout {
    pub commit: Commit,
    pub started_at: DateTime<Utc>,
    pub phase: Phase,
    /// Why it was stopped or withdrawn.
    pub reason: Option<String>,
    /// Counted from 0.
    pub wave: usize,
    /// The members that have been given their turn.
    pub reached: BTreeMap<ConfigName, Place>,
    /// Its wave is through, but for members that are down or held by a person.
    pub is_short: bool,
    /// A member has had something to write.
    pub has_written: bool,
    /// The digest of each member's plan, if it was stopped by rejecting those.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub rejected: BTreeMap<ConfigName, String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub commit: CommitId,
    /// Why it stopped. `None` if it was verified on every member.
    pub failure: Option<String>,
}

keywords! {
    pub enum Phase {
        Running = "running",
        Finished = "finished",
        /// By failures, or by a person.
        Stopped = "stopped",
        /// Git has taken the commit back.
        Withdrawn = "withdrawn",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub wave: usize,
    pub progress: Progress,
    /// Fit for the readers of the repository.
    pub reason: Option<String>,
    /// The server has been given the commit, or a part of it.
    pub has_begun: bool,
    pub troubled_since: Option<DateTime<Utc>>,
    /// When a person asked for its failure to be tried again.
    pub retry: Option<DateTime<Utc>>,
}

keywords! {
    /// How far a member is with the rollout's commit.
    pub enum Progress {
        NotReached = "not_reached",
        UnderWay = "under_way",
        /// By an approval, a window or another gate.
        Held = "held",
        /// It is unwell or out of sight, which may pass.
        Troubled = "troubled",
        Failed = "failed",
        /// It is live, and has not been for long enough.
        Soaking = "soaking",
        Verified = "verified",
    }
}

impl Rollout {
    pub fn with(&self, progress: Progress) -> impl Iterator<Item = (&ConfigName, &Place)> {
        self.reached.iter().filter(move |(_, place)| place.progress == progress)
    }

    pub(super) fn end(&mut self, phase: Phase, reason: Option<String>) {
        (self.phase, self.reason, self.is_short) = (phase, reason, false);
    }
}

impl RolloutState {
    pub fn running(&self) -> Option<&Rollout> {
        self.rollout.as_ref().filter(|rollout| rollout.phase == Phase::Running)
    }

    pub fn progress_of(&self, member: &ConfigName) -> Progress {
        let place = self.rollout.as_ref().and_then(|rollout| rollout.reached.get(member));
        place.map_or(Progress::NotReached, |place| place.progress)
    }

    /// Withdraws the approvals, and stops a rollout in progress. Says whether there was either.
    pub fn reject(&mut self, attribution: &Attribution) -> bool {
        let had_effect = !std::mem::take(&mut self.approvals).is_empty() || self.running().is_some();
        if let Some(rollout) = self.rollout.as_mut().filter(|rollout| rollout.phase == Phase::Running) {
            rollout.end(Phase::Stopped, Some(format!("it was rejected {attribution}")));
        }
        had_effect
    }

    /// Lets a stopped rollout go on, once its members that failed have tried again. Says whether there was one.
    pub fn retry(&mut self, asked_at: DateTime<Utc>) -> bool {
        let Some(rollout) = self.rollout.as_mut().filter(|rollout| rollout.phase == Phase::Stopped) else {
            return false;
        };
        (rollout.phase, rollout.reason, rollout.rejected) = (Phase::Running, None, BTreeMap::new());
        for place in rollout.reached.values_mut() {
            place.retry = (place.progress == Progress::Failed).then_some(asked_at).or(place.retry);
            (place.progress, place.reason, place.troubled_since) = (Progress::UnderWay, None, None);
        }
        true
    }
}
