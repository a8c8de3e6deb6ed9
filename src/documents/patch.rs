//! A change to some files of a repository.

use std::collections::BTreeMap;

use diffy::DiffOptions;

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

    /// For `git apply`.
    pub fn unified(&self) -> Vec<u8> {
        let mut unified = Vec::new();
        for (path, Rewrite { before, after }) in &self.0 {
            let name =
                |side, bytes: &Option<_>| if bytes.is_some() { format!("{side}/{path}") } else { "/dev/null".into() };
            let mut options = DiffOptions::new();
            options.set_original_filename(name('a', before)).set_modified_filename(name('b', after));
            let patch =
                options.create_patch_bytes(before.as_deref().unwrap_or_default(), after.as_deref().unwrap_or_default());
            unified.extend(patch.to_bytes());
        }
        unified
    }
}
