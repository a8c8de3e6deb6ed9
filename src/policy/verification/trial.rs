//! One application, from the first write of a change until it is verified or its quarantine ends.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{Breakage, Recovery};
use crate::model::names::{FieldPath, ResourceId, Revision};
use crate::plan::{Change, Difference, ManagedFields, REVISION, Value, Version};

/// Stored as it is serialised.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    /// As of the last write.
    pub version: Version,
    /// `None` unless it could be rolled back.
    pub before: Option<Before>,
    /// Since its last verified version, of itself and of its cron jobs. Each with whether something was there
    /// that removing it would not bring back.
    pub written: BTreeMap<ResourceId, BTreeMap<FieldPath, bool>>,
    /// Nothing of its version is left to be written.
    #[serde(default)]
    pub is_whole: bool,
    /// Its verified version has been written back.
    #[serde(default)]
    pub has_gone_back: bool,
    /// It has been started anew, and has no verdict since.
    pub is_due: bool,
    /// Counts its starts and verdicts, so that nothing that was seen before the last of them counts.
    pub round: u32,
    pub breakage: Option<Breakage>,
    /// Why it cannot be verified just now.
    pub blindness: Option<String>,
}

/// What was seen just before the first write.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Before {
    pub at: DateTime<Utc>,
    pub was_well: bool,
    pub last_deployment: u64,
    /// What ran before its branch or revision was changed.
    pub commit: Option<String>,
    pub branch: Option<String>,
}

/// Of a failure.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Evidence {
    /// Goes on from "it".
    pub seen: String,
    pub log: Vec<String>,
    pub is_stopped: bool,
    /// The query that failed did so before the change too.
    pub is_old: bool,
    /// One that someone else began while it was watched.
    pub other_deployment: Option<u64>,
    /// A deployment since the change that the server has recorded a migration for.
    pub migration: Option<u64>,
}

impl Trial {
    pub(super) fn new(version: Version) -> Self {
        Self {
            version,
            before: None,
            written: BTreeMap::new(),
            is_whole: false,
            has_gone_back: false,
            is_due: false,
            round: 0,
            breakage: None,
            blindness: None,
        }
    }

    pub fn recovery(&self) -> Option<Recovery> {
        self.breakage.as_ref().map(|breakage| breakage.recovery)
    }

    pub fn is_quarantined(&self) -> bool {
        self.breakage.as_ref().is_some_and(Breakage::is_quarantined)
    }

    /// It has failed, nothing more is done about that, and it may yet be mended on the server.
    pub fn is_left_failing(&self) -> bool {
        self.recovery() == Some(Recovery::NotTried) || (self.recovery() == Some(Recovery::Failed) && self.has_gone_back)
    }

    pub fn has_changed_branch(&self, application: &ResourceId) -> bool {
        self.has_written(application, "branch")
    }

    /// What it ran before a `revision` was deployed, if one was.
    pub fn replaced_revision(&self, application: &ResourceId) -> Option<Revision> {
        self.before.as_ref().filter(|_| self.has_written(application, REVISION))?.commit.as_ref()?.parse().ok()
    }

    fn has_written(&self, application: &ResourceId, field: &str) -> bool {
        self.written.get(application).is_some_and(|fields| fields.contains_key(&FieldPath::from(field)))
    }

    /// `managed` is as it was before the change.
    pub(super) fn record(&mut self, change: &Change, managed: &ManagedFields) {
        self.is_whole = false;
        for Difference { field, old, .. } in change.differences.iter().filter(|difference| !difference.drifted) {
            let was_ours = *old != Value::Unset && managed.get(&change.resource, field).is_some();
            let fields = self.written.entry(change.resource.clone()).or_default();
            fields.entry(field.clone()).or_insert(change.removes() || was_ours);
        }
    }

    pub(super) fn make_due(&mut self, is_due: bool) {
        (self.is_due, self.round, self.blindness) = (is_due, self.round.wrapping_add(1), None);
    }

    pub(super) fn recover(&mut self, recovery: Recovery, why: Option<String>) {
        if let Some(breakage) = &mut self.breakage {
            (breakage.recovery, breakage.why) = (recovery, why);
        }
        self.make_due(recovery == Recovery::Verifying);
    }

    /// Why going back would be a guess, or could not work. `lost` is as [`crate::plan::Earlier`] has it.
    pub(super) fn obstacle(
        &self,
        application: &ResourceId,
        evidence: &Evidence,
        lost: Option<&BTreeSet<FieldPath>>,
    ) -> Option<String> {
        let is_lost = |(resource, field)| resource == application && lost.is_some_and(|lost| lost.contains(field));
        Some(match (&self.before, evidence.migration) {
            _ if self.written.is_empty() => "nothing has been written to it since its last verified version".into(),
            (None, _) => "it could not be seen before the change".into(),
            (Some(before), _) if !before.was_well || evidence.is_old => "it was failing before the change".into(),
            (_, Some(id)) => format!("the deployment {id} ran a migration, which the earlier version may not survive"),
            _ if let Some(id) = evidence.other_deployment => {
                format!("the deployment {id} came meanwhile, and may be the cause")
            }
            _ if evidence.is_stopped => "the agent never starts what has been stopped".into(),
            (Some(before), _) if self.has_changed_branch(application) && before.commit.is_none() => {
                "the commit that it ran before is not known".into()
            }
            _ if lost.is_none() => "its last verified version can no longer be read".into(),
            _ if self.fields().all(is_lost) => {
                "the earlier value of its secret was only in memory, and the agent has been restarted".into()
            }
            _ => return None,
        })
    }

    pub(super) fn fields(&self) -> impl Iterator<Item = (&ResourceId, &FieldPath)> {
        self.written.iter().flat_map(|(resource, fields)| fields.keys().map(move |field| (resource, field)))
    }
}
