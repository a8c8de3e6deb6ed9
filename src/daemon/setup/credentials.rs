//! The agent's own secrets, the stores that hold some of them, and what each target is granted.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::app::Apps;
use super::{Preparer, ResolvedConfig};
use crate::adapters::secret_stores::{
    self, AppRole, Aws, Grant, Host, Login, OwnSecrets, SecretError, Sops, Vault, VaultAddress,
};
use crate::config::{self, Config};
use crate::documents::manifest::Source;
use crate::documents::yaml::Located;
use crate::model::secret::Secret;

/// What it takes to read the agent's own secrets again.
pub struct Stores {
    host: Host,
    /// No watcher sees these change.
    remote: BTreeMap<Source, Secret>,
}

impl Stores {
    pub fn vault(&self) -> Option<&Arc<Vault>> {
        self.host.stores().vault.as_ref().ok()
    }

    pub fn aws(&self) -> Option<&Arc<Aws>> {
        self.host.stores().aws.as_ref().ok()
    }

    pub fn can_rotate_unseen(&self) -> bool {
        !self.remote.is_empty()
    }

    /// A store that cannot be read changes nothing. It blocks.
    pub fn has_rotated(&self) -> bool {
        let now = secret_stores::read_all(self.remote.keys(), &self.host);
        now.iter().any(|(source, found)| {
            secret_stores::credential(source, found).is_ok_and(|value| value != self.remote[source])
        })
    }
}

impl<S> Preparer<'_, S> {
    pub(super) fn stores<'c>(&mut self, config: &Config, wanted: impl Iterator<Item = &'c Located<Source>>) -> Stores {
        let unset = secret_stores::Stores::default();
        self.read_credentials(config.keys_of_stores(), &Host::configured(&self.folder, unset.clone()));
        let stores = secret_stores::Stores {
            vault: self.vault(config).map_or(unset.vault, Ok),
            sops: self.sops(config.sops.iter().flat_map(|sops| sops.age.iter())).map_or(unset.sops, Ok),
            aws: self.aws(config).map_or(unset.aws, Ok),
        };
        let host = Host::configured(&self.folder, stores);
        if self.faults.is_empty() {
            self.read_credentials(wanted, &host);
        }
        let mut remote = self.credentials.clone();
        remote.retain(|source, _| source.document().is_some() && source.file().is_none());
        Stores { host, remote }
    }

    fn read_credentials<'c>(&mut self, wanted: impl Iterator<Item = &'c Located<Source>>, host: &Host) {
        let wanted: Vec<_> = wanted.filter(|source| !self.credentials.contains_key(&source.value)).collect();
        let found = secret_stores::read_all(wanted.iter().map(|source| &source.value), host);
        for source in wanted {
            if let Some(path) = source.file() {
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
            Some(role) => Login::AppRole(AppRole {
                mount: role.mount.clone(),
                role_id: self.credential(Some(&role.role_id))?,
                secret_id: self.credential(Some(&role.secret_id))?,
            }),
            None => Login::Token(self.credential(vault.token.as_ref())?),
        };
        let address = VaultAddress {
            url: vault.url.clone(),
            namespace: vault.namespace.as_deref().map(str::to_owned),
            authorities: vault.ca_file.as_ref().and_then(|path| self.file(path.under(&self.folder), &path.origin)),
            login,
        };
        let earlier = self.earlier.and_then(|earlier| earlier.stores.vault().cloned());
        Some(earlier.filter(|earlier| *earlier.address() == address).unwrap_or_else(|| Arc::new(Vault::new(address))))
    }

    /// One that has not changed keeps its session, and the values that it has fetched.
    fn aws(&self, config: &Config) -> Option<Arc<Aws>> {
        let settings = config.aws()?;
        let earlier = self.earlier.and_then(|earlier| earlier.stores.aws()).filter(|aws| *aws.settings() == settings);
        Some(earlier.cloned().unwrap_or_else(|| Arc::new(Aws::new(settings))))
    }

    fn sops<'c>(&self, identities: impl Iterator<Item = &'c Located<Source>>) -> Option<Sops> {
        Sops::new(identities.filter_map(|identity| self.credential(Some(identity))))
    }

    pub(super) fn own_secrets(&self, config: &Config, apps: &Apps) -> OwnSecrets {
        let ssh_keys = config
            .repositories
            .values()
            .filter_map(|repository| Some(repository.ssh_key.as_ref()?.under(&self.folder)));
        let ssh_keys: Vec<_> = ssh_keys.collect();
        // By their content too: systemd may pass one as a credential.
        let texts = ssh_keys.iter().filter_map(|path| String::from_utf8(secret_stores::read_file(path).ok()?).ok());
        let values = self.credentials.values().cloned().chain(texts.map(|text| Secret::new(text.trim()))).collect();
        let folders = Host::credentials_folder().into_iter().chain([self.state_dir.0.clone()]);
        let sign_ins = apps.values().map(|app| app.sign_in.clone()).collect();
        let paths = self.files.iter().cloned().chain(ssh_keys).chain(folders).collect();
        let in_aws = self.credentials.keys().filter_map(Source::aws_name).cloned().collect();
        let mut own = OwnSecrets { values, sign_ins, paths, in_aws };
        // Otherwise the agent makes no use of them, and they may be meant for an application.
        if config.aws().is_some() {
            own.add_aws_credentials();
        }
        own
    }

    pub(super) fn grant(&self, target: &config::Target, resolved: &ResolvedConfig, own: &Arc<OwnSecrets>) -> Grant {
        let grants = target.secrets.clone().unwrap_or_default();
        let no_identity = "cannot be decrypted: add an identity to `age` in the target's `secrets`";
        let sops = self.sops(grants.age.iter()).ok_or_else(|| SecretError::Denied(no_identity.into()));
        Grant {
            variables: grants.env.iter().map(ToString::to_string).collect(),
            paths: grants.files.iter().map(|path| path.under(&self.folder)).collect(),
            credentials: grants.credentials.iter().map(ToString::to_string).collect(),
            vault_prefixes: grants.vault.iter().map(|prefix| prefix.value.clone()).collect(),
            aws_prefixes: grants.aws_prefixes().collect(),
            stores: secret_stores::Stores { sops, ..resolved.stores.host.stores().clone() },
            own: own.clone(),
        }
    }
}
