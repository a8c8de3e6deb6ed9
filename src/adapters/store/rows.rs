//! What every database keeps of managed fields and of history entries.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::plan::{Acquisition, FieldFingerprint, ManagedField, SourceMark};
use crate::policy::target::{Drift, Entry, Event};

/// A managed field. Its numbers are signed, as those of SQL are.
#[derive(Clone, Serialize, Deserialize)]
pub struct FieldRow {
    pub field: String,
    pub fingerprint: Option<i64>,
    pub provenance: String,
    pub acquired_in: String,
    pub previous: Option<String>,
    pub left_as: Option<i64>,
    pub source: i64,
}

impl From<&ManagedField> for FieldRow {
    fn from(ManagedField { path, fulfilled, left_as, source, acquisition }: &ManagedField) -> Self {
        let [fingerprint, left_as] = [fulfilled, left_as].map(|hash| hash.map(|hash| hash.0.get().cast_signed()));
        Self {
            field: path.to_string(),
            fingerprint,
            provenance: acquisition.provenance.as_str().into(),
            acquired_in: acquisition.commit.to_string(),
            previous: acquisition.previous.clone(),
            left_as,
            source: source.0.cast_signed(),
        }
    }
}

impl TryFrom<FieldRow> for ManagedField {
    type Error = String;

    fn try_from(row: FieldRow) -> Result<Self, String> {
        let [fulfilled, left_as] =
            [row.fingerprint, row.left_as].map(|signed| NonZeroU64::new(signed?.cast_unsigned()).map(FieldFingerprint));
        let (provenance, commit) = (row.provenance.parse()?, row.acquired_in.parse()?);
        let acquisition = Arc::new(Acquisition { provenance, commit, previous: row.previous });
        let source = SourceMark(row.source.cast_unsigned());
        Ok(Self { path: row.field.into(), fulfilled, left_as, source, acquisition })
    }
}

/// As format 1 had them: pairs of hashes, of a field's name and of its value.
pub fn unnamed_fields(bytes: &[u8]) -> Result<BTreeMap<u64, u64>, String> {
    let (words, odd_bytes) = bytes.as_chunks::<8>();
    let ((pairs, []), []) = (words.as_chunks::<2>(), odd_bytes) else {
        return Err("the fingerprints are cut short".into());
    };
    Ok(pairs.iter().map(|[name, value]| (u64::from_le_bytes(*name), u64::from_le_bytes(*value))).collect())
}

/// What the limit on entries is counted by.
pub fn kind_of(entry: &Entry) -> &'static str {
    match entry.event {
        // Apart, so that no number of commits for other targets pushes an apply out.
        Event::Pass(ref pass) if pass.quiet => "quiet pass",
        Event::Pass(_) => "pass",
        Event::Command(_) => "command",
        Event::Drift(_) => "drift",
    }
}

pub fn open_drift(entry: &Entry) -> Option<&Drift> {
    drift(entry).filter(|drift| drift.ended_at.is_none())
}

/// Whether both tell of one drift, which is known by what it is of and by when it was first seen.
pub fn is_same_drift(one: &Entry, other: &Entry) -> bool {
    let same = |(one, other): (&Drift, &Drift)| (one.kind, &one.resource) == (other.kind, &other.resource);
    one.at == other.at && drift(one).zip(drift(other)).is_some_and(same)
}

pub fn drift(entry: &Entry) -> Option<&Drift> {
    match &entry.event {
        Event::Drift(drift) => Some(drift),
        Event::Pass(_) | Event::Command(_) => None,
    }
}
