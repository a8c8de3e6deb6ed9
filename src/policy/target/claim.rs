//! Which of the targets that describe a resource owns it: the first to have done so, of those that apply.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::model::names::{ConfigName, ResourceId};

/// On all that a target describes, but for what it has yielded.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    /// A target that only reports makes none.
    pub is_made: bool,
    /// Each with its owner.
    pub yielded: BTreeMap<ResourceId, ConfigName>,
}

/// What the other targets of its server know of a target.
#[derive(Debug, Clone, Default)]
pub struct Description {
    /// In order.
    pub resources: Arc<[ResourceId]>,
    pub claim: Claim,
}

impl Description {
    pub fn has(&self, resource: &ResourceId) -> bool {
        self.resources.binary_search(resource).is_ok()
    }

    pub fn owns(&self, resource: &ResourceId) -> bool {
        self.claim.is_made && self.has(resource) && !self.claim.yielded.contains_key(resource)
    }
}

impl Claim {
    /// `others` are the targets of the server that apply. No two claims are made at the same time, so an owner finds
    /// that each newcomer has yielded.
    pub fn on(described: &[ResourceId], others: &[(ConfigName, Description)]) -> Self {
        let owner = |resource: &ResourceId| others.iter().find(|(_, theirs)| theirs.owns(resource));
        let yielded = described.iter().filter_map(|resource| Some((resource.clone(), owner(resource)?.0.clone())));
        Self { is_made: true, yielded: yielded.collect() }
    }
}
