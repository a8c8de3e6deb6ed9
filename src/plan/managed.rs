//! The fields that a target manages on a server, how it came by each, and what was there before.
//!
//! Fingerprints tell "git moved" from "the server moved". The only values kept are those that a plan may show.

mod release;
mod sightings;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::num::NonZeroU64;
use std::sync::Arc;

pub use release::Release;
use serde::{Deserialize, Serialize};
pub use sightings::Sightings;

use super::planner::plain;
use super::{Change, Difference, Kind, Value};
use crate::documents::yaml::keywords;
use crate::model::names::{CommitId, FieldPath, ResourceId};
use crate::model::secret::HashKey;

/// Kept among an application's fields from the first step of its retirement to the last of its return.
pub const RETIRED: &str = "retired";

/// A keyed hash of one value of one field.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct FieldFingerprint(pub NonZeroU64);

/// A hash of all but the commit that decides what a target's manifest says. Only a commit removes without a person.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct SourceMark(pub u64);

keywords! {
    pub enum Provenance {
        Created = "created",
        /// It had another value.
        Changed = "changed",
        /// It was as written already.
        Found = "found",
        /// State format 1 did not tell.
        Unknown = "unknown",
        /// It is left as it is when git stops naming it.
        Released = "released",
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Acquisition {
    pub provenance: Provenance,
    pub commit: CommitId,
    /// The value that was changed, unless it is hidden. Empty for none at all.
    pub previous: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct ManagedField {
    pub path: FieldPath,
    /// Of what git asks. `None` from before its write until the server is seen to have it.
    pub fulfilled: Option<FieldFingerprint>,
    /// Of the value as the server spelt it when it was last fulfilled, or as it was last sent.
    pub left_as: Option<FieldFingerprint>,
    /// Under which it was last named.
    pub source: SourceMark,
    pub acquisition: Arc<Acquisition>,
}

/// A managed field, for people and programs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OwnedField {
    pub resource: String,
    pub field: FieldPath,
    #[serde(flatten)]
    pub acquisition: Acquisition,
}

/// The manifest by which fields are taken on.
#[derive(Clone, Copy)]
pub struct Naming<'a> {
    pub key: &'a HashKey,
    pub commit: &'a CommitId,
    pub source: SourceMark,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct ManagedFields {
    resources: BTreeMap<ResourceId, Vec<ManagedField>>,
    /// State format 1 named each field by a hash, which only a plan that names the field again can match.
    unnamed: BTreeMap<u64, u64>,
}

impl FieldFingerprint {
    pub fn of(key: &HashKey, resource: &ResourceId, path: &str, value: &Value) -> Self {
        let hash = key.start().add(&resource.to_string()).add(path).add(&value.identity()).short();
        Self(NonZeroU64::new(hash).unwrap_or(NonZeroU64::MIN))
    }
}

impl Naming<'_> {
    fn field(&self, path: FieldPath, provenance: Provenance, previous: Option<String>) -> ManagedField {
        let acquisition = Arc::new(Acquisition { provenance, commit: self.commit.clone(), previous });
        ManagedField { path, fulfilled: None, left_as: None, source: self.source, acquisition }
    }

    fn written(&self, Difference { field, old, .. }: &Difference) -> ManagedField {
        let (provenance, previous) = match old {
            Value::Unset => (Provenance::Created, None),
            Value::Cleared => (Provenance::Changed, Some(String::new())),
            Value::Shown(text) => (Provenance::Changed, Some(text.clone())),
            Value::Hidden(_) | Value::Later { .. } => (Provenance::Changed, None),
        };
        self.field(field.clone(), provenance, previous)
    }
}

impl fmt::Display for Acquisition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let commit = self.commit.short();
        match (self.provenance, self.previous.as_deref()) {
            (Provenance::Created, _) => write!(f, "created by {commit}"),
            (Provenance::Changed, Some("")) => write!(f, "changed by {commit}, and unset before"),
            (Provenance::Changed, Some(previous)) => write!(f, "changed by {commit} from {}", plain(previous)),
            (Provenance::Changed, None) => write!(f, "changed by {commit} from a hidden value"),
            (Provenance::Found, _) => write!(f, "found as written in {commit}"),
            (Provenance::Unknown, _) => f.write_str("known from an earlier version of the agent"),
            (Provenance::Released, _) => f.write_str("released"),
        }
    }
}

impl ManagedField {
    pub fn provenance(&self) -> Provenance {
        self.acquisition.provenance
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

    pub fn get(&self, resource: &ResourceId, path: &str) -> Option<&ManagedField> {
        self.of(resource).iter().find(|field| *field.path == *path)
    }

    pub fn resources(&self) -> impl Iterator<Item = &ResourceId> {
        self.resources.keys()
    }

    pub fn has_unnamed(&self) -> bool {
        !self.unnamed.is_empty()
    }

    fn all(&self) -> impl Iterator<Item = (&ResourceId, &ManagedField)> {
        self.resources.iter().flat_map(|(resource, fields)| fields.iter().map(move |field| (resource, field)))
    }

    fn removable(&self) -> impl Iterator<Item = (&ResourceId, &ManagedField)> {
        self.all()
            .filter(|(resource, field)| super::named::is_removable(resource, &field.path) && *field.path != *RETIRED)
    }

    /// Those that could ever be removed or put back.
    pub fn owned(&self) -> impl Iterator<Item = OwnedField> {
        self.removable().map(|(resource, field)| OwnedField {
            resource: resource.to_string(),
            field: field.path.clone(),
            acquisition: Acquisition::clone(&field.acquisition),
        })
    }

    /// How many of [`Self::owned`] there are of each provenance.
    pub fn tally(&self) -> BTreeMap<Provenance, usize> {
        let mut tally = BTreeMap::new();
        self.removable().for_each(|(_, field)| *tally.entry(field.provenance()).or_default() += 1);
        tally
    }

    /// Those that `keep` picks, for a plan that must not tell whether git once asked for some value.
    pub fn for_strangers(&self, keep: impl Fn(&ResourceId, &FieldPath) -> bool) -> Self {
        let kept = self.all().filter(|(resource, field)| keep(resource, &field.path));
        let blind = kept.map(|(resource, field)| (resource.clone(), ManagedField { fulfilled: None, ..field.clone() }));
        Self::restore(blind, BTreeMap::new())
    }

    /// Before a write.
    pub fn acquire(&mut self, change: &Change, naming: Naming) {
        let fields = self.resources.entry(change.resource.clone()).or_default();
        if matches!(change.kind(), Kind::AppRetire | Kind::AppRevive) {
            fields.retain(|field| *field.path != *RETIRED);
            return fields.push(naming.field(RETIRED.into(), Provenance::Created, None));
        }
        // What a removal takes is forgotten once a plan finds it gone.
        for difference in change.differences.iter().filter(|_| !change.removes()) {
            // Once git changes what it had only found, or let go of, that value is the one to put back.
            let is_unwritten =
                |field: &ManagedField| matches!(field.provenance(), Provenance::Found | Provenance::Released);
            fields.retain(|field| field.path != difference.field || difference.drifted || !is_unwritten(field));
            let field = entry(fields, &difference.field, || naming.written(difference));
            let fingerprint = |value| FieldFingerprint::of(naming.key, &change.resource, &difference.field, value);
            // What git once made, someone has edited since. No plan shows that value, and it is now overwritten.
            let is_edited = matches!(difference.old, Value::Hidden(Some(_)))
                && field.left_as.is_some_and(|left_as| left_as != fingerprint(&difference.old));
            if is_edited && !difference.drifted && field.provenance() == Provenance::Created {
                *field = naming.field(difference.field.clone(), Provenance::Changed, None);
            }
            field.left_as = Some(fingerprint(&difference.new));
        }
    }

    /// Takes back [`Self::acquire`], for a write that certainly did not happen.
    pub fn reset(&mut self, resource: &ResourceId, fields: Vec<ManagedField>) {
        self.resources.insert(resource.clone(), fields);
    }

    /// Takes over another target's record of a resource. What this target has written there itself stays its own.
    pub fn inherit(&mut self, resource: &ResourceId, theirs: &[ManagedField]) {
        let ours = self.resources.entry(resource.clone()).or_default();
        for inherited in theirs {
            let field = entry(ours, &inherited.path, || inherited.clone());
            if matches!(field.provenance(), Provenance::Found | Provenance::Unknown) {
                *field = inherited.clone();
            }
        }
    }

    /// Most applications have fields of the same names, from the same commits.
    fn compact(&mut self) {
        let (mut paths, mut acquisitions) = (BTreeSet::new(), BTreeSet::new());
        for field in self.resources.values_mut().flatten() {
            share(&mut field.path, &mut paths);
            share(&mut field.acquisition, &mut acquisitions);
        }
        let kept = std::mem::take(&mut self.resources).into_iter().filter(|(_, fields)| !fields.is_empty());
        self.resources = kept.map(|(resource, fields)| (resource, fields.into_boxed_slice().into())).collect();
    }
}

fn entry<'f>(
    fields: &'f mut Vec<ManagedField>,
    path: &FieldPath,
    new: impl FnOnce() -> ManagedField,
) -> &'f mut ManagedField {
    match fields.iter().position(|field| field.path == *path) {
        Some(index) => &mut fields[index],
        None => fields.push_mut(new()),
    }
}

fn share<T: Ord + Clone>(value: &mut T, known: &mut BTreeSet<T>) {
    match known.get(value) {
        Some(shared) => *value = shared.clone(),
        None => drop(known.insert(value.clone())),
    }
}
