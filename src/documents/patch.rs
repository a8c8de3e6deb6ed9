//! A change to some files of a repository.

use std::collections::BTreeMap;

/// By each file's path in the repository.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Patch(pub BTreeMap<String, Rewrite>);

/// `None` where there is no such file.
#[derive(Debug, Clone, PartialEq)]
pub struct Rewrite {
    pub before: Option<Vec<u8>>,
    pub after: Option<Vec<u8>>,
}

impl Patch {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
