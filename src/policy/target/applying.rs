//! How far an apply has come. It is never stored: after a restart, a new plan tells what is left.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::OutcomeStatus;
use crate::plan::StepId;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Applying {
    /// How many are known of. It grows once the changes have shown which restarts and deployments they need.
    pub steps: usize,
    pub finished: BTreeMap<StepId, OutcomeStatus>,
    /// The one under way.
    pub step: Option<StepId>,
    pub job: Option<JobProgress>,
}

/// As the server tells it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct JobProgress {
    pub percent: u8,
    pub activity: String,
}

impl Applying {
    pub fn new(steps: usize) -> Self {
        Self { steps, finished: BTreeMap::new(), step: None, job: None }
    }

    /// Of the whole apply, counting all steps as equally long.
    pub fn percent(&self) -> usize {
        let of_this_step = self.job.as_ref().map_or(0, |job| job.percent.min(100));
        (self.finished.len() * 100 + usize::from(of_this_step)) / self.steps.max(1)
    }
}

impl fmt::Display for Applying {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.step.iter().try_for_each(|step| step.fmt(f))?;
        self.job.as_ref().map_or(Ok(()), |job| write!(f, ": {}% {}", job.percent, job.activity))
    }
}
