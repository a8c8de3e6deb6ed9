//! A store is two files, and one rename must replace both. So the rename is of a folder that holds the new ones, and
//! whoever takes the lock next moves them to their places.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, lchown};
use std::path::Path;

use super::folder::unusable;
use super::{StateDir, StoreError};

impl StateDir {
    /// For a person's command, which root may give.
    pub(super) fn lock_for_replacement(&self) -> Result<File, StoreError> {
        let lock = self.lock().map_err(|error| match error {
            StoreError::InUse(_) => StoreError::Busy((*self.database()).into()),
            other => other,
        })?;
        self.give_to_owner(&self.lock_file()).map(|()| lock).map_err(|error| unusable(&self.0, &error))
    }

    /// `build` makes a store in the folder that it is given. The caller holds the lock.
    pub(super) fn replace_store(&self, build: impl FnOnce(&Self) -> Result<(), StoreError>) -> Result<(), StoreError> {
        let (new, failed) = (self.unfinished(), |error| unusable(&self.0, &error));
        DirBuilder::new().mode(0o700).create(&new.0).map_err(failed)?;
        let replaced = build(&new).and_then(|()| self.commit(&new).map_err(failed));
        replaced.and(self.settle_replacement().map_err(failed))
    }

    fn commit(&self, new: &Self) -> io::Result<()> {
        fs::set_permissions(new.database(), Permissions::from_mode(0o600))?;
        for path in [new.database(), new.key_file(), new.0.clone()] {
            self.give_to_owner(&path)?;
        }
        File::open(&new.0)?.sync_all()?;
        fs::rename(&new.0, self.replacement().0)?;
        File::open(&self.0)?.sync_all()
    }

    /// What root makes here must not lock the agent's user out.
    fn give_to_owner(&self, path: &Path) -> io::Result<()> {
        let (folder, made) = (self.0.metadata()?, path.symlink_metadata()?);
        match rustix::process::geteuid().is_root() && made.uid() != folder.uid() {
            true => lchown(path, Some(folder.uid()), Some(folder.gid())),
            false => Ok(()),
        }
    }

    /// Completes one that was committed, and drops any other. The caller holds the lock.
    pub(super) fn settle_replacement(&self) -> io::Result<()> {
        let new = self.replacement();
        if new.0.exists() {
            // The old store's journal would be played into the new one.
            unless_missing(fs::remove_file(self.0.join("state.db-journal")))?;
            unless_missing(fs::rename(new.database(), self.database()))?;
            unless_missing(fs::rename(new.key_file(), self.key_file()))?;
            File::open(&self.0)?.sync_all()?;
            fs::remove_dir_all(&new.0)?;
        }
        unless_missing(fs::remove_dir_all(self.unfinished().0))
    }

    /// While it is there, the database and the key may not belong together.
    pub(super) fn replacement(&self) -> Self {
        Self(self.0.join("import.done"))
    }

    fn unfinished(&self) -> Self {
        Self(self.0.join("import.partial"))
    }
}

fn unless_missing(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::adapters::store::Store;

    #[test]
    fn a_replacement_that_was_killed_between_its_two_files_is_completed_at_the_next_start() {
        let root = tempfile::tempdir().unwrap();
        let folder = StateDir(root.path().into());
        let new = folder.replacement();
        let mark = |store: Store| store.key.start().hex();
        let expected = mark(Store::open(&new).unwrap());
        fs::rename(new.database(), folder.database()).unwrap();
        fs::write(folder.key_file(), "0".repeat(64)).unwrap();
        fs::create_dir(folder.unfinished().0).unwrap();

        assert!(folder.read_key().is_err());
        assert_eq!(mark(Store::open(&folder).unwrap()), expected);
        assert!(!new.0.exists() && !folder.unfinished().0.exists());
    }
}
