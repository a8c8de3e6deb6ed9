//! The agent's own secrets, the stores that hold some of them, and what each target is granted.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Preparer, ResolvedConfig};
use crate::adapters::secret_stores::{self, Grant, Host, Login, OwnSecrets, Vault, VaultAddress};
use crate::config::{self, Config};
use crate::documents::manifest::{Document, Source};
use crate::documents::yaml::Located;
use crate::model::secret::Secret;

/// What it takes to read the agent's own secrets again.
pub struct Stores {
    pub vault: Option<Arc<Vault>>,
    host: Host,
    /// No watcher sees these change.
    from_vault: BTreeMap<Source, Secret>,
}

impl Stores {
    /// A store that cannot be read changes nothing. It blocks.
    pub fn has_rotated(&self) -> bool {
        let now = secret_stores::read_all(self.from_vault.keys(), &self.host);
        now.iter().any(|(source, found)| {
            secret_stores::credential(source, found).is_ok_and(|value| value != self.from_vault[source])
        })
    }
}

impl Preparer<'_> {
    pub(super) fn stores(&mut self, config: &Config) -> Stores {
        self.read_credentials(config.keys_of_stores(), &Host::configured(&self.folder, None, Vec::new()));
        let vault = self.vault(config);
        let identities =
            config.sops.iter().flat_map(|sops| sops.age.iter()).filter_map(|key| self.credential(Some(key)));
        let host = Host::configured(&self.folder, vault.clone(), identities.collect());
        if self.faults.is_empty() {
            self.read_credentials(config.credentials(), &host);
        }
        let mut from_vault = self.credentials.clone();
        from_vault.retain(|source, _| matches!(source, Source::Stored(Document::Vault { .. }, _)));
        Stores { vault, host, from_vault }
    }

    fn read_credentials<'c>(&mut self, wanted: impl Iterator<Item = &'c Located<Source>>, host: &Host) {
        let wanted: Vec<_> = wanted.filter(|source| !self.credentials.contains_key(&source.value)).collect();
        let found = secret_stores::read_all(wanted.iter().map(|source| &source.value), host);
        for source in wanted {
            if let Source::File(path) | Source::Stored(Document::Sops(path), _) = &source.value {
                self.files.push(self.folder.join(secret_stores::with_home(path)));
            }
            match secret_stores::credential(source, &found[&source.value]) {
                Ok(secret) => drop(self.credentials.insert(source.value.clone(), secret)),
                Err(reason) => self.faults.push(source.origin.says(reason)),
            }
        }
    }

    /// One that has not changed keeps its login.
    fn vault(&mut self, config: &Config) -> Option<Arc<Vault>> {
        let vault = config.vault.as_ref()?;
        let login = match &vault.approle {
            Some(role) => Login::AppRole {
                mount: role.mount.clone(),
                role_id: self.credential(Some(&role.role_id))?,
                secret_id: self.credential(Some(&role.secret_id))?,
            },
            None => Login::Token(self.credential(vault.token.as_ref())?),
        };
        let address = VaultAddress {
            url: vault.url.clone(),
            namespace: vault.namespace.as_deref().map(str::to_owned),
            authorities: vault.ca_file.as_ref().and_then(|path| self.file(path.under(&self.folder), &path.origin)),
            login,
        };
        let earlier = self.earlier.and_then(|earlier| earlier.stores.vault.clone());
        Some(earlier.filter(|earlier| earlier.address == address).unwrap_or_else(|| Arc::new(Vault::new(address))))
    }

    pub(super) fn own_secrets(&self, config: &Config) -> OwnSecrets {
        let ssh_keys = config
            .repositories
            .values()
            .filter_map(|repository| Some(repository.ssh_key.as_ref()?.under(&self.folder)));
        let ssh_keys: Vec<_> = ssh_keys.collect();
        // By their content too: systemd may pass one as a credential.
        let texts = ssh_keys.iter().filter_map(|path| String::from_utf8(secret_stores::read_file(path).ok()?).ok());
        let values = self.credentials.values().cloned().chain(texts.map(|text| Secret::new(text.trim()))).collect();
        let folders = Host::credentials_folder().into_iter().chain([self.state_dir.0.clone()]);
        OwnSecrets { values, paths: self.files.iter().cloned().chain(ssh_keys).chain(folders).collect() }
    }

    pub(super) fn grant(&self, target: &config::Target, resolved: &ResolvedConfig, own: &Arc<OwnSecrets>) -> Grant {
        let grants = target.secrets.clone().unwrap_or_default();
        Grant {
            variables: grants.env.iter().map(ToString::to_string).collect(),
            paths: grants.files.iter().map(|path| path.under(&self.folder)).collect(),
            credentials: grants.credentials.iter().map(ToString::to_string).collect(),
            vault_prefixes: grants.vault.iter().map(|prefix| prefix.value.clone()).collect(),
            vault: resolved.stores.vault.clone(),
            age_identities: grants.age.iter().filter_map(|identity| self.credential(Some(identity))).collect(),
            own: own.clone(),
        }
    }
}
