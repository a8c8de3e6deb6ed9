//! Fingerprints of what a manifest asks of each field. They tell "git moved" from "the server moved".

use std::collections::BTreeMap;

use crate::model::names::ResourceId;
use crate::model::secret::HashKey;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct FieldFingerprint {
    field: u64,
    value: u64,
}

impl FieldFingerprint {
    pub fn new(key: &HashKey, resource: &ResourceId, field: &str, value: &str) -> Self {
        let mut hash = key.start();
        let field = hash.add(&resource.to_string()).add(field).short();
        Self { field, value: hash.add(value).short() }
    }
}

/// The last wish that was seen fulfilled, for each field.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ManagedFields(BTreeMap<u64, u64>);

impl ManagedFields {
    pub fn contains(&self, wish: FieldFingerprint) -> bool {
        self.0.get(&wish.field) == Some(&wish.value)
    }

    pub fn insert(&mut self, wish: FieldFingerprint) {
        self.0.insert(wish.field, wish.value);
    }

    /// Keeps the earlier wishes of the fields that this plan could not look at.
    pub fn fill_from(&mut self, earlier: &Self) {
        for (field, value) in &earlier.0 {
            self.0.entry(*field).or_insert(*value);
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        self.0.iter().flat_map(|(field, value)| [field.to_le_bytes(), value.to_le_bytes()]).flatten().collect()
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (words, []) = bytes.as_chunks::<8>() else { return None };
        let (pairs, []) = words.as_chunks::<2>() else { return None };
        Some(Self(
            pairs.iter().map(|[field, value]| (u64::from_le_bytes(*field), u64::from_le_bytes(*value))).collect(),
        ))
    }
}
