//! Reading with all the rights of whoever runs the program.

use std::env::{self, VarError};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use super::{Login, SecretAccess, Vault, VaultAddress, read_all};
use crate::documents::manifest::Source;
use crate::documents::yaml;
use crate::model::names::{FileName, VaultPath};
use crate::model::secret::Secret;

const NO_VAULT: &str = "cannot be read: the configuration has no `vault`";

pub struct Host {
    /// Where a relative path starts.
    folder: PathBuf,
    vault: OnceLock<Result<Arc<Vault>, String>>,
    identities: OnceLock<Result<Vec<Secret>, String>>,
}

impl Host {
    /// The stores are found as their own programs find them, and only when a secret needs one.
    pub fn by_environment(folder: &Path) -> Self {
        Self { folder: folder.into(), vault: OnceLock::new(), identities: OnceLock::new() }
    }

    pub fn configured(folder: &Path, vault: Option<Arc<Vault>>, identities: Vec<Secret>) -> Self {
        let none = || "cannot be read: the configuration's `sops` has no `age` identity".to_owned();
        let identities = Some(identities).filter(|identities| !identities.is_empty()).ok_or_else(none);
        Self {
            folder: folder.into(),
            vault: vault.ok_or_else(|| NO_VAULT.into()).into(),
            identities: identities.into(),
        }
    }
}

impl SecretAccess for Host {
    fn variable(&self, name: &str) -> Result<Secret, String> {
        variable(name)
    }

    fn file(&self, path: &str) -> Result<Vec<u8>, String> {
        let bytes = match path {
            // A socket, which some programs pass as standard input, cannot be opened by this name.
            "/dev/stdin" => read_bounded(io::stdin(), yaml::MAX_BYTES),
            _ => File::open(self.folder.join(with_home(path))).and_then(|file| read_bounded(file, yaml::MAX_BYTES)),
        };
        bytes.map_err(|error| format!("cannot be read: {error}"))
    }

    fn credential(&self, name: &FileName) -> Result<Vec<u8>, String> {
        systemd_credential(name)
    }

    fn vault(&self, _: &VaultPath, _: &VaultPath) -> Result<&Vault, String> {
        self.vault.get_or_init(vault_by_environment).as_deref().map_err(String::clone)
    }

    fn age_identities(&self) -> Result<&[Secret], String> {
        self.identities.get_or_init(identities_by_environment).as_deref().map_err(String::clone)
    }
}

/// A token or a webhook's secret: stray white space around it is never meant.
pub fn credential(source: &Source, found: &Result<Secret, String>) -> Result<Secret, String> {
    match found.as_ref().map(|secret| secret.expose().trim()) {
        Ok("") => Err(format!("{source} is empty, which is taken for missing")),
        Ok(text) => Ok(Secret::new(text)),
        Err(reason) => Err(format!("{source} {reason}")),
    }
}

impl Host {
    pub fn read_credential(&self, source: &Source) -> Result<Secret, String> {
        credential(source, &read_all([source], self)[source])
    }

    /// Where systemd has put the service's credentials.
    pub fn credentials_folder() -> Option<PathBuf> {
        env::var_os("CREDENTIALS_DIRECTORY").filter(|folder| !folder.is_empty()).map(PathBuf::from)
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

pub(super) fn variable(name: &str) -> Result<Secret, String> {
    match env::var(name) {
        Ok(value) => Ok(Secret::new(value)),
        Err(VarError::NotPresent) => Err("is not set".into()),
        Err(VarError::NotUnicode(_)) => Err("is not UTF-8 text".into()),
    }
}

pub(super) fn systemd_credential(name: &FileName) -> Result<Vec<u8>, String> {
    let folder =
        Host::credentials_folder().ok_or("is not there: only systemd passes credentials, with LoadCredential=")?;
    let bytes = File::open(folder.join(&**name)).and_then(|file| read_bounded(file, yaml::MAX_BYTES));
    bytes.map_err(|error| format!("cannot be read ({error}): add it to the unit with LoadCredential=, and restart"))
}

fn setting(name: &str) -> Option<String> {
    env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

fn text_at(path: &Path) -> Option<Secret> {
    String::from_utf8(read_file(path).ok()?).ok().map(|text| Secret::new(text.trim()))
}

fn vault_by_environment() -> Result<Arc<Vault>, String> {
    let setting = |name: &str| setting(&format!("BAO_{name}")).or_else(|| setting(&format!("VAULT_{name}")));
    let url = setting("ADDR").ok_or("cannot be read: VAULT_ADDR is not set")?;
    let token = || setting("TOKEN").map(Secret::new).or_else(|| text_at(&with_home("~/.vault-token")));
    let login = match setting("ROLE_ID").zip(setting("SECRET_ID")) {
        Some((role, secret)) => {
            Login::AppRole { mount: None, role_id: Secret::new(role), secret_id: Secret::new(secret) }
        }
        None => Login::Token(token().ok_or("cannot be read: set VAULT_TOKEN, or VAULT_ROLE_ID and VAULT_SECRET_ID")?),
    };
    let address = VaultAddress {
        url: url.parse().map_err(|reason| format!("cannot be read: VAULT_ADDR {reason}"))?,
        namespace: setting("NAMESPACE"),
        authorities: setting("CACERT").map(|path| read_file(path.as_ref())).transpose()?,
        login,
    };
    Ok(Arc::new(Vault::new(address)))
}

fn identities_by_environment() -> Result<Vec<Secret>, String> {
    let usual =
        setting("XDG_CONFIG_HOME").map_or_else(|| with_home("~/.config"), PathBuf::from).join("sops/age/keys.txt");
    let files = setting("SOPS_AGE_KEY_FILE").map(PathBuf::from).into_iter().chain([usual]);
    let identities: Vec<_> =
        files.filter_map(|path| text_at(&path)).chain(setting("SOPS_AGE_KEY").map(Secret::new)).collect();
    match identities.is_empty() {
        true => Err("cannot be read: give an age identity in SOPS_AGE_KEY or SOPS_AGE_KEY_FILE".into()),
        false => Ok(identities),
    }
}
