//! How far an apply has come. It is never stored: after a restart, a new plan tells what is left.

use std::collections::BTreeMap;
use std::fmt;

use super::OutcomeStatus;

#[derive(Debug, Clone)]
pub struct Applying {
    /// How many are known of. It grows once the changes have shown which restarts and deployments they need.
    pub steps: usize,
    /// By step.
    pub finished: BTreeMap<String, OutcomeStatus>,
    /// The one under way.
    pub step: String,
    pub job: Option<JobProgress>,
}

/// As the server tells it.
#[derive(Debug, Clone)]
pub struct JobProgress {
    pub percent: u8,
    pub activity: String,
}

impl Applying {
    pub fn new(steps: usize) -> Self {
        Self { steps, finished: BTreeMap::new(), step: String::new(), job: None }
    }

    /// Of the whole apply, counting all steps as equally long.
    pub fn percent(&self) -> usize {
        let of_this_step = self.job.as_ref().map_or(0, |job| job.percent.min(100));
        (self.finished.len() * 100 + usize::from(of_this_step)) / self.steps.max(1)
    }
}

impl fmt::Display for Applying {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.step)?;
        self.job.as_ref().map_or(Ok(()), |job| write!(f, ": {}% {}", job.percent, job.activity))
    }
}
