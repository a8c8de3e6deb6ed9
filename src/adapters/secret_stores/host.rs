//! Reading with all the rights of whoever runs the program.

use std::env::{self, VarError};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::{SecretAccess, SecretError, Stores, read_all};
use crate::documents::manifest::{Document, Source};
use crate::documents::yaml;
use crate::model::names::FileName;
use crate::model::secret::Secret;

pub struct Host {
    /// Where a relative path starts.
    folder: PathBuf,
    stores: OnceLock<Stores>,
}

impl Host {
    /// The stores are found as their own programs find them, and only when a secret needs one.
    pub fn by_environment(folder: &Path) -> Self {
        Self { folder: folder.into(), stores: OnceLock::new() }
    }

    pub fn configured(folder: &Path, stores: Stores) -> Self {
        Self { folder: folder.into(), stores: stores.into() }
    }

    pub fn stores(&self) -> &Stores {
        self.stores.get_or_init(Stores::by_environment)
    }

    pub fn read_credential(&self, source: &Source) -> Result<Secret, String> {
        credential(source, &read_all([source], self)[source])
    }

    /// Where systemd has put the service's credentials.
    pub fn credentials_folder() -> Option<PathBuf> {
        folder_in("CREDENTIALS_DIRECTORY")
    }
}

impl SecretAccess for Host {
    fn variable(&self, name: &str) -> Result<Secret, SecretError> {
        variable(name)
    }

    fn file(&self, path: &str) -> Result<Vec<u8>, SecretError> {
        let bytes = match path {
            // A socket, which some programs pass as standard input, cannot be opened by this name.
            "/dev/stdin" => read_bounded(io::stdin(), yaml::MAX_BYTES),
            _ => File::open(self.folder.join(with_home(path))).and_then(|file| read_bounded(file, yaml::MAX_BYTES)),
        };
        bytes.map_err(SecretError::of_file)
    }

    fn credential(&self, name: &FileName) -> Result<Vec<u8>, SecretError> {
        systemd_credential(name)
    }

    fn stores_for(&self, _: &Document) -> Result<&Stores, SecretError> {
        Ok(self.stores())
    }
}

/// A token or a webhook's secret: stray white space around it is never meant.
pub fn credential(source: &Source, found: &Result<Secret, SecretError>) -> Result<Secret, String> {
    match found.as_ref().map(|secret| secret.expose().trim()) {
        Ok("") => Err(format!("{source} is empty, which is taken for missing")),
        Ok(text) => Ok(Secret::new(text)),
        Err(reason) => Err(format!("{source} {reason}")),
    }
}

/// A manifest, a configuration or a bundle of keys.
pub fn read_file(path: &Path) -> Result<Vec<u8>, String> {
    let bytes = File::open(path).and_then(|file| read_bounded(file, yaml::MAX_BYTES));
    bytes.map_err(|error| format!("cannot read {}: {error}", path.display()))
}

/// At most one byte more than `limit`, so that the caller can tell a file that is too large.
pub fn read_bounded(reader: impl Read, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(limit + 1).read_to_end(&mut bytes).map(|_| bytes)
}

pub fn with_home(path: &str) -> PathBuf {
    match (path.strip_prefix("~/"), env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}

/// For what must outlast a process that has no state.
pub fn cache_folder() -> Option<PathBuf> {
    let of_user = || folder_in("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    folder_in("CACHE_DIRECTORY").or_else(|| Some(of_user()?.join("noust-agent")))
}

fn folder_in(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|folder| !folder.is_empty()).map(PathBuf::from)
}

pub(super) fn variable(name: &str) -> Result<Secret, SecretError> {
    match env::var(name) {
        Ok(value) => Ok(Secret::new(value)),
        Err(VarError::NotPresent) => Err(SecretError::Missing("is not set".into())),
        Err(VarError::NotUnicode(_)) => Err(SecretError::Invalid("is not UTF-8 text".into())),
    }
}

pub(super) fn systemd_credential(name: &FileName) -> Result<Vec<u8>, SecretError> {
    let folder = Host::credentials_folder().ok_or_else(|| {
        SecretError::Missing("is not there: only systemd passes credentials, with LoadCredential=".into())
    })?;
    let bytes = File::open(folder.join(&**name)).and_then(|file| read_bounded(file, yaml::MAX_BYTES));
    bytes.map_err(|error| {
        SecretError::Missing(format!("cannot be read ({error}): add it to the unit with LoadCredential=, and restart"))
    })
}

pub(super) fn setting(name: &str) -> Option<String> {
    env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

pub(super) fn text_at(path: &Path) -> Option<Secret> {
    String::from_utf8(read_file(path).ok()?).ok().map(|text| Secret::new(text.trim()))
}
