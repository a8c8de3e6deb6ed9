//! The fields that a target manages on a server, and how it came by each.
//!
//! A fingerprint of what was last seen fulfilled tells "git moved" from "the server moved". No value is kept.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU64;
use std::sync::Arc;

use super::{Change, Kind, Value};
use crate::documents::yaml::keywords;
use crate::model::names::{CommitId, FieldPath, ResourceId};
use crate::model::secret::HashKey;

/// A keyed hash of what a manifest asks of one field.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct FieldFingerprint(pub NonZeroU64);

keywords! {
    pub enum Provenance {
        Created = "created",
        /// It had another value.
        Changed = "changed",
        /// It was as written already.
        Found = "found",
        /// State format 1 did not tell.
        Unknown = "unknown",
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Acquisition {
    pub provenance: Provenance,
    pub commit: CommitId,
}

#[derive(Debug, Clone, PartialEq)]
pub struct ManagedField {
    pub path: FieldPath,
    /// `None` from before its write until the server is seen to have the value.
    pub fulfilled: Option<FieldFingerprint>,
    pub acquisition: Arc<Acquisition>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct ManagedFields {
    resources: BTreeMap<ResourceId, Vec<ManagedField>>,
    /// State format 1 named each field by a hash, which only a plan that names the field again can match.
    unnamed: BTreeMap<u64, u64>,
}

/// What one plan saw of the fields that its manifest names.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Sightings {
    resources: BTreeMap<ResourceId, Vec<Sighting>>,
    /// Every field was looked at, so one that is not here has left the manifest.
    pub is_whole: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Sighting {
    path: FieldPath,
    fingerprint: FieldFingerprint,
    /// The server once had what is asked now.
    pub was_fulfilled: bool,
    pub is_fulfilled: bool,
}

impl Sightings {
    pub fn add(&mut self, resource: &ResourceId, sighting: Sighting) {
        match self.resources.get_mut(resource) {
            Some(earlier) => earlier.push(sighting),
            None => drop(self.resources.insert(resource.clone(), vec![sighting])),
        }
    }
}

impl ManagedFields {
    pub fn restore(fields: impl IntoIterator<Item = (ResourceId, ManagedField)>, unnamed: BTreeMap<u64, u64>) -> Self {
        let mut restored = Self { resources: BTreeMap::new(), unnamed };
        fields.into_iter().for_each(|(resource, field)| restored.resources.entry(resource).or_default().push(field));
        restored.compact();
        restored
    }

    pub fn of(&self, resource: &ResourceId) -> &[ManagedField] {
        self.resources.get(resource).map_or(&[], Vec::as_slice)
    }

    pub fn has_unnamed(&self) -> bool {
        !self.unnamed.is_empty()
    }

    /// Looks up what a manifest asks of a field.
    pub fn sight(&self, key: &HashKey, resource: &ResourceId, path: &str, wanted: &Value) -> Sighting {
        let mut hash = key.start();
        hash.add(&resource.to_string()).add(path);
        let inherited = self.has_unnamed().then(|| self.unnamed.get(&hash.short())).flatten();
        let value = hash.add(&wanted.identity()).short();
        let fingerprint = FieldFingerprint(NonZeroU64::new(value).unwrap_or(NonZeroU64::MIN));
        let (path, was_fulfilled) = match self.of(resource).iter().find(|known| *known.path == *path) {
            Some(known) => (known.path.clone(), known.fulfilled == Some(fingerprint)),
            None => (path.into(), inherited == Some(&value)),
        };
        Sighting { path, fingerprint, was_fulfilled, is_fulfilled: false }
    }

    /// What the sightings make of it, with the resources that differ. `None` if they change nothing.
    pub fn after(&self, sightings: &Sightings, commit: &CommitId) -> Option<(Self, BTreeSet<ResourceId>)> {
        let acquired = |provenance| Arc::new(Acquisition { provenance, commit: commit.clone() });
        let (found, inherited) = (acquired(Provenance::Found), acquired(Provenance::Unknown));
        let mut changed = BTreeMap::new();
        for resource in self.resources.keys().chain(sightings.resources.keys()).collect::<BTreeSet<_>>() {
            let seen = sightings.resources.get(resource).map_or(&[][..], Vec::as_slice);
            let mut fields = self.of(resource).to_vec();
            if sightings.is_whole {
                fields.retain(|field| seen.iter().any(|sighting| sighting.path == field.path));
                fields.iter_mut().for_each(|field| field.fulfilled = None);
            }
            for sighting in seen.iter().filter(|sighting| sighting.is_fulfilled || sighting.was_fulfilled) {
                let fulfilled = Some(sighting.fingerprint);
                match fields.iter_mut().find(|field| field.path == sighting.path) {
                    Some(field) => field.fulfilled = fulfilled,
                    None => {
                        let acquisition = if sighting.was_fulfilled { &inherited } else { &found }.clone();
                        fields.push(ManagedField { path: sighting.path.clone(), fulfilled, acquisition });
                    }
                }
            }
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

    /// Before a write. Gives the fields that were not managed until now.
    pub fn acquire(&mut self, change: &Change, commit: &CommitId) -> Vec<FieldPath> {
        // What it removes is in no manifest.
        if change.kind() == Kind::DeclarationPrune {
            return Vec::new();
        }
        let (fields, mut acquired) = (self.resources.entry(change.resource.clone()).or_default(), Vec::new());
        for difference in &change.differences {
            if fields.iter().all(|field| field.path != difference.field) {
                let provenance = if difference.old == Value::Unset { Provenance::Created } else { Provenance::Changed };
                let acquisition = Arc::new(Acquisition { provenance, commit: commit.clone() });
                fields.push(ManagedField { path: difference.field.clone(), fulfilled: None, acquisition });
                acquired.push(difference.field.clone());
            }
        }
        acquired
    }

    /// Takes back [`Self::acquire`], for a write that certainly did not happen.
    pub fn release(&mut self, resource: &ResourceId, paths: &[FieldPath]) {
        self.resources
            .get_mut(resource)
            .into_iter()
            .for_each(|fields| fields.retain(|field| !paths.contains(&field.path)));
    }

    /// Most applications have fields of the same names, from the same commits.
    fn compact(&mut self) {
        let (mut paths, mut acquisitions) = (BTreeSet::<FieldPath>::new(), Vec::<Arc<Acquisition>>::new());
        for field in self.resources.values_mut().flatten() {
            match paths.get(&field.path) {
                Some(shared) => field.path = shared.clone(),
                None => drop(paths.insert(field.path.clone())),
            }
            match acquisitions.iter().rev().find(|shared| **shared == field.acquisition) {
                Some(shared) => field.acquisition = shared.clone(),
                None => acquisitions.push(field.acquisition.clone()),
            }
        }
        let kept = std::mem::take(&mut self.resources).into_iter().filter(|(_, fields)| !fields.is_empty());
        self.resources = kept.map(|(resource, fields)| (resource, fields.into_boxed_slice().into())).collect();
    }
}
