use serde::{Deserialize, Serialize};

use super::RunningJob;
use crate::documents::yaml::keywords;
use crate::model::names::{NodeName, Site};
use crate::plan::{ChangeView, StepId};
use crate::policy::gates::Step;

keywords! {
    pub enum OutcomeStatus {
        Applied = "applied",
        /// The server had it so already.
        Unchanged = "unchanged",
        /// Its job was started and not waited for.
        Queued = "queued",
        /// Held for a second person, a freeze or a job.
        Waiting = "waiting",
        /// A second person turned it down.
        Blocked = "blocked",
        Failed = "failed",
        Skipped = "skipped",
    }
}

impl OutcomeStatus {
    /// Whether the server is certainly as it was.
    pub fn left_untouched(self) -> bool {
        matches!(self, Self::Waiting | Self::Blocked | Self::Skipped)
    }

    pub fn is_done(self) -> bool {
        matches!(self, Self::Applied | Self::Unchanged)
    }
}

/// A change, or the restart or deployment that makes one live.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Work {
    Change(ChangeView),
    Named {
        kind: String,
        target: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        server: Option<NodeName>,
    },
}

impl From<&StepId> for Work {
    fn from(StepId { operation, resource, .. }: &StepId) -> Self {
        Self::Named { kind: operation.to_string(), target: resource.name(), server: resource.site().node().cloned() }
    }
}

impl From<Step<'_>> for Work {
    fn from(step: Step) -> Self {
        match step {
            Step::Change(change) => Self::Change(change.view()),
            Step::Activation(activation) => (&activation.step()).into(),
        }
    }
}

/// The same text as the step or the activation has.
impl std::fmt::Display for Work {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Change(change) => write!(f, "{} {}", change.kind, change.qualified_target()),
            Self::Named { kind, target, server } => write!(f, "{kind} {}", Site(server.clone()).qualify(target)),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    #[serde(flatten)]
    pub work: Work,
    pub status: OutcomeStatus,
    pub message: String,
    pub restart_required: bool,
    pub job: Option<String>,
    /// The request that a second person has to decide, or has rejected.
    pub approval: Option<u64>,
    /// A failure that may pass by itself.
    pub transient: bool,
}

impl Outcome {
    pub fn new(work: Work, status: OutcomeStatus, message: impl Into<String>) -> Self {
        Self {
            work,
            status,
            message: message.into(),
            restart_required: false,
            job: None,
            approval: None,
            transient: false,
        }
    }

    pub fn any_may_have_written(outcomes: &[Self]) -> bool {
        outcomes.iter().any(|outcome| !outcome.status.left_untouched())
    }

    /// Of a job whose end was learnt in a later pass, when only the name of its step is left.
    pub fn of_job(job: &RunningJob, failure: Option<String>) -> Self {
        let status = if failure.is_some() { OutcomeStatus::Failed } else { OutcomeStatus::Applied };
        Self { job: Some(job.id.clone()), ..Self::new((&job.step).into(), status, failure.unwrap_or_default()) }
    }
}
