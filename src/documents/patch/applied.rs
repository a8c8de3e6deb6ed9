//! The files of a repository as a patch would leave them.

use super::Patch;
use crate::documents::compose::{EntryKind, Files, Listed, paths};

struct Applied<'a> {
    patch: &'a Patch,
    below: &'a dyn Files,
}

impl Patch {
    pub fn applied_to<'a>(&'a self, below: &'a dyn Files) -> impl Files {
        Applied { patch: self, below }
    }
}

impl Files for Applied<'_> {
    fn read(&self, path: &str, limit: u64) -> Result<Vec<u8>, String> {
        match self.patch.0.get(&paths::join("", path)) {
            Some(rewrite) => rewrite.after.clone().ok_or_else(|| format!("{path:?} would be deleted")),
            None => self.below.read(path, limit),
        }
    }

    fn list(&self, folder: &str) -> Result<Vec<Listed>, String> {
        let (mut listed, folder) = (self.below.list(folder)?, paths::join("", folder));
        let prefix = if folder.is_empty() { folder } else { folder + "/" };
        for (path, rewrite) in &self.patch.0 {
            let Some(rest) = path.strip_prefix(&prefix) else { continue };
            let entry = match rest.split_once('/') {
                Some((name, _)) => Listed { name: name.into(), kind: EntryKind::Folder },
                None => Listed { name: rest.into(), kind: EntryKind::File },
            };
            if rewrite.after.is_some() && !listed.contains(&entry) {
                listed.push(entry);
            } else if rewrite.after.is_none() && entry.kind == EntryKind::File {
                listed.retain(|other| *other != entry);
            }
        }
        Ok(listed)
    }
}
