//! The files that a manifest on disk may include.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::adapters::git::WorkTree;
use crate::adapters::{local_files, secret_stores};
use crate::documents::compose::{Files, Listed};

/// Those of its work tree, or outside git those below the current folder or the manifest's own.
pub struct OnDisk {
    roots: Vec<PathBuf>,
    pub work_tree: Option<WorkTree>,
    read: RefCell<BTreeMap<PathBuf, Vec<u8>>>,
}

impl OnDisk {
    pub fn around<'a>(manifests: impl Iterator<Item = &'a Path> + Clone) -> Self {
        let folder = |manifest: &Path| Path::new(".").join(manifest).with_file_name("");
        let work_tree = manifests.clone().next().and_then(|first| WorkTree::around(&folder(first)));
        let root = work_tree.as_ref().map_or_else(|| ".".into(), |tree| tree.root.clone());
        Self { roots: manifests.map(folder).chain([root]).collect(), work_tree, read: RefCell::default() }
    }

    pub fn note(&self, file: &Path, content: &[u8]) {
        self.read.borrow_mut().insert(file.into(), content.into());
    }

    /// Whether a file that was read is not as the work tree's commit has it.
    pub fn is_edited(&self) -> bool {
        let differs =
            |tree: &WorkTree| self.read.borrow().iter().any(|(file, content)| !tree.has_committed(file, content));
        self.work_tree.as_ref().is_some_and(differs)
    }

    fn real(&self, path: &str) -> Result<PathBuf, String> {
        let path = Path::new(if path.is_empty() { "." } else { path });
        let nowhere = Err("there is no folder to read from".into());
        self.roots.iter().fold(nowhere, |found, root| found.or_else(|_| local_files::inside(root, path)))
    }
}

impl Files for OnDisk {
    fn read(&self, path: &str, _: u64) -> Result<Vec<u8>, String> {
        let file = self.real(path)?;
        if !file.is_file() {
            return Err(format!("{path:?} is not a file: for those of a folder, write {path}/*.yaml"));
        }
        secret_stores::read_file(&file).inspect(|content| self.note(&file, content))
    }

    fn list(&self, folder: &str) -> Result<Vec<Listed>, String> {
        if local_files::is_folder(&Path::new(".").join(folder))? {
            local_files::list(&self.real(folder)?)
        } else {
            Ok(Vec::new())
        }
    }
}
