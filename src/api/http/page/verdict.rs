//! Whether a target or a group needs a person, and why. This alone decides its colour and its place in a list.

use super::parts::{Badge, Tone};
use crate::model::names::{ConfigName, ResourceId};
use crate::plan::{ChangeView, Health, Symptom};
use crate::policy::gates::{Approval, Hold, Reason};
use crate::policy::rollout::{GroupStatus, Phase};
use crate::policy::target::{Awaiting, Cause, ProblemKind, Status, SyncState};

/// The worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Condition {
    NotLive,
    Failed,
    Unseen,
    Blocked,
    NeedsApproval,
    Drifted,
    Held,
    Rejected,
    Behind,
    Unverified,
    Starting,
    Applying,
    RollingOut,
    Waiting,
    Live,
}

pub struct Verdict {
    pub condition: Condition,
    pub reason: Option<String>,
}

impl Condition {
    fn words(self) -> (Tone, &'static str, &'static str) {
        match self {
            Self::NotLive => (Tone::Bad, "Not live", "is not live"),
            Self::Failed => (Tone::Bad, "Failed", "has failed"),
            Self::Unseen => (Tone::Bad, "Unknown", "cannot be checked"),
            Self::Blocked => (Tone::Bad, "Blocked", "is blocked"),
            Self::NeedsApproval => (Tone::Caution, "Needs approval", "needs approval"),
            Self::Drifted => (Tone::Caution, "Drifted", "has drifted"),
            Self::Held => (Tone::Caution, "Held", "is held"),
            Self::Rejected => (Tone::Caution, "Rejected", "has a rejected plan"),
            Self::Behind => (Tone::Caution, "Pending", "is behind git"),
            Self::Unverified => (Tone::Caution, "Unverified", "cannot be fully compared"),
            Self::Starting => (Tone::Unknown, "Starting", "is starting"),
            Self::Applying => (Tone::Busy, "Applying", "is applying"),
            Self::RollingOut => (Tone::Busy, "Rolling out", "is rolling out"),
            Self::Waiting => (Tone::Busy, "Waiting", "is waiting"),
            Self::Live => (Tone::Good, "Live", "is in sync and live"),
        }
    }

    pub fn badge(self) -> Badge {
        let (tone, label, _) = self.words();
        tone.badge(label)
    }
}

impl Verdict {
    pub fn of(status: &Status) -> Self {
        let (record, (state, reason), liveness) = (&status.state, status.sync_state(), status.liveness());
        let because = |condition, why: String| Self { condition, reason: Some(why) };
        let cause = liveness.obstacle().map(|obstacle| obstacle.cause);
        let is_drift = record.plan().is_some_and(|plan| only_undoes_drift(&plan.actions));
        let condition = match state {
            SyncState::Unknown if record.has_problem(ProblemKind::Starting) => Condition::Starting,
            SyncState::Unknown => Condition::Unseen,
            SyncState::Failed => Condition::Failed,
            // Nothing that waits or is under way may hide an application that is down.
            _ if let Some((application, symptom)) = unhealthy(status).next() => {
                return because(Condition::NotLive, format!("{application}: {symptom}"));
            }
            SyncState::Applying => Condition::Applying,
            _ if let Some(obstacle) = liveness.obstacle().filter(|obstacle| obstacle.cause == Cause::Unwell) => {
                return because(Condition::NotLive, obstacle.reason.clone());
            }
            SyncState::Blocked => Condition::Blocked,
            SyncState::Waiting if is_drift && record.awaiting.is_some() => Condition::Drifted,
            SyncState::Waiting if is_drift => {
                let why = reason.unwrap_or_default();
                return because(
                    Condition::Drifted,
                    format!("it was changed on the server, and undoing that waits: {why}"),
                );
            }
            SyncState::Waiting if rejection(status).is_some() => Condition::Rejected,
            SyncState::Waiting if awaited(status).is_some() => Condition::NeedsApproval,
            SyncState::Waiting if record.waits().any(lasts_until_a_person_acts) => Condition::Held,
            SyncState::Waiting => Condition::Waiting,
            SyncState::Pending if cause == Some(Cause::UnderWay) => Condition::Waiting,
            SyncState::Pending => Condition::Behind,
            SyncState::Drifted => Condition::Drifted,
            SyncState::Unverified => Condition::Unverified,
            SyncState::InSync => match liveness.obstacle() {
                Some(obstacle) => return because(Condition::Waiting, obstacle.reason.clone()),
                None => Condition::Live,
            },
        };
        Self { condition, reason }
    }

    /// The worse of its rollout's and of its worst member's.
    pub fn of_group(status: &GroupStatus) -> Self {
        let members = status.members.iter().map(|member| (Self::of(member), &member.identity.name));
        let Some((worst, name)) = members.min_by_key(|(verdict, _)| verdict.condition) else {
            return Self { condition: Condition::Starting, reason: None };
        };
        let of_rollout = match status.state.rollout.as_ref().map(|rollout| rollout.phase) {
            Some(Phase::Stopped) => Condition::Failed,
            Some(Phase::Running) if status.digest().is_some() => Condition::NeedsApproval,
            Some(Phase::Running) => Condition::RollingOut,
            _ if status.is_live() => Condition::Live,
            _ => Condition::Waiting,
        };
        if worst.condition < of_rollout && worst.condition != Condition::Applying {
            return Self { reason: worst.reason.map(|reason| format!("{name}: {reason}")), ..worst };
        }
        Self { condition: of_rollout, reason: status.sync_state().1 }
    }

    pub fn badge(&self) -> Badge {
        self.condition.badge()
    }

    pub fn tone(&self) -> Tone {
        self.badge().tone
    }

    /// A sentence, such as "production has drifted".
    pub fn headline(&self, name: &ConfigName) -> String {
        format!("{name} {}", self.condition.words().2)
    }
}

/// Without those that are being verified, which may still be starting.
pub fn unhealthy(status: &Status) -> impl Iterator<Item = (&ResourceId, &Symptom)> {
    let is_on_trial = |application| status.state.trials.get(application).is_some_and(|trial| trial.is_due);
    status.state.standings().filter_map(move |(application, standing)| match &standing.health {
        Health::Unhealthy(symptom) if !is_on_trial(application) => Some((application, symptom)),
        _ => None,
    })
}

pub fn only_undoes_drift(changes: &[ChangeView]) -> bool {
    !changes.is_empty() && changes.iter().all(|change| change.drift)
}

/// Unless another plan has taken the place of the rejected one.
pub fn rejection(status: &Status) -> Option<&Approval> {
    status.controls.rejection.as_ref().filter(|_| awaited(status).is_none())
}

/// The plan that nobody has decided on yet.
pub fn awaited(status: &Status) -> Option<&Awaiting> {
    let Status { state, controls, .. } = status;
    let is_approved = |digest: &str| controls.approval.as_ref().is_some_and(|approval| approval.digest == digest);
    let is_open = |plan: &&Awaiting| !controls.rejects(&plan.digest) && !is_approved(&plan.digest);
    state.awaiting.as_ref().filter(|_| state.problem.is_none() && status.applying.is_none()).filter(is_open)
}

/// The digest and the changes of what an approval would apply: a rejected plan may be approved after all.
pub fn approvable(status: &Status) -> Option<(&str, &[ChangeView])> {
    let plan = status.state.current_plan().map(|plan| &plan.view);
    let rejected = plan.filter(|plan| status.controls.rejects(&plan.digest)).map(|plan| (&plan.digest, &plan.actions));
    let (digest, changes) = awaited(status).map(|plan| (&plan.digest, &plan.actions)).or(rejected)?;
    Some((digest, changes))
}

fn lasts_until_a_person_acts(hold: &Hold) -> bool {
    hold.is_final
        || match hold.reason {
            Reason::Rewritten | Reason::Conflict | Reason::FourEyes | Reason::Quarantined => true,
            Reason::Suspended => hold.until.is_none(),
            _ => false,
        }
}
