//! Ending the ownership of something, and leaving it where it is.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Acquisition, ManagedField, ManagedFields, Provenance};
use crate::model::names::{FieldPath, ResourceId};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Release {
    pub resource: ResourceId,
    /// A field or a section. `None` for all of the resource.
    pub field: Option<FieldPath>,
}

impl Release {
    pub fn covers(&self, resource: &ResourceId, path: &FieldPath) -> bool {
        self.resource == *resource && self.field.as_ref().is_none_or(|own| own == path || path.key_in(own).is_some())
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.field.iter().try_for_each(|field| write!(f, "{field} of "))?;
        self.resource.fmt(f)
    }
}

impl ManagedField {
    pub(super) fn release(&mut self) {
        let commit = self.acquisition.commit.clone();
        self.acquisition = Arc::new(Acquisition { provenance: Provenance::Released, commit, previous: None });
    }
}

impl ManagedFields {
    pub fn release(&mut self, release: &Release) {
        let fields = self.resources.get_mut(&release.resource).into_iter().flatten();
        fields.filter(|field| release.covers(&release.resource, &field.path)).for_each(ManagedField::release);
    }
}
