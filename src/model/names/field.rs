use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// One field of a resource, named as plans and `ignore` rules name it: `branch`, `limits.tasks_max`, `env.GREETING`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FieldPath(Arc<str>);

impl FieldPath {
    /// An entry of a section whose keys the manifest chooses. The key may hold dots.
    pub fn entry(section: &str, key: impl fmt::Display) -> Self {
        format!("{section}.{key}").into()
    }

    /// Its section and its key there, if it is in a section.
    pub fn parts(&self) -> Option<(&str, &str)> {
        self.0.split_once('.')
    }

    pub fn key_in(&self, section: &str) -> Option<&str> {
        self.parts().filter(|(own, _)| *own == section).map(|(_, key)| key)
    }
}

impl<T: Into<Arc<str>>> From<T> for FieldPath {
    fn from(text: T) -> Self {
        Self(text.into())
    }
}

impl Deref for FieldPath {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
