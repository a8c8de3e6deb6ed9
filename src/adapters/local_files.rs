//! A repository's files where they are a folder of this host.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::documents::compose::{EntryKind, Listed};

/// The real path, unless it leads out of `root`.
pub fn inside(root: &Path, path: &Path) -> Result<PathBuf, String> {
    let real = |path: &Path| {
        path.canonicalize().map_err(|error| absent_part(path).unwrap_or_else(|| unreadable(path, &error)))
    };
    let (found, root) = (real(path)?, real(root)?);
    match found.starts_with(&root) {
        true => Ok(found),
        false => {
            Err(format!("{path:?} leads outside {}; paths and symbolic links must stay inside it", root.display()))
        }
    }
}

/// An error where there should be a folder, and it cannot be had.
pub fn is_folder(path: &Path) -> Result<bool, String> {
    match path.metadata() {
        Ok(found) => Ok(found.is_dir()),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            absent_part(path).map_or(Ok(false), Err)
        }
        Err(error) => Err(unreadable(path, &error)),
    }
}

pub fn list(folder: &Path) -> Result<Vec<Listed>, String> {
    let listed = |entry: io::Result<fs::DirEntry>| {
        let entry = entry?;
        let kind = match entry.file_type()? {
            kind if kind.is_dir() => EntryKind::Folder,
            kind if kind.is_symlink() => EntryKind::Reference,
            _ => EntryKind::File,
        };
        Ok(Listed { name: entry.file_name().to_string_lossy().into(), kind })
    };
    let entries: io::Result<Vec<_>> = fs::read_dir(folder).and_then(|entries| entries.map(listed).collect());
    let entries = entries.map_err(|error| format!("cannot list {}: {error}", folder.display()))?;
    entries.is_empty().then(|| absent_part(folder)).flatten().map_or(Ok(entries), Err)
}

fn unreadable(path: &Path, error: &io::Error) -> String {
    format!("cannot read {}: {error}", path.display())
}

/// Names what stops the way to `path`, if that is something which the repository refers to without holding it.
fn absent_part(path: &Path) -> Option<String> {
    let last = path.ancestors().find(|part| part.symlink_metadata().is_ok())?;
    if !last.exists() {
        Some(format!("{last:?} is a symbolic link that leads nowhere; bring in what it names, or remove it"))
    } else if last.read_dir().ok()?.next().is_none() && is_submodule(&last.canonicalize().ok()?) {
        Some(format!("{last:?} is a submodule that is not checked out; run `git submodule update --init`"))
    } else {
        None
    }
}

fn is_submodule(folder: &Path) -> bool {
    folder.ancestors().skip(1).any(|root| {
        let file = Some(root.join(".gitmodules")).filter(|file| file.is_file());
        let modules = file.and_then(|file| fs::read_to_string(file).ok()).unwrap_or_default();
        let mut settings = modules.lines().filter_map(|line| line.split_once('='));
        settings.any(|(key, path)| key.trim() == "path" && root.join(path.trim().trim_matches('"')) == folder)
    })
}
