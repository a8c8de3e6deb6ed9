//! How a target stands, for metrics, `/api/status` and the command line.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{Awaiting, Identity, Obstacle, ProblemKind, Revisions, Status, SyncState};
use crate::model::names::Commit;
use crate::plan::{PlanView, Provenance};
use crate::policy::gates::{Approval, Hold, Pin, Suspension, Waiver};
use crate::policy::verification::Breakage;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TargetView {
    #[serde(flatten)]
    pub identity: Identity,
    /// The one that holds it, where several share a store.
    pub agent: Option<String>,
    pub state: SyncState,
    pub reason: Option<String>,
    /// Whether the commit that the target is at is applied, and its applications run with it and are healthy.
    #[serde(default)]
    pub live: bool,
    /// Why it is not.
    pub not_live: Option<Obstacle>,
    pub silent_since: Option<DateTime<Utc>>,
    pub problem: Option<ProblemKind>,
    pub fetched: Option<Commit>,
    pub planned: Option<Commit>,
    pub applied: Option<Commit>,
    /// The fetched commit, while it waits for `after` and the target is at the planned one.
    pub soaking: Option<Commit>,
    pub checked_at: Option<DateTime<Utc>>,
    pub out_of_sync_since: Option<DateTime<Utc>>,
    pub token_expires_at: Option<DateTime<Utc>>,
    pub waiting: Vec<Hold>,
    pub failures: Vec<FailureView>,
    /// The applications that are being verified.
    #[serde(default)]
    pub verifying: Vec<String>,
    /// Those that have failed their verification.
    #[serde(default)]
    pub broken: Vec<Breakage>,
    pub approval: Option<Awaiting>,
    /// An approval that has been given and not yet used.
    pub approved: Option<Approval>,
    /// The plan that a person has turned down.
    pub rejected: Option<Approval>,
    pub suspensions: Vec<SuspensionView>,
    pub pin: Option<Pin>,
    /// A `--skip-soak` whose commit has not been written yet.
    pub soak_skipped: Option<Waiver>,
    pub plan: Option<PlanView>,
    #[serde(default)]
    pub revisions: Revisions,
    /// How many fields it owns, by how it came by them.
    #[serde(default)]
    pub owns: BTreeMap<Provenance, usize>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FailureView {
    pub step: String,
    #[serde(flatten)]
    pub failure: super::Failure,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SuspensionView {
    /// `None` for the whole target.
    pub application: Option<String>,
    #[serde(flatten)]
    pub suspension: Suspension,
}

impl Status {
    pub fn view(&self) -> TargetView {
        let (state, controls, liveness) = (&*self.state, &self.controls, self.liveness());
        let (sync_state, reason) = self.sync_state();
        let whole = controls.suspension.iter().map(|suspension| (None, suspension));
        let parts =
            controls.suspended_applications.iter().map(|(name, suspension)| (Some(name.to_string()), suspension));
        let failures = state.failures.iter();
        // The last plan is kept while the agent is blind or the commit is bad, and must not vouch for now.
        let is_current = state.problem.is_none() && self.overtaken().is_none();
        TargetView {
            identity: self.identity.clone(),
            agent: self.agent.clone(),
            state: sync_state,
            reason,
            live: liveness.is_live(),
            not_live: liveness.obstacle().cloned(),
            silent_since: self.silent_since,
            problem: state.problem.as_ref().map(|problem| problem.kind),
            fetched: state.fetched.clone(),
            planned: state.planned.clone(),
            applied: state.applied.clone(),
            soaking: state.deferral.as_ref().and(state.fetched.clone()),
            checked_at: state.checked_at,
            out_of_sync_since: state.out_of_sync_since,
            token_expires_at: state.token_expires_at(),
            waiting: state.waits().cloned().collect(),
            failures: failures
                .map(|(step, failure)| FailureView { step: step.to_string(), failure: failure.clone() })
                .collect(),
            verifying: state.watched().map(|(application, _)| application.to_string()).collect(),
            broken: state.trials.breakages().cloned().collect(),
            approval: state.awaiting.clone().filter(|awaiting| !controls.rejects(&awaiting.digest)),
            approved: controls.approval.clone(),
            rejected: controls.rejection.clone(),
            suspensions: whole
                .chain(parts)
                .map(|(application, suspension)| SuspensionView { application, suspension: suspension.clone() })
                .collect(),
            pin: controls.pin.clone(),
            soak_skipped: controls.waiver.clone().filter(|waiver| !state.has_taken(&waiver.commit)),
            plan: state.plan().cloned().map(|plan| PlanView { in_sync: plan.in_sync && is_current, ..plan }),
            revisions: state.revisions.clone(),
            owns: state.owns.clone(),
        }
    }
}
