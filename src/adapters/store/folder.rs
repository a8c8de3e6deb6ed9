use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fmt, thread};

use super::{Place, StoreError, StoredKey};
use crate::model::names::ConfigName;

/// The state folder, and the place of each thing in it.
#[derive(Debug, Clone, PartialEq)]
pub struct StateDir(pub PathBuf);

impl StateDir {
    /// systemd's, else the user's.
    pub fn of_this_user() -> Result<Self, String> {
        let given = |name| env::var_os(name).filter(|value| !value.is_empty());
        let systemd = given("STATE_DIRECTORY").and_then(|list| env::split_paths(&list).next());
        let user = || {
            Some(
                given("XDG_STATE_HOME")
                    .map(PathBuf::from)
                    .or_else(|| Some(env::home_dir()?.join(".local/state")))?
                    .join("noust-agent"),
            )
        };
        systemd
            .or_else(user)
            .map(Self)
            .ok_or_else(|| "this user has no home folder: set `state_dir` or --state-dir".into())
    }

    pub fn database(&self) -> PathBuf {
        self.0.join("state.db")
    }

    /// A socket's path holds about a hundred bytes, so it is named through the open folder, however deep that is.
    pub fn with_socket<T>(&self, act: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
        let folder = File::open(&self.0)?;
        act(Path::new(&format!("/proc/self/fd/{}/control.sock", folder.as_raw_fd())))
    }

    pub fn git_cache(&self, repository: &ConfigName) -> PathBuf {
        self.0.join("git").join(&**repository)
    }

    pub fn pull_cache(&self, repository: &ConfigName) -> PathBuf {
        self.0.join("pulls").join(&**repository)
    }

    pub(super) fn key_file(&self) -> PathBuf {
        self.0.join("fingerprint.key")
    }

    pub(super) fn lock_file(&self) -> PathBuf {
        self.0.join("lock")
    }

    /// Creates the folder if need be. The lock goes with the process, however that ends.
    pub(super) fn lock(&self) -> Result<File, StoreError> {
        let (path, failed) = (self.lock_file(), |error| unusable(&self.0, &error));
        let file =
            self.create().and_then(|()| File::options().create(true).append(true).open(&path)).map_err(failed)?;
        // A child of an agent that was just killed shares the lock until it has become the program that it is to run.
        let is_held = |_: &u8| matches!(file.try_lock(), Err(TryLockError::WouldBlock));
        (0..20).take_while(is_held).for_each(|_| thread::sleep(Duration::from_millis(25)));
        match file.try_lock() {
            Ok(()) => self.settle_replacement().map(|()| file).map_err(failed),
            Err(TryLockError::WouldBlock) => Err(StoreError::InUse(self.0.clone())),
            Err(TryLockError::Error(error)) => Err(failed(error)),
        }
    }

    /// The group may enter, to reach the control socket.
    fn create(&self) -> io::Result<()> {
        if !self.0.is_dir() {
            DirBuilder::new().recursive(true).mode(0o750).create(&self.0)?;
            fs::set_permissions(&self.0, std::os::unix::fs::PermissionsExt::from_mode(0o750))?;
        }
        Ok(())
    }

    /// The key is written once the store is set up, so it shows that there has been one.
    pub(super) fn has_key(&self) -> bool {
        self.key_file().exists()
    }

    /// Makes it if there is none.
    pub(super) fn key(&self) -> Result<StoredKey, StoreError> {
        if !self.has_key() {
            self.write_key(&StoredKey::generate().map_err(|error| unusable(&self.key_file(), &error))?)?;
        }
        self.read_key()
    }

    pub(super) fn read_key(&self) -> Result<StoredKey, StoreError> {
        let path = self.key_file();
        if self.replacement().0.exists() {
            let reason = "an import into it has not ended; starting the agent completes that".into();
            return Err(StoreError::Archive { act: "read", path: self.0.clone(), reason });
        }
        let text = fs::read_to_string(&path).map_err(|error| unusable(&path, &error))?;
        StoredKey::parse(&text).ok_or_else(|| Place::from(&*path).damaged("it is not a whole key"))
    }

    /// No copy keeps a file's inode or its time of change, and the key is never written again.
    pub(super) fn incarnation(&self) -> Result<String, StoreError> {
        let look = |path: PathBuf| path.metadata().map_err(|error| unusable(&path, &error));
        let (key, database) = (look(self.key_file())?, look(self.database())?);
        Ok(format!("{} {}.{} {}", key.ino(), key.ctime(), key.ctime_nsec(), database.ino()))
    }

    pub(super) fn write_key(&self, key: &StoredKey) -> Result<(), StoreError> {
        let write = || {
            let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
            file.write_all(key.expose().as_bytes())?;
            file.as_file().sync_all()?;
            file.persist(self.key_file()).map(drop).map_err(|error| error.error)
        };
        write().map_err(|error| unusable(&self.key_file(), &error))
    }
}

impl fmt::Display for StateDir {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.display().fmt(f)
    }
}

pub(super) fn unusable(path: &Path, error: &io::Error) -> StoreError {
    StoreError::Unusable { path: path.into(), reason: error.to_string() }
}
