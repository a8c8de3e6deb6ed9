//! A repository's files where they are a folder of this host.

use std::fs;
use std::path::{Path, PathBuf};

use crate::documents::compose::Listed;

/// The real path, unless it leads out of `root`.
pub fn inside(root: &Path, path: &Path) -> Result<PathBuf, String> {
    let real = |path: &Path| path.canonicalize().map_err(|error| format!("cannot read {}: {error}", path.display()));
    let (found, root) = (real(path)?, real(root)?);
    match found.starts_with(&root) {
        true => Ok(found),
        false => {
            Err(format!("{path:?} leads outside {}; paths and symbolic links must stay inside it", root.display()))
        }
    }
}

pub fn list(folder: &Path) -> Result<Vec<Listed>, String> {
    let listed = |entry: std::io::Result<fs::DirEntry>| {
        let entry = entry?;
        Ok(Listed { name: entry.file_name().to_string_lossy().into(), is_folder: entry.file_type()?.is_dir() })
    };
    let entries = fs::read_dir(folder).and_then(|entries| entries.map(listed).collect());
    entries.map_err(|error| format!("cannot list {}: {error}", folder.display()))
}
