//! The way from the top of a document to one of its values.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use serde::{Serialize, Serializer};

/// Such as `applications[0].limits`; empty for the document as a whole.
///
/// A manifest keeps thousands of these, and most differ in the first index alone, so they share the rest.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct KeyPath {
    /// With [`Self::INDEX`] in place of the first index. Boxed, since that halves the size of the pointer.
    shape: Arc<Box<str>>,
    index: Option<u32>,
}

impl KeyPath {
    pub const INDEX: &str = "[]";

    pub fn new(shape: &str, index: Option<u32>) -> Self {
        Self { shape: Arc::new(shape.into()), index }
    }

    /// The same place in another entry of the outermost list.
    pub fn in_entry(&self, index: Option<u32>) -> Self {
        Self { shape: self.shape.clone(), index }
    }

    pub fn is_empty(&self) -> bool {
        self.shape.is_empty()
    }

    /// Whether `other` is this place, or lies inside it.
    pub fn contains(&self, other: &Self) -> bool {
        let is_next_step = |rest: &str| self.is_empty() || rest.is_empty() || rest.starts_with(['.', '[']);
        self.index.is_none_or(|index| other.index == Some(index))
            && other.shape.strip_prefix(&**self.shape).is_some_and(is_next_step)
    }
}

/// Keys alone, such as `servers.production`.
impl From<&str> for KeyPath {
    fn from(keys: &str) -> Self {
        Self::new(keys, None)
    }
}

impl fmt::Display for KeyPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.index.zip(self.shape.split_once(Self::INDEX)) {
            Some((index, (before, after))) => write!(f, "{before}[{index}]{after}"),
            None => f.write_str(&self.shape),
        }
    }
}

impl Serialize for KeyPath {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// The faults of one entry stay together.
impl Ord for KeyPath {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.index, &self.shape).cmp(&(other.index, &other.shape))
    }
}

impl PartialOrd for KeyPath {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_contains_only_what_lies_inside_it() {
        let value = KeyPath::new("applications[].files[2].name", Some(10));
        assert_eq!(value.to_string(), "applications[10].files[2].name");
        for outer in ["".into(), "applications".into(), KeyPath::new("applications[]", Some(10)), value.clone()] {
            assert!(outer.contains(&value), "{outer}");
        }
        for other in ["app".into(), value.in_entry(Some(1)), KeyPath::new("applications[].files[20]", Some(10))] {
            assert!(!other.contains(&value), "{other}");
        }
    }
}
