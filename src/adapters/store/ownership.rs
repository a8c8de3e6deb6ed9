//! Managed fields, and how they pass from one target to another.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{ManagedEdit, Reply, Store};
use crate::model::names::{ConfigName, ResourceId, ServerId};
use crate::plan::ManagedFields;

impl Store {
    pub fn managed_fields(&self, server: ServerId, target: ConfigName) -> Reply<ManagedFields> {
        self.ask(move |backend| backend.managed_fields(&server, &target))
    }

    /// As [`Self::managed_fields`], once the target has been given each resource that another manages and `passes` on.
    pub fn take_over(
        &self,
        server: ServerId,
        target: ConfigName,
        passes: impl Fn(&ConfigName, &ResourceId) -> bool + Send + 'static,
    ) -> Reply<ManagedFields> {
        self.ask(move |backend| {
            let (mut own, mut passing) = (backend.managed_fields(&server, &target)?, BTreeMap::<_, BTreeSet<_>>::new());
            for (former, resource) in backend.managed_by_others(&server, &target)? {
                if passes(&former, &resource) {
                    passing.entry(former).or_default().insert(resource);
                }
            }
            for (former, edited) in passing {
                let mut theirs = backend.managed_fields(&server, &former)?;
                for resource in &edited {
                    own.inherit(resource, theirs.of(resource));
                    theirs.reset(resource, Vec::new());
                }
                let edit =
                    |fields| ManagedEdit { server: server.clone(), fields: Arc::new(fields), edited: edited.clone() };
                backend.set_managed(&[(former, edit(theirs)), (target.clone(), edit(own.clone()))])?;
            }
            Ok(own)
        })
    }
}
