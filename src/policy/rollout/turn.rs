//! All that a member learns from its group. It is woken when that changes.

use chrono::{DateTime, Utc};

use super::{Phase, RolloutState};
use crate::model::names::{Commit, CommitId, ConfigName};
use crate::policy::gates::Approval;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Turn<'a> {
    pub commit: &'a Commit,
    pub access: Access<'a>,
    /// The commit of the last rollout that finished.
    pub settled: Option<&'a CommitId>,
    pub approval: Option<&'a Approval>,
    pub retry: Option<DateTime<Utc>>,
}

/// Whether the member may begin to write the commit.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Access<'a> {
    NotYet,
    Open,
    /// Also for those that it passed over.
    Finished,
    /// With the reason.
    Stopped(&'a str),
    Withdrawn,
}

impl RolloutState {
    /// `None` before the first rollout.
    pub fn turn_of(&self, member: &ConfigName) -> Option<Turn<'_>> {
        let rollout = self.rollout.as_ref()?;
        let place = rollout.reached.get(member);
        let access = match rollout.phase {
            Phase::Running if place.is_some() => Access::Open,
            Phase::Running => Access::NotYet,
            Phase::Finished => Access::Finished,
            Phase::Stopped => Access::Stopped(rollout.reason.as_deref().unwrap_or_default()),
            Phase::Withdrawn => Access::Withdrawn,
        };
        Some(Turn {
            commit: &rollout.commit,
            access,
            settled: self.finished.first(),
            approval: self.approvals.get(member),
            retry: place.and_then(|place| place.retry),
        })
    }
}

impl Turn<'_> {
    pub fn lets_begin(&self, commit: &CommitId) -> bool {
        self.commit.id == *commit && matches!(self.access, Access::Open | Access::Finished)
    }
}
