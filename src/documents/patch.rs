//! A change to some files of a repository.

mod applied;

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

    /// For `git apply`, of files that are UTF-8.
    pub fn unified(&self) -> String {
        let mut unified = String::new();
        for (path, Rewrite { before, after }) in &self.0 {
            let name =
                |side, bytes: &Option<_>| if bytes.is_some() { format!("{side}/{path}") } else { "/dev/null".into() };
            let [old, new] = [before, after].map(|bytes| String::from_utf8_lossy(bytes.as_deref().unwrap_or_default()));
            let mut options = DiffOptions::new();
            options.set_original_filename(name('a', before)).set_modified_filename(name('b', after));
            unified += &options.create_patch(&old, &new).to_string();
        }
        unified
    }
}
