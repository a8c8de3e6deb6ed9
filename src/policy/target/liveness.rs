//! Whether a commit is live. The page, `sync --wait`, `run --once`, commit statuses, `after` and the metrics all ask here.

use serde::{Deserialize, Serialize};

use super::{Configured, Status, SyncState, TargetState};
use crate::plan::{Health, NoteKind};

/// Of the commit that a target is at: its pin, or else the newest of its reference that `after` lets through.
#[derive(Debug, Clone, PartialEq)]
pub enum Liveness {
    /// It is applied, and each application runs with it and is healthy.
    Live,
    /// Likewise, but for changes made on the server that `heal: false` leaves.
    LiveWithDrift,
    NotLive(Obstacle),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Obstacle {
    pub cause: Cause,
    /// Fit for the readers of the repository.
    pub reason: String,
    /// Waiting cannot cure it.
    #[serde(rename = "final")]
    pub is_final: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// The agent cannot see.
    Unknown,
    Failed,
    /// The agent is at work on it.
    UnderWay,
    /// Something else has to happen before it is applied.
    Held,
    /// It is applied, and an application is missing, unhealthy or does not run with it.
    Unwell,
    /// Nothing is known to be wrong, and the token may not compare the secrets.
    Unverified,
}

impl Cause {
    fn because(self, reason: impl Into<String>, is_final: bool) -> Liveness {
        Liveness::NotLive(Obstacle { cause: self, reason: reason.into(), is_final })
    }
}

impl Liveness {
    pub fn obstacle(&self) -> Option<&Obstacle> {
        if let Self::NotLive(obstacle) = self { Some(obstacle) } else { None }
    }

    pub fn is_live(&self) -> bool {
        self.obstacle().is_none()
    }

    /// Whether an application may be about to come up, which no feed tells.
    pub fn is_recovering(&self) -> bool {
        self.obstacle().is_some_and(|obstacle| obstacle.cause == Cause::Unwell && !obstacle.is_final)
    }
}

impl Status {
    pub fn liveness(&self) -> Liveness {
        match (self.state.liveness(), &self.applying, self.overtaken()) {
            (_, Some(_), _) => Cause::UnderWay.because("it is being applied", false),
            (_, _, Some((SyncState::Unknown, _))) => {
                Cause::Unknown.because("the agent cannot read all of the server", false)
            }
            (_, _, Some((_, reason))) => Cause::UnderWay.because(reason, false),
            (as_of_the_last_pass, None, None) => as_of_the_last_pass,
        }
    }
}

impl TargetState {
    /// As of the last pass.
    pub fn liveness(&self) -> Liveness {
        let (state, reason) = self.state_of_plan();
        let reason = reason.unwrap_or_default();
        let will_retry = self.failures.values().any(|failure| failure.retry_at.is_some());
        let will_go_back = self.trials.is_going_back() && !self.is_rollback_held();
        if let Some(problem) = &self.problem {
            let cause = if problem.kind.blinds() { Cause::Unknown } else { Cause::Failed };
            return cause.because(problem.in_public(), problem.is_final);
        }
        let Some(plan) = &self.last_plan else { return Cause::Unknown.because(reason, false) };
        let note = |kind| plan.view.notes.iter().find(|note| note.kind == kind);
        let is_unfinished = plan.findings.has_work || self.applied != self.planned || note(NoteKind::Busy).is_some();
        match state {
            SyncState::Applying => Cause::UnderWay.because(reason, false),
            SyncState::Unknown if let Some((application, _)) = self.unverifiable() => {
                Cause::Unknown.because(format!("the agent cannot verify {application}"), false)
            }
            SyncState::Unknown => {
                Cause::Unknown.because("the agent cannot read all that it has to compare", plan.findings.lacks_a_right)
            }
            SyncState::Failed => Cause::Failed.because(reason, !will_retry && !will_go_back),
            SyncState::Waiting if is_unfinished => {
                Cause::Held.because(reason, self.holds.iter().any(|hold| hold.is_final))
            }
            _ if plan.findings.has_work && self.volatile.only_reports => {
                Cause::Held.because(format!("{reason}, and this target only reports"), true)
            }
            _ if plan.findings.has_work => Cause::UnderWay.because(reason, false),
            _ if let Some(blocked) = note(NoteKind::Blocked) => Cause::Held.because(blocked.to_string(), true),
            _ if is_unfinished => Cause::UnderWay.because("it is being applied", false),
            _ if let Some(unwell) = self.worst_application() => unwell,
            _ if let Some(unverified) = note(NoteKind::Unverified) => {
                Cause::Unverified.because(unverified.to_string(), true)
            }
            _ if plan.view.empty => Liveness::Live,
            _ => Liveness::LiveWithDrift,
        }
    }

    fn worst_application(&self) -> Option<Liveness> {
        let unwell = self.standings().filter_map(|(application, standing)| {
            let may_pass = match &standing.health {
                Health::Unhealthy(symptom) => symptom.may_pass(),
                _ if standing.configured == Configured::Missing || standing.live == Some(false) => false,
                _ => return None,
            };
            Some((may_pass, application, standing))
        });
        let (may_pass, application, standing) = unwell.min_by_key(|(may_pass, ..)| *may_pass)?;
        let reason = match &standing.health {
            Health::Unhealthy(symptom) => format!("{application}: {symptom}"),
            _ if standing.configured == Configured::Missing => format!("{application} has been deleted on the server"),
            _ => {
                let mut notes = self.plan().into_iter().flat_map(|plan| &plan.notes);
                let note = notes.find(|note| note.kind == NoteKind::NotLive && note.about.is(application));
                note.map_or_else(|| format!("{application} does not run with it"), ToString::to_string)
            }
        };
        Some(Cause::Unwell.because(reason, !may_pass))
    }
}
