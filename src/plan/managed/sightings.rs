//! What one plan saw of the managed fields, and what that makes of them.

use std::collections::{BTreeMap, BTreeSet};

use super::{FieldFingerprint, ManagedField, ManagedFields, Naming, Provenance, entry};
use crate::model::names::{FieldPath, ResourceId};
use crate::model::secret::HashKey;
use crate::plan::Value;
use crate::plan::named::is_removable;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Sightings {
    /// Of the fields that the manifest names.
    resources: BTreeMap<ResourceId, Vec<Sighting>>,
    /// Those that it no longer names, and about which nothing is left to do.
    pub ended: Vec<(ResourceId, FieldPath)>,
    /// Every field was looked at, so one that is not here has left the manifest.
    pub is_whole: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Sighting {
    path: FieldPath,
    pub fingerprint: FieldFingerprint,
    /// The server once had what is asked now.
    pub was_fulfilled: bool,
    /// Of the server's value, if that is what is asked.
    pub fulfilled_as: Option<FieldFingerprint>,
    /// It is part of something that is about to be created.
    pub is_new: bool,
    pub is_ignored: bool,
}

impl Sightings {
    pub fn add(&mut self, resource: &ResourceId, sighting: Sighting) {
        match self.resources.get_mut(resource) {
            Some(earlier) => earlier.push(sighting),
            None => drop(self.resources.insert(resource.clone(), vec![sighting])),
        }
    }

    fn of(&self, resource: &ResourceId) -> &[Sighting] {
        self.resources.get(resource).map_or(&[], Vec::as_slice)
    }

    pub fn has(&self, resource: &ResourceId, path: &FieldPath) -> bool {
        self.of(resource).iter().any(|sighting| sighting.path == *path)
    }

    /// For a caller with no memory: takes all that was sighted, and all that is `named`, as created by the manifest.
    pub fn as_created(&self, named: impl Iterator<Item = (ResourceId, FieldPath)>, naming: Naming) -> ManagedFields {
        let sighted = self.resources.iter().flat_map(|(resource, sightings)| {
            sightings.iter().map(|sighting| ((resource.clone(), sighting.path.clone()), sighting.fulfilled_as))
        });
        let all: BTreeMap<_, _> = named.map(|field| (field, None)).chain(sighted).collect();
        let fields = all.into_iter().map(|((resource, path), left_as)| {
            (resource, ManagedField { left_as, ..naming.field(path, Provenance::Created, None) })
        });
        ManagedFields::restore(fields, BTreeMap::new())
    }
}

impl Sighting {
    fn update(&self, fields: &mut Vec<ManagedField>, naming: Naming) {
        let is_settled = self.was_fulfilled || self.fulfilled_as.is_some();
        if !is_settled && fields.iter().all(|field| field.path != self.path) {
            return;
        }
        let provenance = match (self.was_fulfilled, self.is_new) {
            (true, _) => Provenance::Unknown,
            (false, true) => Provenance::Created,
            (false, false) => Provenance::Found,
        };
        let field = entry(fields, &self.path, || naming.field(self.path.clone(), provenance, None));
        field.source = naming.source;
        field.fulfilled = is_settled.then_some(self.fingerprint).or(field.fulfilled);
        field.left_as = self.fulfilled_as.or(field.left_as);
        if self.is_ignored {
            field.release();
        }
    }
}

impl ManagedFields {
    /// Looks up what a manifest asks of a field.
    pub fn sight(&self, key: &HashKey, resource: &ResourceId, path: &str, wanted: &Value) -> Sighting {
        let fingerprint = FieldFingerprint::of(key, resource, path, wanted);
        let inherited = || self.unnamed.get(&key.start().add(&resource.to_string()).add(path).short());
        let (path, was_fulfilled) = match self.get(resource, path) {
            Some(known) => (known.path.clone(), known.fulfilled == Some(fingerprint)),
            None => (path.into(), self.has_unnamed() && inherited() == Some(&fingerprint.0.get())),
        };
        Sighting { path, fingerprint, was_fulfilled, fulfilled_as: None, is_new: false, is_ignored: false }
    }

    /// What the sightings make of it, with the resources that differ. `None` if they change nothing.
    pub fn after(&self, sightings: &Sightings, naming: Naming) -> Option<(Self, BTreeSet<ResourceId>)> {
        let ended: BTreeSet<_> = sightings.ended.iter().map(|(resource, path)| (resource, path)).collect();
        let mut changed = BTreeMap::new();
        for resource in self.resources.keys().chain(sightings.resources.keys()).collect::<BTreeSet<_>>() {
            let mut fields = self.of(resource).to_vec();
            fields.retain(|field| !ended.contains(&(resource, &field.path)));
            if sightings.is_whole {
                fields.retain(|field| is_removable(resource, &field.path) || sightings.has(resource, &field.path));
                fields.iter_mut().for_each(|field| field.fulfilled = None);
            }
            sightings.of(resource).iter().for_each(|sighting| sighting.update(&mut fields, naming));
            if fields != self.of(resource) {
                changed.insert(resource.clone(), fields);
            }
        }
        if changed.is_empty() && !(sightings.is_whole && self.has_unnamed()) {
            return None;
        }
        let (mut next, edited) = (self.clone(), changed.keys().cloned().collect());
        next.resources.extend(changed);
        next.unnamed.retain(|_, _| !sightings.is_whole);
        next.compact();
        Some((next, edited))
    }
}
