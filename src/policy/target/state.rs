//! What is remembered of a target. Only [`TargetState::apply`] changes it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{Claim, Description, LastPlan, Problem, ProblemKind, Revisions};
use crate::model::names::{Commit, CommitId, ResourceId, ServerId};
use crate::plan::{ChangeView, PendingActivations, PlanView, Provenance, Schedules, StepId};
use crate::policy::gates::{Content, Deferral, FlapTracker, Hold, Reason, Soaks};
use crate::policy::rollout::Part;
use crate::policy::verification::Trials;

/// Stored as it is serialised, so a field may be added, and renamed only by a migration.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TargetState {
    /// The server that all of this is about.
    pub server: Option<ServerId>,
    pub source: Source,

    /// The newest commit of the reference.
    pub fetched: Option<Commit>,
    /// The commit of the last plan: the fetched one, the pinned one, or the newest that `after` lets through.
    pub planned: Option<Commit>,
    /// The last commit that left nothing to do.
    pub applied: Option<Commit>,
    /// For each reference that has been followed, the commit that later ones must descend from.
    pub anchors: BTreeMap<String, CommitId>,
    /// The commit that `after` or a rollout has let through and that has begun to be written, until one is applied.
    pub promoted: Option<CommitId>,
    pub deferral: Option<Deferral>,
    pub revisions: Revisions,
    pub soaks: Soaks,
    /// Only of a member of a group that applies.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollout: Option<Part>,

    pub inputs: Inputs,
    /// What its manifest describes, in order.
    #[serde(deserialize_with = "in_order")]
    pub described: Arc<[ResourceId]>,
    pub claim: Claim,
    /// How many fields it owns, by how it came by them.
    pub owns: BTreeMap<Provenance, usize>,
    /// How often the agent has started from a state that was more than a day old.
    pub absences: u32,
    /// It is large and changes seldom, so it is shared, and stored apart.
    #[serde(skip)]
    pub last_plan: Option<Arc<LastPlan>>,
    pub holds: BTreeSet<Hold>,
    pub awaiting: Option<Awaiting>,

    /// Why the last pass did not get through.
    pub problem: Option<Problem>,
    pub failures: BTreeMap<StepId, Failure>,
    /// Steps that a second person turned down, with the explanation.
    pub rejections: BTreeMap<StepId, String>,
    pub jobs: Vec<RunningJob>,
    pub pending: PendingActivations,
    pub trials: Trials,
    pub schedules: Schedules,
    pub flaps: FlapTracker,

    /// When all of the server was last read.
    pub checked_at: Option<DateTime<Utc>>,
    pub out_of_sync_since: Option<DateTime<Utc>>,

    #[serde(skip)]
    pub volatile: Volatile,
}

/// What holds only for this run of the agent.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Volatile {
    /// Of the configuration that the last pass went by.
    pub generation: u64,
    /// Of the host's files, as many as the last pass knew of.
    pub edits: u64,
    pub only_reports: bool,
    /// Passes in a row that ended with something that may pass by itself.
    pub troubled: u32,
    /// The last pass left something that it may do.
    pub has_more: bool,
    /// The repair of some drift waits for a person or a time.
    pub holds_drift: bool,
}

/// Where the manifest comes from.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Source {
    /// The repository and the reference, as one text.
    pub origin: String,
    pub path: String,
    pub environment: Option<String>,
}

/// Fingerprints of what a manifest was made from. When they change, everything may be tried again.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Inputs {
    /// `None` while a secret store is unavailable.
    pub with_secrets: Option<String>,
    pub without_secrets: Option<String>,
    /// Only of a target that others come after.
    #[serde(skip)]
    pub content: Content,
}

/// Exactly what approving `digest` would apply.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Awaiting {
    pub digest: String,
    pub actions: Vec<ChangeView>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub message: String,
    pub at: DateTime<Utc>,
    pub tries: u32,
    /// `None` when it needs a person.
    pub retry_at: Option<DateTime<Utc>>,
}

/// A job that we started and have not seen end.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RunningJob {
    pub step: StepId,
    pub id: String,
}

impl TargetState {
    /// The last plan that could be made, which may say nothing of now.
    pub fn plan(&self) -> Option<&PlanView> {
        self.last_plan.as_ref().map(|plan| &plan.view)
    }

    /// The last plan, if the last pass made it.
    pub fn current_plan(&self) -> Option<&LastPlan> {
        let has_compared = self.problem.as_ref().is_none_or(|problem| problem.kind == ProblemKind::TokenLacks);
        self.last_plan.as_deref().filter(|_| has_compared)
    }

    /// The restarts and deployments that are due.
    pub fn due(&self) -> &[StepId] {
        self.last_plan.as_ref().map_or(&[], |plan| &plan.due)
    }

    pub fn token_expires_at(&self) -> Option<DateTime<Utc>> {
        self.last_plan.as_ref()?.token_expires_at
    }

    pub fn describes(&self, resource: &ResourceId) -> bool {
        self.described.binary_search(resource).is_ok()
    }

    /// The commit that the last pass was about: one that could not be used was never planned.
    pub fn attempted(&self) -> Option<&Commit> {
        let chosen = self.deferral.as_ref().map(|deferral| &deferral.meanwhile).or(self.fetched.as_ref());
        if self.problem.is_some() { chosen } else { self.planned.as_ref() }
    }

    pub fn description(&self) -> Description {
        Description { resources: self.described.clone(), claim: self.claim.clone() }
    }

    /// Whether the last plan found the application on the server, and no longer in git.
    pub fn has_dropped(&self, application: &ResourceId) -> bool {
        self.last_plan.as_ref().is_some_and(|plan| plan.findings.unnamed.contains(application))
    }

    pub fn has_problem(&self, kind: ProblemKind) -> bool {
        self.problem.as_ref().is_some_and(|problem| problem.kind == kind)
    }

    /// No agent has looked at it since one started, or none holds it.
    pub fn awaits_first_pass(&self) -> bool {
        self.has_problem(ProblemKind::Starting) || self.has_problem(ProblemKind::Unheld)
    }

    pub fn hold(&self, reason: Reason) -> Option<&Hold> {
        self.holds.iter().find(|hold| hold.reason == reason)
    }

    /// The failed steps that are not to be tried now.
    pub fn parked(&self, now: DateTime<Utc>) -> Vec<StepId> {
        let waiting = self.failures.iter().filter(|(_, failure)| failure.retry_at.is_none_or(|at| now < at));
        waiting.map(|(step, _)| step.clone()).collect()
    }
}

fn in_order<'de, D: serde::Deserializer<'de>>(stored: D) -> Result<Arc<[ResourceId]>, D::Error> {
    Ok(BTreeSet::deserialize(stored)?.into_iter().collect())
}
