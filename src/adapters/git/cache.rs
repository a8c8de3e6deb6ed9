//! The cache of one remote on disk: the clone in use, and at times a fresh one that will replace it.
//!
//! A clone is a bare repository without refs. What a name points to is asked of the remote each time, so there is no
//! stale ref to follow and no ref lock to leave behind.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use gix::ObjectId;

use super::GitError;
use super::error::causes;
use super::objects::Objects;
use crate::model::names::GitUrl;

const CURRENT: &str = "current";
const FRESH: &str = "fresh";
const RETIRED: &str = "retired";

/// In a clone: its URL on the first line, then its newest commits, one on each.
const RECORD: &str = "fetched";
const NEXT_RECORD: &str = "fetched.next";
const MAX_TIPS: usize = 64;

pub struct Cache<'a> {
    pub folder: &'a Path,
    pub url: &'a GitUrl,
}

impl Cache<'_> {
    /// Waits for any other fetch, such as one that was killed and has not ended yet, and clears away what it left.
    pub fn lock_and_sweep(&self) -> Result<File, GitError> {
        let disk = disk(self.folder);
        fs::create_dir_all(self.folder).map_err(&disk)?;
        let lock = File::open(self.folder).map_err(&disk)?;
        lock.lock().map_err(&disk)?;
        for leftover in [FRESH, RETIRED] {
            remove(&self.folder.join(leftover)).map_err(&disk)?;
        }
        for file in pack_files(&self.folder.join(CURRENT)) {
            let is_pack = file.extension().is_some_and(|extension| extension == "pack" || extension == "idx");
            if !(is_pack && file.with_extension("idx").exists()) {
                remove(&file).map_err(&disk)?;
            }
        }
        Ok(lock)
    }

    pub fn current(&self) -> Result<BareClone, GitError> {
        let folder = self.folder.join(CURRENT);
        let record = fs::read_to_string(folder.join(RECORD)).map_err(|error| GitError::Damaged(error.to_string()))?;
        let mut lines = record.lines();
        if lines.next() != Some(&self.url.to_string()) {
            return Err(GitError::Damaged("it is of another URL".into()));
        }
        let tips = lines.map(str::parse).collect::<Result<_, _>>();
        let tips = tips.map_err(|_| GitError::Damaged("its record is unreadable".into()))?;
        let objects = Objects::open(&folder).map_err(|error| GitError::Damaged(causes(&error)))?;
        Ok(BareClone { folder, url: self.url.clone(), objects, tips })
    }

    pub fn create_fresh(&self) -> Result<BareClone, GitError> {
        let folder = self.folder.join(FRESH);
        let objects = gix::create::into(&folder, gix::create::Kind::Bare, gix::create::Options::default())
            .and_then(|_| Objects::open(&folder))
            .map_err(|error| GitError::Disk(causes(&error)))?;
        let clone = BareClone { folder, url: self.url.clone(), objects, tips: Vec::new() };
        clone.record(Vec::new())?;
        Ok(clone)
    }

    /// Nothing may read the cache meanwhile.
    pub fn swap_in_fresh(&self) -> Result<(), GitError> {
        let [current, fresh, retired] = [CURRENT, FRESH, RETIRED].map(|name| self.folder.join(name));
        let disk = disk(self.folder);
        allow_absent(fs::rename(&current, &retired)).map_err(&disk)?;
        fs::rename(fresh, current).map_err(&disk)?;
        remove(&retired).map_err(&disk)
    }
}

pub struct BareClone {
    folder: PathBuf,
    url: GitUrl,
    pub objects: Objects,
    /// Commits whose whole history is here, newest first.
    pub tips: Vec<ObjectId>,
}

impl BareClone {
    pub fn pack_folder(&self) -> PathBuf {
        pack_folder(&self.folder)
    }

    pub fn pack_count(&self) -> usize {
        pack_files(&self.folder).filter(|file| file.extension().is_some_and(|extension| extension == "pack")).count()
    }

    pub fn record(&self, new_tips: Vec<ObjectId>) -> Result<(), GitError> {
        let tips = new_tips.iter().chain(&self.tips).take(MAX_TIPS).map(ObjectId::to_string);
        let lines: Vec<_> = std::iter::once(self.url.to_string()).chain(tips).collect();
        let next = self.folder.join(NEXT_RECORD);
        fs::write(&next, lines.join("\n"))
            .and_then(|()| fs::rename(&next, self.folder.join(RECORD)))
            .map_err(disk(&self.folder))
    }
}

fn pack_folder(clone: &Path) -> PathBuf {
    clone.join("objects/pack")
}

fn pack_files(clone: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(pack_folder(clone)).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn remove(path: &Path) -> io::Result<()> {
    allow_absent(if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) })
}

fn allow_absent(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

fn disk(folder: &Path) -> impl Fn(io::Error) -> GitError {
    move |error| GitError::Disk(format!("{}: {error}", folder.display()))
}
