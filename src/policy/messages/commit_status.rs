//! What a commit's status says.

use serde::{Deserialize, Serialize};

use crate::model::names::{Commit, CommitId};
use crate::policy::gates::Reason;
use crate::policy::target::{Cause, Liveness, Status};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// The agent is at work on it.
    Pending,
    /// Something else has to happen first.
    Waiting,
    Success,
    /// A later commit went live before it did. A forge shows it as a success.
    Superseded,
    Failure,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CommitStatus {
    pub phase: Phase,
    pub description: String,
}

impl Phase {
    pub fn because(self, description: impl Into<String>) -> CommitStatus {
        CommitStatus { phase: self, description: description.into() }
    }
}

impl CommitStatus {
    /// Of the commit that the target is at, and then of the newest of its reference if that waits for `after`.
    pub fn of_target(status: &Status) -> Vec<(CommitId, Self)> {
        let state = &*status.state;
        let Some(newest) = state.fetched.as_ref().filter(|_| !state.awaits_first_pass()) else {
            return Vec::new();
        };
        let own = state.deferral.as_ref().map_or(newest, |deferral| &deferral.meanwhile);
        let deferred = state.deferral.iter().map(|deferral| (newest.id.clone(), waiting(&deferral.hold.message)));
        [(own.id.clone(), Self::of(own, status))].into_iter().chain(deferred).collect()
    }

    fn of(commit: &Commit, status: &Status) -> Self {
        let state = &*status.state;
        // The last pass's word stands for its own commit, so that the retries of a failure do not make it flicker.
        let liveness = match state.liveness() {
            Liveness::NotLive(obstacle) if matches!(obstacle.cause, Cause::Failed | Cause::Unknown) => {
                Liveness::NotLive(obstacle)
            }
            _ if status.applying.is_some() => status.liveness(),
            as_of_the_last_pass => as_of_the_last_pass,
        };
        match (liveness.obstacle().map(|obstacle| (obstacle.cause, &obstacle.reason)), state.hold(Reason::Pinned)) {
            (Some((Cause::Unknown, reason)), _) => waiting(reason),
            (_, Some(pin)) => waiting(&pin.message),
            // It was unpinned during the pass.
            (None, None) if state.planned.as_ref() != Some(commit) => Phase::Pending.because("Being applied"),
            (None, None) => Phase::Success.because("Live"),
            (Some((Cause::Failed, reason)), None) => Phase::Failure.because(format!("Failed: {reason}")),
            // Going back is work on another version.
            (Some((Cause::UnderWay, _)), None)
                if let Some(own) = state.trials.breakages().find(|breakage| breakage.commit == commit.id) =>
            {
                Phase::Failure.because(format!("Failed: {own}"))
            }
            (Some((Cause::UnderWay, _)), None) if status.applying.is_none() && state.watched().next().is_some() => {
                Phase::Pending.because("Being verified")
            }
            (Some((Cause::UnderWay, _)), None) => Phase::Pending.because("Being applied"),
            (Some((Cause::Held, reason)), None) => waiting(reason),
            (Some((Cause::Unwell, reason)), None) => waiting(&format!("applied, but {reason}")),
            (Some((Cause::Unverified, reason)), None) => waiting(&format!("it may not be live: {reason}")),
        }
    }
}

pub(super) fn waiting(reason: &str) -> CommitStatus {
    Phase::Waiting.because(format!("Waiting: {reason}"))
}
