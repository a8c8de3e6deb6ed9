//! The files of a repository as some edits leave them.

use std::sync::Arc;

use crate::documents::compose::{EntryKind, Files, Listed, paths};
use crate::documents::patch::{Patch, Rewrite};
use crate::documents::yaml;
use crate::documents::yaml::edit::{Editor, Obstacle};

#[derive(Clone)]
pub struct Overlay<'a> {
    below: &'a dyn Files,
    pub patch: Patch,
}

impl<'a> Overlay<'a> {
    pub fn over(below: &'a dyn Files) -> Self {
        Self { below, patch: Patch::default() }
    }

    /// Gives the path back.
    pub fn edit(
        &mut self,
        path: Arc<str>,
        edit: impl FnOnce(&Editor) -> Result<String, Obstacle>,
    ) -> Result<String, String> {
        self.refuse_links(&path)?;
        let before = self.read(&path, yaml::MAX_BYTES)?;
        let after = Editor::of(&before).and_then(|editor| edit(&editor)).map_err(|why| format!("{path} {why}"))?;
        let rewrite = self.patch.0.entry(path.to_string()).or_insert(Rewrite { before: Some(before), after: None });
        rewrite.after = Some(after.into_bytes());
        Ok(path.to_string())
    }

    /// A patch would replace the link, and not change what it leads to.
    fn refuse_links(&self, path: &str) -> Result<(), String> {
        let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
        if self.list(folder)?.contains(&Listed { name: name.into(), kind: EntryKind::Reference }) {
            return Err(format!("{path} is a symbolic link: edit what it leads to by hand"));
        }
        if folder.is_empty() { Ok(()) } else { self.refuse_links(folder) }
    }
}

impl Files for Overlay<'_> {
    fn read(&self, path: &str, limit: u64) -> Result<Vec<u8>, String> {
        let edited = self.patch.0.get(&paths::join("", path)).and_then(|rewrite| rewrite.after.clone());
        edited.map_or_else(|| self.below.read(path, limit), Ok)
    }

    fn list(&self, folder: &str) -> Result<Vec<Listed>, String> {
        self.below.list(folder)
    }
}
