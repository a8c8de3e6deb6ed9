//! How a target stands, for metrics, `/api/status` and the command line.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{Applying, Awaiting, ProblemKind, State, TargetState};
use crate::model::names::{Commit, ConfigName};
use crate::plan::PlanView;
use crate::policy::gates::{ApplyMode, Controls, Hold, Pin, Suspension};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    pub name: ConfigName,
    pub repository: ConfigName,
    pub reference: String,
    pub server: ConfigName,
    pub apply: ApplyMode,
    pub heal: bool,
}

#[derive(Debug, Clone)]
pub struct Status {
    pub identity: Identity,
    pub record: Arc<TargetState>,
    pub controls: Controls,
    pub controls_are_saved: bool,
    pub applying: Option<Applying>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TargetView {
    #[serde(flatten)]
    pub identity: Identity,
    pub state: State,
    pub reason: Option<String>,
    pub problem: Option<ProblemKind>,
    pub fetched: Option<Commit>,
    pub planned: Option<Commit>,
    pub applied: Option<Commit>,
    pub checked_at: Option<DateTime<Utc>>,
    pub out_of_sync_since: Option<DateTime<Utc>>,
    pub token_expires_at: Option<DateTime<Utc>>,
    pub waiting: Vec<Hold>,
    pub failures: Vec<FailureView>,
    pub approval: Option<Awaiting>,
    pub suspensions: Vec<SuspensionView>,
    pub pin: Option<Pin>,
    pub plan: Option<PlanView>,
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
    pub fn state(&self) -> (State, Option<String>) {
        self.applying.as_ref().map_or_else(|| self.record.state(), |run| (State::Applying, Some(run.to_string())))
    }

    pub fn view(&self) -> TargetView {
        let (record, controls) = (&*self.record, &self.controls);
        let (state, reason) = self.state();
        let whole = controls.suspension.iter().map(|suspension| (None, suspension));
        let parts = controls.suspended_applications.iter().map(|(name, suspension)| (Some(name.clone()), suspension));
        TargetView {
            identity: self.identity.clone(),
            state,
            reason,
            problem: record.problem.as_ref().map(|problem| problem.kind),
            fetched: record.fetched.clone(),
            planned: record.planned.clone(),
            applied: record.applied.clone(),
            checked_at: record.checked_at,
            out_of_sync_since: record.out_of_sync_since,
            token_expires_at: record.token_expires_at,
            waiting: record.holds.iter().cloned().collect(),
            failures: record
                .failures
                .iter()
                .map(|(step, failure)| FailureView { step: step.clone(), failure: failure.clone() })
                .collect(),
            approval: record.awaiting.clone(),
            suspensions: whole
                .chain(parts)
                .map(|(application, suspension)| SuspensionView { application, suspension: suspension.clone() })
                .collect(),
            pin: controls.pin.clone(),
            // The last plan is kept while the agent is blind or the commit is bad, and must not vouch for now.
            plan: record
                .plan
                .clone()
                .map(|plan| PlanView { in_sync: plan.in_sync && record.problem.is_none(), ..plan }),
        }
    }
}
