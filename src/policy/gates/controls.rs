//! What people have told a target.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use super::{Hold, Reason};
use crate::model::names::{Commit, CommitId, ResourceId};
use crate::plan::Release;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Controls {
    pub suspension: Option<Suspension>,
    pub suspended_applications: BTreeMap<ResourceId, Suspension>,
    pub pin: Option<Pin>,
    pub approval: Option<Approval>,
    /// The last approval that its group gave it. It is used up unless it is `approval` too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub adopted: Option<Approval>,
    /// Of a plan that waited for approval, until the plan changes or is approved after all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rejection: Option<Approval>,
    /// A head that rewrote history, and was accepted.
    pub accepted: Option<CommitId>,
    /// Until the target has taken its commit, or a later one.
    pub waiver: Option<Waiver>,
    /// Until a pass has stored them with the managed fields.
    #[serde(default)]
    pub releases: BTreeSet<Release>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Attribution {
    pub by: String,
    pub at: DateTime<Utc>,
    pub reason: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Suspension {
    #[serde(flatten)]
    pub attribution: Attribution,
    pub until: Option<DateTime<Utc>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pin {
    #[serde(flatten)]
    pub attribution: Attribution,
    pub commit: Commit,
    /// The target had already been let past this commit.
    pub goes_back: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Approval {
    #[serde(flatten)]
    pub attribution: Attribution,
    pub digest: String,
}

/// Lets one commit past `after`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Waiver {
    #[serde(flatten)]
    pub attribution: Attribution,
    pub commit: CommitId,
}

impl fmt::Display for Attribution {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "by {}", self.by)?;
        self.reason.as_ref().map_or(Ok(()), |reason| write!(f, ": {reason}"))
    }
}

impl Suspension {
    fn is_in_force(&self, now: DateTime<Utc>) -> bool {
        self.until.is_none_or(|until| now < until)
    }
}

impl Controls {
    /// Suspending an application also suspends the cron jobs that belong to it.
    pub fn suspension_of(
        &self,
        resource: &ResourceId,
        applications: &[Option<String>],
        now: DateTime<Utc>,
    ) -> Option<Hold> {
        let owners = applications.iter().flatten().filter_map(|domain| domain.parse().ok());
        let names =
            owners.map(|domain| ResourceId::Application(resource.site().clone(), domain)).chain([resource.clone()]);
        let own =
            names.filter_map(|name| Some((format!("{name} is suspended"), self.suspended_applications.get(&name)?)));
        let mut candidates = self.suspension.iter().map(|suspension| ("suspended".to_owned(), suspension)).chain(own);
        let (what, suspension) = candidates.find(|(_, suspension)| suspension.is_in_force(now))?;
        Some(Hold::new(Reason::Suspended, format!("{what} {}", suspension.attribution)).until(suspension.until))
    }

    /// Takes the approval that the group has for this member, once, and drops one that the group has withdrawn.
    pub fn adopt(&mut self, given: Option<&Approval>) {
        if self.adopted.as_ref() != given {
            let own = self.approval.take().filter(|approval| self.adopted.as_ref() != Some(approval));
            (self.approval, self.adopted) = (given.cloned().or(own), given.cloned());
        }
    }

    /// `given` is what its group has for it at this moment.
    pub fn approves(&self, digest: &str, given: Option<&Approval>) -> bool {
        let is_withdrawn = |approval| self.adopted.as_ref() == Some(approval) && given != Some(approval);
        self.approval.as_ref().is_some_and(|approval| approval.digest == digest && !is_withdrawn(approval))
    }

    pub fn rejects(&self, digest: &str) -> bool {
        self.rejection.as_ref().is_some_and(|rejection| rejection.digest == digest)
    }

    pub fn drop_expired(&mut self, now: DateTime<Utc>) {
        self.suspension.take_if(|suspension| !suspension.is_in_force(now));
        self.suspended_applications.retain(|_, suspension| suspension.is_in_force(now));
    }

    /// A suspension is for a length of time, whatever the clock does meanwhile.
    pub fn shift(&mut self, step: TimeDelta) {
        let suspensions = self.suspension.iter_mut().chain(self.suspended_applications.values_mut());
        suspensions.filter_map(|suspension| suspension.until.as_mut()).for_each(|until| *until += step);
    }

    pub fn suspensions(&self) -> impl Iterator<Item = &Suspension> {
        self.suspension.iter().chain(self.suspended_applications.values())
    }
}
