//! What a plan makes of applications that have failed their verification.

use std::collections::{BTreeMap, BTreeSet};

use super::NoteKind;
use super::planner::Planner;
use crate::model::names::{FieldPath, ResourceId};

#[derive(Debug, Clone, Default)]
pub struct Quarantine {
    /// The applications that are kept at an earlier version, and their cron jobs. Git may still name what that
    /// version does not, so nothing of them is a leftover but what is to be undone.
    pub kept: BTreeMap<ResourceId, Undo>,
    /// The applications that have not been verified since they failed.
    pub failing: BTreeSet<ResourceId>,
}

/// The fields that the failed version wrote, while going back from it. Each with whether removing it would undo that.
pub type Undo = BTreeMap<FieldPath, bool>;

impl Planner<'_> {
    /// After all that the manifest names has been planned.
    pub fn quarantines(&mut self) {
        for (resource, undo) in &self.options.quarantine.kept {
            if resource.is_application() {
                self.note(NoteKind::Quarantined, resource, "is kept at its last verified version");
            }
            let stays =
                undo.iter().filter(|(path, is_removed)| !**is_removed && !self.plan.sightings.has(resource, path));
            self.plan.irreversible.extend(stays.map(|(path, _)| (resource.clone(), path.clone())));
        }
    }
}
